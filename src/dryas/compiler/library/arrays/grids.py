"""Indices and coordinates of the points of a grid."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dryas.compiler.library.arrays.indexing import flat_nonzero
from dryas.compiler.library.arrays.layouts import MISFIT, Layout, size_of
from dryas.compiler.library.arrays.making import (
    arange,
    as_array,
    axis_length,
    integer,
    linspace,
    shape_from,
    zeros,
)
from dryas.compiler.library.arrays.ndarray import (
    Array,
    array_of,
    as_kind,
    assign,
    axes_between,
    broadcast_copy,
    contiguous,
    flat,
    function,
    is_scalar,
    items_of,
    new_array,
    transposed,
)
from dryas.compiler.library.arrays.reductions import replaced
from dryas.compiler.library.arrays.scalars import (
    Bool,
    Float64,
    Int64,
    for_each_type,
    kind_named,
    kind_of,
    number_in,
    promoted,
)
from dryas.compiler.library.arrays.ufuncs import applied, unary, where
from dryas.compiler.library.numbers import ceiling, is_below, truncated
from dryas.compiler.lowering.primitives import accumulated, each, folded, give_up, unsupported
from dryas.compiler.lowering.records import count_of, is_struct, joined, repeated
from dryas.compiler.registry import bounded

_OUTSIDE = "an index is outside the grid"


def _with_coordinate(so_far: Any, length: int) -> Any:
    rest, coordinates = so_far
    return rest // length, joined((rest % length,), coordinates)


def _coordinates(index: int, shape: Any) -> Any:
    if not is_below(index, size_of(shape)):
        give_up(_OUTSIDE)
    return accumulated(_with_coordinate, (index, ()), shape[::-1])[1]


def _rows_of_coordinates(indices: Array, shape: Any) -> Array:
    made, at = new_array(Int64, (indices.length, count_of(shape))), 0
    for index in indices:
        for coordinate in _coordinates(index.value, shape):
            items_of(made)[at] = coordinate
            at += 1
    return made


def _column(a: Array, at: Any) -> Any:
    return a[:, at]


@function(np.unravel_index)
def unravel_index(indices: Any, shape: Any) -> Any:
    shape = shape_from(shape)
    if count_of(shape) == 0 or math.prod(shape) == 0:
        give_up(_OUTSIDE)
    if is_scalar(indices):
        return each(Int64, _coordinates(integer(indices), shape))
    indices = as_array(indices)
    if indices.ndim != 1 or indices.kind is not Int64:
        unsupported("")
    rows = _rows_of_coordinates(indices, shape)
    return each(_column, repeated(rows, count_of(shape)), axes_between(0, count_of(shape)))


@function(np.ravel_multi_index)
def ravel_index(multi_index: Any, dims: Any) -> Any:
    shape = shape_from(dims)
    if not is_struct(multi_index) or count_of(multi_index) != count_of(shape):
        unsupported("")
    if count_of(shape) == 0 or math.prod(shape) == 0:
        give_up(_OUTSIDE)
    return Int64(accumulated(_with_index, 0, each(integer, multi_index), shape))


def _with_index(so_far: int, index: int, length: int) -> int:
    return so_far * length + index if is_below(index, length) else give_up(_OUTSIDE)


@function(np.argwhere)
def argwhere(a: Any) -> Array:
    a = as_array(a)
    if a.ndim == 0:
        unsupported("")
    return transposed(contiguous(transposed(_rows_of_coordinates(flat_nonzero(a), a.shape))))


def _along(a: Array, axis: Any, ndim: Any) -> Array:
    """A vector, with other axes of length 1."""
    shape = replaced(repeated(1, ndim), axis, a.length)
    return array_of(a.kind, Layout(a.layout.address, shape, repeated(a.layout.strides[0], ndim)))


def _stacked(vectors: Any, kind: Any) -> Array:
    count = count_of(vectors)
    made = new_array(kind, joined((count,), each(len, vectors)))
    each(_spread, repeated(made, count), vectors, axes_between(0, count))
    return made


def _spread(made: Array, vector: Array, axis: Any) -> None:
    assign(made.at(axis), _along(vector, axis, made.ndim - 1))


@function(np.ix_)
def open_mesh(*args: Any) -> Any:
    count = count_of(args)
    return each(_along, each(_as_indices, args), axes_between(0, count), repeated(count, count))


def _as_indices(key: Any) -> Any:
    key = as_array(key)
    if key.ndim != 1 or key.kind.is_float:
        unsupported("")
    return flat_nonzero(key) if key.kind is Bool else key


@function(np.indices)
def indices(dimensions: Any, dtype: Any = int) -> Array:
    if not isinstance(dimensions, tuple) or kind_named(dtype) not in (Int64, Float64):
        unsupported("")
    return _stacked(each(arange, shape_from(dimensions)), kind_named(dtype))


@folded
def _axes_of_mesh(indexing: str, count: int) -> tuple[int, ...]:
    swaps = {"xy": count > 1, "ij": False}[indexing]
    return (1, 0, *range(2, count)) if swaps else tuple(range(count))


@function(np.meshgrid)
def meshgrid(*xi: Any, indexing: Any = "xy") -> Any:
    count, vectors = count_of(xi), each(flat, each(as_array, xi))
    axes = _axes_of_mesh(indexing, count)
    shape = each(len, each(tuple.__getitem__, repeated(vectors, count), axes))
    return each(_mesh, vectors, axes, repeated(shape, count))


def _mesh(vector: Array, axis: Any, shape: Any) -> Array:
    return broadcast_copy(_along(vector, axis, count_of(shape)), shape)


@for_each_type
def _bound(number: Any, default: Any) -> Any:
    if number is None:
        return default
    return number_in(number) if promoted(kind_of(number)) in (Int64, Float64) else unsupported("")


def _is_counted(key: Any) -> bool:
    """A step such as `50j` is a number of points."""
    return isinstance(key.step, complex)


def _points(key: Any) -> Any:
    """Along one axis. They are ints unless something in the slice is not."""
    start, stop = _bound(key.start, 0), _bound(key.stop, None)
    if _is_counted(key):
        count = int(abs(key.step))
        return arange(0.0, count) * (1 if count == 1 else (stop - start) / float(count - 1)) + start
    step = _bound(key.step, 1)
    count = axis_length(truncated(ceiling(_small((stop - start) / step))))
    return arange(count, dtype=type(start + stop + step)) * step + start


def _small(count: float) -> float:
    return count if abs(count) < 2.0**31 else give_up(_OUTSIDE)


@function(type(np.mgrid).__getitem__)
def grid(self: Any, key: Any) -> Any:
    if self is not np.mgrid and self is not np.ogrid:
        unsupported("")
    if isinstance(key, slice):
        return _points(key) if _is_counted(key) else sliced(key)
    vectors, count = each(_points, key), count_of(key)
    kind = promoted(*each(kind_of, vectors))
    if self is np.mgrid:
        return _stacked(vectors, kind)
    vectors = each(as_kind, vectors, repeated(kind, count))
    return each(_along, vectors, axes_between(0, count), repeated(count, count))


def sliced(key: Any) -> Array:
    """What a slice stands for in `np.r_`."""
    start, stop = _bound(key.start, 0), _bound(key.stop, None)
    if _is_counted(key):
        return linspace(start, stop, int(abs(key.step)))
    return arange(start, stop, _bound(key.step, 1))


@function(np.logspace)
def logspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, base: float = 10.0
) -> Array:
    return applied(np.power, base, linspace(start, stop, num, endpoint))


@function(np.geomspace)
def geomspace(start: float, stop: float, num: Any = 50, endpoint: bool = True) -> Array:
    if not (start > 0.0 and stop > 0.0):
        give_up("its ends are not positive")
    made = logspace(unary(np.log10, start), unary(np.log10, stop), num, endpoint)
    if made.length > 0:
        items_of(made)[0] = start
    if made.length > 1 and endpoint:
        items_of(made)[made.length - 1] = stop
    return made


@bounded
def _band(rows: int, columns: int, lowest: int, highest: int) -> Array:
    """True on those diagonals, of which the main one is 0."""
    made = zeros((rows, columns), bool)
    for row in range(rows):
        for column in range(columns):
            items_of(made)[row * columns + column] = lowest <= column - row <= highest
    return made


def _triangle(m: Any, lowest: int, highest: int) -> Any:
    m = as_array(m)
    if m.ndim != 2:
        unsupported("")
    return where(_band(m.length, m.shape[1], lowest, highest), m, False)


@function(np.triu)
def upper_triangle(m: Any, k: int = 0) -> Any:
    return _triangle(m, _offset(k), 2**62)


@function(np.tril)
def lower_triangle(m: Any, k: int = 0) -> Any:
    return _triangle(m, -(2**62), _offset(k))


def _offset(k: int) -> int:
    return k if -100 < k < 100 else give_up(MISFIT)


@bounded
def _indices_of_band(n: Any, m: Any, lowest: int, highest: int) -> Any:
    height, width, count = axis_length(n), axis_length(n if m is None else m), 0
    for row in range(height):
        count += max(min(row + highest + 1, width) - max(row + lowest, 0), 0)
    rows, columns, at = new_array(Int64, (count,)), new_array(Int64, (count,)), 0
    for row in range(height):
        for column in range(max(row + lowest, 0), min(row + highest + 1, width)):
            items_of(rows)[at], items_of(columns)[at] = row, column
            at += 1
    return rows, columns


@function(np.triu_indices)
def upper_indices(n: Any, k: int = 0, m: Any = None) -> Any:
    return _indices_of_band(n, m, _offset(k), 2**62)


@function(np.tril_indices)
def lower_indices(n: Any, k: int = 0, m: Any = None) -> Any:
    return _indices_of_band(n, m, -(2**62), _offset(k))


@function(np.triu_indices_from)
def upper_indices_from(arr: Array, k: int = 0) -> Any:
    return upper_indices(arr.length, k, arr.shape[1]) if arr.ndim == 2 else unsupported("")
