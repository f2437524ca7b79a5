"""The running interpreter's own hashes: for `hash`, and for the order of a set."""

from __future__ import annotations

import sys
from datetime import date
from enum import Enum
from typing import Any

from dryas.compiler.library.numbers import (
    INFINITY,
    bits_of,
    magnitude,
    shifted_right,
    unsigned_remainder,
    unsigned_size,
)
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.operators import call_method
from dryas.compiler.lowering.primitives import (
    accumulated,
    external,
    folded,
    give_up,
    pointer,
    scratch,
    select,
)
from dryas.compiler.lowering.records import is_struct, values_of
from dryas.compiler.registry import bounded, implements, outlined

NO_HASH = -1  # for one that only Python can work out
_MODULUS = 2**61 - 1
_PRIME_1, _PRIME_2 = 11400714785074694791 - 2**64, 14029467366897019727 - 2**64  # of xxHash
_PRIME_5 = 2870177450012600261

_name = "Py_HashBuffer" if sys.version_info >= (3, 14) else "_Py_HashBytes"
_hash_of_bytes = external(f"i64 {_name}(ptr, i64)")
_hash_of_constant = folded(hash)
_has_enums_hash = folded(lambda member: member.__class__.__hash__ is Enum.__hash__)
name_of_member = folded(lambda member: member._name_)


@folded
def hashes_itself(cls: Any) -> bool:
    """Whether someone has written its `__hash__` in Python."""
    code = getattr(cls.__hash__, "__code__", None)
    is_written = code is not None and not code.co_qualname.startswith("__create_fn__")
    return is_written and cls.__hash__ is not Enum.__hash__


@implements(hash)
def required_hash(value: Any, /) -> int:
    if (hashed := pythons_hash(value)) == NO_HASH:
        give_up("only Python can hash such a value")
    return hashed


def pythons_hash(value: Any) -> int:
    if value is None:
        return _hash_of_constant(None)
    if type(value) is int or type(value) is bool:
        return _of_int(value)
    if type(value) is float:
        return _of_float(value)
    if type(value) is str or type(value) is bytes:
        return _of_string(value)
    if hashes_itself(type(value)):
        return _of_written(call_method(value, "__hash__"))
    if is_hashed_by_name(value):
        return pythons_hash(name_of_member(value))
    if type(value) is date:
        return _of_date(value.year, value.month, value.day)
    if not isinstance(value, tuple):
        return NO_HASH
    total = _PRIME_5, True
    if is_struct(value):
        total = accumulated(_with_item, total, values_of(value))
    else:
        for item in value:
            total = _with_item(total, item)
    return _with_length(total[0], len(value)) if total[1] else NO_HASH


def is_hashed_by_name(value: Any) -> bool:
    return isinstance(value, Enum) and _has_enums_hash(value)


def _of_string(string: Any) -> int:
    if not isinstance(string, bytes) and not string.is_ascii:
        return _of_wide_text(string)
    return _hash_of_bytes(string.data, string.size)


def _of_date(year: int, month: int, day: int) -> int:
    data = scratch("u1", 4)
    data[0], data[1], data[2], data[3] = year >> 8, year, month, day
    return _hash_of_bytes(data, 4)


def _of_written(hashed: int) -> int:
    return select(hashed == -1, -2, hashed)


@bounded
def _of_int(number: int) -> int:
    rest = unsigned_remainder(unsigned_size(number), _MODULUS)
    return _of_written(select(number < 0, 0 - rest, rest))


@outlined
@bounded
def _of_float(number: float) -> int:
    """A power of two, modulo 2⁶¹ − 1, rotates 61 bits."""
    if not magnitude(number) < INFINITY:
        return NO_HASH if number != number else 314159 if number > 0.0 else -314159
    exponent, digits = bits_of(number) >> 52 & 0x7FF, bits_of(number) & (1 << 52) - 1
    digits, turn = digits | (exponent > 0) << 52, (exponent + (exponent == 0) - 1075) % 61
    rest = digits << turn & _MODULUS | digits >> 61 - turn
    return _of_written(0 - rest if number < 0.0 else rest)


@outlined
@bounded
def _of_wide_text(text: Any) -> int:
    """CPython gives every character as many bytes as the widest needs."""
    bits = 0
    for character in text:
        bits |= character.code
    width = 1 if bits < 1 << 8 else 2 if bits < 1 << 16 else 4
    data, size = allocate("u1", width * text.length + 3), 0
    for character in text:
        pointer("u4", data + size)[0], size = character.code, size + width
    return _hash_of_bytes(data, size)


@bounded
def _with_item(so_far: Any, item: Any) -> Any:
    total = so_far[0] + (hashed := pythons_hash(item)) * _PRIME_2
    return (total << 31 | shifted_right(total, 33)) * _PRIME_1, so_far[1] & (hashed != NO_HASH)


@bounded
def _with_length(total: int, length: int) -> int:
    total += length ^ _PRIME_5 ^ 3527539
    return select(total == -1, 1546275796, total)
