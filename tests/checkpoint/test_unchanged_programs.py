"""Ordinary programs, run again as they were, get their own results back."""

import dataclasses
import os
import shutil
from pathlib import Path

import pytest

import dryas
from tests import stored


@pytest.fixture(autouse=True)
def _serial():
    with dryas.engine("serial"):
        yield


def test_a_frozen_dataclass_with_slots_comes_back_as_itself(tmp_path):
    @dataclasses.dataclass(frozen=True, slots=True)
    class Point:
        x: int

    for _ in range(2):
        points = dryas.range(2).map(Point).cache(checkpoint=tmp_path)
        assert points.collect() == [Point(0), Point(1)]
    assert b"_make_skeleton_class" not in (tmp_path / "part-00000").read_bytes()


def test_it_does_not_matter_how_the_shell_started_python(tmp_path, monkeypatch):
    def step(total):
        for _ in range(2):
            total += int(os.environ.get("DRYAS_TEST_STRIDE", "1"))
        return total

    for rounds, starter in enumerate(["/usr/bin/python", "/usr/bin/nohup"]):
        monkeypatch.setenv("_", starter)
        loop = dryas.iterate(step, 0, max_rounds=rounds + 1, checkpoint=tmp_path)
        assert (loop.resumed_at, loop.state) == (rounds, 2 * rounds + 2)


def test_a_checkpoint_that_the_first_release_made_of_an_empty_csv_opens(tmp_path):
    folder = shutil.copytree(Path(stored.__file__).with_name("empty-csv-1"), tmp_path / "copy")
    query = dryas.read_csv(folder / "empty.csv").concat(dryas.range(1))
    with pytest.warns(dryas.DryasWarning, match="another Python or dryas"):
        assert query.cache(checkpoint=folder / "empty").collect() == [0]


@pytest.mark.parametrize(
    "read",
    [
        lambda name: os.environ[f"DRYAS_TEST_{name.upper()}"],
        lambda _: os.path.expandvars("${DRYAS_TEST_RATE}/day"),
    ],
)
def test_a_variable_that_is_not_named_by_itself_must_be_unchanged(tmp_path, monkeypatch, read):
    query = dryas.from_iterable(["rate"]).map(read)
    monkeypatch.setenv("DRYAS_TEST_RATE", "1")
    for _ in range(2):
        assert query.cache(checkpoint=tmp_path).collect() == [read("rate")]
    monkeypatch.setenv("DRYAS_TEST_RATE", "2")
    with pytest.raises(dryas.InputError, match="variable DRYAS_TEST_RATE has changed"):
        query.cache(checkpoint=tmp_path)
