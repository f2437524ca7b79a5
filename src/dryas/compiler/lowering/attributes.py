"""Finds attributes as Python does, with the library's classes in place of the builtin ones."""

from __future__ import annotations

import random
import sys
from abc import ABCMeta
from collections.abc import Callable
from enum import Enum
from functools import cache
from types import (
    FunctionType,
    GenericAlias,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    NoneType,
    UnionType,
)
from typing import Any

from dryas.columns.records import is_generated
from dryas.columns.row import Row
from dryas.compiler.ir import UNBOUND, Op
from dryas.compiler.lowering import memory
from dryas.compiler.lowering.builder import Builder, has_member
from dryas.compiler.lowering.parameters import as_plain
from dryas.compiler.registry import (
    METHODS,
    Immutable,
    Intrinsic,
    intrinsic,
    is_library,
    python_class,
    stands_for,
)
from dryas.compiler.types import Object, Static, Struct, Type, Value, is_static, static, struct

IS_PYTHONS = 1 << 9  # among a class's flags: it was made at run time
_IS_IMMUTABLE = 1 << 8
_COMPARISONS = {f"__{name}__" for name in ("lt", "le", "eq", "ne", "gt", "ge")}
_NAMESPACES = (ModuleType, type, Enum, type(sys.float_info))


@stands_for(MethodType)
class Bound:
    """A function and its first argument."""

    __by_item__ = True


@stands_for(super)
class Super:
    """A class, and an instance whose attributes are looked for in the classes after that."""

    __by_item__ = True


class Opaque(Immutable):
    """An object that only Python can use, and that compiled code can only pass on."""

    __by_item__ = True
    python_class: Any  # or None, if that is not known
    column: int  # its `id`
    row: int


class Generated:
    """Stands for the base of each class whose special methods `dataclass` has written."""


def class_of(b: Builder, kind: Type) -> type:
    """As Python sees it."""
    if isinstance(kind, Struct) and kind.cls is Opaque:
        known: type | None = b.known(Value(kind.items[0]))
        return known or b.unsupported()
    return python_class(kind.cls)


def is_annotation(value: Any) -> bool:
    cls = type(value)
    return cls in (type, ABCMeta, GenericAlias, UnionType, NoneType) or cls.__module__ == "typing"


def read(b: Builder, owner: Any, getter: Callable[[Any, Any], Any], key: Any) -> Value:
    """`getter(owner, key)`. Unless it is the library's own, it is read again for each query."""
    is_definition = isinstance(owner, (FunctionType, type))
    is_own = is_library(owner if is_definition else type(owner))
    if is_own or (b.in_library and not b.compilation.captures.knows(owner) and not is_definition):
        return b.constant(getter(owner, key))
    return b.apply(Op.CAPTURED, static(b.compilation.captures.entry(owner, getter, key)))


def global_of(b: Builder, function: FunctionType, name: str) -> Value:
    if is_library(function) and (found := _global_of(function, name)) is not UNBOUND:
        return b.constant(found)
    return memory.bound(b, read(b, function, _global_of, name))


def _global_of(function: Any, name: str) -> Any:
    return function.__globals__.get(name, function.__builtins__.get(name, UNBOUND))


def special(b: Builder, value: Value, name: str) -> Value | None:
    """A method of its class, bound to it. None if Python's class has none but `object`'s."""
    found = _in_class(b, value, name)
    return None if found is None or is_static(found, None) else _bound(b, found, value)


def attribute(b: Builder, owner: Value, name: str) -> Value:
    kind = owner.type
    if kind.cls is Super:
        start, instance = owner.items
        return _inherited(b, start, instance, name)
    if kind.cls is Opaque:
        b.unsupported()
    if name == "__class__":
        return b.apply(type, owner)
    is_absent = is_static(owner, None) and not hasattr(None, name)
    if is_absent and not b.in_library and b.may_catch(AttributeError):
        b.throw(b.apply(AttributeError))
    if isinstance(kind, Static) and (found := _of_static(b, kind.value, name)):
        return found
    if is_library(kind.cls):
        if not (b.in_library or _is_public(kind.cls, name)):
            b.unsupported()
        if _has_field(kind, name):
            return owner.field(name)
        if isinstance(kind, Object) and _is_stored(kind, name):
            return memory.load(b, owner, name)
    elif issubclass(kind.cls, Row | slice) and name[0] != "_" and _has_field(kind, name):
        return owner.field(name)
    in_class = _in_class(b, owner, name)
    if is_library(kind.cls) or _is_computed(in_class) or not (own := _of_instance(b, owner, name)):
        return _bound(b, in_class or b.unsupported(), owner)
    if (
        in_class is None
        or in_class.type.cls is MemberDescriptorType
        or not has_member(own.type, UNBOUND)
    ):
        return memory.bound(b, own)
    return b.split(own, lambda one: _bound(b, in_class, owner) if is_static(one, UNBOUND) else one)


