"""The note on an error names what the user wrote, whatever the planner has made of it."""

import operator

import pytest

import dryas


def note_of(query):
    with pytest.raises((TypeError, ZeroDivisionError)) as raised:
        query.collect()
    return raised.value.__notes__[0]


def test_a_set_operator_is_named():
    dicts = dryas.from_iterable([{"a": 1}])
    assert "in distinct()" in note_of(dicts.distinct())
    assert "in intersect()" in note_of(dicts.intersect(dicts))
    assert "in difference()" in note_of(dicts.difference(dicts))


def test_the_failing_function_of_an_aggregator_is_named():
    def inverse(*values):
        return 1 / values[-1]

    def by_key(add, finish):
        aggregator = dryas.Aggregator(int, add, operator.add, finish)
        return dryas.range(1).aggregate_by(abs, aggregator, strategy="hash")

    assert "in finish(inverse at" in note_of(by_key(operator.add, inverse))
    assert "in add(inverse at" in note_of(by_key(inverse, abs))
