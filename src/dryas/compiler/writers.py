"""How compiled code writes its results: numbers go to streams, of which Python makes a column."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from types import NoneType
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import Arrow, text_of
from dryas.columns.concat import interleave
from dryas.columns.kinds import Column, Lists, Mixed, Numbers, Objects, Repeated, offsets_of
from dryas.columns.records import Records, Shape, equals_only_itself, shape_of
from dryas.columns.row import Row
from dryas.compiler.ir import Method, NotCompiledError
from dryas.compiler.library.lists import List, Listed
from dryas.compiler.library.service import put, put_bytes
from dryas.compiler.library.text import Char, Str
from dryas.compiler.lowering.attributes import Opaque
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.memory import is_captured, unshare
from dryas.compiler.lowering.primitives import give_up
from dryas.compiler.registry import CODECS, EXITS, bounded, intrinsic, is_library, python_class
from dryas.compiler.types import BOOL, FLOAT, INT, Object, Static, Struct, Union, Value, static

_DTYPES = {BOOL: "b1", INT: "i8", FLOAT: "f8"}
_DEEPEST = 8
_MOST_COPIED = 32  # items
_SPANS = "the stream of the spans of arrays"
_WRITTEN = -0x5EEDED0B1EC70001  # in the first word of an object


class Output(Protocol):
    opaque: dict[int, Column]

    def numbers(self, stream: int, dtype: str, count: int) -> NDArray[Any]: ...
    def written(self, stream: int, dtype: str) -> NDArray[Any]: ...


Decoder: TypeAlias = Callable[[Output, int], Column]  # of so many values


class Outlet:
    """A place in the result. It learns its decoder when the code that writes there is lowered."""

    def __init__(self, depth: int = 0) -> None:
        self.depth = depth
        self.decode: Decoder | None = None

    def column(self, output: Output, count: int) -> Column:
        return self.decode(output, count) if self.decode else Objects([])


def new_stream(b: Builder) -> int:
    """Two words of the state: its cursor and its end."""
    b.streams.append(stream := b.slot(("stream", len(b.streams)), 2))
    return stream


@intrinsic(splits=False)
def write(b: Builder, outlet: Value, value: Value) -> Value:
    known = b.known(outlet)
    known.decode = _written(b, value, known.depth)
    return static(None)


@intrinsic(splits=False)
def write_total(b: Builder, outlet: Value, value: Value) -> Value:
    """A fold goes on changing its total, so arrays that share memory must not come apart."""
    b.memo[_SPANS] = spans = new_stream(b)
    known = b.known(outlet)
    decode = _written(b, value, known.depth)

    def checked(output: Output, count: int) -> Column:
        pairs = output.written(spans, "i8").reshape(-1, 2)
        starts, stops = pairs[np.argsort(pairs[:, 0])].T
        if (starts[1:] < stops[:-1]).any():
            raise NotCompiledError("its state holds one container twice")
        return decode(output, count)

    known.decode = checked
    return static(None)


@bounded
def _write_span(spans: int, array: Any) -> None:
    if array.size:
        lowest, highest = array.layout.extent
        put(spans, "i8", lowest)
        put(spans, "i8", highest + array.kind.width)


def _require_a_cheap_copy(container: Any, is_array: bool) -> None:
    """Python would give the captured object itself, where a column has a copy for each record."""
    is_shared = container.is_captured() if is_array else is_captured(container)
    if is_shared and (container.size if is_array else len(container)) > _MOST_COPIED:
        give_up("its result holds a large container that it captures")


@bounded
def _write_items(lengths: int, outlet: Any, items: Any) -> None:
    count = 0
    for item in items:
        write(outlet, item)
        count += 1
    put(lengths, "i8", count)


def _written(b: Builder, value: Value, depth: int) -> Decoder:
    kind = value.type
    if depth > _DEEPEST:
        b.unsupported_result("its result nests too deeply")
    if isinstance(kind, Union):
        return _one_of(b, value, depth)
    if kind in _DTYPES:
        stream = _put(b, _DTYPES[kind], value)
        return lambda output, count: Numbers(output.numbers(stream, _DTYPES[kind], count))
    if isinstance(kind, Static) and isinstance(kind.value, NoneType | Enum | type):
        return lambda output, count: Repeated(kind.value, count)
    if kind.cls in (Str, Char):
        return _text(b, value if kind.cls is Str else b.apply(Method("widened"), value))
    if kind.cls is Opaque:
        return _passed_on(b, value)
    if isinstance(kind, Object) and depth:
        unshare(b, kind)
    if not isinstance(kind, Object) or not depth or "captured" in kind.root.origins:
        return _container(b, value, depth)
    # A column would hold two copies of it, and a later function might change only one.
    first_word = b.code.emit(f"load i64, ptr {value.operand}")
    b.give_up_if(
        b.code.emit(f"icmp eq i64 {first_word}, {_WRITTEN}"), "its result holds one container twice"
    )
    decode = _container(b, value, depth)
    b.code.do(f"store i64 {_WRITTEN}, ptr {value.operand}")
    return decode


def _container(b: Builder, value: Value, depth: int) -> Decoder:
    kind = value.type
    is_array = python_class(kind.cls) is np.ndarray
    if is_array or (
        is_library(kind.cls) and isinstance(kind, Object) and hasattr(kind.cls, "__len__")
    ):
        b.apply(_require_a_cheap_copy, value, b.constant(is_array))
    if is_array and (spans := b.memo.get(_SPANS)):
        b.apply(_write_span, b.constant(spans), value)
    if kind.cls in (List, Listed):
        return _list(b, value, depth)
    codec = CODECS.get(python_class(kind.cls)) if is_library(kind.cls) else None
    if from_plain := EXITS.get(kind.cls, codec and codec.from_plain):
        plain = _written(b, b.apply(Method("plain"), value), depth)
        return lambda output, count: from_plain(plain(output, count))
    if issubclass(kind.cls, Row) and isinstance(kind, Struct):
        shape: Shape | None = Shape(Row, kind.names)
    else:
        shape = (
            Shape(kind.cls, kind.names)
            if kind.cls in (tuple, dict) and isinstance(kind, Struct)
            else shape_of(kind.cls)
        )
    if (
        shape is None
        or isinstance(kind, Static)
        or (isinstance(kind, Object) and set(kind.root.fields) != set(shape.names))
    ):
        b.unsupported_result(f"its result holds a {python_class(kind.cls).__name__}")
    if equals_only_itself(kind.cls):
        b.unsupported_result(f"its result holds a {kind.cls.__name__}, which equals only itself")
    items = (
        value.items
        if isinstance(kind, Struct)
        else [b.apply(getattr, value, b.constant(name)) for name in shape.names]
    )
    fields = [_written(b, each, depth + 1) for each in items]
    return lambda output, count: Records(shape, [each(output, count) for each in fields], count)


def _put(b: Builder, dtype: str, number: Value) -> int:
    b.apply(put, b.constant(stream := new_stream(b)), b.constant(dtype), number)
    return stream


def _one_of(b: Builder, value: Value, depth: int) -> Decoder:
    stream, parts = new_stream(b), list[Decoder]()

    def write_member(member: Value) -> Value:
        parts.append(_written(b, member, depth))
        return b.constant(len(parts) - 1)

    b.apply(put, b.constant(stream), b.constant("i1"), b.split(value, write_member))

    def decode(output: Output, count: int) -> Column:
        choices = output.numbers(stream, "i1", count)
        counts = [int(np.count_nonzero(choices == each)) for each in range(len(parts))]
        if count in counts[: count and None]:
            return parts[counts.index(count)](output, count)
        columns = [part(output, own) for part, own in zip(parts, counts, strict=True)]
        if any(isinstance(each, Mixed) for each in columns):
            return interleave([(np.flatnonzero(choices == i), c) for i, c in enumerate(columns)])
        return Mixed(choices, columns)

    return decode


def _text(b: Builder, text: Value) -> Decoder:
    sizes, data = _put(b, "i8", text.field("size")), new_stream(b)
    b.apply(put_bytes, b.constant(data), text.field("data"), text.field("size"))

    def decode(output: Output, count: int) -> Column:
        offsets = offsets_of(output.numbers(sizes, "i8", count))
        return Arrow(text_of(offsets, output.numbers(data, "u1", offsets[-1])))

    return decode


def _list(b: Builder, items: Value, depth: int) -> Decoder:
    lengths, outlet = new_stream(b), Outlet(depth + 1)
    b.apply(_write_items, b.constant(lengths), static(outlet), items)

    def decode(output: Output, count: int) -> Column:
        offsets = offsets_of(output.numbers(lengths, "i8", count))
        return Lists(offsets, outlet.column(output, int(offsets[-1])))

    return decode


def _passed_on(b: Builder, value: Value) -> Decoder:
    sources, rows = (_put(b, "i8", value.field(name)) for name in ("column", "row"))

    def decode(output: Output, count: int) -> Column:
        columns, within = (output.numbers(each, "i8", count) for each in (sources, rows))
        places = {each: np.flatnonzero(columns == each) for each in np.unique(columns).tolist()}
        pieces = [(at, output.opaque[each].take(within[at])) for each, at in places.items()]
        return interleave(pieces) if pieces else Objects([])

    return decode
