"""Sums and their kin. NumPy adds each run in pairs, so the runs here must be the same as there."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.arrays.layouts import (
    ODD_LAYOUT,
    Layout,
    allocated,
    is_by_columns,
    is_packed,
    packed,
    reordered,
    room_for_one,
    size_of,
    stretched,
    walk,
)
from dryas.compiler.library.arrays.making import as_array, as_dtype, cleared
from dryas.compiler.library.arrays.native import address_of, array_function, call_at
from dryas.compiler.library.arrays.ndarray import (
    Array,
    array_of,
    as_kind,
    assign,
    contiguous,
    copy_of,
    fill,
    flat,
    function,
    in_memory_order,
    new_array,
    view_of,
)
from dryas.compiler.library.arrays.scalars import (
    WARNS,
    Float64,
    Int64,
    converted,
    for_each_type,
    kind_for,
    kind_named,
    kind_of,
    load,
    require_real,
    store,
)
from dryas.compiler.library.arrays.ufuncs import Loop, applied, loop_of, plan_for, unary
from dryas.compiler.lowering.primitives import folded, give_up, unsupported
from dryas.compiler.lowering.records import joined, repeated
from dryas.compiler.registry import bounded, outlined

_BUFFER = 8192  # items; NumPy sums those that it must first copy in lots of this size
_IDENTITIES: dict[Any, Any] = {np.add: 0, np.multiply: 1, np.logical_and: 1, np.logical_or: 0}
_IDENTITIES |= dict.fromkeys([np.minimum, np.maximum, np.fmin, np.fmax])
_EMPTY = "the array is empty"


@folded
def _identity_of(ufunc: Any) -> Any:
    if ufunc not in _IDENTITIES:
        raise NotImplementedError
    return _IDENTITIES[ufunc]


@folded
def _kind_of_total(ufunc: Any, kind: Any) -> Any:
    return kind_for(ufunc.resolve_dtypes((None, np.dtype(kind.original), None), reduction=True)[0])


@folded
def axis_from(axis: Any, ndim: int) -> int:
    """An `axis` argument, which must be constant, as a position."""
    if type(axis) is not int or not -ndim <= axis < ndim:
        raise NotImplementedError("the axis is not one of the array's")
    return axis % ndim


other_axes = folded(lambda axis, ndim: tuple(each for each in range(ndim) if each != axis))
c_function = folded(lambda name, kind: array_function(name, np.dtype(kind.original)))


def replaced(values: Any, axis: Any, value: Any) -> Any:
    return joined(values[:axis], (value,), values[axis + 1 :])


@bounded
def part_of(a: Array, axis: Any, start: int, length: int) -> Array:
    layout = a.layout
    start = layout.address + start * layout.strides[axis]
    return view_of(a, Layout(start, replaced(layout.shape, axis, length), layout.strides))


def axis_last(a: Array, axis: Any) -> Array:
    return view_of(a, reordered(a.layout, joined(other_axes(axis, a.ndim), (axis,))))


@for_each_type
def reduced(ufunc: Any, a: Array, axis: Any, kind: Any, keepdims: Any) -> Any:
    if isinstance(axis, tuple):
        return _over_axes(ufunc, a, _span_of(axis, a.ndim), kind, keepdims)
    kind = _kind_of_total(ufunc, a.kind) if kind is None else kind
    if ufunc is not np.add:
        require_real(kind)
    plan = plan_for(ufunc, kind, kind)
    # Sums of narrow integers are exact in any order.
    has_order = kind.is_float and plan.is_exact and (kind is not Float64 or a.kind.width > 2)
    if has_order and kind is not a.kind and a.size > _BUFFER:
        give_up("the array is long, and has another dtype than its sum")
    if axis is not None:
        axis = axis_from(axis, a.ndim)
    if axis is not None and a.ndim > 1:
        totals = _along(loop_of(plan), _identity_of(ufunc), as_kind(a, kind), axis)
        return totals if keepdims else view_of(totals, _without(totals, axis))
    ndim = a.ndim
    if ndim > 1:
        a = in_memory_order(a)
        if has_order and a.size > _BUFFER and not is_packed(a.layout, a.kind.width):
            give_up(ODD_LAYOUT)
    total = _total(loop_of(plan), _identity_of(ufunc), as_kind(flat(a), kind))
    # Which of two zeros is the greatest depends on how NumPy cuts the items into runs.
    is_chosen = kind.is_float and _identity_of(ufunc) is None
    if is_chosen and ndim > 1 and total.value == 0 and not is_packed(a.layout, a.kind.width):
        give_up(ODD_LAYOUT)
    if not keepdims:
        return total
    fill(made := new_array(kind, repeated(1, ndim)), total)
    return made


@folded
def _span_of(axes: Any, ndim: int) -> tuple[int, int]:
    found = sorted(each % ndim for each in axes if type(each) is int and -ndim <= each < ndim)
    if not found or found != list(range(found[0], found[0] + len(axes))):
        raise NotImplementedError("the axes are not side by side")
    return found[0], found[-1] + 1


def _over_axes(ufunc: Any, a: Array, span: Any, kind: Any, keepdims: Any) -> Any:
    """NumPy takes them for one, if their items are evenly spaced."""
    start, stop = span
    if stop - start == a.ndim:
        return reduced(ufunc, a, None, kind, keepdims)
    if not is_packed(a.layout, a.kind.width):
        give_up(ODD_LAYOUT)
    before, after = a.shape[:start], a.shape[stop:]
    merged = _packed_as(a, joined(before, (size_of(a.shape[start:stop]),), after))
    totals = reduced(ufunc, merged, start, kind, False)
    if not keepdims:
        return totals
    return _packed_as(totals, joined(before, repeated(1, stop - start), after))


def _packed_as(a: Array, shape: Any) -> Array:
    return view_of(a, Layout(a.layout.address, shape, packed(shape, a.kind.width)))


def _without(a: Array, axis: Any) -> Layout:
    return reordered(a.layout, other_axes(axis, a.ndim))


def _total(loop: Loop, identity: Any, a: Array) -> Any:
    kind, total = a.kind, room_for_one()
    if identity is None:
        if a.length == 0:
            give_up(_EMPTY)
        store(kind, total, load(kind, a.layout.address))
        a = part_of(a, 0, 1, a.length - 1)
    else:
        store(kind, total, converted(identity, kind))
    _fold(loop, a.layout, Layout(total, (1,), (0,)))
    return kind(load(kind, total))


def _along(loop: Loop, identity: Any, a: Array, axis: Any) -> Array:
    """It keeps the axis, with a length of 1."""
    if axis < a.ndim - 2 and size_of(a.shape[axis + 1 :]) == 1:
        give_up(ODD_LAYOUT)
    totals = new_array(a.kind, replaced(a.shape, axis, 1))
    if identity is None:
        if a.shape[axis] == 0:
            give_up(_EMPTY)
        assign(totals, part_of(a, axis, 0, 1))
        a = part_of(a, axis, 1, a.shape[axis] - 1)
    elif identity == 0:
        cleared(totals)
    else:
        fill(totals, identity)
    _fold(loop, a.layout, totals.layout)
    return totals


@outlined
def _fold(loop: Loop, items: Layout, totals: Layout) -> None:
    totals = stretched(totals, items.shape)
    walk(loop, (totals, items, totals), is_by_columns(items))


@function(np.sum, method="sum")
def sum_of(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    return reduced(np.add, as_array(a), axis, kind_named(dtype, None), keepdims)


@function(np.prod, method="prod")
def product_of(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    return reduced(np.multiply, as_array(a), axis, kind_named(dtype, None), keepdims)


def _reduction(ufunc: Any) -> Any:
    def reduction(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        return reduced(ufunc, as_array(a), axis, None, keepdims)

    return reduction


least = function(np.min, np.amin, method="min")(_reduction(np.minimum))
greatest = function(np.max, np.amax, method="max")(_reduction(np.maximum))
function(np.any, method="any")(_reduction(np.logical_or))
function(np.all, method="all")(_reduction(np.logical_and))


@function(np.ptp)
def peak_to_peak(a: Any, axis: Any = None) -> Any:
    a = as_array(a)
    return applied(np.subtract, greatest(a, axis), least(a, axis))


@function(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None) -> Any:
    return sum_of(as_array(a, bool), axis)


def _count(a: Array, axis: Any) -> int:
    if isinstance(axis, tuple):
        start, stop = _span_of(axis, a.ndim)
        return size_of(a.shape[start:stop])
    return a.size if axis is None else a.shape[axis_from(axis, a.ndim)]


def _share(total: Any, count: int) -> Any:
    """A float32 is divided as a float64."""
    if count <= 0:
        give_up(WARNS)
    share = total / Int64(count)
    return share if kind_of(total) is Float64 else as_dtype(share, kind_of(total))


@function(np.mean, method="mean")
def mean(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a = as_array(a)
    total = reduced(np.add, a, axis, a.kind if a.kind.is_float else Float64, keepdims)
    return _share(total, _count(a, axis))


@function(np.var, method="var")
def variance(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: Any = False) -> Any:
    require_real((a := as_array(a)).kind)
    deviations = a - mean(a, axis, keepdims=axis is not None and a.ndim > 1)
    total = sum_of(deviations * deviations, axis, keepdims=keepdims)
    return _share(total, _count(a, axis) - ddof)


@function(np.std, method="std")
def deviation(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: Any = False) -> Any:
    return unary(np.sqrt, variance(a, axis, ddof=ddof, keepdims=keepdims))


def _position_of(name: Any, a: Array, axis: Any) -> Any:
    find = address_of(c_function(name, a.kind))
    if axis is not None:
        axis = axis_from(axis, a.ndim)
    rows = contiguous(flat(a) if axis is None else axis_last(a, axis))
    if (length := rows.shape[-1]) == 0:
        give_up(_EMPTY)
    if rows.ndim == 1:
        call_at(None, find, rows.layout.address, length, found := room_for_one(), 0)
        return Int64(load(Int64, found))
    made = allocated(rows.shape[:-1], Int64.width)
    _find_in_rows(find, rows.layout.address, length, a.kind.width, made)
    return array_of(Int64, made)


@bounded
def _find_in_rows(find: int, start: int, length: int, width: int, found: Layout) -> None:
    row = 0
    while row < size_of(found.shape):
        call_at(None, find, start + row * length * width, length, found.address + 8 * row, 0)
        row += 1


@function(np.argmin, method="argmin")
def argmin(a: Any, axis: Any = None) -> Any:
    return _position_of("argmin", as_array(a), axis)


@function(np.argmax, method="argmax")
def argmax(a: Any, axis: Any = None) -> Any:
    return _position_of("argmax", as_array(a), axis)


@for_each_type
def running(ufunc: Any, a: Array, axis: Any) -> Array:
    """Each item is made from the one before it, by a loop that sees its operands overlap."""
    if ufunc is not np.add:
        require_real(a.kind)
    if _identity_of(ufunc) is None and a.ndim > 1 and a.kind.is_float:
        unsupported("")
    if axis is None:
        a, axis = flat(a), 0
    axis, kind = axis_from(axis, a.ndim), _kind_of_total(ufunc, a.kind)
    a = as_kind(a, kind)
    made, count = copy_of(a, kind), a.shape[axis] - 1
    if count > 0:
        parts = part_of(made, axis, 0, count), part_of(a, axis, 1, count)
        layouts = parts[0].layout, parts[1].layout, part_of(made, axis, 1, count).layout
        walk(loop_of(plan_for(ufunc, kind, kind)), layouts)
    return made


@function(np.cumsum, method="cumsum")
def running_sum(a: Any, axis: Any = None) -> Array:
    return running(np.add, as_array(a), axis)


@function(np.cumprod, method="cumprod")
def running_product(a: Any, axis: Any = None) -> Array:
    return running(np.multiply, as_array(a), axis)
