import numpy as np
import pyarrow as pa
import pytest

import dryas
from dryas.operators.aggregate.folds import Count, Extreme, Reduce, Sum
from dryas.operators.aggregate.summary import Request
from dryas.operators.sinks import Materialize
from dryas.plan.nodes import Drain, Enumerate, GroupBy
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


@pytest.mark.parametrize("how", ["inner", "outer"])
@pytest.mark.parametrize("is_cached", [False, True])
def test_queries_of_different_columns_of_one_join_line_up(how, is_cached, monkeypatch):
    monkeypatch.setattr("dryas.plan.physical.join.SMALL_BYTES", 20_000)
    keys = np.random.default_rng(0).permutation(600)
    table = pa.table({"k": keys, "n": keys * 2, "text": [f"{k:0>200}" for k in keys]})
    left, right = dryas.from_arrow(table, partitions=3), dryas.from_arrow(table[::-1][:500])
    pairs = left.join(right.cache() if is_cached else right, by_k, how=how)
    whole = pairs.collect()
    assert pairs.map(lambda p: p[0].n).collect() == [p[0].n for p in whole]
    assert pairs.map(lambda p: p[0].text).collect() == [p[0].text for p in whole]
    assert pairs.map(lambda p: p[1] and p[1].text).collect() == [p[1] and p[1].text for p in whole]
