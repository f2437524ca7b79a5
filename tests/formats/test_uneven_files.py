"""Parquet files that differ in their columns, or in the types of those."""

import datetime as dt
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dryas


class Pair(NamedTuple):
    a: int
    b: str


@pytest.fixture(autouse=True, params="01")
def _compiled_or_not(request, monkeypatch):
    monkeypatch.setenv("DRYAS_COMPILE", request.param)


@pytest.fixture
def read(tmp_path):
    def read_tables(*tables, **options):
        for number, columns in enumerate(tables, 1):
            pq.write_table(pa.table(columns), tmp_path / f"{number}.parquet")
        return dryas.read_parquet(tmp_path, **options)

    return read_tables


UNEVEN = (
    {"old": [0], "odd": [1], "a": [1], "b": ["x"]},
    {"b": ["y"], "a": [2], "odd": ["one"], "new": [0.5]},
)


def test_files_may_differ_in_columns_that_are_not_used(read):
    rows = read(*UNEVEN)
    assert rows.count() == 2
    assert rows.filter(lambda r: r.a > 1).map(lambda r: r.b).collect() == ["y"]
    joined = rows.join(rows, lambda r: r.a, lambda r: r.a).map(lambda p: p[0].b + p[1].b)
    assert joined.collect() == ["xx", "yy"]
    assert read(*UNEVEN, schema=Pair).collect() == [Pair(1, "x"), Pair(2, "y")]


@pytest.mark.parametrize(
    ("use", "complaint"),
    [
        (lambda q: q.first(), r"2\.parquet has no column 'old', but .*1\.parquet has"),
        (lambda q: q.sum(lambda r: r.new), r"1\.parquet has no column 'new', but .*2\.parquet"),
        (lambda q: q.filter(lambda r: r.old > 5).count(), "no column 'old'"),
        (lambda q: q.max(lambda r: r.odd), r"2\.parquet holds 'odd' as string, but .* as int64"),
    ],
)
def test_the_use_of_such_a_column_is_refused(read, use, complaint):
    with pytest.raises(dryas.InputError, match=complaint):
        use(read(*UNEVEN))


@pytest.mark.parametrize("empty", [pa.null(), pa.float64(), pa.int32()], ids=str)
@pytest.mark.parametrize("value", ["x", dt.date(2024, 3, 4), [1]], ids=str)
def test_a_column_without_values_may_have_any_type(read, empty, value):
    rows = read({"c": pa.nulls(2, empty)}, {"c": pa.nulls(0, pa.bool_())}, {"c": [value]})
    assert rows.collect() == [(None,), (None,), (value,)]
    assert rows.filter(lambda r: r.c == value).map(lambda r: r.c).collect() == [value]


def test_categories_and_text_are_one_column(read):
    rows = read({"c": pa.array(["a"]).dictionary_encode()}, {"c": ["b"]})
    assert (rows.collect(), rows.max(lambda r: r.c)) == ([("a",), ("b",)], "b")


def test_another_format_is_refused_by_name(write):
    with pytest.raises(dryas.InputError, match="is JSON"):
        dryas.read_parquet(write('{"a": 1}\n', "a.parquet"))
