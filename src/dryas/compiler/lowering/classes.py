"""Makes instances of classes, sets their attributes, and tells which class a value has."""

from __future__ import annotations

import abc
import dataclasses
import enum
import inspect
from collections.abc import Hashable, Sequence
from types import FunctionType, MemberDescriptorType, ModuleType, UnionType
from typing import Any

from dryas.columns.records import shape_of
from dryas.compiler.ir import UNBOUND, invoke
from dryas.compiler.lowering import memory
from dryas.compiler.lowering.attributes import (
    IS_PYTHONS,
    class_of,
    read,
    special,
    watch_class,
)
from dryas.compiler.lowering.builder import Builder, Reshaped
from dryas.compiler.lowering.traps import BAD_ARGUMENTS
from dryas.compiler.registry import Immutable, intrinsic, is_library
from dryas.compiler.types import Object, Static, Struct, Value, is_static, static, struct

_PLAIN_METACLASSES = (type, abc.ABCMeta, enum.EnumType)
# Their arguments are checked, or choose a subclass.
_PARTICULAR_ERRORS = (OSError, UnicodeError, SyntaxError, BaseExceptionGroup)


def is_instance(value: Any) -> bool:
    return value is not None and not isinstance(value, ModuleType | type)


def construct(
    b: Builder, cls: type, arguments: Sequence[Value], keywords: tuple[str, ...]
) -> Value:
    if issubclass(cls, Immutable):
        assert len(arguments) == len(cls.__fields__), cls
        return struct(cls, arguments, cls.__fields__)
    if issubclass(cls, BaseException):
        has_code = any(isinstance(each, FunctionType) for each in (cls.__init__, cls.__new__))
        return (
            b.unsupported()
            if has_code or keywords or issubclass(cls, _PARTICULAR_ERRORS)
            else struct(cls, ())
        )
    if (shape := shape_of(cls)) and (cls, shape.names) not in b.compilation.findings:
        watch_class(b, cls)
        return struct(cls, _fields(b, cls, arguments, keywords), shape.names)
    is_plain = all(each.__flags__ & IS_PYTHONS for each in cls.__mro__[:-1])
    if not is_plain or type(cls) not in (type, abc.ABCMeta) or cls.__new__ is not object.__new__:
        b.unsupported()
    if inspect.isabstract(cls) or hasattr(cls, "__del__"):
        b.unsupported()
    made = memory.new(b, cls)
    for name in [] if is_library(cls) else list(memory.fields_of(made)):
        memory.store(b, made, name, static(UNBOUND))
    if initialize := special(b, made, "__init__"):
        if not is_static(b.call(initialize, *arguments, keywords=keywords), None):
            b.unsupported()
    elif arguments:
        b.unsupported()
    return made


def _fields(
    b: Builder, cls: type, arguments: Sequence[Value], keywords: tuple[str, ...]
) -> list[Value]:
    signature, shape = inspect.signature(cls), shape_of(cls)
    try:
        given = invoke(signature.bind, arguments, keywords).arguments
    except TypeError:
        b.unsupported(BAD_ARGUMENTS)
    fields = getattr(cls, "__dataclass_fields__", {})

    def default(name: str) -> Value:
        if name in fields and fields[name].default_factory is not dataclasses.MISSING:
            return b.apply(fields[name].default_factory)
        return read(b, cls, _default_of, name)

    assert shape
    return [given[name] if name in given else default(name) for name in shape.names]


def _default_of(cls: type, name: str) -> Any:
    return inspect.signature(cls).parameters[name].default


def reshape(b: Builder, kind: Struct) -> None:
    """Such values are to be objects from now on. If they are so already, this is an input."""
    shape: Hashable = kind.cls, kind.names
    if shape not in b.compilation.findings:
        b.compilation.findings.add(shape)
        raise Reshaped
    b.refuse("that changes the record or a captured value")


@intrinsic(setattr, splits=False)
def _setattr(b: Builder, owner: Value, name: Value, value: Value) -> Value:
    def set_on(one: Value) -> Value:
        cls: Any = one.type.cls
        if is_library(cls):
            if not (b.in_library or b.known(name) in getattr(cls, "__public__", ())):
                b.unsupported()
        elif cls.__setattr__ is not object.__setattr__ and not isinstance(one.type, Static):
            return b.call(special(b, one, "__setattr__") or b.unsupported(), name, value)
        return set_field(b, one, name, value)

    return b.split(owner, set_on)


def set_field(b: Builder, owner: Value, name: Value, value: Value) -> Value:
    kind, known = owner.type, b.known(name)
    in_class = (
        inspect.getattr_static(kind.cls, known, None) if isinstance(known, str) else b.unsupported()
    )
    if isinstance(kind, Static):
        b.refuse("that changes a captured value")
    elif type(in_class) is property and in_class.fset:
        b.apply(in_class.fset, owner, value)
    elif not isinstance(in_class, MemberDescriptorType) and (
        hasattr(type(in_class), "__set__") or not kind.cls.__dictoffset__
    ):
        b.unsupported()
    elif isinstance(kind, Object):
        memory.store(b, owner, known, value)
    elif isinstance(kind, Struct) and not is_library(kind.cls):
        reshape(b, kind)
    else:
        b.unsupported()
    return static(None)


@intrinsic(type)
def _type(b: Builder, value: Value) -> Value:
    cls = class_of(b, value.type)
    return b.unsupported() if is_library(cls) and not b.in_library else static(cls)


def _flattened(classes: Any) -> list[Any]:
    if isinstance(classes, tuple | UnionType):
        members = classes if isinstance(classes, tuple) else classes.__args__
        return [one for each in members for one in _flattened(each)]
    return [classes]


@intrinsic(isinstance)
def _isinstance(b: Builder, value: Value, wanted: Value) -> Value:
    known = b.known(wanted)
    classes = _flattened(known)
    if not all(type(each) in _PLAIN_METACLASSES for each in classes):
        b.unsupported()
    if issubclass(value.type.cls, tuple(filter(is_library, classes))):
        return b.constant(True)
    if not (others := tuple(each for each in classes if not is_library(each))):
        return b.constant(False)
    cls = class_of(b, value.type)
    if is_library(cls) and not b.in_library:  # an iterator, which has no builtin class here
        b.unsupported()
    return b.constant(issubclass(cls, others))
