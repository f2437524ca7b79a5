"""JSON Lines, tables in memory, `schema=`, dates and URLs."""

import datetime as dt
import json
import zipfile
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dryas


@dataclass(frozen=True)
class Sale:
    item: str
    unit_price: float
    day: dt.date | None


class Noted(NamedTuple):
    item: str
    note: str = "none"


SALES = [Sale("007", 2.0, dt.date(2024, 3, 4)), Sale("tea", 3.0, None)]


def test_json_lines_read_as_json_does_at_any_split(write):
    objects = [
        {"id": i, "when": "2024-01-02", "tags": ["é"] * (i % 3), "at": {"x": i / 2}}
        for i in range(900)
    ]
    path = write("\ufeff" + "\r\n\r\n".join(map(json.dumps, objects)), "a.jsonl")
    for partitions in (None, 1, 7):
        assert [r._asdict() for r in dryas.read_jsonl(path, partitions=partitions)] == objects


def test_a_key_that_an_object_lacks_is_null(write):
    rows = dryas.read_jsonl(write('{"a": 1}\n{"b": "x", "a": 2.5}\n{}\n', "a.jsonl")).collect()
    assert repr(rows) == "[Row(a=1.0, b=None), Row(a=2.5, b='x'), Row(a=None, b=None)]"
    assert dryas.read_jsonl(write("\n", "empty.jsonl")).collect() == []


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('{"a": 1', "not one whole JSON object"),
        ("null", "not a JSON object"),
        ("[1]", "not a JSON object"),
        ('{"a": "text"}', "does not fit the columns before it.*schema="),
    ],
)
def test_a_bad_json_line_is_named(write, line, complaint):
    path = write('{"a": 1}\n' * 50 + f'\n{line}\n{{"a": 2}}\n', "a.jsonl")
    with pytest.raises(dryas.InputError, match=rf"a\.jsonl, line 52: .*{complaint}"):
        dryas.read_jsonl(path).collect()


def test_a_key_that_first_comes_after_the_sample_is_not_lost(write, monkeypatch):
    monkeypatch.setattr("dryas.formats.jsonl._SAMPLE", 100)
    path = write('{"a": 1}\n' * 5000 + '{"a": 1, "b": 2}\n', "a.jsonl")
    with pytest.raises(dryas.InputError, match="line 5001"):
        dryas.read_jsonl(path, partitions=3).collect()


@pytest.mark.parametrize("make", [pa.table, pd.DataFrame, pl.DataFrame])
def test_tables_in_memory_give_rows(make):
    columns = {"x": list(range(1000)), "unit name": ["a", None, "é", "b"] * 250}
    rows = dryas.from_arrow(make(columns))
    assert rows.collect() == list(zip(*columns.values(), strict=True))
    assert rows.filter(lambda r: r["unit name"] == "é").to_pandas().x.tolist() == [
        *range(2, 1000, 4)
    ]


def test_only_a_named_index_is_a_column():
    frame = pd.DataFrame({"x": [1, 2, 4], "y": [3, 4, 5]})
    assert dryas.from_arrow(frame.iloc[[2, 0, 1]]).first()._asdict() == {"x": 4, "y": 5}
    assert dryas.from_arrow(frame.set_index("x")).first()._asdict() == {"y": 3, "x": 1}


@pytest.mark.parametrize("source", [[1], pd.DataFrame({"x": [1, "a"]}), pa.chunked_array([[1]])])
def test_what_is_not_a_table_is_refused(source):
    with pytest.raises(dryas.InputError, match="from_arrow"):
        dryas.from_arrow(source)


def test_a_schema_types_the_records_of_each_format(write, tmp_path):
    table = pa.table({"extra": [1, 2], "Item": ["007", "tea"], "Unit Price": [2, 3]})
    pq.write_table(table.append_column("day", [[SALES[0].day, None]]), tmp_path / "a.parquet")
    lines = '{"item": "007", "unitPrice": 2, "day": "2024-03-04", "z": 1}\n'
    lines += '{"item": "tea", "unitPrice": 3}'
    sources = {
        dryas.read_parquet: tmp_path / "a.parquet",
        dryas.read_csv: write("ITEM;extra;Unit price;day\n007;1;2;4.3.2024\ntea;2;3;\n"),
        dryas.read_jsonl: write(lines, "a.jsonl"),
    }
    for read, path in sources.items():
        assert repr(read(path, schema=Sale).collect()) == repr(SALES)
        assert read(path, schema=Noted).collect() == [Noted("007"), Noted("tea")]
        assert read(path, schema=Sale).to_arrow().column_names == ["item", "unit_price", "day"]


