"""Parquet as pandas, Polars and DuckDB write it by default."""

import datetime as dt
import uuid
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dryas

pytestmark = pytest.mark.filterwarnings("error::dryas.DryasWarning")

NOON = dt.datetime(2024, 3, 4, 12, 0, 0, 5)
FINE = pd.Timestamp("2024-03-04 12:00:00.123456789")
VALUES = {
    "bool": True,
    "int": -(2**63),
    "float": 0.1,
    "text": "é\n007",
    "bytes": b"\0\xff",
    "decimal": Decimal("-1.50"),
    "date": dt.date(1500, 1, 2),
    "time": dt.time(1, 2, 3, 4),
    "naive": NOON,
    "zoned": NOON.replace(tzinfo=ZoneInfo("Europe/Paris")),
    "list": [[1, None], []],
    "struct": {"a": 1, "b": ["x"]},
    "empty": None,
}
KEYED = {
    "n": [0, 1, 2, 3],
    "year": [2023, 2024, 2024, 2024],
    "site": ["a/b é", "007", "x=1%", None],
}


def check(path, values):
    """Of a file whose rows have these values and then nulls, in turn."""
    rows = dryas.read_parquet(path)
    expected = [values, dict.fromkeys(values)] * 150
    assert [row._asdict() for row in rows] == expected
    for name, value in values.items():  # one column alone is read by another path
        assert rows.map(lambda r: r[name]).collect() == [value, None] * 150, name  # noqa: B023
    copies = dryas.from_iterable([row._asdict() for row in rows], partitions=2)
    for query in rows, rows.filter(lambda r: repr(r) != ""), copies:
        query.write_parquet(copy := path.with_name("copy.parquet"))
        assert [row._asdict() for row in dryas.read_parquet(copy)] == expected


def test_a_file_of_pandas(tmp_path, either_loops):
    span = pd.Timedelta(1001)
    values = VALUES | {"fine": FINE, "span": span, "small": 7, "kind": "a", "vector": [0.5, 2.0]}
    columns = {name: [value, None] * 150 for name, value in values.items()}
    columns |= {
        "int": pd.array(columns["int"], "Int64"),
        "vector": [np.array([0.5, 2]), None] * 150,
    }
    frame = pd.DataFrame(columns).astype({"small": "UInt8", "kind": "category"})
    frame.to_parquet(tmp_path / "a.parquet")
    check(tmp_path / "a.parquet", values)


def test_a_file_of_polars(tmp_path, either_loops):
    typed = {
        "span": (dt.timedelta(1, 2, 3), pl.Duration),
        "fine": (NOON, pl.Datetime("ns")),
        "large": (2**32 - 1, pl.UInt32),
        "single": (0.5, pl.Float32),
        "kind": ("a", pl.Categorical),
        "level": ("high", pl.Enum(["low", "high"])),
        "vector": ([0.5, 2.0], pl.Array(pl.Float32, 2)),
        "words": ([["a"], None], pl.List(pl.Array(pl.String, 1))),
    }
    values = VALUES | {name: value for name, (value, _) in typed.items()}
    columns = {name: [value, None] * 150 for name, value in values.items()}
    types = {name: kind for name, (_, kind) in typed.items()}
    pl.DataFrame(columns, schema_overrides=types).write_parquet(tmp_path / "a.parquet")
    check(tmp_path / "a.parquet", values)


def test_a_file_of_duckdb(tmp_path, either_loops):
    written = {
        "large": (2**63 - 1, f"{2**63 - 1}::ubigint"),
        "wide": (Decimal("1" * 30), f"{'1' * 30}::decimal(38, 0)"),
        "fine": (FINE, f"'{FINE}'::timestamp_ns"),
        "id": (uuid.UUID(int=7), f"'{uuid.UUID(int=7)}'::uuid"),
        "level": ("high", "'high'::enum('low', 'high')"),
        "json": ("[1]", "'[1]'::json"),
        "vector": ([0.5, 2.0], "[0.5, 2]::float[]"),
        "map": ({"a": [1], "b": None}, "map {'a': [1], 'b': null}"),
        "maps": ([{1: "x"}, {}], "[map {1: 'x'}, map {}]"),
    }
    connection = duckdb.connect()
    connection.register("t", pa.table({name: [v, None] * 150 for name, v in VALUES.items()}))
    more = ", ".join(f'if("bool", {sql}, null) as "{name}"' for name, (_, sql) in written.items())
    connection.sql(f"copy (select *, {more} from t) to '{tmp_path}/a.parquet'")
    check(tmp_path / "a.parquet", VALUES | {name: value for name, (value, _) in written.items()})


@pytest.mark.parametrize("tool", ["pandas", "polars", "duckdb", "duckdb's csv"])
def test_partitioned_folders(tmp_path, tool):
    path, keys, read = tmp_path / "t", ["year", "site"], dryas.read_parquet
    if tool == "pandas":
        pd.DataFrame(KEYED).to_parquet(path, partition_cols=keys)
    elif tool == "polars":
        pl.DataFrame(KEYED).write_parquet(path, partition_by=keys)
    else:
        kind, read = ("csv", dryas.read_csv) if "csv" in tool else ("parquet", read)
        connection = duckdb.connect().register("t", pa.table(KEYED))
        connection.sql(f"copy t to '{path}' (format {kind}, partition_by (year, site))")
    rows = read(path, folder_columns=True).sort_by(lambda r: r.n)
    assert rows.to_arrow().to_pydict() == KEYED
