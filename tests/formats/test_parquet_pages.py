"""Our own decoder of Parquet's pages gives what Arrow's does, or leaves the column to it."""

import random
from decimal import Decimal

import numpy as np
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dryas
from dryas.columns.large import kernels
from dryas.formats.parquet_pages import decoded
from dryas.formats.table import without_views

ROWS = 3000
OPTIONS = {
    "default": {},
    "small pages": {"data_page_size": 300, "write_batch_size": 50, "compression": "zstd"},
    "second version": {"data_page_version": "2.0", "store_decimal_as_integer": True},
    "bare": {"use_dictionary": False, "compression": "none", "data_page_version": "2.0"},
    "dictionary given up": {"dictionary_pagesize_limit": 900, "write_batch_size": 50},
}


@pytest.fixture(scope="module")
def table():
    draw = np.random.default_rng(0)
    few, many = draw.integers(-5, 5, ROWS), draw.integers(-(2**40), 2**40, ROWS)
    cents = [Decimal(int(each)).scaleb(-2) for each in many]
    return pa.table(
        {
            "few": few,
            "sorted": np.sort(few),
            "one": np.ones(ROWS, np.int32),
            "many": many,
            "real": np.where(few, many / 7, np.nan),
            "single": (few / 3).astype(np.float32),
            "day": pa.array(few.astype(np.int32)).cast(pa.date32()),
            "time": pa.array(many).cast(pa.timestamp("us", "UTC")),
            "money": pa.array(cents, pa.decimal128(15, 2)),
            "rate": pa.array([Decimal(int(each)) / 10 for each in few], pa.decimal128(4, 1)),
            "word": [["", "é", "three"][each % 3] for each in few],
            "gaps": pa.array(few, mask=np.arange(ROWS) == 2000),
            "byte": few.astype(np.int8),
            "unsigned": few.astype(np.uint64),
            "flag": few > 0,
        }
    )


def each_decoded(path):
    file = pq.ParquetFile(path)
    with pa.OSFile(str(path)) as source:
        for at, field in enumerate(without_views(file.schema_arrow)):
            chunk = file.metadata.row_group(0).column(at)
            yield field.name, decoded(source, chunk, file.schema.column(at), field.type)


@pytest.mark.parametrize("writer", [*OPTIONS, "polars"])
def test_plain_columns_are_arrows_and_others_are_left_to_it(table, writer, tmp_path):
    if writer == "polars":
        polars.from_arrow(table).write_parquet(path := tmp_path / "t.parquet")
    else:
        pq.write_table(table, path := tmp_path / "t.parquet", **OPTIONS[writer])
    found = dict(each_decoded(path))
    left = {name for name, array in found.items() if array is None}
    assert left == {"gaps", "byte", "unsigned", "flag", *["word"] * (writer == "bare")}
    for name in found.keys() - left:
        assert repr(found[name].to_pylist()) == repr(table[name].to_pylist())


def test_a_damaged_page_is_never_read_beyond(table, tmp_path):
    pq.write_table(table.select(["few", "word"]), path := tmp_path / "t", compression="none")
    whole, draw, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[draw.randrange(4, 200)] = draw.randrange(256)
        path.write_bytes(damaged)
        for _, array in each_decoded(path):
            refused += array is None
            assert array is None or (array.validate(full=True), len(array)) == (None, ROWS)
    assert refused > 10


def test_a_query_reads_the_same_once_the_decoder_has_loaded(table, tmp_path, monkeypatch):
    pq.write_table(table, path := tmp_path / "t.parquet", row_group_size=1100)
    query = dryas.read_parquet(path).filter(lambda r: r.rate < 0.3 and r.word)
    query = query.map(lambda r: (r.money * 2, r.gaps, r.day, r.word, r.many))
    with dryas.engine("serial"):
        monkeypatch.setattr(kernels, "patience", 2**62)
        expected = query.collect()
        monkeypatch.setattr(kernels, "patience", 0)
        assert repr(query.collect()) == repr(expected)
