"""The patterns of a `match` statement that are more than a comparison."""

from __future__ import annotations

from typing import Any

from dryas.compiler.ir import Op
from dryas.compiler.lowering.attributes import class_of
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.primitives import each, first, folded, unsupported
from dryas.compiler.registry import implements, intrinsic
from dryas.compiler.types import Value

_SEQUENCE, _MAPPING, _MATCHES_ITSELF = 1 << 5, 1 << 6, 1 << 22  # among a class's flags
_ITSELF = ""  # in place of an attribute's name, as in `case int(number)`

_are_distinct = folded(lambda keys: len(set(keys)) == len(keys))


@intrinsic(Op.IS_SEQUENCE)
def is_sequence(b: Builder, subject: Value) -> Value:
    return b.constant(bool(class_of(b, subject.type).__flags__ & _SEQUENCE))


@intrinsic(Op.IS_MAPPING)
def is_mapping(b: Builder, subject: Value) -> Value:
    return b.constant(bool(class_of(b, subject.type).__flags__ & _MAPPING))


@implements(Op.MATCHED_KEYS)
def matched_keys(subject: Any, keys: Any) -> Any:
    if not (isinstance(subject, dict) and _are_distinct(keys)):
        unsupported("")
    if first(lambda key: None if key in subject else True, keys):
        return None
    return each(subject.__getitem__, keys)


@implements(Op.MATCHED_CLASS)
def matched_class(subject: Any, cls: Any, keywords: Any, count: int) -> Any:
    if not isinstance(subject, cls):
        return None
    names = _names(cls, keywords, count)
    return each(lambda name: getattr(subject, name) if len(name) else subject, names)


@folded
def _names(cls: type, keywords: tuple[str, ...], count: int) -> tuple[str, ...]:
    by_position = getattr(cls, "__match_args__", (_ITSELF,) * bool(cls.__flags__ & _MATCHES_ITSELF))
    names = by_position[:count] + keywords
    if len(set(names)) < count + len(keywords) or not isinstance(cls, type):
        raise NotImplementedError("its pattern does not fit the class")
    return names
