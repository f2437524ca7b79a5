from dryas.operators.sinks import Deliver
from dryas.plan.graph import everywhere
from dryas.plan.nodes import Drain, Limit, Sort, Top
from dryas.plan.rewrites.top_k import top_k
from tests.plan.rewrites.plans import assert_same, by_k, key, mapped, scan

ORDERED = Sort(scan(), key(by_k), True)


def test_the_least_of_the_limits_after_a_sort_makes_it_a_top():
    plan = Limit(Limit(Limit(ORDERED, 5), 3), 4)
    assert_same(everywhere(top_k)(plan), Top(scan(), key(by_k), True, 3))


def test_take_is_a_limit_too():
    expected = Drain(Top(scan(), key(by_k), True, 2), Deliver(2))
    assert_same(top_k(Drain(ORDERED, Deliver(2))), expected)


def test_a_long_or_open_prefix_and_one_of_other_records_need_the_sort():
    for plan in Limit(ORDERED, 10**6), Drain(ORDERED, Deliver()), Limit(mapped(ORDERED, str), 1):
        assert everywhere(top_k)(plan) is plan
