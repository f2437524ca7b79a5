import csv
import datetime as dt
import gzip
import json
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dryas

WRITERS = ["text", "csv", "jsonl", "parquet", "npy"]


@dataclass
class Point:
    x: int
    label: str


def csv_cells(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_csv_comes_back_as_it_went(tmp_path):
    rows = [(1, 1.0, 'a,"b"\r\nc', True), (None, None, None, None), (-5, 1e-320, "é\rx", False)]
    dryas.from_iterable(rows).write_csv(tmp_path / "a.csv")
    back = dryas.read_csv(tmp_path / "a.csv").collect()
    assert repr(list(map(tuple, back))) == repr(rows)
    assert list(back[0]._asdict()) == ["column1", "column2", "column3", "column4"]


def test_formulas_are_written_as_text(tmp_path):
    cells = ["=1+1", "+cmd|x", "\t=1", "@SUM(A1)", "@name", "-5", -5]
    query = dryas.from_iterable(cells).map(lambda cell: {"=name": cell})
    query.write_csv(tmp_path / "a.csv")
    escaped = ["'=name", "'=1+1", "'+cmd|x", "'\t=1", "'@SUM(A1)", "@name", "-5", "-5"]
    assert csv_cells(tmp_path / "a.csv") == [[cell] for cell in escaped]
    query.write_csv(tmp_path / "a.csv", escape_formulas=False)
    assert csv_cells(tmp_path / "a.csv") == [[str(cell)] for cell in ["=name", *cells]]


def test_dicts_with_other_keys_lose_nothing(tmp_path):
    query = dryas.from_iterable([{"a": 1}, {"b": "x", "a": 2.5}, {"b": None}])
    query.write_csv(tmp_path / "a.csv")
    query.write_parquet(tmp_path / "a.parquet")
    assert csv_cells(tmp_path / "a.csv") == [["a", "b"], ["1", ""], ["2.5", "x"], ["", ""]]
    expected = pa.table({"a": [1.0, 2.5, None], "b": [None, "x", None]})
    assert pq.read_table(tmp_path / "a.parquet") == query.to_arrow() == expected


def test_the_suffix_chooses_tabs_and_gzip(tmp_path):
    dryas.range(2).map(lambda x: Point(x, "a,b")).write_csv(tmp_path / "a.tsv.gz")
    assert gzip.decompress((tmp_path / "a.tsv.gz").read_bytes()) == b"x\tlabel\n0\ta,b\n1\ta,b\n"


def test_json_lines_hold_nested_records(tmp_path):
    record = {
        "p": [Point(1, "é")],
        "day": dt.date(2024, 1, 2),
        "v": np.arange(2),
        "d": Decimal("1.5"),
    }
    dryas.from_iterable([record]).write_jsonl(tmp_path / "a.jsonl")
    written = json.loads((tmp_path / "a.jsonl").read_bytes())
    assert written == {"p": [{"x": 1, "label": "é"}], "day": "2024-01-02", "v": [0, 1], "d": "1.5"}


def test_npy_holds_what_numpy_would_make_of_the_records(tmp_path):
    rows = [(i, i if i < 900 else i / 2) for i in range(1000)]
    dryas.from_iterable(rows).write_npy(tmp_path / "a.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), np.array(rows), strict=True)
    with pytest.raises(dryas.InputError, match="needs numbers"):
        dryas.from_iterable([1, None]).write_npy(tmp_path / "a.npy")


@pytest.mark.parametrize("compile_setting", "01")
def test_a_filtered_table_keeps_its_types_even_when_empty(tmp_path, monkeypatch, compile_setting):
    monkeypatch.setenv("DRYAS_COMPILE", compile_setting)
    table = pa.table(
        {"x": pa.array(range(500), pa.int16()), "y": pa.array([0.5] * 500, pa.float32())}
    )
    for least in (100, 500):
        query = dryas.from_arrow(table).filter(lambda r: r.x >= least)  # noqa: B023
        query.write_parquet(tmp_path / "a.parquet")
        assert pq.read_table(tmp_path / "a.parquet") == query.to_arrow() == table[least:]
    query.write_csv(tmp_path / "a.csv")
    assert csv_cells(tmp_path / "a.csv") == [["x", "y"]]


@pytest.mark.parametrize("writer", WRITERS)
def test_outputs_have_the_same_bytes_compiled_or_not(tmp_path, monkeypatch, writer):
    def function(x):
        return (x, x / 3) if writer == "npy" else {"x": x or None, "s": str(x), "b": x > 5}

    for setting in "01":
        monkeypatch.setenv("DRYAS_COMPILE", setting)
        getattr(dryas.range(2000).map(function), f"write_{writer}")(tmp_path / f"{setting}.out")
    if writer == "parquet":
        assert pq.read_table(tmp_path / "0.out") == pq.read_table(tmp_path / "1.out")
    else:
        assert (tmp_path / "0.out").read_bytes() == (tmp_path / "1.out").read_bytes()


@pytest.mark.parametrize("writer", WRITERS)
def test_a_folder_gets_a_file_for_each_partition(tmp_path, writer):
    for parts in ([[1], [2], [3], [4]], [[], [5, 6], [7]]):  # the second replaces the first
        query = dryas.from_partitions(parts)
        query = query if writer in ("text", "npy") else query.map(lambda x: {"x": x})
        getattr(query, f"write_{writer}")(tmp_path / "out")
    assert len(list((tmp_path / "out").iterdir())) == 3
    back = getattr(dryas, f"read_{writer}")(tmp_path / "out")
    assert [int(each[0] if isinstance(each, tuple) else each) for each in back] == [5, 6, 7]


@pytest.mark.parametrize("name", ["out.data", "out"])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_failed_run_leaves_the_earlier_output(tmp_path, writer, name):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    getattr(dryas.range(3), f"write_{writer}")(tmp_path / name)
    before = contents()
    with pytest.raises(ZeroDivisionError):
        getattr(dryas.range(9).map(lambda x: 1 / (8 - x)), f"write_{writer}")(tmp_path / name)
    assert contents() == before


def test_a_folder_of_other_files_is_not_replaced(tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(dryas.InputError, match=r"thesis\.tex would be lost"):
        dryas.range(3).write_text(tmp_path)
    with pytest.raises(dryas.InputError, match="there is no folder"):
        dryas.range(3).write_text(tmp_path / "absent" / "a.txt")


@pytest.mark.parametrize("name", ["a.txt", "parts"])
def test_writers_take_urls(tmp_path, name):
    url = f"memory://{tmp_path.name}/{name}"
    for count in (5, 3):
        dryas.range(count).write_text(url)
    with pytest.raises(ZeroDivisionError):
        dryas.range(3).map(lambda x: 1 / x).write_text(url)
    assert dryas.read_text(url).collect() == ["0", "1", "2"]


@pytest.mark.parametrize("cells", [["12 Main", "14 High"], ["a;b", "c;d"], [" ", "x"]])
def test_one_column_of_text_comes_back(tmp_path, cells):
    dryas.from_iterable(cells).write_csv(tmp_path / "a.csv")
    assert [row.value for row in dryas.read_csv(tmp_path / "a.csv")] == cells


@pytest.mark.parametrize("partitions", [1, 2])
def test_dates_and_times_in_one_column_are_refused(partitions):
    mixed = [dt.date(2020, 1, 1), dt.datetime(2020, 1, 1, 5)]
    with pytest.raises(dryas.InputError, match="give it one"):
        dryas.from_iterable(mixed, partitions=partitions).to_arrow()


@pytest.mark.parametrize("source", ["arrow", "numpy"])
def test_many_numbers_are_spelt_as_python_spells_them(tmp_path, source):
    random = np.random.default_rng(0)
    powers = 10.0 ** np.arange(-20, 25)
    floats = np.concatenate(
        [
            [0.0, np.nan, np.inf, 5e-324, 2.5],
            *(np.nextafter(powers, toward) for toward in (0, powers, np.inf)),
            random.choice(powers, 5000) * random.random(5000),
            random.integers(0, 2**63, 5000).view(float),
        ]
    )
    floats = np.concatenate([floats, -floats])
    columns = {"n": random.integers(-(2**63), 2**63, len(floats)), "x": floats}
    if source == "arrow":
        rows = dryas.from_arrow(pa.table(columns), partitions=2)
    else:
        rows = dryas.from_numpy(np.rec.fromarrays(columns.values(), names=["n", "x"]), partitions=2)
    rows.write_csv(tmp_path / "out.csv")
    expected = [f"{n},{x!r}" for n, x in zip(columns["n"], floats.tolist(), strict=True)]
    assert (tmp_path / "out.csv").read_text().split("\n") == ["n,x", *expected, ""]


def test_rows_of_a_frame_are_matched_by_their_labels():
    rows = [pd.Series({"a": 1, "b": 2}), pd.Series({"b": 3, "a": 4})]
    pd.testing.assert_frame_equal(dryas.from_iterable(rows).to_pandas(), pd.DataFrame(rows))


@pytest.mark.parametrize("partitions", [1, 2])
def test_times_in_several_zones_get_the_first(tmp_path, partitions):
    times = [dt.datetime.fromisoformat(f"2024-03-04T12:00+0{hours}:00") for hours in (1, 2)]
    dryas.from_iterable(times, partitions=partitions).write_parquet(tmp_path / "out")
    back = [row.value for row in dryas.read_parquet(tmp_path / "out")]
    assert (back, {each.utcoffset() for each in back}) == (times, {dt.timedelta(hours=1)})


@pytest.mark.parametrize("name", ["out.parquet", "folder"])
def test_a_column_that_parquet_cannot_hold_is_named(tmp_path, name):
    with pytest.raises(dryas.InputError, match="'meta'"):
        dryas.from_iterable([{"id": 1, "meta": {}}]).write_parquet(tmp_path / name)
    assert not list(tmp_path.iterdir())
