"""The same items in another shape."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.arrays.layouts import (
    MISFIT,
    ODD_LAYOUT,
    Layout,
    is_by_columns,
    is_packed,
    may_overlap,
    packed,
    padded,
    reordered,
)
from dryas.compiler.library.arrays.making import (
    as_array,
    axis_length,
    diagonal,
    integer,
    shape_from,
    zeros,
)
from dryas.compiler.library.arrays.ndarray import (
    FROZEN,
    Array,
    array_of,
    assign,
    axes_between,
    contiguous,
    copy_by_rows,
    fill,
    flat,
    function,
    is_scalar,
    require_writable,
    transposed,
    view_of,
)
from dryas.compiler.library.arrays.reductions import axis_from, replaced
from dryas.compiler.lowering.primitives import (
    accumulated,
    each,
    folded,
    give_up,
    select,
    unsupported,
)
from dryas.compiler.lowering.records import count_of, is_struct, joined, repeated, values_of

Array.T = property(transposed)  # type: ignore[attr-defined]


@folded
def _permutation(axes: Any, ndim: int) -> Any:
    order = tuple(axis % ndim for axis in axes if -ndim <= axis < ndim)
    if sorted(order) != list(range(ndim)) or len(axes) != ndim:
        raise NotImplementedError("the axes are not the array's")
    return order


def _as_one_tuple(arguments: Any) -> Any:
    """`f(2, 3)` means `f((2, 3))`."""
    if count_of(arguments) == 1 and is_struct(arguments[0]) and isinstance(arguments[0], tuple):
        return values_of(arguments[0])
    return arguments


@function(np.transpose, method="transpose")
def transpose(a: Any, /, *axes: Any) -> Array:
    a = as_array(a)
    if count_of(axes) == 0:
        return transposed(a)
    return view_of(a, reordered(a.layout, _permutation(_as_one_tuple(axes), a.ndim)))


@function(np.swapaxes, method="swapaxes")
def swap_axes(a: Any, axis1: Any, axis2: Any) -> Array:
    a = as_array(a)
    one, other = axis_from(axis1, a.ndim), axis_from(axis2, a.ndim)
    return transpose(a, replaced(replaced(axes_between(0, a.ndim), one, other), other, one))


@function(np.rot90)
def quarter_turns(m: Any, k: int = 1) -> Any:
    a = as_array(m)
    for _ in range(k % 4):
        a = swap_axes(flip(a, 1), 0, 1)
    return a if a.ndim > 1 else unsupported("")


@function(np.shape)
def shape_of(a: Any) -> Any:
    return as_array(a).shape


@function(np.ndim)
def ndim_of(a: Any) -> Any:
    return as_array(a).ndim


@function(np.size)
def size_of(a: Any) -> Any:
    return as_array(a).size


@function(method="reshape")
def reshaped(a: Array, /, *lengths: Any) -> Array:
    shape = each(integer, _as_one_tuple(lengths))
    if count_of(shape) == 0:
        unsupported("")
    known, unknowns = accumulated(_with_length, (1, 0), shape)
    if known == 0 or unknowns > 1 or (a.size % known if unknowns else a.size - known):
        give_up(MISFIT)
    shape = each(_or_the_rest, shape, repeated(a.size // known, count_of(shape)))
    if a.ndim == 1:
        return view_of(a, Layout(a.layout.address, shape, packed(shape, a.layout.strides[0])))
    if not is_packed(a.layout, a.kind.width):
        if count_of(shape) > 1 or a.shape[0] == 1 or not is_by_columns(a.layout) or a.ndim > 2:
            give_up(ODD_LAYOUT)  # NumPy may find a view of it
        a = copy_by_rows(a)
    return view_of(a, Layout(a.layout.address, shape, packed(shape, a.kind.width)))


def _with_length(so_far: Any, length: int) -> Any:
    return so_far[0] * select(length < 0, 1, length), so_far[1] + (length < 0)


def _or_the_rest(length: int, rest: int) -> int:
    return axis_length(select(length == -1, rest, length))


@function(np.reshape)
def reshape(a: Any, shape: Any, /) -> Array:
    return reshaped(as_array(a), shape)


@function(np.ravel, method="ravel")
def ravel(a: Any) -> Array:
    return flat(contiguous(as_array(a)))


@function(method="flatten")
def flatten(a: Array) -> Array:
    return flat(copy_by_rows(a))


@function(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    a = as_array(m)
    if axis is None:
        return a[repeated(slice(None, None, -1), a.ndim)]
    return a[joined(repeated(slice(None), axis_from(axis, a.ndim)), (slice(None, None, -1),))]


@function(np.flipud)
def flip_rows(m: Any) -> Any:
    return flip(m, 0)


@function(np.fliplr)
def flip_columns(m: Any) -> Any:
    return flip(m, 1)


@function(np.lib.stride_tricks.sliding_window_view)
def windows(x: Any, window_shape: Any) -> Array:
    a = as_array(x)
    widths = shape_from(window_shape)
    if count_of(widths) != a.ndim:
        unsupported(MISFIT)
    shape = joined(each(_places_for_window, a.shape, widths), widths)
    strides = joined(a.layout.strides, a.layout.strides)
    return array_of(a.kind, Layout(a.layout.address, shape, strides), FROZEN)


def _places_for_window(length: int, width: int) -> int:
    return length - width + 1 if width <= length else give_up(MISFIT)


@function(np.atleast_1d)
def with_an_axis(a: Any, /) -> Array:
    a = as_array(a)
    return view_of(a, padded(a.layout, 1))


@function(np.atleast_2d)
def with_two_axes(a: Any, /) -> Array:
    a = as_array(a)
    return view_of(a, padded(a.layout, 2))


@function(np.expand_dims)
def with_new_axis(a: Any, axis: Any) -> Any:
    a = as_array(a)
    return a[joined(repeated(slice(None), axis_from(axis, a.ndim + 1)), (None,))]


@function(np.diagonal, method="diagonal")
def frozen_diagonal(a: Any, offset: Any = 0) -> Array:
    a = as_array(a)
    return array_of(a.kind, diagonal(a, offset).layout, FROZEN)


@function(np.diag)
def diag(v: Any, k: Any = 0) -> Array:
    v = as_array(v)
    if v.ndim != 1:
        return frozen_diagonal(v, k)
    size = v.length + abs(integer(k))
    assign(diagonal(made := zeros((size, size), v.dtype), k), v)
    return made


@function(np.fill_diagonal)
def fill_diagonal(a: Array, val: Any) -> None:
    require_writable(a)
    if is_scalar(val):
        fill(diagonal(a), val)
    elif (values := as_array(val, a.dtype)).shape == (min(a.shape),) and not may_overlap(
        values.layout, a.layout
    ):
        assign(diagonal(a), values)
    else:
        give_up(MISFIT)


@function(np.trace, method="trace")
def trace(a: Any) -> Any:
    return diagonal(as_array(a)).sum()
