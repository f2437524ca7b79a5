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
from dryas.kernels.unaligned import add_with_square

Integers: TypeAlias = NDArray[np.int64]

_BITS = 26
_MASK = (1 << _BITS) - 1
_BASE = 2.0**_BITS
_BIAS = 1075  # of a float's exponent, if its significand counts as a whole number
_BINADES = 11  # in which floats are whole multiples of one unit, and fit an int64
_IS_NOT_FINITE = 2
_AHEAD = 16  # rows
_CACHED_WORDS = 1 << 12


@kernel
def exponents_of(words: Integers) -> tuple[int, int]:
    """The least and the greatest power of two that any float's significand is multiplied by."""
    least, greatest = 2047, 0
    for row in range(len(words)):
        exponent = words[row] >> 52 & 2047
        counts = (words[row] << 1 != 0) & (exponent != 2047)
        least = min(least, exponent if counts else 2047)
        greatest = max(greatest, exponent if counts else 0)
    return (0, 0) if least == 2047 else (max(least, 1) - _BIAS, max(greatest, 1) - _BIAS)


@kernel
def digits_of_ints(values: Integers, codes: Integers, count: int) -> tuple[Integers, int]:
    """`digits` and `lowest`."""
    cells = np.zeros(5 * count, np.int64)
    is_cached = len(cells) < _CACHED_WORDS
    for row in range(len(values)):
        if not is_cached:
            simd.prefetch(cells, 5 * _ahead(codes, row))
        add_with_square(cells, 5 * codes[row], values[row])
    return _in_digits(cells.reshape(count, 1, 5), 0)


@kernel
def digits_of_floats(
    words: Integers, codes: Integers, flags: Any, least: int, greatest: int
) -> tuple[Integers, int]:
    """Given their bits. Each group has a pair of sums for each range of magnitudes."""
    ranges = (greatest - least) // _BINADES + 1
    unit = greatest + 1 - ranges * _BINADES  # so that the highest range, with most values, is full
    firsts, shifts = np.zeros(2048, np.int32), np.zeros(2048, np.int32)  # by exponent
    for exponent in range(least + _BIAS, greatest + _BIAS + 1):
        own, shifts[exponent] = divmod(exponent - _BIAS - unit, _BINADES)
        firsts[exponent] = 5 * own
    firsts[0], shifts[0] = firsts[1], shifts[1]
    width, cells = 5 * ranges, np.zeros(5 * ranges * len(flags), np.int64)
    is_cached = len(cells) < _CACHED_WORDS
    for row in range(len(words)):
        if not is_cached:
            simd.prefetch(cells, width * (_ahead(codes, row) + 1) - 3)
        word, group = words[row], codes[row]
        exponent, sign = word >> 52 & 2047, word >> 63
        if exponent == 2047:
            flags[group] |= _IS_NOT_FINITE
        else:
            magnitude = (word & (1 << 52) - 1 | min(exponent, 1) << 52) << shifts[exponent]
            add_with_square(cells, width * group + firsts[exponent], (magnitude ^ sign) - sign)
    return _in_digits(cells.reshape(len(flags), ranges, 5), unit)


@subroutine
def _ahead(codes: Integers, row: int) -> Any:
    return codes[np.uint64(min(row + _AHEAD, len(codes) - 1))]


@subroutine
def _in_digits(sums: Integers, unit: int) -> tuple[Integers, int]:
    """`sums` is (groups, ranges, 5), and the lowest range counts in 2 to the power `unit`."""
    groups, ranges, _ = sums.shape
    lowest, rest = divmod(unit, _BITS)
    digits = np.zeros((groups, (rest + (ranges - 1) * _BINADES) // _BITS + 5, 3), np.int64)
    first, stop = digits.shape[1], 1  # of the places in use
    for group in range(groups):
        for own in range(ranges):
            a, b, c = sums[group, own, 2], sums[group, own, 3], sums[group, own, 4]
            if not a | b | c:
                continue
            low, high, sign = sums[group, own, 0], sums[group, own, 1], 1
            if high < 0:
                low, high, sign = -low, ~high + (low == 0), -1
            bit = rest + own * _BINADES
            place, shift = bit // _BITS, bit % _BITS
            first = min(first, place)
            while low | high | a | b | c:
                digits[group, place, 0] += sign * (low << shift & _MASK)
                digits[group, place, 1] += a << 2 * shift & _MASK
                digits[group, place, 2] += a << 2 * shift >> _BITS & _MASK
                used = _BITS - shift
                low, high = _shifted(low, high, used), high >> used
                a, b, c = _shifted(a, b, 2 * used), _shifted(b, c, 2 * used), c >> 2 * used
                place, shift = place + 1, 0
            stop = max(stop, place)
    first = min(first, stop - 1)
    while first < stop - 1 and not digits[:, first].any():  # as for floats that are whole
        first += 1
    return digits[:, first:stop].copy(), lowest + first


@subroutine
def _shifted(low: int, high: int, bits: int) -> int:
    """The lower of two words, once both have gone right by 1 to 63 bits."""
    return low >> bits & (1 << 64 - bits) - 1 | high << 64 - bits


@kernel
def add_digits(totals: Integers, codes: Integers, first: int, digits: Integers) -> None:
    """Row i goes to group `codes[i]`, from the place `first` on."""
    for row in range(len(codes)):
        for place in range(digits.shape[1]):
            for at in range(3):
                digit = digits[row, place, at]
                totals[np.uint64(codes[row]), np.uint64(first + place), at] += digit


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
