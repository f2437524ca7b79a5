from operator import attrgetter, itemgetter

from dryas.operators.aggregate.foldable import Request
from dryas.plan.nodes import Concat, Difference, Distinct, GroupBy
from dryas.plan.rewrites.sets_as_groups import sets_as_groups
from tests.plan.rewrites.plans import assert_same, by_k, filtered, key, mapped, scan

_side = itemgetter(1)


def test_distinct_takes_each_key_or_the_first_record_with_it():
    by_record = GroupBy(scan(), key(lambda record: record), "auto", [])
    assert_same(sets_as_groups(Distinct(scan(), None)), mapped(by_record, attrgetter("key")))
    firsts = mapped(
        GroupBy(scan(), key(by_k), "auto", [Request("first")]), lambda group: group.first()
    )
    assert_same(sets_as_groups(Distinct(scan(), key(by_k))), firsts)


def test_a_difference_is_the_keys_that_only_the_left_side_has():
    both = Concat((mapped(scan("k"), lambda x: (x, 0)), mapped(scan("x"), lambda x: (x, 1))))
    kept = filtered(
        GroupBy(both, key(itemgetter(0)), "auto", [Request("max", _side)]),
        lambda g: g.max(_side) == 0,
    )
    assert_same(sets_as_groups(Difference(scan("k"), scan("x"))), mapped(kept, attrgetter("key")))
