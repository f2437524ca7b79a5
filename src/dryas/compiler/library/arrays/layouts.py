"""Where an array's items lie, and the one walk over them that every operation takes.

A walk hands runs of items to a kernel, which has `run(count, addresses, steps)`. If it `is_exact`,
its results do not depend on how the items are cut into runs; if it `takes_any_runs`, they may even
go across memory. If it `may_warn`, it raises the CPU's floating-point flags just where NumPy warns.
"""

from __future__ import annotations

import operator
from typing import Any

from dryas.compiler.library.arrays.native import FLOAT_ERRORS, address_of, call_at
from dryas.compiler.library.arrays.scalars import WARNS
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import (
    accumulated,
    address,
    each,
    give_up,
    pointer,
    scratch,
    select,
)
from dryas.compiler.lowering.records import count_of, joined, repeated
from dryas.compiler.registry import Immutable, bounded, intrinsic, outlined
from dryas.compiler.types import Value, struct

MISFIT = "the shapes do not fit"
ODD_LAYOUT = "an array's items are in an unusual order in memory"

_UNDERFLOW = 4  # the one flag that NumPy ignores
_BY_ROWS, _BY_COLUMNS = 1, 2
_SHORT_RUN = 8  # NumPy adds up fewer than this from left to right
REUSED = 256 << 10  # bytes, from which NumPy may put a result where an operand was


class Layout(Immutable):
    """It is made from an address."""

    start: Any  # a pointer, so that a loop does not take back the memory of an array that lives on
    shape: Any
    strides: Any  # in bytes

    @property
    def address(self) -> int:
        return address(self.start)

    @property
    def extent(self) -> Any:
        """The addresses of its lowest item and of its highest."""
        return accumulated(_reaching, (self.address, self.address), self.shape, self.strides)


@intrinsic(Layout)
def _new_layout(b: Builder, start: Value, shape: Value, strides: Value) -> Value:
    start = b.apply(pointer, b.constant("u1"), start)
    return struct(Layout, [start, shape, strides], Layout.__fields__)


@intrinsic()
def fields(b: Builder, layouts: Value) -> Value:
    """Their addresses; and for each axis, their strides along it."""
    addresses = struct(tuple, (b.apply(address, each.field("start")) for each in layouts.items))
    by_axis = zip(*(each.field("strides").items for each in layouts.items), strict=True)
    return struct(tuple, [addresses, struct(tuple, (struct(tuple, own) for own in by_axis))])


@intrinsic()
def padded(b: Builder, layout: Value, ndim: Value) -> Value:
    """With axes of length 1 in front, up to so many."""
    start, shape, strides = layout.items
    extra = b.known(ndim) - len(shape.items)
    shape = struct(tuple, [b.constant(1)] * extra + shape.items)
    strides = struct(tuple, [b.constant(0)] * extra + strides.items)
    return struct(Layout, [start, shape, strides], Layout.__fields__)


@intrinsic()
def reordered(b: Builder, layout: Value, axes: Value) -> Value:
    """With only these axes, in this order."""
    start, *both = layout.items
    kept = (struct(tuple, (one.items[axis] for axis in b.known(axes))) for one in both)
    return struct(Layout, [start, *kept], Layout.__fields__)


@bounded
def size_of(shape: Any) -> int:
    return accumulated(operator.mul, 1, shape)


def allocated(shape: Any, width: int, by_columns: Any = False) -> Layout:
    # Some of NumPy's loops take arrays that touch to overlap, and then round differently.
    start = address(allocate("u1", accumulated(operator.mul, width, shape) + 24))
    strides = packed(shape, width)
    if count_of(shape) == 2:
        strides = select(by_columns, (width, width * shape[0]), strides)
    return Layout(_aligned(start), shape, strides)


@bounded
def _aligned(start: int) -> int:
    return (start + 31) & -16


def room_for_one() -> int:
    """The address of a number on the stack, which touches no other."""
    return address(scratch("i8", 4) + 1)


@bounded
def packed(shape: Any, width: int) -> Any:
    """The strides of C's order."""
    if count_of(shape) <= 1:
        return repeated(width, count_of(shape))
    inner = packed(shape[1:], width)
    return joined((inner[0] * shape[1],), inner)


def is_packed(layout: Layout, width: int) -> bool:
    wanted = packed(layout.shape, width)
    return accumulated(_and_agrees, True, layout.shape, layout.strides, wanted)


def _and_agrees(so_far: bool, length: int, stride: int, wanted: int) -> bool:
    return so_far & ((stride == wanted) | (length <= 1))


def stretched(layout: Layout, shape: Any) -> Layout:
    """Broadcast to a shape that has as many axes."""
    return Layout(layout.address, shape, each(_stretched, layout.shape, layout.strides, shape))


def _stretched(length: int, stride: int, wanted: int) -> int:
    if (length != wanted) & (length != 1):
        give_up(MISFIT)
    return select(length == 1, 0, stride)


