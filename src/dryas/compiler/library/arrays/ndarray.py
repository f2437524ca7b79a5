"""The array itself, and copies of its items."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from dryas.compiler.library.arrays.layouts import (
    MISFIT,
    ODD_LAYOUT,
    Layout,
    allocated,
    is_by_columns,
    is_packed,
    mapped,
    may_overlap,
    padded,
    reordered,
    room_for_one,
    size_of,
    stretched,
    walk,
)
from dryas.compiler.library.arrays.scalars import (
    Bool,
    DType,
    UInt64,
    converted,
    for_each_type,
    kind_of,
    load,
    number_in,
    require_quiet_underflow,
    require_real,
    store,
)
from dryas.compiler.library.lists import List
from dryas.compiler.library.sequences import Indexed
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.primitives import copy_bytes, folded, give_up, pointer, unsupported
from dryas.compiler.lowering.records import count_of
from dryas.compiler.registry import Immutable, bounded, implements, intrinsic, outlined, stands_for
from dryas.compiler.types import Union, Value, is_static, members_of, static, struct

MOST_AXES = 4
# Whose memory an array has. Only the first may be changed; the last is read-only in Python too.
LOCAL, RECORD, CAPTURED, FROZEN = object(), object(), object(), object()

axes_between = folded(lambda start, stop, step=1: tuple(range(start, stop, step)))


class Form:
    """Arrays of one form have one type here."""

    def __init__(self, kind: Any, ndim: int) -> None:
        self.kind, self.ndim = kind, ndim


form_with = cache(Form)


@stands_for(np.ndarray)
class Array(Immutable, Indexed):
    """Its methods are mostly in other modules, beside the functions of the same names."""

    __by_item__ = True
    form: Any
    kind: Any
    layout: Any
    source: Any

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __getitem__(self, key: Any) -> Any: ...
        def __iter__(self) -> Any: ...
        def __mul__(self, other: Any) -> Any: ...

    @property
    def shape(self) -> Any:
        return self.layout.shape

    @property
    def ndim(self) -> Any:
        return count_of(self.layout.shape)

    @property
    def size(self) -> int:
        return size_of(self.layout.shape)

    @property
    def dtype(self) -> DType:
        return DType(self.kind)

    @property
    def length(self) -> int:
        shape = self.layout.shape
        return shape[0] if count_of(shape) else unsupported("the array has no axes")

    @for_each_type
    @bounded
    def at(self, index: int) -> Any:
        layout = self.layout
        start = layout.address + index * layout.strides[0]
        if count_of(layout.shape) == 1:
            return self.kind(load(self.kind, start))
        return view_of(self, Layout(start, layout.shape[1:], layout.strides[1:]))

    @for_each_type
    def item(self) -> Any:
        if self.size != 1:
            # Not a ValueError to be caught: Python's containers try `is` before they come to this.
            give_up("it takes an array for one number")
        return load(self.kind, self.layout.address)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __float__(self) -> float:
        return unsupported("") if self.ndim else float(self.item())

    def is_captured(self) -> bool:
        return self.source is CAPTURED

    def __array__(self) -> Array:
        return self

    @for_each_type
    def tolist(self) -> Any:
        if self.ndim == 0:
            return self.item()
        made = List(self.length)
        for each in self:
            made.push(each.tolist())
        return made


def function(*originals: Any, method: str = "") -> Callable[[Any], Any]:
    """It implements these functions of NumPy's, and the array's method of this name."""

    def register(definition: Any) -> Any:
        made = implements(*originals)(for_each_type(definition))
        if method:
            setattr(Array, method, made)
            made.__name__ = method
        return made

    return register


@intrinsic(splits=False)
def array_of(b: Builder, kind: Value, layout: Value, source: Value | None = None) -> Value:
    require_quiet_underflow(b)
    if isinstance(kind.type, Union):
        return b.split(kind, lambda one: b.apply(array_of, one, layout, source or static(LOCAL)))
    if (ndim := len(layout.field("shape").items)) > MOST_AXES:
        b.unsupported("an array has too many axes")
    form = static(form_with(b.known(kind), ndim))
    return struct(Array, [form, kind, layout, source or static(LOCAL)], Array.__fields__)


def is_scalar(value: Any) -> bool:
    """Whether it is one number, of Python's or of NumPy's."""
    return kind_of(value) is not None and not isinstance(value, Array)


def view_of(a: Array, layout: Layout) -> Array:
    return array_of(a.kind, layout, a.source)


def new_array(kind: Any, shape: Any) -> Array:
    """Its items are not yet set."""
    return array_of(kind, allocated(shape, kind.width))


def items_of(a: Array) -> Any:
    """A pointer to those of a contiguous array."""
    require_real(a.kind)
    return pointer(a.kind.code, a.layout.address)


def lone(number: Any, kind: Any) -> Layout:
    """A scalar or a number of Python's, on the stack, with no axes."""
    start = room_for_one()
    store(kind, start, converted(number_in(number), kind))
    return Layout(start, (), ())


