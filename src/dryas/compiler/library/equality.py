"""How containers compare and hash their items. These hashes never show."""

from __future__ import annotations

import dataclasses
from typing import Any

from dryas.compiler.library.hashes import (
    hashes_itself,
    is_hashed_by_name,
    name_of_member,
    required_hash,
)
from dryas.compiler.library.numbers import bits_of, magnitude, truncated
from dryas.compiler.lowering.findings import declare, is_declared
from dryas.compiler.lowering.operators import call_method, has_method
from dryas.compiler.lowering.primitives import each, folded, give_up, unsupported
from dryas.compiler.registry import bounded

_ODD = -0x61C8864680B583EB  # 2⁶⁴ over the golden ratio
_PYTHONS_HASHES = "a key has a hash of its own"


class Bottomless:
    """A base for containers that may nest to any depth. They are neither ordered nor shown here.

    Code that went all the way down would take long to compile, wherever one only might turn up.
    """


def same(a: Any, b: Any) -> bool:
    """`a is b or a == b`."""
    if a == b:
        return True
    if may_be_nan(a) and may_be_nan(b) and a != a and b != b:
        give_up("a container knows a NaN by its identity")
    return False


def may_be_nan(value: Any) -> bool:
    return not isinstance(value, int) and (
        has_method(value, "__float__") or isinstance(value, complex)
    )


@folded
def _fields_in(cls: Any, method: str) -> tuple[str, ...]:
    fields = dataclasses.fields(next(each for each in cls.__mro__ if method in vars(each)))
    if method == "__hash__":
        return tuple(one.name for one in fields if (one.compare if one.hash is None else one.hash))
    return tuple(one.name for one in fields if one.compare)


def compared_fields(record: Any, method: str) -> Any:
    """The values that a method which `dataclass` has written looks at."""
    return each(lambda name: getattr(record, name), _fields_in(type(record), method))


def hash_of(value: Any) -> int:
    """Equal values hash alike. It is not yet `scrambled`."""
    if hashes_itself(type(value)):
        declare(_PYTHONS_HASHES)  # since it may equal a number or a string
    if is_declared(_PYTHONS_HASHES):
        return required_hash(value)
    if isinstance(value, int) and type(value) in (int, bool):
        return value + 0
    if type(value) is float:
        is_whole = magnitude(value) < 2.0**63 and float(truncated(value)) == value
        return int(truncated(value) if is_whole else bits_of(value))
    if value is None:
        return 0
    if is_hashed_by_name(value):
        return hash_of(name_of_member(value))
    if not has_method(value, "__hash__"):
        unsupported("a key cannot be hashed")
    return int(call_method(value, "__hash__"))


@bounded
def scrambled(number: int) -> int:
    """Its high bits depend on all of the number's."""
    return number * _ODD


@bounded
def combined(total: int, item: Any) -> int:
    """The hash of a sequence, with one more item."""
    mixed = scrambled(total + 1)
    return (mixed ^ (mixed >> 29)) + hash_of(item)
