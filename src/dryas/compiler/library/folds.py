"""The folds of a query, for a fused loop and for a selector that has its whole group.

Each has a measure of a record, a start from that, and a way to add it to the total so far.
"""

from __future__ import annotations

import math
from decimal import Decimal
from functools import reduce
from typing import Any

from dryas.compiler.library.maths.errors import sum_and_error
from dryas.compiler.library.numbers import EXACT
from dryas.compiler.lowering.primitives import give_up, unsupported
from dryas.compiler.registry import Immutable


def itself(value: Any) -> Any:
    return value


def ranked(value_of: Any, rank_of: Any, record: Any) -> Any:
    return (value := value_of(record)), rank_of(value)


def least(best: Any, other: Any) -> Any:
    return other if other[1] < best[1] or _is_the_first_nan(best[1], other[1]) else best


def greatest(best: Any, other: Any) -> Any:
    return other if other[1] > best[1] or _is_the_first_nan(best[1], other[1]) else best


def _is_the_first_nan(best: Any, rank: Any) -> Any:
    return rank != rank and best == best


def earlier(first: Any, _: Any) -> Any:
    return first


def begun(zero: Any, add: Any, record: Any) -> Any:
    return add(zero(), record)


def sum_of(value: Any) -> Any:
    """The exact total is that of a whole part and two floats. A flag tells if any float came."""
    if isinstance(value, float):
        return plus((0, 0.0, 0.0, True), value)
    return _whole(value), 0.0, 0.0, False


def plus(total: Any, value: Any) -> Any:
    whole, high, low, has_floats = total
    if not isinstance(value, float):
        return whole + _whole(value), high, low, has_floats
    high, error = sum_and_error(high, float(value))
    low, error = sum_and_error(low, error)
    if error != 0.0:
        give_up("a sum is not finite, or needs more than two floats")
    return whole, high, low, True


def _whole(value: Any) -> Any:
    if not isinstance(value, Decimal):
        return int(value) if isinstance(value, int) else unsupported("it adds what is no number")
    number: Any = value
    if number.is_minus_zero | (number.exponent > 0):
        give_up("a decimal would change if an int 0 were added to it")
    return value


def _rounded(total: Any) -> Any:
    whole, high, low, has_floats = total
    if not has_floats:
        return whole
    if isinstance(whole, Decimal) or abs(whole) > EXACT:
        give_up("a sum has floats, and an integer that is too large for one")
    return (math.fsum((high, low, float(whole))) if whole else high + low) + 0.0


class Group(Immutable):
    """A key and its records. The operators above this package have the class that it stands for."""

    key: Any
    _records: Any

    @staticmethod
    def of_plain(pair: Any) -> Group:
        return Group(pair[0], pair[1])

    def __iter__(self) -> Any:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)

    count = __len__

    def first(self) -> Any:
        return self._records[0]

    def sum(self, f: Any = None) -> Any:
        values = iter(self._values(f))
        return _rounded(reduce(plus, values, sum_of(next(values))))

    def mean(self, f: Any = None) -> Any:
        return self.sum(f) / len(self)

    def min(self, f: Any = None, *, key: Any = None) -> Any:
        return self._extreme(least, f, itself if key is None else key)

    def max(self, f: Any = None, *, key: Any = None) -> Any:
        return self._extreme(greatest, f, itself if key is None else key)

    def reduce(self, f: Any) -> Any:
        return reduce(f, self._records)

    def aggregate(self, aggregator: Any) -> Any:
        return aggregator.finish(reduce(aggregator.add, self._records, aggregator.zero()))

    def _values(self, f: Any) -> Any:
        return self._records if f is None else [f(each) for each in self._records]

    def _extreme(self, better: Any, f: Any, key: Any) -> Any:
        return reduce(better, ((each, key(each)) for each in self._values(f)))[0]
