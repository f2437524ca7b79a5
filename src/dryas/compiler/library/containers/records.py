"""The methods that `namedtuple` and `dataclass` write, and the functions that copy records."""

from __future__ import annotations

import copy
import dataclasses
import operator
from collections import deque, namedtuple
from typing import Any

from dryas.compiler.library.equality import compared_fields, hash_of
from dryas.compiler.library.tuples import as_dict, exactly
from dryas.compiler.lowering.attributes import Generated
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.primitives import each, folded, unsupported
from dryas.compiler.lowering.records import count_of
from dryas.compiler.lowering.traps import BAD_ARGUMENTS
from dryas.compiler.registry import implements, intrinsic, methods_of
from dryas.compiler.types import Struct, Value, struct

_NAMED = namedtuple("_NAMED", "")
_METHODS = vars(_NAMED)  # those of all named tuples have the same code


@methods_of(Generated)
class _Dataclass:
    def __eq__(self, other: Any) -> Any:
        return _compared(operator.eq, "__eq__", self, other)

    def __lt__(self, other: Any) -> Any:
        return _compared(operator.lt, "__lt__", self, other)

    def __le__(self, other: Any) -> Any:
        return _compared(operator.le, "__le__", self, other)

    def __gt__(self, other: Any) -> Any:
        return _compared(operator.gt, "__gt__", self, other)

    def __ge__(self, other: Any) -> Any:
        return _compared(operator.ge, "__ge__", self, other)

    def __hash__(self) -> int:
        return hash_of(compared_fields(self, "__hash__"))


def _compared(comparison: Any, method: str, a: Any, b: Any) -> Any:
    if type(a) is not type(b):
        return NotImplemented
    return comparison(compared_fields(a, method), compared_fields(b, method))


@intrinsic(_METHODS["_replace"].__code__, splits=False, keywords=True)
def _replace(b: Builder, names: tuple[str, ...], record: Value, *values: Value) -> Value:
    kind = record.type
    if not isinstance(kind, Struct) or len(names) != len(values) or set(names) - set(kind.names):
        b.unsupported(BAD_ARGUMENTS)
    fields = dict(zip(kind.names, record.items)) | dict(zip(names, values))
    return struct(kind.cls, fields.values(), kind.names)


implements(_METHODS["_asdict"].__code__)(as_dict)


@implements(_METHODS["_make"].__func__.__code__)
def _make(cls: Any, iterable: Any) -> Any:
    return cls(*exactly(iterable, count_of(cls._fields)))


@folded
def _names_of_fields(cls: Any) -> tuple[str, ...]:
    names = tuple(field.name for field in dataclasses.fields(cls) if field.init)
    if len(names) != len(cls.__dataclass_fields__):
        raise NotImplementedError("some of its class's fields are not plain ones")
    return names


@intrinsic(dataclasses.replace, splits=False, keywords=True)
def _replace_fields(b: Builder, names: tuple[str, ...], record: Value, *values: Value) -> Value:
    def replaced(one: Value) -> Value:
        cls = b.apply(type, one)
        kept = [name for name in b.known(b.apply(_names_of_fields, cls)) if name not in names]
        olds = [b.apply(getattr, one, b.constant(name)) for name in kept]
        return b.call(cls, *values, *olds, keywords=(*names, *kept))

    return b.split(record, replaced) if len(names) == len(values) else b.unsupported()


@implements(dataclasses.astuple)
def flat_values(record: Any) -> Any:
    return each(lambda name: _flat(getattr(record, name)), _names_of_fields(type(record)))


@implements(dataclasses.asdict)
def flat_fields(record: Any) -> Any:
    return as_dict(flat_values(record), _names_of_fields(type(record)))


def _flat(value: Any) -> Any:
    if not (value is None or isinstance(value, (int, float, str, bytes))):
        unsupported("a field holds more than a number or a string")
    return value


@implements(copy.copy)
def shallow_copy(x: Any) -> Any:
    if type(x) is list or type(x) is dict or type(x) is deque:
        return x.copy()
    return x if type(x) is tuple else _flat(x)
