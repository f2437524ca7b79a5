"""Arithmetic on *terms*: a short stack of floats whose exact total, in each column, is a sum.

`distil` makes a few terms of many, by the error-free extraction of Rump, Ogita and Oishi. `settled`
makes the fewest of those, and `round_once` makes one.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Terms: TypeAlias = NDArray[np.float64]  # (terms, sums)

HUGE = 2.0**960  # from here on, extraction could overflow
MANY_SUMS = 128  # of fewer, Python rounds each sooner than NumPy rounds them all


def distil(
    rest: Terms,
    add_up: Callable[[Terms], Any],
    shortcut: Callable[[Terms, float, int], Any] | None = None,
) -> Terms:
    """A few terms for the sums that `add_up` would make of these many, if it did not round.

    `shortcut(rest, anchor, headroom)` gives all the terms that are still to come, or else none.
    Raises `OverflowError` if a value is finite and huge.
    """
    terms, headroom = [], (len(rest) + 2).bit_length()
    ldexp: Any = math.ldexp if rest.ndim == 1 else np.ldexp  # NumPy's is slow on one number
    largest, exponents = _sizes(rest)
    if not math.isfinite(largest):
        finite = np.isfinite(rest)
        with np.errstate(invalid="ignore"):  # inf − inf is NaN, as intended
            terms.append(add_up(np.where(finite, 0, rest)))
        largest, exponents = _sizes(rest := np.where(finite, rest, 0))
    if largest >= HUGE:
        raise OverflowError
    while largest or not terms:
        # Adding and removing a power of two rounds every term to one grid, on which sums are exact.
        anchor = ldexp(1.0, exponents + headroom)
        if shortcut and len(last := shortcut(rest, anchor, headroom)):
            return np.array([*terms, *last])
        leading = rest + anchor
        leading -= anchor
        terms.append(add_up(leading))
        largest, exponents = _sizes(rest := np.subtract(rest, leading, out=leading))
    return np.array(terms)


def _sizes(rows: Terms) -> tuple[float, Any]:
    """The largest magnitude of all, and the binary exponent of the largest in each column."""
    if rows.ndim == 1:
        return (largest := max(rows.max(), -rows.min())), math.frexp(largest)[1]
    by_column = np.abs(rows).max(axis=0)
    return by_column.max(initial=0), np.frexp(by_column)[1]


def two_sum(a: Terms, b: Terms) -> tuple[Terms, Terms]:
    """Knuth's: the rounded sum, and exactly what the rounding lost."""
    total = a + b
    of_b = total - a
    lost = total - of_b
    np.subtract(a, lost, out=lost)
    lost += np.subtract(b, of_b, out=of_b)
    return total, lost


def settled(terms: Terms) -> Terms:
    """The same sums, with each term too small to change the one before it. None may overflow."""
    rows = list(terms)
    while not all((rows[at - 1] + rows[at] == rows[at - 1]).all() for at in range(1, len(rows))):
        for at in reversed(range(1, len(rows))):
            rows[at - 1], rows[at] = two_sum(rows[at - 1], rows[at])
    return np.array([rows[0], *(row for row in rows[1:] if row.any())])


def round_once(terms: Terms) -> Terms:
    """The float that is nearest to the exact total of each column. None may overflow."""
    if terms.shape[1] < MANY_SUMS:
        return np.array(list(map(math.fsum, terms.T.tolist())))
    nearest, *lower = settled(terms)
    if len(lower) > 1:  # if the second term is half a step, the third breaks the tie
        beyond = nearest + 2 * lower[0]
        is_past = (beyond - nearest == 2 * lower[0]) & (np.sign(lower[0]) == np.sign(lower[1]))
        nearest = np.where(is_past, beyond, nearest)
    rounded: Terms = nearest + 0.0  # never −0.0
    return rounded
