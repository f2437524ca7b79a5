"""Products of vectors and matrices, by way of the BLAS that NumPy uses."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.arrays.complexes import imaginary_part, real_part
from dryas.compiler.library.arrays.layouts import (
    MISFIT,
    ODD_LAYOUT,
    Layout,
    is_by_columns,
    is_packed,
    room_for_one,
)
from dryas.compiler.library.arrays.making import DTYPE_VARIES, as_array, as_numpy
from dryas.compiler.library.arrays.native import address_of, call_at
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
from dryas.compiler.library.arrays.reductions import c_function, greatest, sum_of
from dryas.compiler.library.arrays.roundings import require_separate_roundings
from dryas.compiler.library.arrays.routines import run
from dryas.compiler.library.arrays.scalars import (
    Bool,
    Float64,
    Int64,
    kind_of,
    load,
    promoted,
    require_real,
)
from dryas.compiler.library.arrays.shapes import reshaped, with_two_axes
from dryas.compiler.library.arrays.ufuncs import loop_of, plan_for, unary
from dryas.compiler.lowering.primitives import folded, give_up, unsupported
from dryas.compiler.lowering.records import joined
from dryas.compiler.registry import bounded

_LONGEST_UNROLLED = 11  # of the kernels that NumPy convolves with no call of BLAS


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
    run(
        loop_of(plan),
        (left.address, right.address, result.address),
        joined((1,), left.shape, right.shape[1:]),
        joined((0, 0, 0), left.strides, right.strides, result.strides),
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
        require_real(promoted(a.kind, b.kind))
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


@function(np.kron)
def kronecker(a: Any, b: Any) -> Any:
    a, b = as_array(a), as_array(b)
    require_real(promoted(a.kind, b.kind))
    if a.ndim == b.ndim == 1:
        return flat(outer(a, b))
    if a.ndim != 2 or b.ndim != 2:
        unsupported("")
    if not (is_packed(a.layout, a.kind.width) and is_packed(b.layout, b.kind.width)):
        give_up(ODD_LAYOUT)
    blocks = a[:, None, :, None] * b[None, :, None, :]
    return reshaped(blocks, a.length * b.length, a.shape[1] * b.shape[1])


@function(np.cross)
def cross(a: Any, b: Any) -> Array:
    a, b = as_array(a), as_array(b)
    kind = promoted(a.kind, b.kind)
    if not (0 < a.ndim < 3 and 0 < b.ndim < 3) or kind is Bool:
        unsupported("")
    if a.ndim > 1 or b.ndim > 1:
        return _cross_of_rows(a, b, kind)
    if a.length != 3 or b.length != 3:
        give_up(MISFIT)
    made = new_array(kind, (3,))
    for at in range(3):
        second, third = (at + 1) % 3, (at + 2) % 3
        items_of(made)[at] = (a.at(second) * b.at(third) - a.at(third) * b.at(second)).value
    return made


def _cross_of_rows(a: Any, b: Any, kind: Any) -> Array:
    require_real(kind)
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        give_up(MISFIT)
    a, b = with_two_axes(as_kind(a, kind)), with_two_axes(as_kind(b, kind))
    made: Any = new_array(kind, (b.length if a.length == 1 else a.length, 3))
    for at in range(3):
        second, third = (at + 1) % 3, (at + 2) % 3
        made[:, at] = a[:, second] * b[:, third] - a[:, third] * b[:, second]
    return made


_is_frobenius = folded(lambda order: order == "fro")


@function(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    a = as_array(x)
    a = a if a.kind.is_float else as_kind(a, Float64)
    if isinstance(axis, tuple):
        unsupported("")
    if isinstance(ord, str):
        ord = None if _is_frobenius(ord) and a.ndim == 2 and axis is None else unsupported("")
    if ord is not None and axis is None and a.ndim != 1:
        unsupported("")
    if ord is not None and ord != 2:
        if ord != 1 and ord != float("inf"):
            give_up("it is an unusual norm")
        return (sum_of if ord == 1 else greatest)(abs(a), axis, keepdims=keepdims)
    if axis is not None:
        require_real(a.kind)
        return unary(np.sqrt, sum_of(a * a, axis, keepdims=keepdims))
    if keepdims:
        unsupported("")
    items = flat(contiguous(in_memory_order(a)))
    if a.kind.is_complex:
        real, imaginary = real_part(items), imaginary_part(items)
        return unary(np.sqrt, matmul(real, real) + matmul(imaginary, imaginary))
    return unary(np.sqrt, matmul(items, items))


_mode_named = folded(lambda mode: ["valid", "same", "full"].index(mode))


@function(np.convolve)
def convolve(a: Any, v: Any, mode: Any = "full") -> Array:
    a, v = _signals(a, v)
    a, v = (v, a) if v.length > a.length else (a, v)
    return _correlated(a, copy_by_rows(v[::-1]), mode)


@function(np.correlate)
def correlate(a: Any, v: Any, mode: Any = "valid") -> Array:
    a, v = _signals(a, v)
    is_turned = v.length > a.length
    a, v = (v, a) if is_turned else (a, v)
    made = _correlated(a, contiguous(v), mode)
    return copy_by_rows(made[::-1]) if is_turned else made


def _signals(a: Any, v: Any) -> Any:
    require_separate_roundings()
    a, v = as_array(a), as_array(v)
    kind = promoted(a.kind, v.kind)
    if a.ndim != 1 or v.ndim != 1 or (kind is not Float64 and kind is not Int64):
        unsupported("")
    return as_kind(a, kind), as_kind(v, kind)


def _correlated(a: Array, v: Array, mode: Any) -> Array:
    if v.length == 0:
        give_up(MISFIT)
    width = v.length
    before = (0, width // 2, width - 1)[_mode_named(mode)]
    after = (0, width - 1 - before, width - 1)[_mode_named(mode)]
    made = new_array(a.kind, (before + a.length - width + 1 + after,))
    _slide(contiguous(a), v, before, made)
    return made


@bounded
def _slide(a: Array, kernel: Array, before: int, made: Array) -> None:
    dot = address_of(c_function("dot", a.kind))
    for at in range(made.length):
        start, skipped = max(at - before, 0), max(before - at, 0)
        count = min(kernel.length - skipped, a.length - start)
        if count == kernel.length <= _LONGEST_UNROLLED:
            total, index = 0.0 if a.kind.is_float else 0, 0
            while index < count:
                total += items_of(a)[start + index] * items_of(kernel)[index]
                index += 1
            items_of(made)[at] = total
        else:
            one, other = items_of(a) + start, items_of(kernel) + skipped
            call_at(None, dot, one, 8, other, 8, items_of(made) + at, count, 0)
