"""Exact sums of numbers and of their squares by group, in base 2²⁶, and variances from those.

`digits` is (groups, places, 3). Place p has digit p of the sum, and 2p and 2p + 1 of the squares.
Place 0 stands for 2²⁶ to the power `lowest`. No digit has been carried, and the sum's have signs.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dryas.kernels import simd
from dryas.kernels.jit import kernel, subroutine

Integers: TypeAlias = NDArray[np.int64]

_BITS = 26
_MASK = (1 << _BITS) - 1
_BASE = 2.0**_BITS
_BIAS = 1075  # of a float's exponent, if its significand counts as a whole number
_IS_NOT_FINITE = 2
_AHEAD = 16  # rows


@kernel
def places_of_floats(words: Integers) -> tuple[int, int]:
    """The least and the greatest place of any float's lowest digit."""
    least, greatest = 2047, 0
    for row in range(len(words)):
        exponent = words[row] >> 52 & 2047
        counts = (words[row] << 1 != 0) & (exponent != 2047)
        least = min(least, exponent if counts else 2047)
        greatest = max(greatest, exponent if counts else 0)
    if least == 2047:
        return 0, 0
    return (max(least, 1) - _BIAS) // _BITS, (max(greatest, 1) - _BIAS) // _BITS


@kernel
def add_digits(
    words: Integers, are_floats: bool, codes: Integers, lowest: int, digits: Integers, flags: Any
) -> None:
    """`words` are ints, or the bits of floats."""
    cells, width = digits.reshape(-1), 3 * digits.shape[1]
    for row in range(len(words)):
        ahead = width * codes[min(row + _AHEAD, len(words) - 1)]
        simd.prefetch(cells, ahead)
        simd.prefetch(cells, ahead + width - 1)
        word, first, shift = words[row], width * codes[row], 0
        sign, magnitude = word >> 63, abs(word)  # −2⁶³ stays, and its low digits are right
        if are_floats:
            exponent = word >> 52 & 2047
            if exponent == 2047:
                flags[codes[row]] |= _IS_NOT_FINITE
                continue
            magnitude = word & (1 << 52) - 1 | np.int64(exponent > 0) << 52
            bit = max(0, max(exponent, 1) - _BIAS - _BITS * lowest) if magnitude else 0
            place = bit // _BITS
            first, shift = first + 3 * place, bit - _BITS * place
        upper = magnitude >> _BITS - shift
        a, b, c = magnitude << shift & _MASK, upper & _MASK, abs(upper >> _BITS)
        carried = _add_place(cells, first, (a ^ sign) - sign, a * a, 2 * a * b)
        low = carried + b * b + 2 * a * c
        carried = _add_place(cells, first + 3, (b ^ sign) - sign, low, 2 * b * c)
        _add_place(cells, first + 6, (c ^ sign) - sign, carried + c * c, 0)


@subroutine
def _add_place(cells: Integers, at: int, digit: int, low: int, high: int) -> int:
    """Returns what the square carries to the next place."""
    high += low >> _BITS
    cells[np.uint64(at)] += digit
    cells[np.uint64(at + 1)] += low & _MASK
    cells[np.uint64(at + 2)] += high & _MASK
    return high >> _BITS


@kernel
def variances(digits: Integers, lowest: int, counts: Integers, ddof: int, as_roots: bool) -> Any:
    """Each rounded once, or its square root; but −1 where that is in doubt, as it is for a tie.

    n Σx² − (Σx)² is found exactly, and the rest in pairs of floats, to about 100 bits.
    """
    places, answers = digits.shape[1], np.full(len(digits), -1.0)
    total = np.empty(places + 1, np.int64)
    spread = np.zeros(4 + 2 * places + 3, np.int64)  # four zeros come before its lowest digit
    for group in range(len(digits)):
        n = counts[group]
        if n <= ddof:
            answers[group] = np.nan
        if n <= ddof or n >> _BITS:
            continue
        of_total = of_squares = 0
        for place in range(places):
            of_total = (of_total >> _BITS) + digits[group, place, 0]
            total[place] = of_total & _MASK
            for half in range(2):
                of_squares = (of_squares >> _BITS) + digits[group, place, 1 + half]
                spread[4 + 2 * place + half] = n * (of_squares & _MASK)
        total[places] = of_total >> _BITS  # which has the sign
        spread[-3], spread[-2], spread[-1] = n * (of_squares >> _BITS), 0, 0
        for i in range(places + 1):
            for j in range(places + 1):
                spread[np.uint64(4 + i + j)] -= total[i] * total[j]
        carried = top = 0
        for at in range(4, len(spread)):
            carried = (carried >> _BITS) + spread[at]
            spread[at] = carried & _MASK
            top = at if spread[at] else top
        if top:
            power = _BITS * (top - 5 + 2 * lowest)
            answers[group] = _rounded(spread, top, float(n * (n - ddof)), power, as_roots)
        else:
            answers[group] = 0.0
    return answers


@subroutine
def _rounded(spread: Integers, top: int, divisor: float, power: int, as_root: bool) -> float:
    leading = spread[top] * _BASE + spread[top - 1]
    middle = (spread[top - 2] * _BASE + spread[top - 3]) / _BASE**2
    high = leading + middle
    low = (leading - high + middle) + spread[top - 4] / _BASE**3
    value = high / divisor
    product, error = _two_product(value, divisor)
    rest = (high - product - error + low) / divisor
    if as_root:
        root = math.sqrt(value)
        product, error = _two_product(root, root)
        value, rest, power = root, (value - product - error + rest) / (2 * root), power // 2
    doubt = value * 2.0**-90
    if value + (rest - doubt) != value + (rest + doubt) or not -960 < power < 960:
        return -1.0
    return math.ldexp(value + rest, power)


@subroutine
def _two_product(a: float, b: float) -> tuple[float, float]:
    """Dekker's: the rounded product, and exactly what the rounding lost."""
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    return a * b, a1 * b1 - a * b + a1 * b2 + a2 * b1 + a2 * b2


@subroutine
def _halves(a: float) -> tuple[float, float]:
    stretched = a * (2.0**27 + 1)
    high = stretched - (stretched - a)
    return high, a - high
