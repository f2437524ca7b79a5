from dryas.operators.aggregate.foldable import Request
from dryas.operators.aggregate.folds import Count
from dryas.plan.graph import everywhere
from dryas.plan.nodes import Concat, Drain, GroupBy
from dryas.plan.rewrites.partial_aggregate import partial_aggregate
from tests.plan.rewrites.plans import assert_same, by_k, filtered, key, mapped, scan


def groups(requests=None):
    return GroupBy(scan(), key(by_k), "auto", requests)


def test_a_grouping_gets_the_folds_of_its_filters_and_its_selector():
    def plan(grouping):
        return mapped(filtered(grouping, lambda g: g.sum(by_k) > 1), lambda g: g.first())

    expected = plan(groups([Request("sum", by_k), Request("first")]))
    assert_same(partial_aggregate(plan(groups())), expected)


def test_a_count_of_groups_needs_no_fold():
    count = Count()
    assert_same(partial_aggregate(Drain(groups(), count)), Drain(groups([]), count))


def test_a_reader_of_the_records_keeps_a_grouping_of_its_own():
    shared = groups()
    plan = Concat((mapped(shared, len), mapped(shared, list)))
    expected = Concat((mapped(groups([]), len), mapped(groups(), list)))
    assert_same(everywhere(partial_aggregate)(plan), expected)