def test_a_schema_that_does_not_fit_is_refused(write, tmp_path):
    with pytest.raises(dryas.InputError, match="no column 'unit_price', which Sale needs"):
        dryas.read_csv(write("item,day\na,\n"), schema=Sale)
    with pytest.raises(dryas.InputError, match="dataclass or a NamedTuple"):
        dryas.read_csv(write("item\na\n"), schema=dict)
    pq.write_table(pa.table({"item": [1]}), tmp_path / "a.parquet")
    with pytest.raises(dryas.InputError, match="'item' holds int64, but its field is a str"):
        dryas.read_parquet(tmp_path / "a.parquet", schema=Noted)


@pytest.mark.parametrize(
    "text", ["2024-03-04", "2024/3/4", "04.03.2024", "4 Mar 2024", '"March 4, 2024"', "04-MAR-2024"]
)
def test_dates_are_read_in_any_spelling_with_one_meaning(write, text):
    path = write(f"n,day\n1,2024-01-01\n2,{text}\n3,NA\n")
    days = [row.day for row in dryas.read_csv(path, types={"day": dt.date})]
    assert days == [dt.date(2024, 1, 1), dt.date(2024, 3, 4), None]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("03/04/2024", "day first"),
        ("2024-02-30", "does not fit the date"),
        ("2024-03-04T13:05:07Z", "has a time zone"),
    ],
)
def test_other_dates_are_refused(write, text, complaint):
    with pytest.raises(dryas.InputError, match=f"line 3: '{text}'.* {complaint}"):
        dryas.read_csv(write(f"n,day\n1,2024-02-10\n2,{text}\n"), types={"day": dt.date}).collect()


def test_readers_take_urls(tmp_path):
    rows = dryas.range(5000).map(lambda x: {"x": x, "s": f"a\n{x}"})
    for name in ("csv", "jsonl", "parquet"):
        getattr(rows, f"write_{name}")(tmp_path / f"t.{name}")
    np.save(tmp_path / "t.npy", np.arange(600).reshape(300, 2))
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for file in tmp_path.glob("t.*"):
            archive.write(file, f"in/{file.name}")
    for url in (f"file://{tmp_path}/t.{{}}", f"zip://in/*.{{}}::file://{tmp_path}/all.zip"):
        for name in ("csv", "jsonl", "parquet"):
            read = getattr(dryas, f"read_{name}")
            assert read(url.format(name), partitions=3).collect() == [
                (x, f"a\n{x}") for x in range(5000)
            ]
        assert dryas.read_npy(url.format("npy"), partitions=7).sum().tolist() == [89700, 90000]


@pytest.mark.parametrize(
    ("url", "complaint"),
    [("nosuch://a.csv", "not known"), ("memory://absent.csv", "does not exist")],
)
def test_a_bad_url_is_refused(url, complaint):
    with pytest.raises(dryas.InputError, match=complaint):
        dryas.read_csv(url)


def test_json_lines_hold_what_python_writes(write):
    objects = [{"x": float("nan"), "l": [None, None]}, {"x": float("-inf"), "l": [None, 1]}]
    rows = dryas.read_jsonl(write("\n".join(map(json.dumps, objects)), "a.jsonl"))
    assert repr([row._asdict() for row in rows]) == repr(objects)


def test_parquet_files_are_not_widened_into_other_values(tmp_path):
    for name, column in ("a", pa.array([-1])), ("b", pa.array([2**63 + 1], pa.uint64())):
        pq.write_table(pa.table({"x": column}), tmp_path / f"{name}.parquet")
    with pytest.raises(dryas.InputError, match=r"b\.parquet has a value"):
        dryas.read_parquet(tmp_path).collect()


