"""`statistics`, which works with exact fractions and rounds once at the end.

The medians, `mode` and `quantiles` are plain Python, and compile as they stand.
"""

from __future__ import annotations

import math
import operator
import statistics
from statistics import StatisticsError
from typing import Any

from dryas.compiler.library.lists import List
from dryas.compiler.library.maths.errors import product_and_error
from dryas.compiler.library.maths.exact import (
    Running,
    add,
    add_product,
    fsum,
    no_partials,
    rounded,
    size_of,
)
from dryas.compiler.library.maths.powers import square_root
from dryas.compiler.library.numbers import EXACT, divided, floor, magnitude, truncated
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import give_up, unsupported
from dryas.compiler.lowering.traps import INEXACT
from dryas.compiler.registry import bounded, implements, outlined, rarely

_MOST_VALUES = 2**26  # so that a float holds n * n
_RANGE = 2.0**300  # within which no square, and no error in one, leaves a float's range
_DOUBT = 2.0**-40  # of a correction

_sum_of_products = getattr(math, "sumprod", None)


@implements(statistics.mean)
def mean(data: Any) -> Any:
    items = _listed(data, 1)
    return _typed(items, *_mean(_as_floats(items), items.length, items.length, False))


@implements(statistics.variance)
def variance(data: Any, xbar: Any = None) -> Any:
    return _spread(data, xbar, 1, False)


@implements(statistics.pvariance)
def pvariance(data: Any, mu: Any = None) -> Any:
    return _spread(data, mu, 0, False)


@implements(statistics.stdev)
def stdev(data: Any, xbar: Any = None) -> Any:
    return _spread(data, xbar, 1, True)


@implements(statistics.pstdev)
def pstdev(data: Any, mu: Any = None) -> Any:
    return _spread(data, mu, 0, True)


@implements(statistics.fmean)
def fmean(data: Any, weights: Any = None) -> Any:
    if weights is None:
        items = _listed(data, 1)
        return fsum(items) / items.length
    items, factors = _listed(data, 0), _listed(weights, 0)
    if items.length != factors.length or not (total := fsum(factors)):
        raise StatisticsError
    if _sum_of_products is not None:
        return _sum_of_products(items, factors) / total
    return fsum(map(operator.mul, items, factors)) / total


@implements(statistics.geometric_mean)
def geometric_mean(data: Any) -> float:
    items = _listed(data, 1)
    return math.exp(fsum(map(_log_of_positive, items)) / items.length)


def _log_of_positive(x: float) -> float:
    return math.log(x) if x > 0.0 else give_up("a number is not positive")


def _listed(data: Any, fewest: int) -> Any:
    items: Any = data if isinstance(data, List) else list(data)
    if items.length < fewest:
        raise StatisticsError
    return items


def _spread(data: Any, centre: Any, lost: int, is_root: bool) -> Any:
    """`lost` is the number of degrees of freedom that the mean has used up."""
    items: Any = _listed(data, lost + 1)
    if centre is None:
        result = _variance(_as_floats(items), items.length, items.length - lost, is_root)
    else:
        items = [(x - centre) * (x - centre) for x in items]
        result = _mean(_as_floats(items), items.length, items.length - lost, is_root)
    return result[0] if is_root else _typed(items, *result)


@bounded
def _as_floats(items: List) -> Any:
    if items.length > _MOST_VALUES:
        give_up("there are too many numbers")
    floats, at = allocate("f8", items.length), 0
    for item in items:
        if not (type(item) is float or type(item) is int or type(item) is bool):
            unsupported("it takes only ints and floats")
        floats[at], at = _as_float(item), at + 1
    return floats


def _as_float(item: int | float) -> float:
    if isinstance(item, int):
        if not -EXACT <= item <= EXACT:
            give_up(INEXACT)
    elif not (1.0 / _RANGE < magnitude(item) < _RANGE or item == 0.0):
        give_up("a number is tiny, huge or not finite")
    return float(item)


def _typed(items: List, result: float, is_exact: bool) -> Any:
    """From ints alone, a whole result is an int."""
    if type(items.at(0)) is float or any(type(item) is float for item in items):
        return result
    if not magnitude(result) < EXACT:
        give_up(INEXACT)
    return truncated(result) if is_exact and result == floor(result) else result


@outlined
@bounded
def _mean(floats: Any, count: int, divisor: int, is_root: bool) -> tuple[float, bool]:
    total = Running(0.0, 0.0, no_partials())
    while count:
        count -= 1
        total = total.plus(floats[count])
    return _nearest(total.settled(), divisor, is_root)


@outlined
@bounded
def _variance(floats: Any, count: int, divisor: int, is_root: bool) -> tuple[float, bool]:
    """(n Σx² - (Σx)²) / (n * divisor), which is sound when nothing is rounded."""
    total, squares = Running(0.0, 0.0, no_partials()), Running(0.0, 0.0, no_partials())
    errors, at = Running(0.0, 0.0, squares.partials), 0
    while at < count:
        square, error = product_and_error(floats[at], floats[at])
        total, squares, errors = total.plus(floats[at]), squares.plus(square), errors.plus(error)
        at += 1
    errors.settled()
    top, partials, at = no_partials(), total.settled(), 0
    _add_multiple(top, squares.settled(), count)
    while at < size_of(partials):
        _add_multiple(top, partials, -partials[at])
        at += 1
    return _nearest(top, count * divisor, is_root)


@rarely
@bounded
def _add_multiple(total: Any, partials: Any, factor: float) -> None:
    at = 0
    while at < size_of(partials):
        add_product(total, partials[at], factor)
        at += 1


@rarely
def _nearest(top: Any, bottom: float, is_root: bool) -> tuple[float, bool]:
    """The float nearest to a fraction or its root; and, for a fraction, whether that is exact.

    It corrects a guess by what is left of the top. Near a tie, it tries the midpoint too.
    """
    guess = divided(rounded(top), bottom)
    if guess == 0.0:
        return 0.0, True
    guess = square_root(guess) if is_root else guess
    left = _take_away(top, bottom, 0.0, guess, is_root)
    step = divided(left, 2.0 * guess * bottom if is_root else bottom)
    low, high = guess + (step - magnitude(step) * _DOUBT), guess + (step + magnitude(step) * _DOUBT)
    if low == high:
        return low, not is_root and _take_away(top, bottom, guess, low - guess, False) == 0.0
    half = (high - low) * 0.5
    left = _take_away(top, bottom, guess, (low - guess) + half, is_root)
    return (low if left < 0.0 else high if left > 0.0 else low + half), False


@rarely
def _take_away(top: Any, bottom: float, old: float, step: float, is_root: bool) -> float:
    """What is left of the top, once a guess has moved on by a step."""
    change = no_partials()
    if is_root:
        add_product(change, 2.0 * old, step)
        add_product(change, step, step)
    else:
        add(change, step)
    _add_multiple(top, change, -bottom)
    return rounded(top)
