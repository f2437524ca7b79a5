"""Maps, nanoseconds, and random tables that are written and read back."""

import datetime as dt
import operator
import pickle
import random
import sys
from decimal import Decimal
from itertools import product
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dryas
from dryas.columns.nanoseconds import with_nanoseconds
from tests.programs import output_of

TAGS = pa.map_(pa.string(), pa.int64())
TICKS = [1_709_557_507_123_456_789, 1_709_557_507_123_456_788, 1_709_557_507_000_000_000, -1, None]
PARIS = ZoneInfo("Europe/Paris")


def in_nanoseconds():
    ticks = pa.array(TICKS)
    times = ticks.view(pa.timestamp("ns"))
    return pa.table(
        {
            "naive": times,
            "zoned": ticks.view(pa.timestamp("ns", "Europe/Paris")),
            "span": ticks.view(pa.duration("ns")),
            "clock": pa.array([t and t % (86_400 * 10**9) for t in TICKS], pa.time64("ns")),
            "nested": pa.StructArray.from_arrays(
                [pa.ListArray.from_arrays(range(6), times)], ["t"]
            ),
        }
    )


@pytest.mark.parametrize("copies", [1, 200])
def test_a_map_is_a_list_of_pairs_that_acts_as_a_dict(tmp_path, copies):
    maps = [{"a": 1, "b": None}, {}, {"b": 2}] * copies
    pq.write_table(pa.table({"m": pa.array([None, *maps], TAGS)}), path := tmp_path / "a.parquet")
    query = dryas.read_parquet(path).filter(lambda r: r.m is not None).map(lambda r: r.m)
    assert query.collect() == maps == query.map(lambda m: {**m}).collect()
    assert query.collect() == [list(each.items()) for each in maps]
    for use in (
        lambda m: (m["a"] if "a" in m else m.get("b", 0), m != {}),
        lambda m: [*m.keys(), *m.values(), *m.items(), len(m)],
    ):
        assert query.map(use).collect() == list(map(use, maps))


def test_a_number_in_brackets_stays_a_position():
    column = pa.array([[(1, "a"), (0, "b")]], pa.map_(pa.int32(), pa.string()))
    (found,) = dryas.from_arrow(pa.table({"m": column})).first()
    assert (found[0], found.get(0), dict(found)) == ((1, "a"), "b", {1: "a", 0: "b"})


def test_a_map_that_passed_through_python_is_written_as_a_map(tmp_path):
    column = pa.array([[], None, [("a", 1), ("a", 2)]], TAGS)
    rows = dryas.from_arrow(pa.table({"m": column})).collect()
    copies = pickle.loads(pickle.dumps([{"m": r.m, "in": {"list": [r.m]}} for r in rows]))
    dryas.from_iterable(copies).write_parquet(tmp_path / "out")
    table = pq.read_table(tmp_path / "out")
    assert table["m"].combine_chunks() == column
    assert table["in"].to_pylist() == [{"list": [each]} for each in column.to_pylist()]


@pytest.mark.parametrize("has_pandas", [True, False])
def test_nanoseconds_are_kept(tmp_path, has_pandas):
    pq.write_table(table := in_nanoseconds(), tmp_path / "a.parquet")
    script = f"""if True:
        import os, sys
        class NoPandas:
            def find_spec(name, *_):
                if name == "pandas" and not {has_pandas}:
                    raise ModuleNotFoundError(name)
        sys.meta_path.insert(0, NoPandas)
        import dryas
        os.chdir({str(tmp_path)!r})
        rows = dryas.read_parquet("a.parquet")
        dryas.from_iterable([row._asdict() for row in rows]).write_parquet("b.parquet")
        for copies in (1, 300):
            times = dryas.read_parquet(["a.parquet"] * copies, partitions=2)
            times = times.filter(lambda r: r.naive)
            for name in ("naive", "zoned"):
                distinct = times.map(lambda r: r[name]).distinct()
                print(*distinct.sort_by(lambda t: t).map(str), sep=",")
        print(rows.first().clock, "pandas" in sys.modules)
    """
    *times, last = output_of(sys.executable, "-c", script, DRYAS_ENGINE="serial").splitlines()
    ticks = sorted(TICKS[:-1])
    assert times == [",".join(str(pd.Timestamp(t, tz=z)) for t in ticks) for z in (None, PARIS)] * 2
    assert last == f"13:05:07.123456789 {has_pandas}"
    assert pq.read_table(tmp_path / "b.parquet") == table


