from dryas.plan.nodes import Concat
from dryas.plan.rewrites.flatten_concats import flatten_concats
from tests.plan.rewrites.plans import assert_same, mapped, scan

A, B, C = scan("k"), scan("x"), scan("name")


def test_nested_concats_become_one_in_the_same_order():
    plan = mapped(Concat((Concat((Concat((A, B)), C)), Concat((B, A)))), str)
    assert_same(flatten_concats(plan), mapped(Concat((A, B, C, B, A)), str))


def test_one_with_two_readers_stays():
    shared = Concat((A, B))
    for plan in Concat((shared, shared)), Concat((shared, mapped(shared, str))):
        assert flatten_concats(plan) is plan
