"""Arrays with items added or left out, or cut into pieces."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.arrays.grids import sliced
from dryas.compiler.library.arrays.joining import concatenate, stack_columns
from dryas.compiler.library.arrays.layouts import MISFIT, ODD_LAYOUT, is_by_columns
from dryas.compiler.library.arrays.making import as_array, axis_length, integer, ones
from dryas.compiler.library.arrays.ndarray import (
    Array,
    assign,
    axes_between,
    fill,
    flat,
    function,
    is_scalar,
    new_array,
)
from dryas.compiler.library.arrays.reductions import axis_from, part_of, replaced
from dryas.compiler.library.arrays.scalars import Int64, for_each_type, kind_of, promoted
from dryas.compiler.library.arrays.shapes import with_an_axis
from dryas.compiler.library.arrays.ufuncs import as_operand
from dryas.compiler.library.sequences import position
from dryas.compiler.lowering.primitives import accumulated, each, folded, give_up, unsupported
from dryas.compiler.lowering.records import count_of, is_struct, repeated


@for_each_type
def _piece(key: Any) -> Any:
    return sliced(key) if isinstance(key, slice) else as_operand(key)


@for_each_type
def _as_vector(piece: Any, kind: Any) -> Array:
    return with_an_axis(as_array(piece, kind.original))


@function(type(np.r_).__getitem__)
def joined_up(self: Any, key: Any) -> Any:
    if (self is not np.r_ and self is not np.c_) or not (is_struct(key) or isinstance(key, slice)):
        unsupported("")
    return _joined_up(self, each(_piece, key if isinstance(key, tuple) else (key,)))


def _joined_up(joiner: Any, pieces: Any) -> Any:
    kind = promoted(*each(kind_of, pieces))
    pieces = each(_as_vector, pieces, repeated(kind, count_of(pieces)))
    return concatenate(pieces) if joiner is np.r_ else stack_columns(pieces)


_pads_with = folded(lambda mode: ["constant", "edge", "wrap", "reflect", "symmetric"].index(mode))
_CONSTANT, _EDGE, _WRAP, _REFLECT, _SYMMETRIC = range(5)


@function(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = None) -> Any:
    a, way = as_array(array), _pads_with(mode)
    if a.ndim == 0 or (constant_values is not None and way != _CONSTANT):
        unsupported("")
    if a.size == 0 or is_by_columns(a.layout) or (a.ndim > 2 and min(a.shape) == 1):
        give_up(ODD_LAYOUT)
    if not isinstance(pad_width, tuple):
        widths = repeated((pad_width, pad_width), a.ndim)
    else:
        widths = pad_width if isinstance(pad_width[0], tuple) else repeated(pad_width, a.ndim)
    if count_of(widths) != a.ndim:
        unsupported(MISFIT)
    ways = repeated((way, 0 if constant_values is None else constant_values), a.ndim)
    return accumulated(_padded_along, a, axes_between(0, a.ndim), widths, ways)


def _padded_along(a: Array, axis: Any, widths: Any, how: Any) -> Array:
    (before, after), (way, number), length = each(axis_length, widths), how, a.shape[axis]
    made = new_array(a.kind, replaced(a.shape, axis, before + length + after))
    if way == _CONSTANT:
        fill(made, number)
    elif way != _EDGE and max(before, after) >= length:
        give_up("its margin is as wide as the array")
    else:
        for step in range(before + after):
            at = step - before if step < before else length + step - before
            source = part_of(a, axis, _source_of(at, length, way), 1)
            assign(part_of(made, axis, at + before, 1), source)
    assign(part_of(made, axis, before, length), a)
    return made


def _source_of(at: int, length: int, way: int) -> int:
    """For a position outside the array."""
    if way == _EDGE:
        return 0 if at < 0 else length - 1
    if way == _WRAP:
        return at % length
    repeats = way == _SYMMETRIC
    return -at - repeats if at < 0 else 2 * (length - 1) - at + repeats


@function(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    a = flat(as_array(arr)) if axis is None else as_array(arr)
    along = 0 if axis is None else axis_from(axis, a.ndim)
    if is_by_columns(a.layout):
        give_up(ODD_LAYOUT)
    if is_scalar(obj):
        at = position(integer(obj), a.shape[along])
        rest = part_of(a, along, at + 1, a.shape[along] - at - 1)
        return concatenate((part_of(a, along, 0, at), rest), along)
    if a.ndim != 1 or as_array(obj).kind is not Int64:
        unsupported("")
    kept: Any = ones(a.length, bool)
    kept[obj] = False
    return a[kept]


@function(np.insert)
def insert(arr: Any, obj: Any, values: Any) -> Array:
    a, at = flat(as_array(arr)), integer(obj)
    added = with_an_axis(as_array(values, a.dtype))
    if not -a.length <= at <= a.length:
        give_up(MISFIT)
    return concatenate((a[:at], added, a[at:]))


@function(np.array_split)
def split_unevenly(ary: Array, indices_or_sections: Any, axis: Any = 0) -> Any:
    along, cuts = axis_from(axis, ary.ndim), as_array(indices_or_sections)
    length, start, pieces = ary.shape[along], 0, []
    if cuts.kind is not Int64 or cuts.ndim > 1:
        unsupported("")
    if cuts.ndim:
        stops = [each.value for each in cuts]
    elif (count := cuts.item()) > 0:
        stops = [at * (length // count) + min(at, length % count) for at in range(1, count)]
    else:
        give_up(MISFIT)
    for stop in [*stops, length]:
        if not start <= stop <= length:
            give_up("its cuts are out of order")
        pieces.append(part_of(ary, along, start, stop - start))
        start = stop
    return pieces


@function(np.split)
def split(ary: Array, indices_or_sections: Any, axis: Any = 0) -> Any:
    pieces = split_unevenly(ary, indices_or_sections, axis)
    if as_array(indices_or_sections).ndim == 0 and ary.shape[axis] % len(pieces):
        give_up(MISFIT)
    return pieces
