"""Operations on chosen items only."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from dryas.compiler.library.arrays.layouts import (
    MISFIT,
    ODD_LAYOUT,
    is_packed,
    may_overlap,
    stretched,
    walk,
)
from dryas.compiler.library.arrays.making import DTYPE_VARIES, as_array, kind_within
from dryas.compiler.library.arrays.ndarray import (
    Array,
    assign,
    broadcast_copy,
    copy_of,
    function,
    require_writable,
)
from dryas.compiler.library.arrays.scalars import Bool, Float64, Int64, for_each_type, kind_of, load
from dryas.compiler.library.arrays.ufuncs import (
    Loop,
    as_operand,
    layout_of,
    loop_of,
    most_axes,
    plan_for,
    require_a_plain_target,
    where,
)
from dryas.compiler.lowering.primitives import each, folded, give_up, unsupported
from dryas.compiler.lowering.records import count_of, joined, repeated
from dryas.compiler.registry import Immutable, bounded, outlined

# Their results are the same wherever a run of contiguous items starts and ends.
_MASKABLE = np.add, np.subtract, np.multiply, np.divide, np.sqrt, np.exp, np.log, np.log2, np.log10
_is_maskable = folded(lambda ufunc: ufunc in _MASKABLE)


class _Masked(Immutable):
    """A kernel whose first operand is a mask. NumPy's loop is given each run that it marks."""

    loop: Any

    is_exact, takes_any_runs, may_warn = True, False, True

    @bounded
    def run(self, count: int, addresses: Any, steps: Any) -> None:
        start = 0
        while start < count:
            stop = start
            while stop < count and load(Bool, addresses[0] + stop * steps[0]):
                stop += 1
            if stop > start:
                moves = each(operator.mul, steps, repeated(start, count_of(steps)))
                self.loop.run(stop - start, each(operator.add, addresses, moves)[1:], steps[1:])
            start = stop + 1


def applied_where(ufunc: Any, operands: Any, out: Array, mask: Any) -> Array:
    """`ufunc(*operands, out=out, where=mask)`."""
    mask, operands, count = as_array(mask), each(as_operand, operands), count_of(operands)
    if not _is_maskable(ufunc) or mask.kind is not Bool or out.kind is not Float64 or not out.ndim:
        unsupported("")
    plan = plan_for(ufunc, *each(kind_of, operands))
    if plan.result is not Float64 or most_axes(joined(operands, (mask,))) > out.ndim:
        unsupported("")
    require_writable(out)
    if not (plan.is_exact or (_runs_like(out, out) and _runs_like(operands[0], out))):
        give_up(ODD_LAYOUT)
    require_a_plain_target(out, out.shape, ufunc, operands)
    layouts = each(
        _apart, joined((mask,), operands), joined((Bool,), plan.kinds), repeated(out, count + 1)
    )
    _walk_masked(loop_of(plan), joined(layouts, (out.layout,)))
    return out


@outlined
def _walk_masked(loop: Loop, layouts: Any) -> None:
    walk(_Masked(loop), layouts)


def _runs_like(a: Any, out: Array) -> bool:
    return isinstance(a, Array) and a.shape == out.shape and is_packed(a.layout, a.kind.width)


@for_each_type
def _apart(operand: Any, kind: Any, out: Array) -> Any:
    """Its layout, with the shape of `out` and none of its memory."""
    if isinstance(operand, Array) and may_overlap(operand.layout, out.layout):
        operand = copy_of(operand, operand.kind)
    return stretched(layout_of(operand, kind, out.ndim), out.shape)


@for_each_type
def add_at(a: Array, indices: Any, b: Any) -> None:
    """`np.add.at`, which adds as often as an index occurs."""
    require_writable(a)
    keys = each(as_array, indices if isinstance(indices, tuple) else (indices,))
    amounts, count = as_array(b), count_of(keys)
    is_wide = amounts.kind is a.kind or (a.kind is Float64 and amounts.kind is Int64)
    if not (is_wide and (a.kind is Float64 or a.kind is Int64) and count == a.ndim):
        unsupported("")
    if keys[0].ndim != 1 or may_overlap(a.layout, amounts.layout):
        give_up(MISFIT)
    keys = each(_own_indices, keys, repeated(keys[0].shape, count))
    target: Any = a
    for at, amount in enumerate(broadcast_copy(amounts, keys[0].shape)):
        target[each(Array.at, keys, repeated(at, count))] += amount


def _own_indices(key: Array, shape: Any) -> Any:
    return unsupported("") if key.kind.is_float or key.kind is Bool else broadcast_copy(key, shape)


@function(np.select)
def first_that_holds(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    kind = kind_within((choicelist, default))
    if kind is not Float64 and kind is not Int64:
        unsupported("")
    if not 0 < len(condlist) == len(choicelist):
        give_up(MISFIT)
    shape = _mask(condlist[0]).shape
    made, has_the_kind = (
        broadcast_copy(as_array(default, kind.original), shape),
        _is_of(default, kind),
    )
    for at in range(len(condlist) - 1, -1, -1):
        assign(made, where(_mask(condlist[at]), as_array(choicelist[at], kind.original), made))
        has_the_kind |= _is_of(choicelist[at], kind)
    return made if has_the_kind else give_up(DTYPE_VARIES)


@for_each_type
def _mask(a: Array) -> Array:
    return a if a.kind is Bool and a.ndim else unsupported("")


@for_each_type
def _is_of(choice: Any, kind: Any) -> bool:
    own = as_array(choice).kind
    return own is kind if own is Float64 or own is Int64 else unsupported("")
