"""How arrays enter compiled code, where they are read in place, and how they leave it."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from dryas.columns.kinds import Built, Column, NumPyRows, Objects
from dryas.compiler.inputs import by_key
from dryas.compiler.library.arrays.layouts import Layout, is_by_columns, is_packed
from dryas.compiler.library.arrays.ndarray import (
    CAPTURED,
    FROZEN,
    MOST_AXES,
    RECORD,
    Array,
    array_of,
    axes_between,
    contiguous,
    copy_of,
    flat,
    form_with,
    in_memory_order,
)
from dryas.compiler.library.arrays.scalars import KINDS, Float64, load
from dryas.compiler.library.lists import Listed
from dryas.compiler.library.sequences import Indexed
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.primitives import accumulated, each, give_up, pointer
from dryas.compiler.lowering.records import repeated
from dryas.compiler.readers import Fixed
from dryas.compiler.registry import Immutable, bounded, intrinsic, travels
from dryas.compiler.types import Value, static

# The words of a `PyArrayObject`, which NumPy's ABI fixes.
_DATA = object.__basicsize__ // 8
_SHAPE, _STRIDES = _DATA + 2, _DATA + 3
_MOST_FORMS = 4  # in one column
_SPARSEST = 64  # the memory that a view spans, over that of its items

_traits_of = operator.attrgetter("dtype", "ndim", "flags.writeable", "flags.aligned")


@intrinsic()
def _source_now(b: Builder) -> Value:
    return static({"record": RECORD, "captured": CAPTURED}.get(b.origin))


class ArrayReader(Immutable):
    form: Any
    frozen: Any  # FROZEN or None
    objects: Any  # Python's arrays, which this keeps alive

    def read(self, row: int) -> Any:
        words, ndim = pointer("i8", pointer("i8", self.objects)[row]), self.form.ndim
        shape, strides = _numbers(words[_SHAPE], ndim), _numbers(words[_STRIDES], ndim)
        layout = Layout(words[_DATA], shape, strides)
        if self.frozen is FROZEN:
            return array_of(self.form.kind, layout, FROZEN)
        if _source_now() is None:  # a fold's total, which the function may change
            return copy_of(array_of(self.form.kind, layout), self.form.kind)
        return array_of(self.form.kind, layout, _source_now())


def _numbers(start: int, count: Any) -> Any:
    return each(operator.getitem, repeated(pointer("i8", start), count), axes_between(0, count))


class RowReader(Immutable):
    whole: Any

    def read(self, row: int) -> Any:
        return self.whole.read(0).at(row)


def _reader(arrays: Any, dtype: Any, ndim: int, is_writable: bool, is_aligned: bool) -> Any:
    if dtype.type not in KINDS or not dtype.isnative or ndim > MOST_AXES or not is_aligned:
        return None
    objects = np.fromiter(arrays, object, len(arrays))
    form = form_with(KINDS[dtype.type], ndim)
    return ArrayReader(Fixed(form), Fixed(None if is_writable else FROZEN), objects)


def _to_plain(column: Any) -> Any:
    if isinstance(column, NumPyRows):
        whole = _reader([column.array], *_traits_of(column.array))
        return whole and RowReader(whole)
    traits = list(map(_traits_of, column.values))
    if len(distinct := set(traits)) == 1:
        return _reader(column.values, *traits[0])
    return by_key(column.values, traits) if len(distinct) <= _MOST_FORMS else None


class _Numbers(Immutable, Indexed):
    """The items of an array with one axis, as Python's numbers."""

    items: Any

    @property
    def length(self) -> int:
        return self.items.length

    @bounded
    def at(self, index: int) -> Any:
        layout = self.items.layout
        return load(self.items.kind, layout.address + index * layout.strides[0])


def _plain(a: Array) -> Any:
    items = flat(in_memory_order(a))
    if a.kind.is_complex:
        items = array_of(Float64, Layout(contiguous(items).layout.address, (2 * a.size,), (8,)))
    traits = is_by_columns(a.layout), a.source is FROZEN
    return a.kind.original, a.shape, traits[0], traits[1], Listed(_Numbers(items)), _strides_of(a)


def _strides_of(a: Array) -> Any:
    """Zeros, unless it skips or reverses floats: BLAS would round a copy's products otherwise."""
    width, strides = a.kind.width, a.layout.strides
    if not (a.kind.is_float and a.size) or is_packed(in_memory_order(a).layout, width):
        return repeated(0, a.ndim)
    if a.ndim == 1:
        strides = (max(-2 * width, min(strides[0], 2 * width)),)
    if not 0 < accumulated(_with_reach, 0, a.shape, strides) <= _SPARSEST * a.size * width:
        give_up("its result is a view of a few items that lie far apart")
    return strides


def _with_reach(so_far: int, length: int, stride: int) -> int:
    return so_far + (length - 1) * abs(stride)


def _of_plain(a: Array) -> Any:
    """What is read from a matrix of results stands for copies of its rows."""
    if _source_now() is None:
        return copy_of(a, a.kind)
    return array_of(a.kind, a.layout, _source_now())


def _from_plain(plain: Any) -> Column:
    if not len(plain):
        return Objects([])
    dtype, axes, by_columns, frozen, lists, strides = map(plain.field, range(6))
    items, offsets = lists.items.array, lists.offsets
    if dtype.value is np.complex128:
        items, offsets = np.ascontiguousarray(items, float).view(complex), offsets // 2
    items = items.astype(dtype.value, copy=False)
    lengths, steps = (
        [each.field(axis).array for axis in range(axes.width)] for each in (axes, strides)
    )
    if (
        lengths
        and all(each.min() == each.max() for each in lengths + steps)
        and not by_columns.array.any()
    ):
        whole = items.reshape(len(plain), *(each[0] for each in lengths))
        if any(common := tuple(int(each[0]) for each in steps)):
            if not frozen.array.any():
                return Objects(list(_spread_out(whole, common)))
        elif frozen.array.all():
            return NumPyRows(whole)
        elif not frozen.array.any():
            return Built(np.ndarray, np.array, NumPyRows(whole))
    pieces = np.split(items, offsets[1:-1])
    return Objects(list(map(_shaped, pieces, axes, by_columns, frozen, strides)))


def _shaped(
    items: Any, shape: tuple[int, ...], by_columns: bool, is_frozen: bool, strides: Any
) -> Any:
    made = items.reshape(shape, order="F" if by_columns else "C")
    if any(strides):
        made = _spread_out(made[None], strides)[0]
    made.flags.writeable = not is_frozen
    return made


def _spread_out(rows: Any, strides: tuple[int, ...]) -> Any:
    """A copy, in which each row has these strides."""
    reaches = [(length - 1) * each for length, each in zip(rows.shape[1:], strides, strict=True)]
    room = np.zeros((len(rows), sum(map(abs, reaches)) // rows.itemsize + 2), rows.dtype)
    start = -sum(each for each in reaches if each < 0)
    made = np.ndarray(rows.shape, rows.dtype, room, start, (room.strides[0], *strides))
    made[...] = rows
    return made


Array.plain, Array.of_plain = _plain, staticmethod(_of_plain)  # type: ignore[attr-defined]
travels(_to_plain, _from_plain)(Array)
