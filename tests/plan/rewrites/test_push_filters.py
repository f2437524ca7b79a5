import pytest

import dryas
from dryas.operators.narrow import Prefilter
from dryas.plan.nodes import Concat, Distinct, GroupBy, Join, Sort
from dryas.plan.rewrites.push_filters import push_filters
from tests.plan.rewrites.plans import (
    TABLE,
    assert_same,
    by_k,
    filtered,
    frozen,
    joined,
    key,
    mapped,
    prefiltered,
    scan,
)


@pytest.mark.parametrize(
    ("how", "keep", "side"),
    [
        ("inner", lambda p: p[0].x > 1, 0),
        ("inner", lambda p: p[1].name.startswith("a"), 1),
        ("left", lambda p: p[0].x > 1, 0),
        ("right", lambda p: p[1].x > 1, 1),
        ("left", lambda p: p[1].x > 1, None),
        ("outer", lambda p: p[0].x > 1, None),
        ("inner", lambda p: p[0].x > p[1].x, None),
        ("left", lambda p: p[1] is not None and p[0].x > 1, None),
        ("left", lambda p: p[1] and p[0].x > 1, None),
        ("inner", lambda p: print(p[0].x), None),
        ("inner", lambda p: len(p[0]), None),
        ("inner", lambda p: 2 ** p[0].k > 3, None),
    ],
)
def test_a_copy_of_a_filter_goes_before_the_side_of_a_join_that_it_reads(how, keep, side):
    sides = [prefiltered(scan()) if at == side else scan() for at in (0, 1)]
    plan = filtered(joined(scan(), scan(), how, keeps_order=False), keep)
    assert_same(push_filters(plan), filtered(joined(*sides, how, keeps_order=False), keep))
    steps = tuple(Prefilter(bool) if at == side else None for at in (0, 1))
    in_order = filtered(joined(scan(), scan(), how, prefilters=steps), keep)
    assert_same(push_filters(filtered(joined(scan(), scan(), how), keep)), in_order)


@pytest.mark.parametrize(
    ("operator", "keep", "passes"),
    [
        (lambda rows: Sort(rows, key(by_k), False), lambda r: r.x > 1, True),
        (lambda rows: Sort(rows, key(lambda r: (r.name, r.x)), False), lambda r: r.k, True),
        (lambda rows: Sort(rows, key(lambda r: r.gappy), False), lambda r: r.gappy, False),
        (lambda rows: Sort(rows, key(lambda r: 1 / r.x), False), lambda r: r.x, False),
        (lambda rows: Sort(rows, key(by_k), False, is_pinned=True), lambda r: r.x, False),
        (lambda rows: GroupBy(rows, key(by_k), "auto"), lambda g: g.key > 1, True),
        (lambda rows: GroupBy(rows, key(by_k), "auto"), lambda g: g.key > len(g), False),
        (lambda rows: GroupBy(rows, key(lambda r: r.x), "auto"), lambda g: str(g.key), False),
        (lambda rows: Distinct(rows, key(by_k)), lambda r: r["k"] > 1, True),
        (lambda rows: Distinct(rows, key(by_k)), lambda r: r.name == "a", False),
        (lambda rows: Distinct(rows, key(lambda r: r.name[0])), lambda r: r.name == "a", False),
        (lambda rows: Distinct(rows, key(lambda r: (r.k, r.name)[0])), lambda r: r.name, False),
        (lambda rows: Sort(rows, key(lambda r: r.name[0]), False), lambda r: r.name, False),
        (lambda rows: Sort(rows, key(lambda r: r.k.real), False), lambda r: r.name, False),
        (lambda rows: Distinct(rows, None), lambda r: r.name == "a", True),
        (lambda rows: Concat((rows, mapped(scan(), dict))), lambda r: r.k > 1, True),
        (lambda rows: Join(rows, scan(), key(hash), key(by_k), "inner"), lambda p: p[0].k, False),
    ],
)
def test_it_passes_an_operator_only_where_no_value_or_error_can_change(operator, keep, passes):
    expected = filtered(operator(prefiltered(scan()) if passes else scan()), keep)
    assert_same(push_filters(filtered(operator(scan()), keep)), expected)


def test_it_goes_as_far_as_it_can_and_stops_at_a_cache():
    cached = dryas.from_arrow(TABLE).cache()

    def plan(before):
        pairs = joined(Concat((before(scan()), before(frozen(cached)))), scan(), keeps_order=False)
        nested = Join(pairs, scan(), key(lambda p: p[0].k), key(by_k), "inner", keeps_order=False)
        return filtered(nested, lambda p: p[0][0].x > 1)

    assert_same(push_filters(plan(lambda rows: rows)), plan(prefiltered))


def test_it_passes_neither_a_filter_that_stays_nor_a_node_with_another_reader():
    pairs = joined(scan(), scan())
    behind = filtered(filtered(pairs, lambda p: p[0].x / p[1].x), lambda p: p[0].x > 1)
    for plan in behind, Concat((filtered(pairs, lambda p: p[0].x > 1), pairs)):
        assert push_filters(plan) is plan


def test_any_number_of_filters_may_follow_a_join():
    pairs = dryas.from_arrow(TABLE).join(dryas.from_arrow(TABLE), by_k)
    for _ in range(500):
        pairs = pairs.filter(lambda p: p[0].k > 1)
    with dryas.engine("serial"):
        assert pairs.map(lambda p: p[1].name).collect() == ["b"]
