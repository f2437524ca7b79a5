"""Arrays that are made of pieces of others."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from dryas.compiler.library.arrays.layouts import (
    MISFIT,
    ODD_LAYOUT,
    is_by_columns,
)
from dryas.compiler.library.arrays.making import (
    DTYPE_VARIES,
    as_array,
    axis_length,
    integer,
    kind_within,
    zeros_like,
)
from dryas.compiler.library.arrays.ndarray import (
    Array,
    Cast,
    broadcast_copy,
    copy_items,
    fill,
    flat,
    function,
    new_array,
)
from dryas.compiler.library.arrays.reductions import axis_from, part_of, replaced
from dryas.compiler.library.arrays.scalars import (
    Bool,
    Float64,
    Int64,
    for_each_type,
    kind_of,
    promoted,
)
from dryas.compiler.library.arrays.shapes import (
    ravel,
    reshaped,
    with_an_axis,
    with_new_axis,
    with_two_axes,
)
from dryas.compiler.library.arrays.ufuncs import applied
from dryas.compiler.lowering.primitives import (
    accumulated,
    each,
    folded,
    give_up,
    unsupported,
)
from dryas.compiler.lowering.records import count_of, is_struct, repeated, values_of

_PYTHONS, _NARROW = 1, 2  # sorts of pieces: an int or a float, and NumPy's with a lesser dtype


def _concatenated(arrays: Any, prepare: Any, axis: Any) -> Array:
    if isinstance(arrays, Array):
        arrays = list(arrays)
    kind = kind_within(arrays)
    if is_struct(arrays) and isinstance(arrays, tuple):
        pieces = each(prepare, values_of(arrays))
        mixture = accumulated(_with_its_sort, 0, values_of(arrays))
    else:
        pieces, mixture = list(map(prepare, arrays)), reduce(_with_its_sort, arrays, 0)
    if mixture == _PYTHONS | _NARROW:  # whether the number yields depends on NumPy's version
        give_up(DTYPE_VARIES)
    if len(pieces) == 0:
        give_up(MISFIT)
    return _joined(pieces[0], pieces, kind, axis)


@for_each_type
def _with_its_sort(mixture: int, piece: Any) -> int:
    kind = kind_of(piece)
    if kind is int or kind is float or kind is complex:
        return mixture | _PYTHONS
    is_wide = kind is None or kind is Float64 or kind is Int64 or kind.is_complex
    return mixture if is_wide else mixture | _NARROW


@for_each_type
def _joined(first: Array, pieces: Any, kind: Any, axis: Any) -> Array:
    along = axis_from(axis, first.ndim)
    if is_struct(pieces):
        kind = promoted(*each(kind_of, pieces))
        length = sum(each(_length_of, pieces, repeated(along, count_of(pieces))))
    else:
        length, has_the_kind = 0, False
        for piece in pieces:
            length += _length_of(piece, along)
            has_the_kind |= kind_of(piece) is kind
        if not has_the_kind:
            give_up(DTYPE_VARIES)
    made, start = new_array(kind, replaced(first.shape, along, length)), 0
    for piece in pieces:
        start += _copy_piece(piece, made, along, start)
    return made


@for_each_type
def _length_of(piece: Array, axis: Any) -> int:
    return piece.shape[axis] if axis < piece.ndim else give_up(MISFIT)


@for_each_type
def _copy_piece(piece: Array, made: Array, axis: Any, start: int) -> int:
    if piece.ndim != made.ndim or promoted(piece.kind, made.kind) is not made.kind:
        give_up(MISFIT)
    part = part_of(made, axis, start, piece.shape[axis])
    if part.shape != piece.shape:
        give_up(MISFIT)
    if is_by_columns(piece.layout):
        give_up(ODD_LAYOUT)
    copy_items(Cast(piece.kind, made.kind), piece.layout, part.layout)
    return piece.shape[axis]


@function(np.concatenate)
def concatenate(arrays: Any, /, axis: Any = 0) -> Array:
    if axis is None:
        return _concatenated(arrays, ravel, 0)
    return _concatenated(arrays, as_array, axis)


@function(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Array:
    return concatenate((arr, values), axis)


@function(np.vstack)
def stack_rows(arrays: Any, /) -> Array:
    return _concatenated(arrays, with_two_axes, 0)


@function(np.hstack)
def stack_across(arrays: Any, /) -> Array:
    if with_an_axis(arrays[0]).ndim == 1:
        return _concatenated(arrays, with_an_axis, 0)
    return _concatenated(arrays, with_an_axis, 1)


@function(np.column_stack)
def stack_columns(arrays: Any, /) -> Array:
    return _concatenated(arrays, _as_columns, 1)


@for_each_type
def _as_columns(a: Any) -> Any:
    a = with_an_axis(a)
    return a[:, None] if a.ndim == 1 else a


@function(np.stack)
def stack(arrays: Any, axis: Any = 0) -> Array:
    return _concatenated(arrays, _new_axis_at(axis), axis)


@folded
def _new_axis_at(axis: int) -> Any:
    return lambda a: with_new_axis(a, axis)


@function(np.diff)
def differences(a: Any, n: int = 1, axis: Any = -1, prepend: Any = ..., append: Any = ...) -> Any:
    a = as_array(a)
    if prepend is not ...:
        a = concatenate((with_an_axis(prepend), a), axis)
    if append is not ...:
        a = concatenate((a, with_an_axis(append)), axis)
    if n < 1:
        give_up("it takes no differences")
    a = _difference(a, axis)
    if n > 1:
        for _ in range(n - 1):
            a = _difference(a, axis)
    return a


def _difference(a: Array, axis: Any) -> Any:
    along = axis_from(axis, a.ndim)
    count = max(a.shape[along] - 1, 0)
    ufunc = np.not_equal if a.kind is Bool else np.subtract
    return applied(ufunc, part_of(a, along, 1, count), part_of(a, along, 0, count))


@function(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if isinstance(axis, tuple):
        return accumulated(roll_along, as_array(a), shift, axis)
    if axis is not None:
        return roll_along(as_array(a), shift, axis)
    items = flat(a := as_array(a))
    cut = items.length - integer(shift) % max(items.length, 1)
    return reshaped(concatenate((items[cut:], items[:cut])), a.shape)


def roll_along(a: Array, shift: Any, axis: Any) -> Array:
    along, made = axis_from(axis, a.ndim), zeros_like(a)
    if a.ndim > 1 and 0 in a.layout.strides:
        give_up(ODD_LAYOUT)
    moved = integer(shift) % max(a.shape[along], 1)
    kept, copy = a.shape[along] - moved, Cast(a.kind, a.kind)
    copy_items(copy, part_of(a, along, 0, kept).layout, part_of(made, along, moved, kept).layout)
    copy_items(copy, part_of(a, along, kept, moved).layout, part_of(made, along, 0, moved).layout)
    return made


@function(np.tile)
def tile(a: Any, reps: Any, /) -> Any:
    a = with_an_axis(a)
    if a.ndim != 1:
        unsupported("")
    if isinstance(reps, tuple) and count_of(reps) == 2:
        row = _tiled(a, reps[1])
        return broadcast_copy(row, (axis_length(reps[0]), row.length))
    return _tiled(a, reps)


def _tiled(a: Array, reps: Any) -> Array:
    return flat(broadcast_copy(a, (axis_length(reps), a.length)))


@function(np.repeat, method="repeat")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    if axis is not None:
        along, times = axis_from(axis, (a := as_array(a)).ndim), axis_length(repeats)
        spread = with_new_axis(a, along + 1)
        copies = broadcast_copy(spread, replaced(spread.shape, along + 1, times))
        return reshaped(copies, replaced(a.shape, along, a.shape[along] * times))
    a = flat(as_array(a))
    if as_array(repeats).ndim:
        return _repeated_unevenly(a, as_array(repeats))
    return flat(broadcast_copy(a[:, None], (a.length, axis_length(repeats))))


def _repeated_unevenly(a: Array, counts: Array) -> Array:
    if counts.kind is not Int64 or counts.shape != a.shape:
        give_up(MISFIT)
    made, at = new_array(a.kind, (axis_length(sum(map(axis_length, counts))),)), 0
    for index, count in enumerate(counts):
        fill(part_of(made, 0, at, count.value), a.at(index))
        at += count.value
    return made
