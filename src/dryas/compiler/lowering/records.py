"""What the library can ask of a tuple, a dict or a record whose fields are known in advance."""

from __future__ import annotations

from dryas.columns.row import Row
from dryas.compiler.ir import Method
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.classes import reshape
from dryas.compiler.registry import Immutable, intrinsic
from dryas.compiler.types import Struct, Value, static, struct


def name_values(b: Builder, record: Value) -> list[Value]:
    assert isinstance(record.type, Struct)
    return list(map(b.constant, record.type.names))


@intrinsic()
def as_keyed(b: Builder, value: Value) -> Value:
    """A row as the dict that `**` and `dict()` see in it. Anything else stays as it is."""
    if not issubclass(value.type.cls, Row):
        return value
    if not isinstance(value.type, Struct) or "keys" in value.type.names:
        b.unsupported()
    return b.apply(Method("_asdict"), value)


@intrinsic()
def is_struct(b: Builder, value: Value) -> Value:
    """Whether it is a tuple, a dict or a record whose fields are known while compiling."""
    return b.constant(isinstance(value.type, Struct) and not issubclass(value.type.cls, Immutable))


@intrinsic()
def names_of(b: Builder, record: Value) -> Value:
    """Of such a value's fields, as a tuple."""
    return struct(tuple, name_values(b, record))


@intrinsic()
def values_of(b: Builder, record: Value) -> Value:
    return struct(tuple, record.items) if isinstance(record.type, Struct) else b.unsupported()


@intrinsic()
def count_of(b: Builder, record: Value) -> Value:
    return b.constant(len(record.items))


@intrinsic()
def field_of(b: Builder, record: Value, key: Value) -> Value:
    """For a constant name, position or slice. NotImplemented if the key varies or is absent."""
    kind, known = record.type, b.known(key, may_pin=True)
    assert isinstance(kind, Struct)
    if isinstance(known, str) and known in kind.names:
        return record.field(known)
    if isinstance(known, int | slice) and kind.cls is not dict:
        try:
            found = record.items[known]
        except (IndexError, TypeError, ValueError):
            return static(NotImplemented)
        return struct(tuple, found) if isinstance(found, list) else found
    return static(NotImplemented)


@intrinsic()
def joined(b: Builder, *tuples: Value) -> Value:
    return struct(tuple, (item for each in tuples for item in each.items))


@intrinsic(splits=False)
def repeated(b: Builder, value: Value, count: Value) -> Value:
    """A tuple of a constant length."""
    return struct(tuple, [value] * b.known(count))


@intrinsic()
def make_mutable(b: Builder, record: Value) -> Value:
    """Says that a dict in registers is changed, and so should have been an object."""
    assert isinstance(record.type, Struct)
    reshape(b, record.type)
    b.unsupported()
