"""Constants, and the tuples, slices and dicts that live in registers."""

from __future__ import annotations

import operator
from typing import Any

from dryas.compiler import ir
from dryas.compiler.inputs import WIDEST, is_data
from dryas.compiler.ir import Op
from dryas.compiler.library.text import Bytes, Char, Str
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.records import as_keyed, name_values
from dryas.compiler.registry import Immutable, implements, intrinsic
from dryas.compiler.state import State
from dryas.compiler.types import UNKNOWN, Struct, Value, pointer_to, static, struct


@implements(ir.Constant)
def _constant(b: Builder, value: Any) -> Value:
    """The rest of `Builder.constant`."""
    cls = type(value)
    if cls is str or cls is bytes:
        return _text(b, value)
    if cls is tuple and len(value) <= WIDEST:
        return struct(tuple, map(b.constant, value))
    if cls is slice:
        return _slice.lower(b, *map(b.constant, (value.start, value.stop, value.step)))  # type: ignore[no-any-return]
    if cls is State:
        return b.constant(int(value))
    if cls is complex:
        return b.apply(complex, b.constant(value.real), b.constant(value.imag))
    if cls is dict and b.in_library and 0 < len(value) <= WIDEST and set(map(type, value)) == {str}:
        return struct(dict, map(b.constant, value.values()), tuple(value))
    if isinstance(value, Immutable):
        return struct(
            cls, (b.constant(vars(value)[name]) for name in cls.__fields__), cls.__fields__
        )
    if cls is memoryview:  # a table of the library's
        return _table(b, value)
    if is_data(value) and cls is not int:
        return b.apply(Op.CAPTURED, static(b.compilation.captures.constant(value)))
    return static(value)


def _table(b: Builder, table: Any) -> Value:
    if (key := (memoryview, id(table))) not in b.compilation.kept:
        start = Value(pointer_to(table.obj.dtype.str[1:]), (b.module.data(table.tobytes()),))
        b.compilation.kept[key] = start, table  # which keeps its `id` from being used again
    known: Value = b.compilation.kept[key][0]
    return known


def _text(b: Builder, text: Any) -> Value:
    if (key := (ir.Constant, type(text), text)) not in b.compilation.kept:
        try:
            data = text if isinstance(text, bytes) else text.encode()
        except UnicodeEncodeError:
            b.unsupported("a string has a lone surrogate")
        start = Value(pointer_to("u1"), (b.module.data(data),))
        if isinstance(text, bytes):
            made = struct(Bytes, [start, b.constant(len(data))], Bytes.__fields__)
        elif len(text) == 1:
            made = struct(Char, [b.constant(ord(text))], Char.__fields__)
        else:
            made = struct(
                Str, [start, b.constant(len(data)), b.constant(len(text))], Str.__fields__
            )
        b.compilation.kept[key] = noted(made, text)
    known: Value = b.compilation.kept[key]
    return known


def noted(text: Value, note: Any) -> Value:
    kind = text.type
    assert isinstance(kind, Struct)
    return Value(Struct(kind.cls, kind.names, kind.items, note), text.parts)


@intrinsic(slice, splits=False)
def _slice(b: Builder, first: Value, stop: Value | None = None, step: Value | None = None) -> Value:
    parts = [first, stop, step] if stop else [None, first, None]
    return struct(slice, [each or static(None) for each in parts], ("start", "stop", "step"))


@intrinsic(Op.SET, splits=False)
def _set(b: Builder, *items: Value) -> Value:
    return b.apply(set, struct(tuple, items))


@intrinsic(Op.DICT, splits=False)
def _dict(b: Builder, *pairs: Value) -> Value:
    keys, values = pairs[::2], pairs[1::2]
    names = [b.known(each) for each in keys]
    if names and all(type(name) is str for name in names):
        fields = dict(zip(names, values, strict=True))
        if len(fields) <= WIDEST and (dict, tuple(fields)) not in b.compilation.findings:
            return struct(dict, fields.values(), tuple(fields))
    made = b.apply(dict)
    if len(keys) > 4:
        b.apply(ir.Method("update"), made, b.apply(zip, struct(tuple, keys), struct(tuple, values)))
    else:
        for key, value in zip(keys, values, strict=True):
            b.apply(operator.setitem, made, key, value)
    return made


@intrinsic(Op.MERGED)
def _merged(b: Builder, *given: Value) -> Value:
    mappings = [b.apply(as_keyed, each) for each in given]
    if all(isinstance(each.type, Struct) and each.type.cls is dict for each in mappings):
        pairs = [zip(name_values(b, each), each.items, strict=True) for each in mappings]
        return b.apply(Op.DICT, *(one for each in pairs for pair in each for one in pair))
    made = b.apply(dict)
    for each in mappings:
        if not b.known(b.apply(isinstance, each, static(dict))):
            b.unsupported()
        b.apply(ir.Method("update"), made, each)
    return made


@intrinsic(Op.KEYWORDS)
def _keywords(b: Builder, *given: Value) -> Value:
    mappings = [b.apply(as_keyed, each) for each in given]
    names = [name for each in mappings for name in getattr(each.type, "names", [UNKNOWN])]
    if len(set(names)) < len(names) or any(each.type.cls is not dict for each in mappings):
        b.unsupported("the names of its arguments vary")
    return struct(dict, (one for each in mappings for one in each.items), tuple(names))