def _is_public(cls: type, name: str) -> bool:
    original = python_class(cls)
    return original is not cls and (
        hasattr(original, name) or name in getattr(cls, "__public__", ())
    )


def _is_stored(kind: Object, name: str) -> bool:
    """In an object of the library's, though perhaps it has not been seen to be."""
    if name in _names_in(kind.cls):
        return False
    kind.root.is_awaited |= name not in kind.root.fields
    return name in kind.root.fields or not hasattr(python_class(kind.cls), name)


@cache
def _names_in(cls: type) -> frozenset[str]:
    return frozenset(dir(cls))


def _is_computed(in_class: Value | None) -> bool:
    """Whether it comes before whatever the instance has by that name."""
    cls = in_class.type.cls if in_class else object
    takes_part = hasattr(cls, "__set__") or hasattr(cls, "__delete__")
    return cls is property or (_is_written_in_python(cls) and takes_part)


def _is_written_in_python(cls: type) -> bool:
    """C code makes some of its classes at run time too, but those are immutable."""
    return cls.__flags__ & (IS_PYTHONS | _IS_IMMUTABLE) == IS_PYTHONS


def _inherited(b: Builder, start: Value, instance: Value, name: str) -> Value:
    bases = instance.type.cls.__mro__
    for base in bases[bases.index(b.known(start)) + 1 :]:
        if name in vars(base):
            if base is object and name == "__init__":
                return static(_do_nothing)
            return _bound(b, read(b, base, _defined_in, name), instance)
    return b.unsupported()


def _do_nothing() -> None:
    pass


@intrinsic(super)
def _super(b: Builder, start: Value, instance: Value) -> Value:
    if is_library(instance.type.cls) and not b.in_library:
        b.unsupported()
    if b.known(start) not in instance.type.cls.__mro__:
        b.unsupported()
    return struct(Super, [start, instance])


def _has_field(kind: Type, name: str) -> bool:
    return isinstance(kind, Struct) and name in kind.names


def _of_static(b: Builder, owner: Any, name: str) -> Value | None:
    if isinstance(owner, random.Random):
        b.unsupported("records share its generator; each can make its own random.Random(seed)")
    is_looked_up = isinstance(owner, _NAMESPACES) or is_library(type(owner))
    return memory.bound(b, read(b, owner, _attribute_of, name)) if is_looked_up else None


def _attribute_of(owner: Any, name: str) -> Any:
    return getattr(owner, name, UNBOUND)


def _of_instance(b: Builder, owner: Value, name: str) -> Value | None:
    kind = owner.type
    if isinstance(kind.cls.__getattribute__, FunctionType):
        b.unsupported("its class has __getattribute__")
    if _has_field(kind, name) and not issubclass(kind.cls, Row | dict):
        return owner.field(name)
    if isinstance(kind, Object) and name in kind.root.fields:
        return memory.load(b, owner, name)
    if isinstance(kind, Static) and kind.cls not in METHODS:
        found = read(b, kind.value, _stored_in, name)
        return None if is_static(found, UNBOUND) else found
    return None


def _stored_in(owner: Any, name: str) -> Any:
    if isinstance(getattr(type(owner), name, None), MemberDescriptorType):
        return getattr(owner, name, UNBOUND)
    return getattr(owner, "__dict__", {}).get(name, UNBOUND)


