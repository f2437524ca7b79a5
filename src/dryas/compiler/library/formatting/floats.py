"""Floats as text."""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.formatting.decimals import (
    TOO_MANY_DIGITS,
    count_of_digits,
    scaled,
    shortest,
    significant,
)
from dryas.compiler.library.formatting.integers import between, laid_out, put_digits
from dryas.compiler.library.formatting.specs import BAD_SPEC, Spec
from dryas.compiler.library.numbers import (
    TENS,
    bits_of,
    is_finite,
    magnitude,
    truncated,
    unsigned_quotient,
    unsigned_size,
)
from dryas.compiler.library.text import Str
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import give_up, select, unsupported
from dryas.compiler.registry import bounded, outlined, rarely

_ROOM = 32  # for all but the digits after the point


@bounded
def formatted_float(x: float, spec: Spec) -> Str:
    kind, precision = spec.kind | 32, 6 if spec.precision < 0 else spec.precision
    is_percent = spec.kind == ord("%")
    if spec.is_alternate or not (not spec.kind or is_percent or ord("e") <= kind <= ord("g")):
        unsupported(BAD_SPEC)
    size = magnitude(x * 100.0 if is_percent else x)
    case = 0 if ord("E") <= spec.kind <= ord("G") else 32
    if not is_finite(size):
        digits = _named(size, case)
    elif is_percent or kind == ord("f"):
        digits = _fixed(size, precision)
    elif kind == ord("e"):
        digits = _scientific(size, precision, case)
    elif spec.kind or spec.precision >= 0:
        digits = _general(size, precision or 1, not spec.kind, case)
    else:
        digits = _shortest(size)
    if is_percent:
        digits.data[digits.size] = ord("%")
        digits = between(digits.data, 0, digits.size + 1)
    return laid_out(digits, (bits_of(x) < 0) & (x == x), spec, 3, 0)


@rarely
@bounded
def _named(x: float, case: int) -> Str:
    """`case` is the bit that makes a letter small."""
    data = allocate("u1", 8)
    data[4] = (ord("I") if x == x else ord("N")) | case
    data[5] = (ord("N") if x == x else ord("A")) | case
    data[6] = (ord("F") if x == x else ord("N")) | case
    return between(data, 4, 7)


@outlined
@bounded
def _fixed(x: float, places: int) -> Str:
    """There is room after it for a percent sign."""
    if not x < 2.0**62:
        give_up(TOO_MANY_DIGITS)
    whole = truncated(x) & (-1 if places else -2)  # so that a tie still goes to the even side
    fraction = scaled(x - float(whole), places)
    if not places:
        whole += fraction
    elif places < 19 and fraction == TENS[places]:
        whole, fraction = whole + 1, 0
    end = _ROOM + places
    data = allocate("u1", end + 1)
    return between(data, _put_number(data, end, whole, fraction, places), end)


@outlined
@bounded
def _scientific(x: float, places: int, case: int) -> Str:
    if places > 17:
        give_up(TOO_MANY_DIGITS)
    digits, exponent = significant(x, places + 1) if x else (0, 0)
    return _written(digits, places, exponent, ord("E") | case)


@outlined
@bounded
def _general(x: float, count: int, keeps_a_point: bool, case: int) -> Str:
    digits, exponent = significant(x, count) if x else (0, 0)
    return _trimmed(digits, count, exponent, count - keeps_a_point, keeps_a_point, case)


@outlined
@bounded
def _shortest(x: float) -> Str:
    if x < 1e15 and float(truncated(x)) == x:
        return _written(10 * truncated(x), 1, 0, 0)
    digits, power = shortest(x)
    count = count_of_digits(digits)
    return _trimmed(digits, count, power + count - 1, 16, True, 32)


@bounded
def _trimmed(
    digits: int, count: int, exponent: int, limit: int, keeps_a_point: bool, case: int
) -> Str:
    """Without zeros at the end. From the limit upward, the exponent is shown."""
    while count > 4 and (fewer := unsigned_quotient(digits, 10_000)) * 10_000 == digits:
        digits, count = fewer, count - 4
    while count > 1 and (fewer := unsigned_quotient(digits, 10)) * 10 == digits:
        digits, count = fewer, count - 1
    places, letter = count - 1, ord("E") | case
    if -4 <= exponent < limit:
        places, letter = places - exponent, 0
        if places < keeps_a_point:
            digits, places = digits * TENS[keeps_a_point - places], keeps_a_point + 0
    return _written(digits, places, exponent, letter)


@outlined
@bounded
def _written(digits: int, places: int, exponent: int, letter: int) -> Str:
    """The exponent is shown if there is a letter for it."""
    at = end = _ROOM + places
    data = allocate("u1", end)
    if letter:
        at = put_digits(data, end, unsigned_size(exponent), 2) - 2
        data[at], data[at + 1] = letter, select(exponent < 0, ord("-"), ord("+"))
    whole, fraction = 0, digits
    if places < 19:
        whole = unsigned_quotient(digits, TENS[places])
        fraction -= whole * TENS[places]
    return between(data, _put_number(data, at, whole, fraction, places), end)


@bounded
def _put_number(data: Any, end: int, whole: int, fraction: int, places: int) -> int:
    if places:
        end = put_digits(data, end, fraction, places) - 1
        data[end] = ord(".")
    return put_digits(data, end, whole, 0)