def test_fine_times_compare_add_and_subtract_as_those_of_pandas():
    def both(ticks, start):
        own = with_nanoseconds(start + dt.timedelta(microseconds=ticks // 1000), ticks % 1000)
        peer = pd.Timestamp(ticks) if isinstance(start, dt.datetime) else pd.Timedelta(ticks)
        return pickle.loads(pickle.dumps(own)), peer

    def outcome(operation, *arguments):
        try:
            value = operation(*arguments)
        except TypeError:
            return "refused"
        if isinstance(value, dt.timedelta):
            return value.days, value.seconds, value.microseconds, getattr(value, "nanoseconds", 0)
        return value.isoformat() if isinstance(value, dt.datetime) else value

    starts = dt.datetime(1970, 1, 1), dt.timedelta()
    values = [both(*each) for each in product([-1001, -1, 0, 1, 999, 1000, 10**18 + 5], starts)]
    for (a, peer_a), (b, peer_b) in product(values, values):
        for name in "eq ne lt le gt ge add sub".split():
            if type(a) is dt.datetime and isinstance(b, dt.timedelta):
                continue  # Python's own class answers, in microseconds
            operation = getattr(operator, name)
            assert outcome(operation, a, b) == outcome(operation, peer_a, peer_b), (name, a, b)
    for (own, peer), operation in product(values, [operator.neg, abs, bool]):
        assert outcome(operation, own) == outcome(operation, peer)


def random_maker(rng, depth=2):
    """Makes random values of one random type."""
    moment = lambda: dt.datetime.min + dt.timedelta(2, 0, rng.randrange(3 * 10**17))  # noqa: E731
    scalars = [
        lambda: rng.random() < 0.5,
        lambda: rng.choice([-(2**63), 2**63 - 1, rng.randrange(-9, 9)]),
        lambda: rng.choice([float("nan"), float("-inf"), -0.0, 5e-324, rng.random()]),
        lambda: "".join(rng.choices('a0 ,"\n\0é😀', k=rng.randrange(4))),
        lambda: rng.randbytes(rng.randrange(4)),
        lambda: Decimal(rng.randrange(-(10 ** rng.randrange(25)), 10**9)).scaleb(-3),
        moment,
        lambda: moment().date(),
        lambda: moment().time(),
        lambda: moment() - moment(),
        lambda: moment().replace(tzinfo=dt.UTC).astimezone(PARIS),
    ]
    make = rng.choice(scalars)
    if depth and rng.random() < 0.4:
        a, b = random_maker(rng, depth - 1), random_maker(rng, depth - 1)
        make = rng.choice(
            [lambda: [a() for _ in range(rng.randrange(3))], lambda: {"z": a(), "a": b()}]
        )
    nulls = rng.choice([0, 0.3, 0.95])
    return lambda: None if rng.random() < nulls else make()


@pytest.mark.parametrize("seed", range(40))
def test_random_records_come_back_as_they_went(tmp_path, seed):
    rng = random.Random(seed)
    makers = {name: random_maker(rng) for name in ("a", "a.b", "é ,", "_c")}
    makers["key"] = lambda: rng.choice(["1", "a/b", "", None])
    rows = [
        {name: make() for name, make in makers.items()} for _ in range(rng.choice([3, 30, 450]))
    ]
    path, keys = rng.choice([("a.parquet", []), ("folder", []), ("split", ["key"])])
    with dryas.engine("serial"):
        query = dryas.from_iterable(rows, partitions=rng.choice([1, 2, 7]))
        query.write_parquet(tmp_path / path, partition_by=keys)
        back = dryas.read_parquet(tmp_path / path, folder_columns=True)
        found, expected = [repr(row._asdict()) for row in back], list(map(repr, rows))
        assert sorted(found) == sorted(expected) if keys else found == expected
        for name in makers:  # one column alone is read by another path
            column = back.map(lambda row: row[name]).collect()  # noqa: B023
            assert repr(column) == repr([row[name] for row in back])
