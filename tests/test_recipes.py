"""Runs each recipe of the manual as its page does, and checks it against plain Python or a peer."""

import csv
import json
import re
import runpy
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression

from tests.programs import BIN, MPIEXEC, output_of
from tests.recipes import EXAMPLES, check_station_means, set_up


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def follow(monkeypatch, capsys):
    """Runs a page's command on the page's files. Gives what it printed, and the script's names."""

    def run(recipe):
        (_, script, *arguments), shown = set_up(recipe)
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        names = runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        assert capsys.readouterr().out == shown
        return shown, names

    return run


def test_the_log_analysis_counts_the_failed_requests(follow):
    printed, _ = follow("logs")
    fields = [line.split() for line in Path("access.log").read_text().splitlines()]
    failed = [(f[8], f[6].partition("?")[0]) for f in fields if len(f) == 10 and f[8] >= "400"]
    expected = [f"{n} × {status} {page}" for (status, page), n in Counter(failed).most_common()]
    assert [line.partition(",")[0] for line in printed.splitlines()] == expected


def test_nested_orders_flatten_as_they_do_in_pandas(follow):
    printed, _ = follow("nested-json")
    orders = [json.loads(line) for line in Path("orders.jsonl").read_text().splitlines()]
    items = pd.json_normalize(orders).explode("items").dropna(subset="items")
    values = items["items"].map(lambda item: item["price"] * item.get("quantity", 1))
    totals = values.groupby(items["customer.country"].fillna("unknown")).sum()
    assert pd.read_parquet("order_lines.parquet").value.tolist() == values.tolist()
    assert printed.split() == [text for key, x in totals.items() for text in (key, f"{x:.2f}")]


def test_the_sweep_gives_the_numbers_of_a_plain_loop(follow):
    printed, names = follow("sweep")
    points = [(chance, trial) for chance in names["CHANCES"] for trial in range(names["TRIALS"])]
    expected = pd.DataFrame(map(names["simulate"], points))
    assert pd.read_csv("outbreaks.csv").equals(expected)
    by_chance = expected.groupby("chance").share.agg(["mean", "sem"])
    assert re.findall(r"[\d.]+%", printed) == [f"{x:.1%}" for x in by_chance.to_numpy().ravel()]


def test_each_image_is_measured_and_a_damaged_one_is_named(follow):
    Path("plates").mkdir()
    for spots in range(1, 6):
        pixels = np.zeros((20, 60), np.uint8)
        for spot in range(spots):
            pixels[5:8, 10 * spot : 10 * spot + 2] = 255
        Image.fromarray(pixels).save(f"plates/{spots}.png")
    Path("plates/torn.png").write_bytes(b"\x89PN")
    follow("images")
    _, *rows = csv.reader(Path("spots.csv").read_text().splitlines())
    assert rows == [[f"{spots}.png", str(spots), str(6 * spots)] for spots in range(1, 6)]


def test_k_mers_are_counted_as_a_counter_counts_them(follow):
    printed, _ = follow("kmers")
    reads = Path("reads.fa").read_text().split()[1::2]
    words = [word for read in reads for word in re.findall("(?=([ACGT]{5}))", read)]
    pairs = dict(zip("ACGT", "TGCA", strict=True))
    expected = Counter(min(word, "".join(map(pairs.get, reversed(word)))) for word in words)
    assert dict(pd.read_parquet("kmers").to_numpy().tolist()) == expected
    assert printed.startswith(f"{len(expected)} distinct k-mers")


def test_gradient_descent_finds_the_fit_of_scikit_learn(follow):
    _, names = follow("gradient-descent")
    table = pd.read_csv("patients.csv")
    peer = LogisticRegression(C=1e12, tol=1e-10).fit(table[["dose", "age"]], table.cured)
    assert names["fit"].state == pytest.approx([*peer.intercept_, *peer.coef_[0]], abs=1e-3)


@pytest.mark.cluster
def test_the_slurm_jobs_program_runs_under_mpi():
    (_, *launch), shown = set_up("slurm")
    shutil.copy(EXAMPLES / "station_means.py", ".")
    command = [BIN / word if word == "dryas" else word for word in launch]
    assert output_of(*MPIEXEC, *command) == shown
    check_station_means()
