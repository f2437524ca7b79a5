import json
import os
import re
import shutil
import sys
import time
from html.parser import HTMLParser

import numpy as np
import pytest
from jupyter_client.manager import run_kernel

import dryas
from dryas.report.charts import COLUMNS, spread
from dryas.report.findings import findings
from dryas.report.run import Run, read_log
from tests.needs import need
from tests.programs import BIN, MPIEXEC, ROOT, dryas_command, output_of, run

CHROMIUM = """
    chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update
""".split()


class Shown(HTMLParser):
    """A page as Chromium has built it, with no network."""

    def __init__(self, page):
        need("Chromium", "user namespaces")
        super().__init__()
        self.tags, self.text = [], ""
        profile = f"--user-data-dir={page.parent / 'profile'}"
        self.feed(output_of("unshare", "-rn", *CHROMIUM, profile, "--dump-dom", page.as_uri()))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data + " "


@pytest.fixture
def found(tmp_path):
    def findings_of(work, **options):
        with dryas.engine(**{"name": "serial", **options}, report=tmp_path / "run.html"):
            work()
        return {each.title: each for each in findings(read_log(tmp_path / "run.events.jsonl"))}

    return findings_of


def test_a_slow_lambda_is_named_with_its_source_line(found):
    query = dryas.range(20).map(lambda x: time.sleep(0.02))
    assert "time.sleep(0.02)" in found(query.count)["A function runs as Python"].code


def test_skew_is_told_from_a_straggler(found):
    def slowly(numbers):
        return [time.sleep(0.5 if n == 77 else 0.002) for n in numbers]

    skewed = dryas.from_partitions([[0], [0], [0] * 200, [0], [0]]).map_partitions(slowly)
    straggling = dryas.range(70, 80).map_partitions(slowly)
    for query, title, partition in (
        (skewed, "A partition is skewed", "Partition 2 "),
        (straggling, "A straggler", "Partition 7 "),
    ):
        by_title = found(query.count)
        assert by_title.keys() == {title, "A function runs as Python"}
        assert partition in by_title[title].text


def test_retries_spills_and_rounds_are_recorded(found, tmp_path):
    def work():
        mark = tmp_path / "died"
        dryas.range(1).map(lambda x: mark.exists() or (mark.touch(), os._exit(1))).count()
        dryas.from_numpy(np.ones(10**6), partitions=2).cache().count()
        dryas.iterate(lambda x: x / 2 + 1, np.zeros(3), max_rounds=3)

    assert "Workers died" in found(work, name="local", isolate=True, memory="1MB")
    log = read_log(tmp_path / "run.events.jsonl")
    assert 8e6 <= sum(nbytes for _, nbytes in log.spills) < 9e6
    assert [each.change for each in log.loops[0]] == [None, 0.5 / 1.5, 0.25 / 1.75]


def test_a_failed_run_has_a_page_on_which_text_stays_text(tmp_path, write):
    attack = "</pre></title><script>alert(1)</script><img src=x>"
    source = f"""
import dryas, time
dryas.range(9).map(lambda x: time.sleep(0.2) or {attack!r}).group_by(len).count()
dryas.range(1).map(lambda x: int({attack!r})).count()
"""
    script = write(source, "<img src=y>.py")
    assert dryas_command("run", "--report", "run.html", script, cwd=tmp_path).returncode == 1
    shown = Shown(tmp_path / "run.html")
    assert {"script", "img"}.isdisjoint(shown.tags)
    assert shown.text.count(attack) >= 2
    for words in "The run failed", "ValueError", "group_by(len): compiled", "exchange", "9 records":
        assert words in shown.text


def test_a_block_in_a_generator_that_is_closed_early_has_a_page(tmp_path):
    def sums():
        with dryas.engine("serial", report=tmp_path / "run.html"):
            yield dryas.range(3).sum()

    generator = sums()
    assert next(generator) == 3
    generator.close()
    assert "A run of" in Shown(tmp_path / "run.html").text


def test_a_page_of_100_000_tasks_is_small(tmp_path):
    with dryas.engine("serial", report=tmp_path / "run.html"):
        for _ in range(2):
            dryas.range(50_000, partitions=50_000).count()
    shown = Shown(tmp_path / "run.html")
    assert ("tasks: 100,000" in shown.text, len(shown.tags) < 500) == (True, True)
    assert (tmp_path / "run.html").stat().st_size < 100_000


def test_a_log_of_version_1_opens_even_if_it_is_cut_short(tmp_path):
    log = shutil.copy(
        ROOT / "tests" / "stored" / "version-1.events.jsonl", tmp_path / "a.events.jsonl"
    )
    assert (len(read_log(log).loops[0]), read_log(log).failure) == (3, None)
    log.write_bytes(log.read_bytes()[:-9])
    assert dryas_command("report", log).returncode == 0
    assert "the run was killed" in (tmp_path / "a.html").read_text()
    for content in json.dumps({"format": "dryas events", "version": 3}), "a,b":
        log.write_text(content)
        done = dryas_command("report", log)
        assert (done.returncode, bool(re.search("version 3|not an event log", done.stderr))) == (
            2,
            True,
        )


def test_a_log_of_version_2_opens_with_its_counts_of_records():
    (stage,) = read_log(ROOT / "tests" / "stored" / "version-2.events.jsonl").stages.values()
    (function,) = stage.lambdas
    assert (function.compiled, function.fallen.total()) == (63, 7)


@pytest.mark.cluster
def test_only_the_driving_rank_records(tmp_path, write):
    script = write("import dryas; dryas.range(8).cache().count()", "job.py")
    flags = "--engine mpi --report run.html".split()
    assert (
        run(*MPIEXEC, "-n", 2, BIN / "dryas", "run", *flags, script, cwd=tmp_path).returncode == 0
    )
    assert {t.worker for t in read_log(tmp_path / "run.events.jsonl").tasks} == {"rank 0", "rank 1"}


def test_amounts_are_spread_over_the_columns_that_they_span():
    rates = spread(Run({}, seconds=4), [(0, 2, 2), (1, 2, 3)])
    np.testing.assert_allclose(rates[COLUMNS // 8 :: COLUMNS // 4], [1, 4, 0, 0], atol=1e-9)


def test_a_notebook_shows_a_plan_without_running_it_and_a_progress_bar(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    shown = []

    def note(message):
        shown.append(message["content"].get("data", {}).get("text/html", ""))

    with run_kernel() as kernel:
        for cell in (
            "import dryas, time; dryas.range(3).map(lambda x: 1 / 0)",
            "dryas.range(30).map(lambda x: time.sleep(0.1)).count()",
        ):
            assert kernel.execute_interactive(cell, output_hook=note)["content"]["status"] == "ok"
    assert re.search(r"<pre>stage 1.*map\(&lt;lambda&gt;.*<progress value", "".join(shown), re.S)
