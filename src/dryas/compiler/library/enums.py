"""Enums. Each member is a type of its own to the compiler, so most of this costs nothing."""

from __future__ import annotations

from enum import Enum, EnumType
from typing import Any

from dryas.compiler.lowering.primitives import first, folded, give_up
from dryas.compiler.registry import implements

_members = folded(tuple)
_names = folded(lambda cls: tuple(cls.__members__))
_named = folded(lambda cls: tuple(cls.__members__.values()))  # with aliases
_position = folded(lambda member: list(type(member).__members__.values()).index(member))


@implements(Enum.__hash__)
def hash_of_member(member: Any) -> int:
    return _position(member)


@implements(EnumType.__call__)
def member_with_value(cls: Any, value: Any) -> Any:
    if type(value) is cls:
        return value
    found = first(lambda member: member if member._value_ == value else None, _named(cls))
    return give_up("no member has that value") if found is None else found


@implements(EnumType.__getitem__)
def member_with_name(cls: Any, name: Any) -> Any:
    found = first(lambda own, member: member if own == name else None, _names(cls), _named(cls))
    return give_up("no member has that name") if found is None else found


@implements(EnumType.__iter__)
def each_member(cls: Any) -> Any:
    return iter(_members(cls))


@implements(EnumType.__len__)
def count_members(cls: Any) -> int:
    return len(_members(cls))
