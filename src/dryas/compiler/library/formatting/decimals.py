"""The decimal digits of a float, by multiplying it with the first 128 bits of a power of ten."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.numbers import (
    TENS,
    bits_of,
    is_below,
    leading_zeros,
    shifted_right,
    trailing_zeros,
    unsigned_quotient,
)
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.primitives import give_up, select
from dryas.compiler.registry import bounded, intrinsic, outlined
from dryas.compiler.types import INT, Value

TOO_MANY_DIGITS = "it shows a float with more than 18 digits"
_LEAST, _GREATEST = -310, 343  # powers of ten
_HIDDEN_BIT = 2**52


def _leading_bits(power: int) -> tuple[int, int]:
    """Two words of a power of ten, rounded up."""
    shift = 127 - (power * 1741647 >> 19)
    above, below = 10 ** max(power, 0) << max(shift, 0), 10 ** max(-power, 0) << max(-shift, 0)
    return divmod(-(-above // below), 2**64)


_POWERS: Any = (
    np.array(list(map(_leading_bits, range(_LEAST, _GREATEST + 1))), np.uint64).ravel().data
)


@intrinsic()
def _high_product(b: Builder, x: Value, y: Value) -> Value:
    """The upper word of the product of two unsigned words."""
    left, right = (b.code.emit(f"zext i64 {each.operand} to i128") for each in (x, y))
    high = b.code.emit(f"lshr i128 {b.code.emit(f'mul i128 {left}, {right}')}, 64")
    return b.emit(INT, f"trunc i128 {high} to i64")


@bounded
def times_ten_to(word: int, power: int) -> tuple[int, int]:
    """The upper two words of three."""
    high, low = _POWERS[2 * (power - _LEAST)], _POWERS[2 * (power - _LEAST) + 1]
    middle = word * high + _high_product(word, low)
    return _high_product(word, high) + is_below(middle, word * high), middle


@bounded
def log2_of_ten_to(power: int) -> int:
    """Rounded down."""
    return power * 1741647 >> 19


@bounded
def _parts(x: float) -> tuple[int, int]:
    """A float that is not negative is the first of these, times two to the second."""
    exponent, fraction = bits_of(x) >> 52, bits_of(x) & (_HIDDEN_BIT - 1)
    return (fraction | _HIDDEN_BIT, exponent - 1075) if exponent else (fraction, -1074)


@bounded
def shortest(x: float) -> tuple[int, int]:
    """The fewest digits that read back as this positive float, and their power of ten.

    They may end in zeros. The method is Raffaello Giulietti's Schubfach: at the right scale, the
    numbers that round to the float include an integer, and at most one multiple of ten.
    """
    whole, exponent = _parts(x)
    is_lopsided = (whole == _HIDDEN_BIT) & (exponent > -1074)  # the float below is nearer
    power = (exponent * 1262611 - select(is_lopsided, 524031, 0)) >> 22
    shift = exponent + log2_of_ten_to(0 - power) + 1
    # These three are in quarters. The ends belong to the float only if it is even.
    low = _rounded_to_odd((4 * whole - 2 + is_lopsided) << shift, 0 - power) + (whole & 1)
    exact = _rounded_to_odd(4 * whole << shift, 0 - power)
    high = _rounded_to_odd((4 * whole + 2) << shift, 0 - power) - (whole & 1)
    below = exact >> 2
    tens = unsigned_quotient(below, 10)
    if tens and (low <= 40 * tens) != (40 * tens + 40 <= high):
        return tens + (40 * tens + 40 <= high), power + 1
    if (low <= 4 * below) != (4 * below + 4 <= high):
        return below + (4 * below + 4 <= high), power
    return below + ((exact & 3) + (below & 1) > 2), power


@bounded
def _rounded_to_odd(word: int, power: int) -> int:
    high, middle = times_ten_to(word, power)
    return high | is_below(1, middle)


@outlined
@bounded
def scaled(x: float, power: int) -> int:
    """The exact `x * 10**power`, rounded half to even. The float is finite and not negative."""
    if x == 0.0:
        return 0
    if not is_below(power - _LEAST, _GREATEST - _LEAST + 1):
        give_up(TOO_MANY_DIGITS)
    whole, exponent = _parts(x)
    zeros = leading_zeros(whole)
    high, middle = times_ten_to(whole << zeros, power)
    shift = zeros - exponent - log2_of_ten_to(power) - 2  # leaves a count of halves in `high`
    if shift > 63:
        return 0
    if shift < 0:
        give_up(TOO_MANY_DIGITS)
    # The product is out by less than one in `middle`, which matters only beside a half.
    halves = shifted_right(high, shift)
    if middle or not halves & 1 or halves << shift != high:
        return shifted_right(halves, 1) + (halves & 1)
    if power < -22 or trailing_zeros(whole) + exponent + power != -1:
        give_up("a float lies very near the middle of two roundings")
    return shifted_right(halves, 1) + (halves >> 1 & 1)


@bounded
def significant(x: float, count: int) -> tuple[int, int]:
    """So many digits of a positive float, and the power of ten of the first."""
    if count > 18:
        give_up(TOO_MANY_DIGITS)
    whole, exponent = _parts(x)
    first = (exponent + 63 - leading_zeros(whole)) * 1262611 >> 22  # or one more than this
    digits = scaled(x, count - 1 - first)
    return (digits, first) if digits < TENS[count] else (scaled(x, count - 2 - first), first + 1)


@bounded
def count_of_digits(number: int) -> int:
    """Of a positive int."""
    estimate = (64 - leading_zeros(number)) * 1233 >> 12
    return estimate + (number >= TENS[estimate])
