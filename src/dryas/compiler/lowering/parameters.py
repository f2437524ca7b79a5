"""Gives a function's parameters their values, and holds the library's to their annotations."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache
from types import CodeType, FunctionType, NoneType
from typing import Any

from dryas.compiler.ir import Method
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.traps import BAD_ARGUMENTS, OVERFLOW
from dryas.compiler.registry import is_library, python_class
from dryas.compiler.types import (
    BOOL,
    FLOAT,
    INT,
    UNKNOWN,
    Static,
    Struct,
    Union,
    Value,
    static,
    struct,
)

_PLAIN: dict[type, Any] = {int: int.__index__, float: float.__float__, str: str.__str__}
_OPERATORS = "add sub mul truediv floordiv mod divmod pow and or xor lshift rshift matmul".split()
_MAY_DECLINE = {f"__{side}{name}__" for name in _OPERATORS for side in ("", "r", "i")}
_MAY_DECLINE |= {f"__{name}__" for name in "lt le eq ne gt ge".split()}
_BUILTINS = {"int": int, "float": float, "bool": bool, "None": NoneType, "slice": slice}


def bind(
    b: Builder,
    code: CodeType,
    arguments: Sequence[Value],
    keywords: tuple[str, ...],
    defaults: Callable[[bool], Value],
) -> list[Value]:
    """In the order of `co_varnames`. `defaults(by_name)` is a tuple, a dict or None."""
    count, has_more = code.co_argcount, code.co_flags & inspect.CO_VARARGS
    has_more_names = code.co_flags & inspect.CO_VARKEYWORDS
    if len(arguments) == count and not (
        keywords or code.co_kwonlyargcount or has_more or has_more_names
    ):
        return list(arguments)
    positional = arguments[: len(arguments) - len(keywords)]
    names = code.co_varnames[: count + code.co_kwonlyargcount]
    given = dict(zip(names[:count], positional, strict=False))
    others: dict[str, Value] = {}
    for name, value in zip(keywords, arguments[len(positional) :], strict=True):
        is_parameter = name in names[code.co_posonlyargcount :]
        if name in given if is_parameter else not has_more_names:
            b.unsupported(BAD_ARGUMENTS)
        (given if is_parameter else others)[name] = value
    if len(positional) > count and not has_more:
        b.unsupported(BAD_ARGUMENTS)
    for index, name in enumerate(names):
        if name not in given:
            given[name] = _default(b, defaults(index >= count), name, index - count)
    values = [given[name] for name in names]
    values += [struct(tuple, positional[count:])] * bool(has_more)
    return values + [struct(dict, others.values(), tuple(others))] * bool(has_more_names)


def _default(b: Builder, defaults: Value, name: str, from_the_end: int) -> Value:
    kind = defaults.type
    if isinstance(kind, Struct) and kind.cls is dict and name in kind.names:
        return defaults.field(name)
    if isinstance(kind, Struct) and kind.cls is tuple and -from_the_end <= len(kind.items):
        return defaults.items[from_the_end]
    return b.unsupported(BAD_ARGUMENTS)


def spread(
    b: Builder, positional: Value, named: Value | None
) -> tuple[list[Value], tuple[str, ...]]:
    """The arguments and keywords of `f(*positional, **named)`."""
    if not (isinstance(positional.type, Struct) and issubclass(positional.type.cls, tuple)):
        b.unsupported("the number of its arguments varies")
    if named is None:
        return positional.items, ()
    if not (isinstance(named.type, Struct) and named.type.cls is dict):
        b.unsupported("the names of its arguments vary")
    return positional.items + named.items, named.type.names


def checked(
    b: Builder, function: FunctionType, values: list[Value], run: Callable[[list[Value]], Value]
) -> Value:
    for index, accepted in _annotations(function):
        if isinstance((value := values[index]).type, Union):
            return b.split_among(values, index, lambda own: checked(b, function, own, run))
        may_decline = function.__name__ in _MAY_DECLINE
        if (converted := _converted(b, value, accepted, is_strict=may_decline)) is None:
            return static(NotImplemented) if may_decline else b.unsupported()
        values[index] = converted
    return run(values)


def as_plain(b: Builder, value: Value) -> Value:
    """The number or the text that a member of an IntEnum, say, also is. Others stay as they are."""
    if isinstance(value.type, Static) and isinstance(member := value.type.value, Enum):
        for cls, plain in _PLAIN.items():
            if isinstance(member, cls):
                return b.constant(plain(member))
    return value


def as_int(b: Builder, value: Value) -> Value:
    """Of a bool or an int."""
    if value.type is INT:
        return value
    known = b.known(value)
    return (
        b.emit(INT, f"zext i1 {value.operand} to i64") if known is UNKNOWN else b.constant(+known)
    )


def as_float(b: Builder, value: Value) -> Value:
    """Of a bool, an int or a float. It rounds as Python's `float` does."""
    if value.type is FLOAT:
        return value
    if (known := b.known(value)) is not UNKNOWN:
        return b.constant(float(known))
    return b.emit(FLOAT, f"sitofp i64 {as_int(b, value).operand} to double")


def _converted(
    b: Builder, value: Value, accepted: tuple[type, ...], *, is_strict: bool
) -> Value | None:
    if isinstance(value.type, Static) and value.type.cls not in accepted and not is_strict:
        value = as_plain(b, value)
    if (cls := value.type.cls) is int and value.type is not INT:
        b.unsupported(OVERFLOW)
    if value.type is BOOL and bool not in accepted and int in accepted:
        return as_int(b, value)
    if issubclass(cls, accepted) and (cls in accepted or is_library(cls)):
        return value
    if float in accepted and value.type in (BOOL, INT):
        return as_float(b, value)
    if is_strict or not is_library(cls):
        return None
    for wanted, method in [(int, "__index__"), (float, "__float__")]:  # as NumPy's scalars have
        if wanted in accepted and hasattr(cls, method) and hasattr(python_class(cls), method):
            return b.apply(Method(method), value)
    return None


@cache
def _annotations(function: FunctionType) -> list[tuple[int, tuple[type, ...]]]:
    """The parameters that have a check, by position, each with the classes that pass it."""
    code, found = function.__code__, []
    for index, name in enumerate(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]):
        words = str(function.__annotations__.get(name, "Any")).split(" | ")
        classes: list[Any] = [_BUILTINS.get(word, function.__globals__.get(word)) for word in words]
        if all(isinstance(each, type) and each is not Any for each in classes):
            found.append((index, tuple(classes)))
    return found
