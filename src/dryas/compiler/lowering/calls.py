"""Calls: of intrinsics, of the library, of the user's functions and classes, and of closures."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import EnumType
from functools import partial
from inspect import CO_VARARGS
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    WrapperDescriptorType,
)
from typing import Any, NamedTuple

from dryas.columns.records import Shape, shape_of
from dryas.compiler.ir import UNBOUND, Method, Op, unpack
from dryas.compiler.library.tuples import exactly
from dryas.compiler.lowering import classes, memory, routines
from dryas.compiler.lowering.attributes import IS_PYTHONS, Bound, attribute, read, special
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.frames import Frame, Generator
from dryas.compiler.lowering.parameters import bind, checked, spread
from dryas.compiler.lowering.primitives import fold
from dryas.compiler.lowering.traps import BAD_ARGUMENTS
from dryas.compiler.registry import (
    IMPLEMENTATIONS,
    IMPLEMENTED_TYPES,
    METHODS,
    F,
    Intrinsic,
    implements,
    intrinsic,
    is_library,
    python_class,
    stands_for,
)
from dryas.compiler.types import (
    SCALARS,
    Object,
    Static,
    Struct,
    Union,
    Value,
    identity,
    is_static,
    static,
    struct,
)

Keywords = tuple[str, ...]

_HASHABLE = {FunctionType, Intrinsic, Op, BuiltinMethodType}
_SHORT_CUTS = {
    unpack,
    float,
    int,
    ord,
    len,
    str.maketrans,
    operator.itemgetter,
    operator.attrgetter,
}


@stands_for(FunctionType)
class Closure:
    """An inner function: its `_Definition`, defaults, keyword defaults and cells."""

    __by_item__ = True


class _Definition(NamedTuple):
    code: CodeType
    outer: FunctionType


class _Signature:
    """Equal for arguments that one piece of code can take. It is seldom asked."""

    def __init__(self, arguments: Sequence[Value]) -> None:
        self._arguments = arguments

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Signature) and self._types() == other._types()

    def _types(self) -> list[Any]:
        return [identity(each.type) for each in self._arguments]


@intrinsic(operator.call, splits=False, keywords=True)
def call(b: Builder, keywords: Keywords, callee: Value, *arguments: Value) -> Value:
    return _call_value(b, callee, arguments, keywords)


@implements(Value)
def _call_value(b: Builder, callee: Value, arguments: Sequence[Value], keywords: Keywords) -> Value:
    """`Builder.call`."""
    kind = callee.type
    if isinstance(kind, Static):
        return _call_static(b, kind.value, arguments, keywords)
    if isinstance(kind, Union):
        return b.split(callee, lambda one: b.call(one, *arguments, keywords=keywords))
    if kind.cls is Bound:
        function, receiver = callee.items
        return _call_value(b, function, (receiver, *arguments), keywords)
    if kind.cls is Closure:
        definition, *defaults, cells = callee.items
        code, outer = b.known(definition)
        values = bind(b, code, arguments, keywords, lambda by_name: defaults[by_name])
        return _run(b, code, outer, values + (cells.items if code.co_freevars else []))
    return b.call(special(b, callee, "__call__") or b.unsupported(), *arguments, keywords=keywords)


@implements(Static)
def _call_static(
    b: Builder, function: Any, arguments: Sequence[Value], keywords: Keywords
) -> Value:
    """`Builder.apply`."""
    cls = type(function)
    if cls in _HASHABLE or cls in IMPLEMENTED_TYPES or isinstance(function, type):
        if (
            function in _SHORT_CUTS
            and not keywords
            and (known := _cut_short(b, function, arguments))
        ):
            return known
        function = IMPLEMENTATIONS.get(function, function)
        if type(function) is FunctionType and function.__module__ == "collections":
            function = IMPLEMENTATIONS.get(function.__code__, function)  # each named tuple's own
    match function:
        case Intrinsic():
            return _call_intrinsic(b, function, arguments, keywords)
        case FunctionType():
            return _call_function(b, function, arguments, keywords)
        case Method(name):
            return b.call(
                b.apply(Op.METHOD, arguments[0], b.constant(name)),
                *arguments[1:],
                keywords=keywords,
            )
        case Shape() if function.cls is tuple:
            return struct(tuple, arguments)
        case Shape():
            return b.apply(list, struct(tuple, arguments))
        case EnumType():
            return b.apply(EnumType.__call__, static(function), *arguments, keywords=keywords)
        case type():
            return classes.construct(b, function, arguments, keywords)
    return _call_wrapper(b, function, arguments, keywords)


def _call_wrapper(
    b: Builder, function: Any, arguments: Sequence[Value], keywords: Keywords
) -> Value:
    """Of a callable that only leads to another."""
    part = partial(read, b, function, getattr)
    match function:
        case MethodType():
            return b.call(part("__func__"), part("__self__"), *arguments, keywords=keywords)
        case BuiltinMethodType() | MethodWrapperType() if classes.is_instance(function.__self__):
            return b.apply(
                Method(function.__name__), part("__self__"), *arguments, keywords=keywords
            )
        case WrapperDescriptorType() if function is object.__setattr__:
            return classes.set_field(b, *arguments)
        case MethodDescriptorType() | WrapperDescriptorType() if len(arguments) > len(keywords):

            def call_on(owner: Value) -> Value:
                if python_class(owner.type.cls) is not function.__objclass__:
                    b.unsupported()
                return b.apply(Method(function.__name__), owner, *arguments[1:], keywords=keywords)

            return b.split(arguments[0], call_on)
        case partial() if type(function) is partial:
            given, names = spread(b, part("args"), part("keywords") if function.keywords else None)
            read(b, function, _keyword_names, None)
            if not set(names) & set(keywords):
                first, last = given[: len(given) - len(names)], given[len(given) - len(names) :]
                return b.call(part("func"), *first, *arguments, *last, keywords=keywords + names)
        case operator.itemgetter() | operator.attrgetter() if len(arguments) == 1 and not keywords:
            items = [_got(b, function, arguments[0], key) for key in function.__reduce__()[1]]
            return items[0] if len(items) == 1 else struct(tuple, items)
        case _ if (type(function).__flags__ & IS_PYTHONS or type(function) in METHODS) and (
            method := special(b, static(function), "__call__")
        ):
            return b.call(method, *arguments, keywords=keywords)
    return b.unsupported()


def _keyword_names(function: Any, _: None) -> tuple[str, ...]:
    return tuple(function.keywords)


def _got(b: Builder, getter: Any, record: Value, key: Any) -> Value:
    if isinstance(getter, operator.itemgetter):
        return b.apply(operator.getitem, record, b.constant(key))
    for name in key.split("."):
        record = b.split(record, partial(attribute, b, name=name))
    return record


def _cut_short(b: Builder, function: Any, arguments: Sequence[Value]) -> Value | None:
    """The result of a call that needs no code."""
    kind = arguments[0].type if arguments else None
    if function is unpack:
        is_tuple = isinstance(kind, Struct) and kind.cls is tuple
        return (
            arguments[0] if is_tuple and len(arguments[0].items) == b.known(arguments[1]) else None
        )
    if len(arguments) == 1 and kind is SCALARS.get(function):
        return arguments[0]
    values = tuple(b.known(each, may_pin=function == str.maketrans) for each in arguments)
    if all(type(each) in (str, int) for each in values):
        with suppress(ArithmeticError, ValueError, TypeError):
            return b.constant(fold(b, function, values))
    return None


def _call_intrinsic(
    b: Builder, function: Intrinsic, arguments: Sequence[Value], keywords: Keywords
) -> Value:
    if function.splits:
        for at, each in enumerate(arguments):
            if isinstance(each.type, Union):
                again = partial(_call_intrinsic, b, function, keywords=keywords)
                return b.split_among(arguments, at, again)
    if (keywords and not function.keywords) or not function.takes(len(arguments)):
        b.unsupported(BAD_ARGUMENTS)
    lower = function.lower
    result: Value = lower(b, keywords, *arguments) if function.keywords else lower(b, *arguments)
    return result


def _call_function(
    b: Builder, function: FunctionType, arguments: Sequence[Value], keywords: Keywords
) -> Value:
    def defaults(by_name: bool) -> Value:
        if by_name and is_library(function) and (named := function.__kwdefaults__):
            return struct(dict, map(b.constant, named.values()), tuple(named))
        return read(b, function, getattr, "__kwdefaults__" if by_name else "__defaults__")

    code = function.__code__
    values = bind(b, code, arguments, keywords, defaults)
    for index in range(len(code.co_freevars)):
        values.append(read(b, function, _cell, index))
    if not is_library(function):
        return _run(b, code, function, values)
    return checked(b, function, values, partial(_run, b, code, function))


def _cell(function: FunctionType, index: int) -> Any:
    return (function.__closure__ or ())[index]


def _run(b: Builder, code: CodeType, function: FunctionType, values: Sequence[Value]) -> Value:
    names = (*code.co_varnames[: len(values) - len(code.co_freevars)], *code.co_freevars)

    def body(arguments: Sequence[Value]) -> Value:
        return Frame(b, code, function).call(dict(zip(names, arguments, strict=True)))

    if code is function.__code__ and hasattr(function, "outlined_as"):
        return routines.outlined(b, function, values, body)
    # The library calls itself with other types, as a list of lists does to compare its items.
    name, types = (id(code), function), is_library(function) and _Signature(values)
    return routines.inlined(b, (name, types), values, body, name)


def _resume(b: Builder, generator: Value) -> Value:
    assert isinstance(generator.type, Object)
    code, function = definition = generator.type.key[-1]  # type: ignore[index]
    key = Generator, definition, is_library(function) and generator.type.root
    return routines.inlined(
        b,
        key,
        [generator],
        lambda own: Frame(b, code, function).resume(*own),
        (Generator, definition),
    )


Generator.__next__ = Intrinsic(_resume)  # type: ignore[attr-defined]


@intrinsic(Op.FUNCTION, splits=False)
def _make_function(b: Builder, code: Value, *parts: Value) -> Value:
    assert b.scope.frame
    definition = _Definition(b.known(code), b.scope.frame.function)
    return struct(Closure, [static(b.compilation.kept.setdefault(definition, definition)), *parts])


def spreads(original: Any) -> Callable[[F], F]:
    """`original(*items)` compiles as a call with `items`, where their number varies."""
    return implements((Op.SPREAD, Static(original).key))


@intrinsic(Op.SPREAD)
def _call_spread(
    b: Builder, callee: Value, arguments: Value, keywords: Value | None = None
) -> Value:
    is_listed = isinstance(arguments.type, Struct) and issubclass(arguments.type.cls, tuple)
    if not is_listed and not keywords:
        if implementation := IMPLEMENTATIONS.get((Op.SPREAD, callee.type.key)):
            return b.apply(implementation, arguments)
        if callee.type.cls is Bound:
            method, receiver = callee.items
            if implementation := IMPLEMENTATIONS.get((Op.SPREAD, method.type.key)):
                return b.apply(implementation, receiver, arguments)
        if (count := _positional_count(b, callee)) is not None:
            arguments = b.apply(exactly, arguments, b.constant(count))
    values, names = spread(b, arguments, keywords)
    return b.call(callee, *values, keywords=names)


def _positional_count(b: Builder, callee: Value) -> int | None:
    """If a function or a class of the user's takes just so many."""
    known = b.known(callee)
    if callee.type.cls is Closure and is_static(callee.items[1], None):  # it has no defaults
        code = b.known(callee.items[0]).code
    elif isinstance(known, FunctionType) and not known.__defaults__:
        code = known.__code__
    else:
        return len(shape.names) if isinstance(known, type) and (shape := shape_of(known)) else None
    return None if code.co_flags & CO_VARARGS else int(code.co_argcount)


