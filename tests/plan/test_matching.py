"""The planner takes two placements, keys or folds for one only when they are."""

import cmath
import datetime as dt
import itertools
import math
import operator
from decimal import Decimal
from operator import itemgetter
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest

import dryas
from dryas.lambdas.expressions import as_json, expression_of

first = itemgetter(0)
LEFT = [(key, f"l{copy}") for key in range(12) for copy in range(2)]
RIGHT = [(key, "r") for key in range(4, 20)]


@pytest.fixture(autouse=True)
def serial():
    with dryas.engine("serial"):
        yield


def vouched(records, count, turn=0):
    parts = [[each for each in records if (each[0] + turn) % count == at] for at in range(count)]
    return dryas.from_partitions(parts).assume_partitioned(first)


def stored(query, folder):
    store = dryas.Store(folder)
    query.write_dataset(store, name := f"n{len(store.names())}")
    return dryas.read_dataset(store, name)


def placings(records, folder):
    plain = dryas.from_iterable(records, partitions=3)
    return {
        "none": plain,
        "assumed": vouched(records, 3),
        "assumed otherwise": vouched(records, 3, turn=1),
        "assumed in 4": vouched(records, 4),
        "assumed, and cached": vouched(records, 3, turn=2).cache(),
        "assumed, and stored": stored(vouched(records, 3, turn=1), folder),
        "assumed, and grouped": vouched(records, 3).group_by(first).flat_map(list),
        "hash": plain.hash_partition(first, 3),
        "hash in 4": plain.hash_partition(first, 4),
        "hash, and stored": stored(plain.hash_partition(first, 3), folder),
        "hash of another key": plain.hash_partition(itemgetter(1), 3),
        "range": plain.range_partition(first, 3),
        "range, and stored": stored(plain.range_partition(first, 3), folder),
        "index": plain.partition_by(lambda pair: pair[0] % 3, 3),
    }


@pytest.mark.parametrize("how", ["inner", "outer"])
def test_a_join_finds_every_pair_however_its_sides_were_placed(how, tmp_path):
    expected = [(a, b) for a in LEFT for b in RIGHT if a[0] == b[0]]
    if how == "outer":
        expected += [(a, None) for a in LEFT if a[0] < 4] + [(None, b) for b in RIGHT if b[0] > 11]
    sides = placings(LEFT, tmp_path).items(), placings(RIGHT, tmp_path).items()
    for (name, left), (other_name, right) in itertools.product(*sides):
        got = left.join(right, first, how=how).collect()
        assert sorted(got, key=repr) == sorted(expected, key=repr), (name, other_name)


def test_what_follows_a_placing_sees_whole_groups(tmp_path):
    sizes = vouched(RIGHT, 3, turn=1).group_by(first).map(lambda g: (g.key, len(g)))
    for name, left in placings(LEFT, tmp_path).items():
        matches = left.group_join(sizes, first).map(lambda pair: (pair[0][0], len(pair[1])))
        totals = matches.group_by(first).map(lambda g: (g.key, g.sum(itemgetter(1))))
        assert dict(totals) == {key: 2 * (key >= 4) for key in range(12)}, name
        assert sorted(left.distinct(first).map(first)) == list(range(12)), name
        assert sorted(left.difference(vouched(LEFT[2:], 3, turn=2))) == LEFT[:2], name
        assert left.concat(vouched(RIGHT, 3)).group_by(first).count() == 20, name


@pytest.mark.parametrize("stored_type", [int, Decimal])
def test_a_key_that_is_read_as_another_type_is_placed_afresh(stored_type, tmp_path):
    class Sample(NamedTuple):
        size: float
        site: int

    sizes = [2**60 + 257 * n if stored_type is int else Decimal(n) / 10 for n in range(20)]
    table = dryas.from_arrow(pa.table({"size": sizes, "site": range(20)}))
    store = dryas.Store(tmp_path)
    for name in "size", "site":
        table.hash_partition(operator.attrgetter(name), 4).write_dataset(store, name)
    samples = dryas.read_dataset(store, "size", schema=Sample)
    floats = dryas.from_iterable([each.size for each in samples]).hash_partition(lambda x: x, 4)
    assert samples.join(floats, lambda s: s.size, lambda x: x).count() == 20
    by_site = dryas.read_dataset(store, "site", schema=Sample).group_by(lambda s: s.site)
    assert "exchange" not in by_site.explain()


class Divisor(int):
    def __repr__(self):
        return "a divisor"


class Zone(dt.tzinfo):
    def __init__(self, hours):
        self.hours = hours

    def utcoffset(self, _):
        return dt.timedelta(hours=self.hours)

    def __repr__(self):
        return "a zone"


