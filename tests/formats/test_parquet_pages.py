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
from dryas.formats.parquet_pages import Decoder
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
    with path.open("rb") as source:
        for at, field in enumerate(without_views(file.schema_arrow)):
            chunk = file.metadata.row_group(0).column(at)
            decoder = Decoder.of(file.schema.column(at), field.type)
            yield field.name, decoder and decoder.decoded(source.fileno(), chunk)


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


@pytest.mark.parametrize("compression", ["none", "snappy"])
def test_a_damaged_page_is_never_read_beyond(table, compression, tmp_path):
    pq.write_table(table.select(["few", "word"]), path := tmp_path / "t", compression=compression)
    whole, draw, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[draw.randrange(4, 200)] = draw.randrange(256)
        path.write_bytes(damaged)
        for _, array in each_decoded(path):
            refused += array is None
            assert array is None or (array.validate(full=True), len(array)) == (None, ROWS)
    assert refused > 10


def test_snappy_of_every_kind_of_repeat_is_expanded(tmp_path):
    draw, data = random.Random(0), bytearray(b"start")
    while len(data) < 400_000:
        back = draw.randint(1, min(len(data), draw.choice([7, 20, 3000, 60_000])))
        data += (data[-back:] * 100)[: draw.randrange(100)]
        data += draw.randbytes(draw.choice([0, 3, 70, 400]))
    numbers = np.frombuffer(data, np.int64, 50_000)
    pq.write_table(pa.table({"n": numbers}), path := tmp_path / "t", use_dictionary=False)
    assert dict(each_decoded(path))["n"].to_pylist() == numbers.tolist()


QUERIES = {
    "map": lambda q: q.map(lambda r: (r.money * 2, r.money, r.rate, r.gaps, r.day, r.word, r.many)),
    "group": lambda q: q.group_by(lambda r: r.rate).map(
        lambda g: (g.key, g.sum(lambda r: r.money), g.max(lambda r: r.money))
    ),
    "distinct": lambda q: q.map(lambda r: r.money).distinct(),
    "sort": lambda q: q.sort_by(lambda r: (r.rate, r.money)).map(lambda r: r.many),
    "join": lambda q: q.join(q, lambda r: r.money).map(lambda p: (p[0].many, p[1].rate)),
}


@pytest.mark.parametrize("name", QUERIES)
@pytest.mark.parametrize("writer", ["default", "bare"])
def test_a_query_reads_the_same_once_the_decoder_has_loaded(
    table, name, writer, tmp_path, monkeypatch
):
    pq.write_table(table, path := tmp_path / "t.parquet", row_group_size=1100, **OPTIONS[writer])
    rows = dryas.read_parquet(path).filter(lambda r: r.rate < 0.3 and r.word)
    query = QUERIES[name](rows)
    with dryas.engine("serial"):
        monkeypatch.setattr(kernels, "patience", 2**62)
        expected = query.to_arrow()
        monkeypatch.setattr(kernels, "patience", 0)
        assert query.to_arrow().equals(expected)


def test_text_in_one_file_and_bytes_in_another_are_all_bytes(tmp_path):
    for name, value in (("0", b"x"), ("1", "x")):
        pq.write_table(
            pa.table({"a": [value] * 1000, "b": [0] * 1000}), tmp_path / f"{name}.parquet"
        )
    assert set(dryas.read_parquet(tmp_path).map(lambda row: row.a)) == {b"x"}
