"""Small inputs with known answers, of kinds that other tools have got wrong."""

import math

import numpy as np
import pytest

import dryas
from dryas.kernels import alignment
from tests.kernels.test_alignment import LANES, packed, scheme_of
from tests.lambdas.comparing import check_map, many
from tests.programs import dryas_command, python


def test_a_cgroups_quota_limits_the_workers(write):
    source = f"""
        import builtins, os, dryas
        real, exists, quota = open, os.path.exists, "/sys/fs/cgroup/cpu.max"
        fake = {str(write("100000 100000", "cpu.max"))!r}
        builtins.open = lambda path, *a, **k: real(fake if path == quota else path, *a, **k)
        os.path.exists = lambda path: path == quota or exists(path)
        os.cpu_count, os.sched_getaffinity = lambda: 8, lambda _: set(range(8))
        with dryas.engine() as engine:
            print(engine.workers)
    """
    assert python(source) == "1\n"


def test_a_nan_in_either_place_and_an_odd_big_integer():
    check_map(lambda x: (max(x, 1), max(1, x)), many(math.nan))
    check_map(lambda x: x != float(2**53), many(2**53 + 1))
    check_map(lambda x: 2**x, many(-1))


@pytest.mark.parametrize("partitions", range(1, 13))
def test_a_quoted_line_break_is_kept_at_every_cut(write, partitions):
    rows = dryas.read_csv(write('1,"a\nb"\n2,c\n'), header=False, partitions=partitions)
    assert rows.collect() == [(1, "a\nb"), (2, "c")]


def test_the_airline_code_na_stays_text(data):
    airlines = dryas.read_csv(data / "tables" / "openflights" / "airlines.dat", header=False)
    assert airlines.any(lambda airline: airline[3] == "NA")


@pytest.mark.parametrize("narrowest", LANES)
def test_a_tie_gives_three_matches_in_three_columns_at_every_lane_width(narrowest, monkeypatch):
    allowed = LANES[LANES.index(narrowest) : -1]
    monkeypatch.setattr(alignment, "_RANGES", {t: alignment._RANGES[t] for t in allowed})
    for a, b in ("ACGTA", "ACGAA"), ("ACGAA", "ACGTA"):
        counts = alignment.best_counts(packed([a]), packed([b]), scheme_of(1, -1, 5, 1, 3))
        assert np.ravel(counts).tolist() == [3, 3, 3]  # score, columns and matches


def test_two_records_of_a_file_with_one_id_are_kept_in_order(write):
    with pytest.warns(dryas.DryasWarning, match="repeat.*: a"):
        result = dryas.apps.align(write(">a\nAC\n>a\nACGT\n", "in.fa"), measure="score")
    assert (result.ids, result.values.tolist()) == (["a", "a"], [[10, 10], [10, 20]])


def test_one_edge_into_a_sink():
    result = dryas.apps.pagerank([("a", "b")])
    ranks = dict(zip(result.nodes, result.ranks, strict=True))
    assert ranks == pytest.approx({"a": 0.350877, "b": 0.649123}, abs=1e-6)


def test_a_nan_among_points_in_memory_names_its_row():
    with pytest.raises(dryas.InputError, match=r"row 1 \(counting from 0\).*NaN"):
        dryas.apps.kmeans([0, math.nan, 1], 2)


def test_the_summary_names_the_text_column_of_letterdata(data):
    path = data / "points" / "letterdata.csv"
    done = dryas_command("kmeans", path, "-k", 2, "--max-iter", 1)
    assert "20,000 points in 16 dimensions" in done.stderr
    assert "left out as text or row labels: letter\n" in done.stderr