def require_writable(a: Array) -> None:
    _refuse_inputs(a.source)
    if a.source is not LOCAL:
        give_up("that changes an array that it did not make")


@intrinsic(splits=False)
def _refuse_inputs(b: Builder, source: Value) -> Value:
    sources = [Value(each) for each in members_of(source.type)]
    if not any(is_static(each, LOCAL) for each in sources):
        is_captured = any(is_static(each, CAPTURED) for each in sources)
        b.refuse(f"that changes {'a captured value' if is_captured else 'the record'}")
    return static(None)


class Cast(Immutable):
    """The kernel that copies."""

    source: Any
    target: Any

    is_exact, takes_any_runs, may_warn = True, True, False

    @bounded
    def run(self, count: int, addresses: Any, steps: Any) -> None:
        at, to, width = addresses[0], addresses[1], self.target.width
        if self.source is self.target and (steps[0] == width) & (steps[1] == width):
            copy_bytes(pointer("u1", to), pointer("u1", at), count * width)
            return
        while count > 0:
            store(self.target, to, self.cast(load(self.source, at)))
            at, to, count = at + steps[0], to + steps[1], count - 1

    def cast(self, number: Any) -> Any:
        target = self.target
        wraps = not (self.source.is_float or target.is_float or target is Bool or target is UInt64)
        return number if wraps or self.source is target else converted(number, target)


def _require_no_loss(kind: Any, target: Any) -> None:
    """NumPy warns of dropping imaginary parts, even where there are no items."""
    if not target.is_complex and target is not Bool:
        require_real(kind)


def copy_of(a: Array, kind: Any) -> Array:
    """With its axes in the same order in memory."""
    _require_no_loss(a.kind, kind)
    if a.ndim == 0:
        made = new_array(kind, ())
        store(kind, made.layout.address, Cast(a.kind, kind).cast(a.item()))
        return made
    return array_of(kind, mapped(Cast(a.kind, kind), kind.width, (a.layout,)))


def as_kind(a: Array, kind: Any) -> Array:
    return a if a.kind is kind else copy_of(a, kind)


def copy_by_rows(a: Array) -> Array:
    made = new_array(a.kind, a.shape)
    copy_items(Cast(a.kind, a.kind), padded(a.layout, 1), padded(made.layout, 1))
    return made


def contiguous(a: Array) -> Array:
    return a if is_packed(a.layout, a.kind.width) else copy_by_rows(a)


def flat(a: Array) -> Array:
    """All its items along one axis, row by row."""
    if a.ndim == 1:
        return a
    a = contiguous(a)
    return view_of(a, Layout(a.layout.address, (a.size,), (a.kind.width,)))


def transposed(a: Array) -> Array:
    return view_of(a, reordered(a.layout, axes_between(a.ndim - 1, -1, -1)))


def in_memory_order(a: Array) -> Array:
    return transposed(a) if is_by_columns(a.layout) else a


@outlined
def copy_items(cast: Cast, source: Layout, target: Layout) -> None:
    """The source is broadcast. They have as many axes, at least one, and do not overlap."""
    walk(cast, (stretched(source, target.shape), target))


def assign(target: Array, a: Array) -> None:
    """`target[...] = a`, for a target with axes."""
    _require_no_loss(a.kind, target.kind)
    if a.ndim > target.ndim:
        unsupported(MISFIT)
    if a.kind is target.kind and may_overlap(a.layout, target.layout):
        if a.ndim == target.ndim == 1:
            step, other = a.layout.strides[0], target.layout.strides[0]
            if step != other and step ^ other >= 0:
                give_up(ODD_LAYOUT)  # some versions of NumPy overwrite what they have yet to read
        a = copy_by_rows(a)
    copy_items(Cast(a.kind, target.kind), padded(a.layout, target.ndim), target.layout)


def broadcast_copy(a: Array, shape: Any) -> Array:
    assign(made := new_array(a.kind, shape), a)
    return made


def fill(target: Array, number: Any) -> None:
    kind, layout = target.kind, padded(target.layout, 1)
    copy_items(Cast(kind, kind), padded(lone(number, kind), count_of(layout.shape)), layout)