def _in_class(b: Builder, value: Value, name: str) -> Value | None:
    cls = value.type.cls
    if cls is NoneType and name in _COMPARISONS:  # its own, from 3.12 on, do as `object`'s do
        return None
    if cls is Opaque:
        return _in_library(b, object, class_of(b, value.type), name)
    if is_library(cls):
        return _in_library(b, cls, python_class(cls), name)
    if _is_written_in_python(cls):
        watch_class(b, cls)
    if (base := next((each for each in cls.__mro__[:-1] if name in vars(each)), None)) is None:
        # The library has a few methods of its own for its builtin classes.
        own = next((METHODS[each] for each in cls.__mro__ if each in METHODS), None)
        return (
            _in_library(b, own, object, name) if own and b.in_library and name[0] != "_" else None
        )
    if base in METHODS or not _is_written_in_python(base):
        if (plain := as_plain(b, value)) is not value:
            return special(b, plain, name)
        if base not in METHODS or (isinstance(value.type, Static) and base is not cls):
            b.unsupported()
        return _in_library(b, METHODS[base], base, name)
    if _is_generated(vars(base)[name]) and name != "__init__":
        return _in_library(b, METHODS.get(Generated) or b.unsupported(), base, name)
    return read(b, cls, _defined_in, name)


def watch_class(b: Builder, cls: type) -> None:
    """The code serves only while the class lacks what it lacks now, and has what was generated."""
    captures = b.compilation.captures
    captures.pin(captures.entry(cls, _outline_of, None))


def _outline_of(cls: type, _: None) -> int:
    """The names of its members, and which code each function among them has."""
    members = (
        each for base in cls.__mro__ if base.__flags__ & IS_PYTHONS for each in vars(base).items()
    )
    return hash(
        tuple((name, type(one) is FunctionType and id(one.__code__)) for name, one in members)
    )


def _is_generated(method: Any) -> bool:
    return is_generated(getattr(method, "__wrapped__", method))


def _defined_in(cls: type, name: str) -> Any:
    return next((vars(each)[name] for each in cls.__mro__ if name in vars(each)), UNBOUND)


def _in_library(b: Builder, cls: type, original: type, name: str) -> Value | None:
    for each in cls.__mro__[:-1]:
        if name in vars(each):
            return b.constant(vars(each)[name])
    if any(name in vars(each) for each in original.__mro__[:-1]):
        b.unsupported()
    return None


def _bound(b: Builder, found: Value, owner: Value) -> Value:
    if not isinstance(found.type, Static):
        return found
    match member := found.type.value:
        case FunctionType() | Intrinsic():
            return struct(Bound, [found, owner], ("function", "receiver"))
        case property() if type(member) is property and member.fget:
            return b.apply(member.fget, owner)
        case staticmethod():
            return static(member.__func__)
        case classmethod():
            return _bound(b, static(member.__func__), b.apply(type, owner))
    return b.unsupported() if hasattr(type(member), "__get__") else found


@intrinsic(getattr, Op.METHOD)
def _getattr(b: Builder, owner: Value, name: Value, default: Value | None = None) -> Value:
    if default is not None:
        return b.apply(_attribute_or, owner, name, default)
    return attribute(b, owner, _name_in(b, name))


def _attribute_or(owner: Any, name: Any, default: Any) -> Any:
    return getattr(owner, name) if hasattr(owner, name) else default


def _name_in(b: Builder, name: Value) -> str:
    known = b.known(name, may_pin=True)
    return known if isinstance(known, str) else b.unsupported("the name varies")


@intrinsic(hasattr)
def _hasattr(b: Builder, owner: Value, name: Value) -> Value:
    kind, known, cls = owner.type, _name_in(b, name), class_of(b, owner.type)
    if isinstance(kind, Static) and isinstance(kind.value, ModuleType | type):
        return b.constant(not is_static(read(b, kind.value, _attribute_of, known), UNBOUND))
    if issubclass(kind.cls, Row):
        return b.constant(_has_field(kind, known) or _defined_in(cls, known) is not UNBOUND)
    found, is_stood_for = _defined_in(cls, known), is_library(kind.cls)
    is_run = isinstance(found, property) or isinstance(getattr(found, "__get__", 0), MethodType)
    is_hidden = is_stood_for and (cls.__dictoffset__ or isinstance(found, MemberDescriptorType))
    has_hooks = hasattr(cls, "__getattr__") or isinstance(cls.__getattribute__, FunctionType)
    if is_run or has_hooks or is_library(cls) or cls is MethodType:
        b.unsupported()
    if found is not UNBOUND and not isinstance(found, MemberDescriptorType):
        return b.constant(True)
    if is_hidden:
        b.unsupported()
    own = None if is_stood_for else _of_instance(b, owner, known)
    return b.split(own or static(UNBOUND), lambda one: b.constant(not is_static(one, UNBOUND)))


@intrinsic(callable)
def _callable(b: Builder, value: Value) -> Value:
    return b.constant(_defined_in(class_of(b, value.type), "__call__") is not UNBOUND)