def broadcast(shape: Any, layout: Layout) -> Any:
    return each(_longer, shape, layout.shape)


def _longer(length: int, other: int) -> int:
    return select(length == 1, other, length)


def is_by_columns(layout: Layout) -> Any:
    """Whether NumPy goes down its columns first. A result is then laid out in that way too."""
    return _votes(0, layout) == _BY_COLUMNS


@bounded
def _votes(votes: int, layout: Layout) -> int:
    shape, strides = layout.shape, layout.strides
    if count_of(shape) > 2:
        accumulated(_require_descending, 2**62, shape, strides)
    if count_of(shape) != 2:
        return 0
    down, across = abs(strides[0]), abs(strides[1])
    has_a_say = (shape[0] > 1) & (shape[1] > 1) & (down != 0) & (across != 0)
    return votes | select(has_a_say, select(down < across, _BY_COLUMNS, _BY_ROWS), 0)


def _require_descending(last: int, length: int, stride: int) -> int:
    has_a_say = (length > 1) & (stride != 0)
    if has_a_say & (abs(stride) > last):
        give_up(ODD_LAYOUT)
    return select(has_a_say, abs(stride), last)


def require_forwards(strides: Any) -> None:
    """Going backwards, NumPy's loops leave their vector code, and may round differently."""
    if accumulated(operator.or_, 0, strides) < 0:
        give_up(ODD_LAYOUT)


@outlined
@bounded
def mapped(kernel: Any, width: int, operands: Any) -> Layout:
    """New items of this width, from operands that are broadcast together."""
    shape = accumulated(broadcast, operands[0].shape, operands[1:])
    votes = accumulated(_votes, 0, operands)
    if votes == _BY_ROWS | _BY_COLUMNS and size_of(shape) * width >= REUSED:
        give_up(ODD_LAYOUT)
    # NumPy hands its loop the stride even of a lone item, which is lost in stretching.
    if not kernel.is_exact and size_of(shape) == 1:
        each(require_forwards, fields(operands)[1])
    operands = each(stretched, operands, repeated(shape, count_of(operands)))
    result = allocated(shape, width, votes == _BY_COLUMNS)
    walk(kernel, joined(operands, (result,)), votes == _BY_COLUMNS)
    return result


def walk(kernel: Any, operands: Any, by_columns: Any = False) -> None:
    """They all have one shape, and the last is written to."""
    shape = operands[0].shape
    if size_of(shape) == 0:
        return
    if kernel.may_warn:
        has_warned()
    addresses, strides = fields(operands)
    _walk(kernel, shape, addresses, strides, by_columns)
    if kernel.may_warn and has_warned():
        give_up(WARNS)


def has_warned() -> bool:
    """Since this was last asked."""
    return call_at(None, address_of(FLOAT_ERRORS)) | _UNDERFLOW != _UNDERFLOW


@bounded
def _walk(kernel: Any, shape: Any, addresses: Any, strides: Any, by_columns: Any) -> None:
    if count_of(shape) == 1:
        kernel.run(shape[0], addresses, strides[0])
    elif count_of(shape) == 2:
        _walk_plane(kernel, shape[0], shape[1], addresses, strides[0], strides[1], by_columns)
    else:
        left = shape[0]
        while left > 0:
            _walk(kernel, shape[1:], addresses, strides[1:], False)
            addresses, left = each(operator.add, addresses, strides[0]), left - 1


@outlined
@bounded
def _walk_plane(
    kernel: Any, rows: int, columns: int, addresses: Any, down: Any, across: Any, by_columns: bool
) -> None:
    turns = by_columns | (columns == 1)
    rows, columns, down, across = select(
        turns, (columns, rows, across, down), (rows, columns, down, across)
    )
    gaps = each(operator.sub, down, each(operator.mul, across, repeated(columns, count_of(down))))
    is_one_run = accumulated(operator.or_, 0, gaps) == 0
    # A few long runs are quicker than many short ones, unless the rows are being added together.
    is_tall = (columns < _SHORT_RUN) & (rows > columns) & (down[count_of(down) - 1] != 0)
    if not kernel.is_exact:
        require_forwards(across)  # NumPy may or may not copy them first
    rows, columns, down, across = select(
        is_one_run,
        (1, rows * columns, down, across),
        select(
            is_tall & kernel.takes_any_runs,
            (columns, rows, across, down),
            (rows, columns, down, across),
        ),
    )
    while rows > 0:
        kernel.run(columns, addresses, across)
        addresses, rows = each(operator.add, addresses, down), rows - 1


@bounded
def may_overlap(a: Layout, b: Layout, margin: int = 0) -> bool:
    (a_low, a_high), (b_low, b_high) = a.extent, b.extent
    return (a_low <= b_high + margin) & (b_low <= a_high + margin)


@bounded
def _reaching(span: Any, length: int, stride: int) -> Any:
    reach = (length - 1) * stride
    return span[0] + select(reach < 0, reach, 0), span[1] + select(reach < 0, 0, reach)
