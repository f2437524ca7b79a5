"""Products of vectors and matrices, and linear algebra, by way of the BLAS that NumPy uses."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg import _umath_linalg as lapack

from dryas.compiler.library.arrays.layouts import (
    MISFIT,
    ODD_LAYOUT,
    Layout,
    has_warned,
    is_by_columns,
    is_packed,
    room_for_one,
)
from dryas.compiler.library.arrays.making import DTYPE_VARIES, as_array, as_numpy
from dryas.compiler.library.arrays.ndarray import (
    Array,
    as_kind,
    contiguous,
    copy_by_rows,
    flat,
    function,
    in_memory_order,
    items_of,
    new_array,
)
from dryas.compiler.library.arrays.reductions import greatest, part_of, sum_of
from dryas.compiler.library.arrays.scalars import (
    WARNS,
    Bool,
    Float64,
    kind_of,
    load,
    promoted,
)
from dryas.compiler.library.arrays.ufuncs import Loop, loop_of, plan_for, unary
from dryas.compiler.library.maths.errors import require_separate_roundings
from dryas.compiler.lowering.primitives import folded, give_up, unsupported
from dryas.compiler.lowering.records import count_of, joined, repeated
from dryas.compiler.registry import bounded, outlined

_LONGEST_UNROLLED = 11  # of the kernels that NumPy convolves with no call of BLAS


@outlined
def _call_once(loop: Loop, addresses: Any, lengths: Any, strides: Any) -> None:
    """A loop that takes whole vectors and matrices."""
    has_warned()
    loop.call(addresses, joined((1,), lengths), joined(repeated(0, count_of(addresses)), strides))
    if has_warned():
        give_up(WARNS)


def _as_matrix(a: Array, is_row: Any) -> Layout:
    if a.ndim == 2:
        return a.layout
    start, length, stride = a.layout.address, a.length, a.layout.strides[0]
    if is_row:
        return Layout(start, (1, length), (0, stride))
    return Layout(start, (length, 1), (stride, 0))


def _cast(a: Array, kind: Any) -> Array:
    if a.kind is not kind and is_by_columns(a.layout):
        give_up(ODD_LAYOUT)
    return as_kind(a, kind)


@function(method="__matmul__")
def matmul(a: Any, b: Any) -> Any:
    a, b = as_array(a), as_array(b)
    if not (0 < a.ndim < 3 and 0 < b.ndim < 3):
        unsupported("")
    plan = plan_for(np.matmul, a.kind, b.kind)
    kind = plan.result
    left, right = _as_matrix(_cast(a, kind), True), _as_matrix(_cast(b, kind), False)
    if left.shape[1] != right.shape[0]:
        give_up(MISFIT)
    if a.ndim == b.ndim == 1:
        result = Layout(room_for_one(), (1, 1), (0, 0))
    else:
        made = new_array(kind, joined(a.shape[:-1], b.shape[1:]))
        result = _as_matrix(made, a.ndim == 1)
    _call_once(
        loop_of(plan),
        (left.address, right.address, result.address),
        joined(left.shape, right.shape[1:]),
        joined(left.strides, right.strides, result.strides),
    )
    return kind(load(kind, result.address)) if a.ndim == b.ndim == 1 else made


@function(method="__rmatmul__")
def reflected_matmul(b: Array, a: Any) -> Any:
    return matmul(a, b)


@function(method="__imatmul__")
def matmul_in_place(a: Array, b: Any) -> Any:
    unsupported("")


@function(np.dot, method="dot")
def dot(a: Any, b: Any) -> Any:
    """It asks of BLAS what `@` does, except for odd strides and axes of length 1."""
    a, b = as_numpy(a), as_numpy(b)
    if a.size == 0 or b.size == 0:  # an empty list takes the other's dtype
        give_up(DTYPE_VARIES)
    if a.ndim == b.ndim == 1 and a.length == b.length == 1:
        return a.at(0) * b.at(0)
    kind = promoted(kind_of(a), kind_of(b))
    return matmul(_for_blas(a, kind), _for_blas(b, kind))


def _for_blas(a: Array, kind: Any) -> Array:
    a = as_kind(a, kind)
    if not kind.is_float:
        return a
    if a.ndim == 1:
        return copy_by_rows(a) if a.layout.strides[0] <= 0 else a
    if min(a.shape) < 2 or not is_packed(in_memory_order(a).layout, kind.width):
        give_up(ODD_LAYOUT)
    return a


@function(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    a, b = as_array(a), as_array(b)
    return dot(a, b) if a.ndim == b.ndim == 1 else unsupported("")


@function(np.outer)
def outer(a: Any, b: Any) -> Any:
    return flat(as_array(a))[:, None] * flat(as_array(b))


@function(np.cross)
def cross(a: Any, b: Any) -> Array:
    a, b = as_array(a), as_array(b)
    kind = promoted(a.kind, b.kind)
    if a.ndim != 1 or b.ndim != 1 or kind is Bool:
        unsupported("")
    if a.length != 3 or b.length != 3:
        give_up(MISFIT)
    made = new_array(kind, (3,))
    for at in range(3):
        second, third = (at + 1) % 3, (at + 2) % 3
        items_of(made)[at] = (a.at(second) * b.at(third) - a.at(third) * b.at(second)).value
    return made


@function(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    a = as_array(x)
    a = a if a.kind.is_float else as_kind(a, Float64)
    if ord is not None and axis is None and a.ndim != 1:
        unsupported("")
    if ord is not None and ord != 2:
        if ord != 1 and ord != float("inf"):
            give_up("it is an unusual norm")
        return (sum_of if ord == 1 else greatest)(abs(a), axis, keepdims=keepdims)
    if axis is not None:
        return unary(np.sqrt, sum_of(a * a, axis, keepdims=keepdims))
    if keepdims:
        unsupported("")
    items = flat(contiguous(in_memory_order(a)))
    return unary(np.sqrt, matmul(items, items))


def _square(a: Any) -> Array:
    a = as_array(a)
    if a.ndim != 2 or (a.kind.is_float and a.kind is not Float64):
        unsupported("")
    if a.shape[0] != a.shape[1] or a.length == 0:
        give_up(MISFIT)
    return as_kind(a, Float64)


@function(np.linalg.det)
def determinant(a: Any) -> Any:
    a, result = _square(a).layout, room_for_one()
    _call_once(loop_of(plan_for(lapack.det, Float64)), (a.address, result), a.shape[:1], a.strides)
    return Float64(load(Float64, result))


@function(np.linalg.inv)
def inverse(a: Any) -> Array:
    a = _square(a).layout
    made = new_array(Float64, a.shape)
    addresses, strides = (a.address, made.layout.address), joined(a.strides, made.layout.strides)
    _call_once(loop_of(plan_for(lapack.inv, Float64)), addresses, a.shape[:1], strides)
    return made


@function(np.linalg.solve)
def solve(a: Any, b: Any) -> Array:
    a, b = _square(a).layout, as_array(b, float)
    if b.ndim != 1:
        unsupported("")
    if b.length != a.shape[0]:
        give_up(MISFIT)
    made = new_array(Float64, b.shape)
    _call_once(
        loop_of(plan_for(lapack.solve1, Float64, Float64)),
        (a.address, b.layout.address, made.layout.address),
        b.shape,
        joined(a.strides, b.layout.strides, made.layout.strides),
    )
    return made


_mode_named = folded(lambda mode: ["valid", "same", "full"].index(mode))


@function(np.convolve)
def convolve(a: Any, v: Any, mode: Any = "full") -> Array:
    require_separate_roundings()
    a, v = as_array(a), as_array(v)
    if a.ndim != 1 or v.ndim != 1 or promoted(a.kind, v.kind) is not Float64:
        unsupported("")
    a, v = as_kind(a, Float64), as_kind(v, Float64)
    a, v = (v, a) if v.length > a.length else (a, v)
    if v.length == 0:
        give_up(MISFIT)
    width = v.length
    before = (0, width // 2, width - 1)[_mode_named(mode)]
    after = (0, width - 1 - before, width - 1)[_mode_named(mode)]
    made = new_array(Float64, (before + a.length - width + 1 + after,))
    _slide(contiguous(a), copy_by_rows(v[::-1]), before, made)
    return made


@bounded
def _slide(a: Array, kernel: Array, before: int, made: Array) -> None:
    for at in range(made.length):
        start, skipped = max(at - before, 0), max(before - at, 0)
        count = min(kernel.length - skipped, a.length - start)
        if count == kernel.length <= _LONGEST_UNROLLED:
            total, index = 0.0, 0
            while index < count:
                total += items_of(a)[start + index] * items_of(kernel)[index]
                index += 1
        else:
            total = matmul(part_of(a, 0, start, count), part_of(kernel, 0, skipped, count)).value
        items_of(made)[at] = total