def paired_with(value):
    return lambda x: (x, value)


@pytest.mark.parametrize(
    "values",
    [
        [1, 1.0, True, np.int64(1), np.True_, "1", (1,), (1.0,), (True,)],
        [0.0, -0.0, 0j, -0j, np.float32(0), np.float64(0)],
        [math.nan, -math.nan],
        [(Divisor(2),), (Divisor(3),), frozenset([Divisor(2)]), frozenset([Divisor(3)])],
        [slice(Divisor(2)), slice(Divisor(3))],
        [(np.arange(5000),), (np.where(np.arange(5000) == 2500, 0, np.arange(5000)),)],
        [dt.datetime(2000, 1, 1, tzinfo=Zone(hours)) for hours in (1, 2)],
        [10**5000, 10**5000 + 1],
        [np.float64(0.1), np.nextafter(0.1, 1), np.float32(1), np.nextafter(np.float32(1), 2)],
    ],
    ids=lambda values: type(values[0]).__name__,
)
def test_keys_with_different_constants_differ(values):
    with np.printoptions(legacy="1.13"):
        keys = [expression_of(paired_with(value)) for value in values]
    saved = [repr(each) for each in map(as_json, keys) if each is not None]
    assert (len(set(keys)), len(set(saved))) == (len(values), len(saved))


def test_a_grouping_by_a_key_that_only_prints_alike_moves_its_records():
    def modulo(divisors):
        return lambda x: divmod(x, max(divisors))[1]

    def is_among(chosen):
        return lambda x: x in chosen

    for key, wanted in (modulo, 3), (is_among, 2):
        placed = dryas.range(60).hash_partition(key((Divisor(7),)), 5)
        assert placed.group_by(key((Divisor(3),))).count() == wanted


@pytest.mark.parametrize(
    ("value", "saved"),
    [
        (slice(None, 2), ["slice", "slice(None, 2, None)"]),
        ((1, "a", -0.0), ["tuple", "(1, 'a', -0.0)"]),
        (np.float32(0.1), ["float32", "np.float32(0.1)"]),
        (dt.time(1, tzinfo=dt.UTC), ["time", "datetime.time(1, 0, tzinfo=datetime.timezone.utc)"]),
    ],
)
def test_plain_constants_are_saved_as_in_version_1(value, saved):
    assert as_json(expression_of(paired_with(value)))["arguments"][1] == saved


def shifting_class(shift):
    class Shifted(int):
        def __new__(cls, x):
            return x + shift

    return Shifted


def scaling(factor):
    return lambda x: x * factor


@pytest.mark.parametrize(
    ("f", "g", "decomposes"),
    [
        (math.sqrt, cmath.sqrt, True),
        (lambda x: x * 0.0, lambda x: x * -0.0, True),
        (lambda x: x * 1, lambda x: x * 1.0, True),
        (scaling(1), scaling(1.0), False),
        (shifting_class(1), shifting_class(2), False),
        ([*range(9)].__getitem__, [*range(1, 10)].__getitem__, False),
    ],
)
def test_two_folds_that_look_alike_each_get_their_own_result(f, g, decomposes):
    query = dryas.from_iterable([4]).group_by(bool).map(lambda each: (each.max(f), each.max(g)))
    assert repr(query.collect()) == repr([(f(4), g(4))])
    assert ("merge partial results" in query.explain()) == decomposes


def test_getters_whose_keys_print_alike_are_two_folds():
    f, g = itemgetter(Divisor(0)), itemgetter(Divisor(1))
    groups = dryas.from_iterable([(1, 10), (2, 0)]).group_by(len)
    assert groups.map(lambda each: (each.sum(f), each.sum(g))).collect() == [(3, 10)]
    chosen = groups.filter(lambda each: each.min(key=f)[0] == 1).map(lambda each: each.min(key=g))
    assert chosen.collect() == [(2, 0)]


def test_a_fold_is_the_one_that_its_selector_asks_for_when_the_query_runs():
    settings = SimpleNamespace(fold=scaling(2))
    totals = dryas.range(4).group_by(lambda x: 0).map(lambda each: each.sum(settings.fold))
    for settings.fold in scaling(2), scaling(3), math.factorial, [5, 6, 7, 8].__getitem__:
        assert totals.collect() == [sum(map(settings.fold, range(4)))]


def test_a_key_that_is_changed_after_it_is_made_matches_no_other():
    def as_written(line):
        return line.split()[0]

    def least(line):
        words = line.split()
        words.sort()
        return words[0]

    assert expression_of(as_written) == expression_of(lambda text: text.split()[0])
    assert expression_of(least) != expression_of(as_written)
