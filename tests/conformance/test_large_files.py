"""Tasks do the reading and the writing, and the driver sees only their reports."""

import os

import pytest

import dryas
from dryas.formats.saving import Saved, Saver
from dryas.query import file_sources
from tests.folders import CASES, parts_in


@pytest.mark.parametrize("writer", ["text", "csv", "parquet", "npy"])
def test_tasks_write_a_folder_with_the_same_bytes_everywhere(tmp_path, monkeypatch, writer):
    def noting(saver, values, survey):
        reported.extend(values)
        return parts(saver, reported, survey)

    reported, parts = [], Saver.parts
    monkeypatch.setattr(Saver, "parts", noting)
    partitions, expected = CASES[writer]
    getattr(dryas.from_partitions(partitions), f"write_{writer}")(tmp_path / "out")
    assert parts_in(tmp_path / "out") == expected
    assert [type(each) for each in reported] == [Saved] * len(partitions)
    assert os.listdir(tmp_path) == ["out"]


def test_tasks_find_the_layouts_and_the_rows_of_csv(write, monkeypatch):
    paths = [write("n,note\n" + "".join(f'{i},"a\n{i}\n"\n' for i in range(99)), n) for n in "ab"]
    expected = dryas.read_csv(paths, partitions=7)._node.parts
    monkeypatch.setattr(file_sources, "_MANY_BYTES", 0)
    monkeypatch.setattr(file_sources, "_MANY_FILES", 0)
    rows = dryas.read_csv(paths, partitions=7)
    assert rows.collect() == [(i, f"a\n{i}\n") for i in range(99)] * 2
    assert list(rows._node.parts) == expected
