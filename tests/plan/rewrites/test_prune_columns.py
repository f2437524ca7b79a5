from operator import attrgetter

import pytest

import dryas
from dryas.columns.records import Shape
from dryas.operators.aggregate.foldable import Request
from dryas.operators.aggregate.folds import Count
from dryas.operators.narrow import Project
from dryas.plan import nodes
from dryas.plan.nodes import Concat, Drain, GroupBy, Sort
from dryas.plan.rewrites.prune_columns import prune_columns
from tests.plan.rewrites.plans import (
    TABLE,
    assert_same,
    by_k,
    filtered,
    frozen,
    joined,
    key,
    mapped,
    scan,
)

ALL = tuple(TABLE.column_names)


def projected(rows, *names):
    return nodes.Project(rows, Project(Shape(dryas.Row, names), names))


def of_both(pair):
    left, right = pair
    return left.x if right is None else right["name"]


@pytest.mark.parametrize(
    ("function", "left", "right"),
    [
        (lambda p: p[0].x * len(p[1].name), ["k", "x"], ["k", "name"]),
        (of_both, ["k", "x"], ["k", "name"]),
        (lambda p: p[1].x if p[1] else 0, ["k"], ["k", "x"]),
        (lambda p: (p[0], p[1].x), ALL, ["k", "x"]),
        (lambda p: p[0][1], ALL, ["k"]),
        (lambda p: p[0].missing, ALL, ["k"]),
        (lambda p: p[-1].x, ALL, ALL),
        (str, ALL, ALL),
    ],
)
def test_each_side_of_a_join_reads_its_key_and_what_is_used_of_it(function, left, right):
    rows = scan()
    expected = mapped(joined(scan(*left), scan(*right)), function)
    assert_same(prune_columns(mapped(joined(rows, rows), function)), expected)


@pytest.mark.parametrize(
    ("plan", "columns"),
    [
        (lambda rows: mapped(Sort(rows, key(by_k), False), attrgetter("x")), ["k", "x"]),
        (lambda rows: mapped(Sort(rows, key(by_k), False, is_pinned=True), by_k), ALL),
        (lambda rows: Drain(filtered(rows, lambda r: r.name), COUNT), ["name"]),
        (lambda rows: mapped(nodes.Limit(Concat((rows, rows)), 1), by_k), ["k"]),
        (lambda rows: mapped(nodes.Enumerate(rows), lambda p: p[0] + p[1].x), ["x"]),
        (lambda rows: mapped(mapped(rows, lambda r: (r.k, r)), lambda p: p[1].x), ["k", "x"]),
        (lambda rows: mapped(mapped(rows, lambda r: {"a": r}), lambda d: d["a"].x), ["x"]),
        (lambda rows: mapped(nodes.SlidingWindow(rows, 2), lambda w: w[0].x), ALL),
        (lambda rows: mapped(joined(scan("k"), rows, as_lists=True), lambda p: p[1][0].x), ALL),
    ],
)
def test_a_scan_reads_what_the_operators_after_it_use(plan, columns):
    assert_same(prune_columns(plan(scan())), plan(scan(*columns)))


COUNT = Count()


@pytest.mark.parametrize(
    ("requests", "selector", "columns"),
    [
        ([Request("sum", attrgetter("x"))], lambda g: g.sum(attrgetter("x")), ["k", "x"]),
        ([Request("first")], lambda g: (len(g), g.first().name), ["k", "name"]),
        ([Request("max", key=by_k)], lambda g: g.max(key=by_k).x, ["k", "x"]),
        ([Request("first")], lambda g: g.first(), ALL),
        ([Request("max")], lambda g: g.max().x, ALL),
        (None, list, ALL),
    ],
)
def test_a_grouping_reads_what_its_folds_use(requests, selector, columns):
    def plan(rows):
        return mapped(GroupBy(rows, key(by_k), "auto", requests), selector)

    assert_same(prune_columns(plan(scan())), plan(scan(*columns)))


def test_a_shared_node_gives_what_any_of_its_readers_uses():
    def plan(rows):
        shared = Sort(rows, key(by_k), False)
        return Concat((mapped(shared, lambda r: r.x), mapped(shared, lambda r: r.name)))

    assert_same(prune_columns(plan(scan())), plan(scan("k", "x", "name")))


@pytest.mark.parametrize("is_filled", [False, True])
def test_a_cache_keeps_every_column_and_only_those_that_are_used_move(is_filled):
    cached = dryas.from_arrow(TABLE).cache()
    assert not is_filled or cached.count()
    rows = frozen(cached)

    def plan(rows):
        return mapped(Sort(rows, key(by_k), False), attrgetter("x"))

    assert_same(prune_columns(plan(rows)), plan(projected(rows, "k", "x")))
    assert_same(prune_columns(mapped(rows, by_k)), mapped(rows, by_k))


def test_without_the_compiler_every_column_is_read_and_the_same_ones_move(monkeypatch):
    monkeypatch.setenv("DRYAS_COMPILE", "0")
    expected = mapped(Sort(projected(scan(), "k"), key(by_k), False), by_k)
    assert_same(prune_columns(mapped(Sort(scan(), key(by_k), False), by_k)), expected)