def test_columns_in_the_names_of_folders_are_not_lost_in_silence(tmp_path):
    table = pa.table({"year": [2023, 2024], "x": [1, 2]})
    pq.write_to_dataset(table, folder := tmp_path / "seed=1", partition_cols=["year"])
    with pytest.warns(dryas.DryasWarning, match=r"the columns \['year'\] are only in the names"):
        assert dryas.read_parquet(folder).collect() == [(1,), (2,)]


def test_sparks_times_keep_their_century(tmp_path):
    times = [dt.datetime(1500, 1, 1), dt.datetime(9999, 12, 31, 1, 2, 3, 4)]
    path, today = tmp_path / "a.parquet", dt.datetime(2024, 3, 4)
    pq.write_table(pa.table({"at": times}), path, use_deprecated_int96_timestamps=True)
    assert [row.at for row in dryas.read_parquet(path)] == times
    assert dryas.read_parquet(path).filter(lambda r: r.at > today).collect() == [(times[1],)]


def test_a_dotted_name_is_not_taken_for_a_structs_field(tmp_path):
    pq.write_table(pa.table({"a.b": [1], "a": [{"b": 5}]}), path := tmp_path / "a.parquet")
    assert dryas.read_parquet(path).filter(lambda r: r["a.b"] == 1).count() == 1


def test_repeated_names_in_parquet_are_refused(tmp_path):
    pq.write_table(pa.table([[1], [2]], names=["x", "x"]), path := tmp_path / "a.parquet")
    with pytest.raises(dryas.InputError, match="several columns named 'x'"):
        dryas.read_parquet(path)


def test_a_parquet_page_that_fails_its_checksum_is_refused(tmp_path):
    options = {"write_page_checksum": True, "compression": "none", "use_dictionary": False}
    pq.write_table(pa.table({"x": range(1000)}), path := tmp_path / "a.parquet", **options)
    (content := bytearray(path.read_bytes()))[3000] ^= 1
    path.write_bytes(content)
    with pytest.raises(dryas.InputError, match="checksum"):
        dryas.read_parquet(path).collect()


def test_json_lines_of_only_empty_objects_are_refused(write):
    with pytest.raises(dryas.InputError, match="only empty objects"):
        dryas.read_jsonl(write("{}\n{}\n"))


@pytest.mark.parametrize("values", [[2**64 - 1, None], [2**53 + 1, 0.5], [[{"b": 2**63 + 1}]]])
def test_a_json_integer_that_is_rounded_gets_a_warning(write, values):
    path = write("".join(json.dumps({"a": value}) + "\n" for value in values))
    with pytest.warns(dryas.DryasWarning, match="'a' is read as floats, which round"):
        dryas.read_jsonl(path).collect()


@pytest.mark.filterwarnings("error::dryas.DryasWarning")
def test_large_json_numbers_that_are_exact_get_no_warning(write):
    path = write(json.dumps({"a": 2**63 - 1, "b": 1e30}))
    assert dryas.read_jsonl(path).collect() == [(2**63 - 1, 1e30)]


@pytest.mark.parametrize(
    "make",
    [
        lambda i: {"i": i, "path": np.zeros((2, 3))},
        lambda i: {"i": i, "mixed": i if i < 290 else "many"},
        lambda i: {"big": 2 ** (i // 4), "flag": i > 9 or 0.5, "z": 1j},
        lambda i: {"x": i / 2, "object": range(i), **({"late": "a"} if i > 290 else {})},
        lambda i: Sale("a", i / 2, {1: 2}),
    ],
)
def test_to_pandas_takes_what_pandas_would(make):
    expected = pd.DataFrame(list(map(make, range(300))))
    for partitions in 1, 30:
        found = dryas.range(300, partitions=partitions).map(make).to_pandas()
        assert (repr(found), list(found.dtypes)) == (repr(expected), list(expected.dtypes))


def test_pandas_and_numpy_still_take_a_row_for_a_tuple():
    (row,) = rows = dryas.from_arrow(pa.table({"a": [1], "b": [2]})).collect()
    frame = pd.DataFrame(rows, columns=["x", "y"])
    frame.loc[1] = row
    assert frame.to_numpy().tolist() == np.array([row, row]).tolist() == [[1, 2], [1, 2]]
    assert pd.Series(row).to_dict() == {0: 1, 1: 2}
