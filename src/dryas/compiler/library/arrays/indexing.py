"""`a[key]` and `a[key] = value`. Ints and slices give a view; masks and arrays of ints, a copy."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.arrays.layouts import (
    MISFIT,
    ODD_LAYOUT,
    Layout,
    allocated,
    is_by_columns,
    may_overlap,
    padded,
    reordered,
    size_of,
    stretched,
)
from dryas.compiler.library.arrays.making import as_array, integer
from dryas.compiler.library.arrays.ndarray import (
    Array,
    Cast,
    array_of,
    as_kind,
    assign,
    axes_between,
    contiguous,
    copy_items,
    fill,
    flat,
    function,
    is_scalar,
    lone,
    new_array,
    require_writable,
    view_of,
)
from dryas.compiler.library.arrays.scalars import (
    Bool,
    Int64,
    converted,
    for_each_type,
    kind_of,
    load,
    number_in,
    store,
)
from dryas.compiler.library.sequences import position, stretch
from dryas.compiler.lowering.primitives import accumulated, each, give_up, pointer, unsupported
from dryas.compiler.lowering.records import count_of, is_struct, joined, repeated
from dryas.compiler.registry import Immutable, bounded, outlined

_TOO_MANY = "it has more indices than the array has axes"
_SCATTERED = "it has arrays of indices that are not side by side"


class _Selection(Immutable):
    """What the items of a key have chosen so far."""

    chosen: Any  # a layout, whose address has moved along with the ints and the slices
    axis: Any  # the next of the array's
    offsets: Any  # None, or an array of the offsets that masks and arrays of ints choose
    place: Any  # of their axes in the result, or of the first int


def _is_tuple(key: Any) -> bool:
    return is_struct(key) and isinstance(key, tuple)


def _and_is_scalar(so_far: Any, key: Any) -> bool:
    return so_far and is_scalar(key)


@bounded
def _moved(address: int, index: Any, length: int, stride: int) -> int:
    return address + position(integer(index), length) * stride


@for_each_type
def _as_key(key: Any) -> Any:
    if key is None or key is ... or isinstance(key, slice):
        return key
    return integer(key) if is_scalar(key) else as_array(key)


def _plus_axes(count: Any, key: Any) -> Any:
    if isinstance(key, Array):
        return count + (key.ndim if key.kind is Bool else 1)
    return count + (key is not None and key is not ...)


def _selection(layout: Layout, keys: Any) -> _Selection:
    keys = each(_as_key, keys)
    spare = count_of(layout.shape) - accumulated(_plus_axes, 0, keys)
    if spare < 0:
        unsupported(_TOO_MANY)
    start = _Selection(Layout(layout.address, (), ()), 0, None, None)
    count = count_of(keys)
    made = accumulated(_with_key, start, keys, repeated(layout, count), repeated(spare, count))
    return _with_whole_axes(made, layout, count_of(layout.shape) - made.axis)


def _with_axes(so_far: Any, moved: int, shape: Any, strides: Any, used: Any) -> _Selection:
    old = so_far.chosen
    chosen = Layout(moved, joined(old.shape, shape), joined(old.strides, strides))
    return _Selection(chosen, so_far.axis + used, so_far.offsets, so_far.place)


def _with_whole_axes(so_far: Any, layout: Layout, count: Any) -> _Selection:
    if so_far.axis + count > count_of(layout.shape):
        unsupported(_TOO_MANY)
    own = reordered(layout, axes_between(so_far.axis, so_far.axis + count))
    return _with_axes(so_far, so_far.chosen.address, own.shape, own.strides, count)


@for_each_type
@bounded
def _with_key(so_far: Any, key: Any, layout: Layout, spare: Any) -> _Selection:
    chosen, axis = so_far.chosen, so_far.axis
    if key is None:
        return _with_axes(so_far, chosen.address, (1,), (0,), 0)
    if key is ...:
        return _with_whole_axes(so_far, layout, spare)
    if axis >= count_of(layout.shape):
        unsupported(_TOO_MANY)
    length, stride = layout.shape[axis], layout.strides[axis]
    if isinstance(key, slice):
        first, step, count = stretch(key, length)
        return _with_axes(so_far, chosen.address + first * stride, (count,), (step * stride,), 1)
    place = count_of(chosen.shape)
    is_apart = so_far.place is not None and so_far.place != place
    if is_apart and (isinstance(key, Array) or so_far.offsets is not None):
        unsupported(_SCATTERED)
    if not isinstance(key, Array):
        moved = Layout(_moved(chosen.address, key, length, stride), chosen.shape, chosen.strides)
        return _Selection(moved, axis + 1, so_far.offsets, so_far.place if is_apart else place)
    if key.kind.is_float or key.ndim == 0:
        unsupported("")
    if is_by_columns(key.layout):
        give_up(ODD_LAYOUT)
    used = _plus_axes(0, key)
    if key.kind is Bool:
        within = reordered(layout, axes_between(axis, axis + used))
        offsets = array_of(Int64, _where_true(contiguous(key).layout, within))
    else:
        offsets = array_of(
            Int64, _at_indices(contiguous(as_kind(key, Int64)).layout, length, stride)
        )
    if so_far.offsets is not None:
        offsets = offsets + so_far.offsets
    return _Selection(chosen, axis + used, offsets, place)


@outlined
@bounded
def _at_indices(indices: Layout, length: int, stride: int) -> Layout:
    made, at = allocated(indices.shape, 8), 0
    source, offsets = pointer("i8", indices.address), pointer("i8", made.address)
    while at < size_of(indices.shape):
        offsets[at] = position(source[at], length) * stride
        at += 1
    return made


@outlined
@bounded
def _where_true(mask: Layout, within: Layout) -> Layout:
    if mask.shape != within.shape:
        give_up(MISFIT)
    start = allocated((size_of(mask.shape) + 1,), 8).address
    end = _note_true(mask, within.strides, 0, start)
    return Layout(start, ((end - start) >> 3,), (8,))


@bounded
def _note_true(mask: Layout, strides: Any, offset: int, to: int) -> int:
    at, left = mask.address, mask.shape[0] if size_of(mask.shape) else 0
    while left > 0:
        if count_of(strides) == 1:
            store(Int64, to, offset)
            to += 8 * load(Bool, at)
        else:
            to = _note_true(Layout(at, mask.shape[1:], mask.strides[1:]), strides[1:], offset, to)
        at, offset, left = at + mask.strides[0], offset + strides[0], left - 1
    return to


@outlined
@bounded
def _move(kind: Any, offsets: Layout, chosen: Layout, other: Layout, gathers: Any) -> None:
    """Between the parts at those offsets and the items of `other` along its first axis."""
    at, index = other.address, 0
    while index < other.shape[0]:
        scattered = chosen.address + pointer("i8", offsets.address)[index]
        if count_of(chosen.shape) == 0:
            store(kind, at if gathers else scattered, load(kind, scattered if gathers else at))
        else:
            one = Layout(scattered, chosen.shape, chosen.strides)
            two = Layout(at, chosen.shape, other.strides[1:])
            copy_items(Cast(kind, kind), one if gathers else two, two if gathers else one)
        at, index = at + other.strides[0], index + 1


def _order_of_result(selection: Any) -> Any:
    """NumPy puts the axes of the indices first in memory, and then moves them to their place."""
    count, place = selection.offsets.ndim, selection.place
    last = count + count_of(selection.chosen.shape)
    before, after = axes_between(count, count + place), axes_between(count + place, last)
    return joined(before, axes_between(0, count), after)


def _gathered(a: Array, selection: Any) -> Array:
    chosen, offsets = selection.chosen, selection.offsets
    if is_by_columns(chosen):
        give_up(ODD_LAYOUT)
    made = new_array(a.kind, joined(offsets.shape, chosen.shape))
    strides = made.layout.strides[offsets.ndim - 1 :]
    rows = Layout(made.layout.address, joined((offsets.size,), chosen.shape), strides)
    _move(a.kind, offsets.layout, chosen, rows, True)
    return view_of(made, reordered(made.layout, _order_of_result(selection)))


def _scatter(a: Array, selection: Any, values: Layout) -> None:
    chosen, offsets = selection.chosen, selection.offsets
    ndim, place = count_of(chosen.shape) + 1, selection.place
    if count_of(values.shape) > ndim or (offsets.ndim > 1 and count_of(values.shape)):
        unsupported(MISFIT)
    order = joined((place,), axes_between(0, place), axes_between(place + 1, ndim))
    values = reordered(padded(values, ndim), order)
    rows = stretched(values, joined((offsets.size,), chosen.shape))
    _move(a.kind, offsets.layout, chosen, rows, False)


@function(method="__getitem__")
def get(a: Array, key: Any) -> Any:
    if is_scalar(key):
        return a.at(position(integer(key), a.length))
    keys, layout = key if _is_tuple(key) else (key,), a.layout
    if count_of(keys) == a.ndim and accumulated(_and_is_scalar, True, keys):
        at = accumulated(_moved, layout.address, keys, layout.shape, layout.strides)
        return a.kind(load(a.kind, at))
    if isinstance(key, tuple) and not is_struct(key):
        unsupported("the number of its indices varies")
    selection = _selection(layout, keys)
    return view_of(a, selection.chosen) if selection.offsets is None else _gathered(a, selection)


@function(method="__setitem__")
def put(a: Array, key: Any, value: Any) -> None:
    require_writable(a)
    keys, layout = key if _is_tuple(key) else (key,), a.layout
    if count_of(keys) == a.ndim and accumulated(_and_is_scalar, True, keys):
        at = accumulated(_moved, layout.address, keys, layout.shape, layout.strides)
        store(a.kind, at, converted(number_in(value), a.kind))
        return
    if isinstance(key, tuple) and not is_struct(key):
        unsupported("the number of its indices varies")
    selection = _selection(layout, keys)
    if is_scalar(value):
        if selection.offsets is None:
            fill(view_of(a, selection.chosen), value)
        else:
            _scatter(a, selection, lone(value, a.kind))
        return
    values = as_array(value, a.dtype)
    if selection.offsets is not None:
        if may_overlap(values.layout, layout):
            give_up(ODD_LAYOUT)
        _scatter(a, selection, values.layout)
    elif count_of(selection.chosen.shape):
        assign(view_of(a, selection.chosen), values)
    else:
        unsupported(MISFIT)


@function(np.take, method="take")
def take(a: Any, indices: Any) -> Any:
    indices = indices if is_scalar(indices) else as_array(indices)
    return unsupported("") if kind_of(indices) is Bool else get(flat(as_array(a)), indices)


@function(np.flatnonzero)
def flat_nonzero(a: Any) -> Array:
    mask = contiguous(flat(as_array(a, bool))).layout
    return array_of(Int64, _where_true(mask, mask))


@function(np.nonzero, method="nonzero")
def nonzero(a: Any) -> Any:
    a = as_array(a)
    if a.ndim == 1:
        return (flat_nonzero(a),)
    if a.ndim != 2:
        unsupported("")
    positions = flat_nonzero(a)
    return positions // a.shape[1], positions % a.shape[1]