@intrinsic(Op.SET_GLOBAL, splits=False)
def _set_global(b: Builder, name: Value, value: Value) -> Value:
    b.refuse(f"it changes the global variable {b.known(name)!r}")
    return static(None)


@intrinsic(Op.IMPORT)
def _import(b: Builder, name: Value, is_from: Value) -> Value:
    if (path := b.known(name)) not in sys.modules:
        b.unsupported(f"it imports {path}")
    return static(sys.modules[path if b.known(is_from) else path.partition(".")[0]])


class _Cell:
    pass


@intrinsic(Op.CELL, splits=False)
def _make_cell(b: Builder, value: Value) -> Value:
    return _set_cell.lower(b, memory.new(b, _Cell), value)  # type: ignore[no-any-return]


@intrinsic(Op.CELL_VALUE)
def _cell_value(b: Builder, cell: Value) -> Value:
    if isinstance(cell.type, Static):
        return memory.bound(b, read(b, cell.type.value, _contents, None))
    return memory.bound(b, memory.load(b, cell, "value"))


def _contents(cell: Any, _: None) -> Any:
    with suppress(ValueError):
        return cell.cell_contents
    return UNBOUND


@intrinsic(Op.SET_CELL, splits=False)
def _set_cell(b: Builder, cell: Value, value: Value) -> Value:
    if isinstance(cell.type, Object):
        memory.store(b, cell, "value", value)
    else:
        b.refuse("it changes a captured variable")
    return cell
