"""A value in a cell or on a line is written whole, or refused."""

import json
import re
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from Bio.Seq import Seq

import dryas

VALUES = np.arange(2000) / 7


@dataclass
class Box:
    content: Any


WRITERS = {
    "text": dryas.Query.write_text,
    "csv": dryas.Query.write_csv,
    "raw csv": partial(dryas.Query.write_csv, escape_formulas=False),
    "jsonl": dryas.Query.write_jsonl,
}


def numbers_in(path):
    return list(map(float, re.findall(r"\d+\.\d*(?:e[-+]\d+)?", path.read_text())))


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    "value", [VALUES, VALUES.reshape(40, 50), [VALUES], {"a": (Box(VALUES),)}, VALUES.tolist()]
)
def test_an_array_is_written_with_every_digit(tmp_path, writer, value):
    WRITERS[writer](dryas.from_iterable([{"id": "a", "v": value}]), tmp_path / "a.txt")
    assert numbers_in(tmp_path / "a.txt") == VALUES.tolist()


@pytest.mark.parametrize("writer", WRITERS)
def test_so_is_an_array_in_a_column_of_arrays(tmp_path, writer):
    table = np.zeros(1, [("v", float, 2000)])
    table["v"] = VALUES
    WRITERS[writer](dryas.from_numpy(table), tmp_path / "a.txt")
    assert numbers_in(tmp_path / "a.txt") == VALUES.tolist()


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    "value",
    [
        pd.DataFrame({"x": VALUES}),
        pd.Series([1 / 3]),
        pd.Index(VALUES),
        pl.Series(VALUES),
        pa.array(VALUES),
        pa.table({"x": VALUES}),
        Seq("ACGT" * 50),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_would_be_shortened_is_refused(tmp_path, writer, value):
    with pytest.raises(dryas.InputError, match=f"a {type(value).__name__}.*convert"):
        WRITERS[writer](dryas.from_iterable([{"v": [Box(value)]}]), tmp_path / "a.txt")
    assert not list(tmp_path.iterdir())


def test_an_object_is_refused_only_for_what_its_text_shows(tmp_path):
    class Named(Box):
        def __repr__(self):
            return "[a table...]"

    frame = pd.DataFrame({"x": VALUES})
    dryas.from_iterable([Named(frame)]).write_text(tmp_path / "a.txt")
    assert (tmp_path / "a.txt").read_text() == "[a table...]\n"
    with pytest.raises(dryas.InputError, match="DataFrame"):
        dryas.from_iterable([SimpleNamespace(x=frame)]).write_text(tmp_path / "a.txt")


def test_a_long_masked_array_is_refused(tmp_path):
    with pytest.raises(dryas.InputError, match="MaskedArray"):
        dryas.from_iterable([np.ma.masked_less(VALUES, 1)]).write_text(tmp_path / "a.txt")


def test_other_values_are_written_as_str_gives_them(tmp_path):
    (loop := [1]).append(loop)
    values = [np.arange(3), ["wait..."], b"..." * 999, Seq("ACGT" * 50), loop, range(9999), ...]
    dryas.from_iterable(values).write_text(tmp_path / "a.txt")
    assert (tmp_path / "a.txt").read_text().splitlines() == list(map(str, values))
    assert "..." in str(VALUES)


@pytest.mark.parametrize("name", ["a.csv", "folder"])
def test_a_long_cell_is_moved_under_its_header(tmp_path, name):
    long = json.dumps(["a,\n"] * 50_000) + "\r\n"
    rows = [{"a": long, "b": ""}, {"a": None, "b": None}, {"c": '"', "a": "A" * 200_000}]
    dryas.from_iterable(rows).write_csv(tmp_path / name)
    found = pl.read_csv(tmp_path / name).fill_null("").rows()
    assert found == [(long, "", ""), ("", "", ""), ("A" * 200_000, "", '"')]
