import dataclasses
import datetime as dt
import random
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest

import dryas

SCALARS = [
    lambda r: r.random() < 0.5,
    lambda r: r.randrange(-(2**63), 2**63),
    lambda r: r.choice([r.random(), -0.0, float("inf"), float("nan")]),
    lambda r: r.choice(["", "é", "x" * 40]),
    lambda r: r.randbytes(2),
    lambda r: dt.date(r.randint(1, 9999), 2, 3),
    lambda r: dt.datetime(2000, 1, 1, microsecond=r.randrange(10**6)),
    lambda r: dt.timedelta(seconds=r.randint(-5, 5)),
    lambda r: Decimal(r.randint(10, 99999)).scaleb(-2),
    lambda r: np.float32(r.random()),
    lambda r: np.full((r.randrange(3), 2), r.randrange(9), np.int16),
    lambda r: np.full(3, r.random() < 0.5),
]


@dataclasses.dataclass(frozen=True)
class City:
    name: str
    size: int


class Pair(NamedTuple):
    size: int
    name: str


def any_maker(r, depth=0):
    kind = r.randrange(5) if depth < 3 else 0
    a, b = (any_maker(r, depth + 1) if kind else r.choice(SCALARS) for _ in range(2))
    return [
        a,
        lambda r: None if r.random() < 0.5 else a(r),
        lambda r: [a(r) for _ in range(r.randrange(3))],
        lambda r: (a(r), b(r)),
        lambda r: {"x": a(r), "y z": b(r)},
    ][kind]


@pytest.fixture
def store(tmp_path):
    return dryas.Store(tmp_path)


@pytest.mark.parametrize("seed", range(120))
def test_records_come_back_with_their_types(store, seed):
    r = random.Random(seed)
    make = any_maker(r)
    records = [make(r) for _ in range(r.choice([0, 2, 7, 700]))]
    dryas.from_iterable(records, partitions=3).write_dataset(store, "x")
    assert repr(dryas.read_dataset(store, "x").collect()) == repr(records)


def test_a_table_keeps_its_types_and_only_used_columns_are_decoded(store):
    columns = {
        "small": pa.array([1, None] * 200, pa.int8()),
        "when": pa.array([0, 1] * 200, pa.timestamp("ms", "UTC")),
        "nested": [[{"a": 1.5}], None] * 200,
    }
    dryas.from_arrow(table := pa.table(columns), partitions=2).write_dataset(store, "x")
    rows = dryas.read_dataset(store, "x")
    assert rows.to_arrow().to_pylist() == table.to_pylist()
    assert rows.to_arrow().schema.types[:2] == table.schema.types[:2]
    assert "columns ['small']" in (ones := rows.map(lambda r: r.small or 0)).explain()
    assert ones.sum() == 200
    rows.filter(lambda r: False).write_dataset(store, "none")
    assert dryas.read_dataset(store, "none").to_arrow().column_names == list(columns)


def test_arrays_come_back_as_batches(store):
    array = np.arange(24, dtype=">f4").reshape(4, 3, 2)
    dryas.from_numpy(array, partitions=2).write_dataset(store, "x")
    assert dryas.read_dataset(store, "x").map_batches(lambda a: [a.shape]).first() == (2, 3, 2)
    assert (dryas.read_dataset(store, "x", partitions=3).to_numpy() == array).all()


def test_a_class_comes_back_as_a_row_or_as_the_schema(store):
    dryas.from_iterable([City("Oslo", 7)]).write_dataset(store, "x")
    assert store.info("x").schema == "Row(name: str, size: int)"
    assert repr(dryas.read_dataset(store, "x").first()) == "Row(name='Oslo', size=7)"
    assert dryas.read_dataset(store, "x", schema=Pair).collect() == [Pair(7, "Oslo")]


@pytest.mark.parametrize("partitions", [1, 2])
@pytest.mark.parametrize(
    "records",
    [
        [1, 2.5],
        [True, 1],
        [2**64],
        [Fraction(1, 3)],
        [{1}],
        [{"a": 1}, {"b": 1}],
        [(1,), [1]],
        [()],
    ],
    ids=str,
)
def test_what_arrow_would_change_is_pickled_only_if_both_ask(store, records, partitions):
    query = dryas.from_iterable(records, partitions=partitions)
    with pytest.raises(dryas.InputError, match="allow_pickle=True"):
        query.write_dataset(store, "x")
    query.write_dataset(store, "x", allow_pickle=True)
    assert repr(dryas.read_dataset(store, "x", allow_pickle=True).collect()) == repr(records)
    if partitions == 1:
        with pytest.raises(dryas.InputError, match="holds pickles"):
            dryas.read_dataset(store, "x")


@pytest.mark.parametrize(
    ("make", "key", "stays"),
    [
        (lambda x: (x % 7, x), lambda p: p[0], True),
        (lambda x: {"a": str(x), "b": x}, lambda d: (d["a"].lower(), d["b"] % 3), True),
        (lambda x: City("a", x), lambda c: c.size // 2, True),
        (lambda x: City("a", x), lambda c: c, False),
    ],
)
def test_a_dataset_remembers_its_partitioning(store, make, key, stays):
    records = list(map(make, range(50)))
    dryas.from_iterable(records).hash_partition(key, 4).write_dataset(store, "x")
    stored = dryas.read_dataset(store, "x")
    joined = stored.join(stored, key, how="outer")
    assert ("exchange" not in joined.explain()) == stays
    assert joined.count() == sum(key(a) == key(b) for a in records for b in records)
    assert "exchange" in stored.join(stored, repr, how="outer").explain()


def test_a_key_that_reading_may_change_is_forgotten(store):
    @dataclasses.dataclass
    class Lowered:
        name: str

        def __post_init__(self):
            self.name = self.name.lower()

    cities = dryas.from_iterable([City(letter, 1) for letter in "aAbBcCdD"])
    cities.hash_partition(lambda c: c.name, 4).write_dataset(store, "cities")
    assert (
        dryas.read_dataset(store, "cities", schema=Lowered).group_by(lambda c: c.name).count() == 4
    )
    dryas.from_iterable([Decimal(1)]).hash_partition(lambda d: str(d), 2).write_dataset(store, "d")
    assert "exchange" in dryas.read_dataset(store, "d").group_by(lambda d: str(d)).explain()


@pytest.mark.parametrize("kind", [pa.timestamp("ns"), pa.time64("ns"), pa.duration("ns")])
def test_nanoseconds_that_passed_through_python_are_kept(store, kind):
    rows = dryas.from_arrow(pa.table({"t": pa.array([1000, 2001], kind)}))
    times = rows.map(lambda row: row.t).collect()
    dryas.from_iterable(times, partitions=2).write_dataset(store, "times")
    assert dryas.read_dataset(store, "times").collect() == times
