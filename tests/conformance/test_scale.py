"""The ways of very large jobs, on small data."""

from functools import reduce

import pytest

import dryas
from dryas.engines.futures import relays
from dryas.plan.merging import FAN_IN, MOST_IN_A_ROW

MANY = MOST_IN_A_ROW + FAN_IN + 1


@pytest.fixture
def numbers():
    return dryas.range(MANY, partitions=MANY)


def test_states_merge_in_order_and_in_one_shape(numbers):
    def nest(values):
        return reduce(lambda a, b: (a, b), values)

    groups = [range(MANY)[first : first + FAN_IN] for first in range(0, MANY, FAN_IN)]
    assert numbers.reduce(lambda a, b: (a, b)) == nest(map(nest, groups))


def test_a_records_failure_comes_before_that_of_a_merge(numbers):
    def add(a, b):
        if b in (40, 70):
            raise KeyError(b)
        return a + b

    with pytest.raises(KeyError, match="40") as caught:
        numbers.reduce(add)
    assert "while merging partitions" in caught.value.__notes__[-1]
    with pytest.raises(ZeroDivisionError):
        numbers.map(lambda n: n + 0 // (n - MANY + 1)).reduce(add)


def test_an_exchange_through_relays(monkeypatch):
    monkeypatch.setattr(relays, "MOST_AT_ONCE", 1)
    monkeypatch.setattr(relays, "FAN_OUT", 2)
    moved = dryas.range(60, partitions=5).partition_by(lambda n: n % 9, 9)
    assert moved.collect() == sorted(range(60), key=lambda n: n % 9)


def test_weighing_a_record_asks_it_for_nothing():
    class Growing(dict):
        def __getattr__(self, name):
            if name.startswith("__"):
                raise AttributeError(name)
            return self.setdefault(name, 0)

    records = dryas.range(4, partitions=2).map(lambda n: {"x": Growing(n=n)}).cache()
    assert records.collect() == [{"x": {"n": n}} for n in range(4)]
