"""Ints as text, and what all numbers share: digits, signs and separators.

Digits are written backward from the end of some room, so they need not be counted first. What is
left of the room takes a prefix and a sign.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.formatting.specs import BAD_SPEC, Spec, padded
from dryas.compiler.library.numbers import is_below, shifted_right, unsigned_quotient, unsigned_size
from dryas.compiler.library.text import Str
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import copy_bytes, pointer, select, unsupported
from dryas.compiler.registry import bounded, implements, outlined

_PAIRS: Any = np.frombuffer(b"%02d" * 100 % tuple(range(100)), np.uint16).data


@outlined
@bounded
def put_digits(data: Any, end: int, number: int, fewest: int) -> int:
    """Returns where they start. The number is unsigned, and the byte before them is spoilt."""
    at = end - 2
    while not is_below(number, 100):
        rest = unsigned_quotient(number, 100)
        put_pair(data + at, number - 100 * rest)
        at, number = at - 2, rest
    put_pair(data + at, number)
    at += number < 10
    while at > end - fewest:
        at -= 1
        data[at] = ord("0")
    return at


def put_pair(place: Any, number: int) -> None:
    """From 00 to 99."""
    pointer("u2", place)[0] = _PAIRS[number]


@bounded
def between(data: Any, start: int, end: int) -> Str:
    return Str(data + start, end - start, end - start)


@outlined
@bounded
def int_text(number: int) -> Str:
    data = allocate("u1", 24)
    start = put_digits(data, 24, unsigned_size(number), 0)
    data[start - 1] = ord("-")
    return between(data, start - (number < 0), 24)


@bounded
def formatted_int(number: int, spec: Spec) -> Str:
    kind, size = spec.kind, unsigned_size(number)
    if spec.precision >= 0:
        unsupported(BAD_SPEC)
    if not kind or kind == ord("d"):
        data = allocate("u1", 24)
        return laid_out(between(data, put_digits(data, 24, size, 0), 24), number < 0, spec, 3, 0)
    bits = 1 if kind == ord("b") else 3 if kind == ord("o") else 4
    if (bits == 4 and kind | 32 != ord("x")) or spec.separator == ord(","):
        unsupported(BAD_SPEC)
    digits = _in_bits(size, bits, ord("A") if kind == ord("X") else ord("a"))
    return laid_out(digits, number < 0, spec, 4, kind if spec.is_alternate else 0)


@outlined
@bounded
def _in_bits(number: int, bits: int, ten: int) -> Str:
    """With so many bits to a digit."""
    data, at = allocate("u1", 72), 72
    while number or at == 72:
        digit, at, number = number & ((1 << bits) - 1), at - 1, shifted_right(number, bits)
        data[at] = digit + select(digit < 10, ord("0"), ten - 10)
    return between(data, at, 72)


@bounded
def laid_out(digits: Str, is_negative: bool, spec: Spec, group: int, prefix: int) -> Str:
    """With its sign, a prefix such as the x of 0x, separators between groups, and padding."""
    is_marked = spec.sign == ord("+") or spec.sign == ord(" ")
    lead = (is_marked or is_negative) + (2 if prefix else 0)
    if spec.separator:
        groups_its_fill = spec.fill == ord("0") and spec.align == ord("=")
        digits = _grouped(
            digits, spec.separator, group, spec.width - lead if groups_its_fill else 0
        )
    if prefix:
        digits.data[-2], digits.data[-1] = ord("0"), prefix
    digits.data[-3 if prefix else -1] = select(is_negative, ord("-"), spec.sign)
    return padded(between(digits.data, 0 - lead, digits.size), spec, lead)


@outlined
@bounded
def _grouped(number: Str, separator: int, group: int, width: int) -> Str:
    """Zeros in front fill the width. Only decimal digits, in threes, may have more after them."""
    count = 0
    while count < number.size and (group != 3 or is_below(number.data[count] - ord("0"), 10)):
        count += 1
    if not count:
        return number
    end = 2 * number.size + select(width > 0, width, 0) + 8
    data, at, left = allocate("u1", end), end - (number.size - count), group
    copy_bytes(data + at, number.data + count, end - at)
    while count > 0 or end - at < width:
        if not left:
            at, left = at - 1, group
            data[at] = separator
        at, count, left = at - 1, count - 1, left - 1
        data[at] = number.data[count] if count >= 0 else ord("0")
    return between(data, at, end)


@implements(bin)
def binary(number: int, /) -> str:
    return format(number, "#b")


@implements(oct)
def octal(number: int, /) -> str:
    return format(number, "#o")


@implements(hex)
def hexadecimal(number: int, /) -> str:
    return format(number, "#x")
