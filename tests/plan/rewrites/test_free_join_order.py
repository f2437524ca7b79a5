from itertools import chain, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest

import dryas
from dryas.operators.aggregate.foldable import Request
from dryas.operators.aggregate.folds import Count, Extreme, Reduce, Sum
from dryas.operators.sinks import Materialize
from dryas.plan.nodes import Drain, Enumerate, GroupBy, Sort
from dryas.plan.rewrites.free_join_order import free_join_order
from tests.plan.rewrites.plans import assert_same, by_k, joined, key, mapped, scan


def grouped(*requests):
    return lambda pairs: GroupBy(pairs, key(len), "auto", list(requests))


@pytest.mark.parametrize(
    ("between", "sink", "is_seen"),
    [
        (lambda pairs: mapped(pairs, len), Sum(), False),
        (lambda pairs: pairs, Count(), False),
        (grouped(Request("mean", len)), Materialize(), False),
        (lambda pairs: mapped(pairs, len), Materialize(), True),
        (lambda pairs: pairs, Extreme("max", len), True),
        (lambda pairs: pairs, Reduce(max), True),
        (Enumerate, Count(), True),
        (grouped(Request("first")), Count(), True),
        (grouped(Request("max", key=by_k)), Count(), True),
    ],
)
def test_a_join_keeps_its_order_only_where_that_can_be_seen(between, sink, is_seen):
    plan = Drain(between(joined(scan(), scan())), sink)
    expected = Drain(between(joined(scan(), scan(), keeps_order=is_seen)), sink)
    assert_same(free_join_order(plan), expected)


@pytest.mark.parametrize(("sink", "is_seen"), [(Materialize(), True), (Count(), False)])
def test_a_sort_keeps_its_size_before_a_join_that_keeps_its_order(sink, is_seen):
    plan = joined(Sort(scan(), key(by_k), False), scan())
    expected = joined(Sort(scan(), key(by_k), False, is_seen), scan(), keeps_order=is_seen)
    assert_same(free_join_order(Drain(plan, sink)), Drain(expected, sink))


COUNTS = (900, 400), (400, 900), (900, 800), (30, 20)


@pytest.mark.parametrize(
    ("how", "counts", "source"),
    [
        *product(["inner", "left", "right", "outer", "as lists"], COUNTS, ["arrow"]),
        *product(["inner"], COUNTS[::2], ["parquet", "csv", "cache"]),
    ],
)
def test_queries_of_different_parts_of_one_join_line_up(how, counts, source, tmp_path, monkeypatch):
    """With its text a side of 400 rows is too large to broadcast, and without it, it is not."""
    monkeypatch.setattr("dryas.plan.physical.join.SMALL_BYTES", 10_000)
    rng, sides = np.random.default_rng(0), []
    for count in counts:
        texts = [f"t{n:0>500}" for n in range(count)]
        table = pa.table({"k": rng.integers(500, size=count), "n": range(count), "text": texts})
        sides.append(rows := dryas.from_arrow(table, partitions=3))
        if source in ("parquet", "csv"):
            getattr(rows, f"write_{source}")(path := tmp_path / f"{count}.{source}")
            sides[-1] = getattr(dryas, f"read_{source}")(path)
    left, right = (each.cache() if source == "cache" else each for each in sides)
    pairs = left.group_join(right, by_k) if how == "as lists" else left.join(right, by_k, how=how)
    with dryas.engine("serial"):
        whole = list(pairs.partitions())
        for part in (lambda p: p[0] and p[0].n), (lambda p: (p[0] and p[0].text, p[1] is None)):
            assert list(pairs.map(part).partitions()) == [list(map(part, each)) for each in whole]
        if how != "as lists":
            for keep in (lambda p: p[0] and p[0].n % 9 == 0), (lambda p: p[1] and p[1].n % 9 == 0):
                assert pairs.filter(keep).collect() == list(filter(keep, chain(*whole)))
            numbers = pairs.map(lambda p: p[1] and p[1].n).collect()
            assert numbers == [p[1] and p[1].n for p in chain(*whole)]


class Typed(NamedTuple):
    k: int
    n: int
    text: str


def wide_rows():
    keys = np.random.default_rng(0).permutation(300)
    return pa.table({"k": keys, "n": keys * 2, "text": [f"{k:0>500}" for k in keys]})


def test_they_line_up_where_a_side_has_rows_of_two_classes(tmp_path, monkeypatch):
    monkeypatch.setattr("dryas.plan.physical.join.SMALL_BYTES", 20_000)
    dryas.from_arrow(wide_rows()).write_parquet(path := tmp_path / "rows.parquet")
    both = dryas.read_parquet(path, schema=Typed).concat(dryas.read_parquet(path))
    pairs = dryas.from_arrow(wide_rows()[::-1]).join(both, by_k)
    texts = pairs.map(lambda p: p[1].text).collect()
    assert pairs.map(lambda p: p[1].k).collect() == list(map(int, texts))


def test_groups_line_up_that_are_made_in_place_after_a_join(monkeypatch):
    monkeypatch.setattr("dryas.plan.physical.join.SMALL_BYTES", 20_000)
    rows = dryas.from_arrow(wide_rows())
    groups = rows.range_partition(by_k, 4).join(rows, by_k).group_by(lambda p: p[0].k)
    halves = groups.map(lambda g: g.sum(lambda p: p[1].n // 2)).collect()
    assert groups.map(lambda g: g.sum(lambda p: int(p[1].text))).collect() == halves
