"""Factors of a matrix, its eigenvalues, and what NumPy works out from them."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.linalg import _linalg

from dryas.compiler.library.arrays.complexes import imaginary_part, real_part
from dryas.compiler.library.arrays.layouts import MISFIT, Layout, room_for_one
from dryas.compiler.library.arrays.making import as_array, as_dtype
from dryas.compiler.library.arrays.ndarray import (
    Array,
    as_kind,
    copy_by_rows,
    function,
    items_of,
    lone,
    new_array,
    transposed,
)
from dryas.compiler.library.arrays.products import matmul
from dryas.compiler.library.arrays.reductions import part_of
from dryas.compiler.library.arrays.routines import routine, run_on, run_once
from dryas.compiler.library.arrays.scalars import (
    Complex128,
    Float32,
    Float64,
    Int32,
    Int64,
    load,
    promoted,
    require_real,
)
from dryas.compiler.library.numbers import as_real, divided, magnitude
from dryas.compiler.lowering.primitives import folded, give_up, select, unsupported
from dryas.compiler.lowering.records import joined
from dryas.compiler.registry import bounded, outlined

EPSILON = sys.float_info.epsilon
_TAME = 1e150  # LAPACK may print complaints, or never end, once it has met an infinity
_EigResult: Any = _linalg.EigResult
# Until NumPy 2.5, the eigenvalues of a real matrix were real if they could be.
_MAY_BE_REAL = np.lib.NumpyVersion(np.__version__) < "2.5.0.dev0"

_triangle_of = folded(lambda name, side: name + {"L": "_lo", "U": "_up"}[side.upper()])


def _kind_for_lapack(a: Array) -> Any:
    """Even float32 is given to it as doubles."""
    return Complex128 if a.kind.is_complex else Float64


def matrix_of(a: Any) -> Array:
    a = as_array(a)
    a = as_kind(a, _kind_for_lapack(a)) if a.ndim == 2 else unsupported("")
    require_tame(a.layout)
    if a.kind.is_complex:
        require_tame(imaginary_part(a).layout)
    return a


def square_matrix_of(a: Any) -> Array:
    a = matrix_of(a)
    if a.shape[0] != a.shape[1]:
        give_up(MISFIT)
    return a


@outlined
@bounded
def require_tame(doubles: Layout) -> None:
    (rows, columns), (down, across) = doubles.shape, doubles.strides
    is_tame, row = (rows > 0) & (columns > 0), 0
    while row < rows:
        at, left = doubles.address + row * down, columns
        while left > 0:
            is_tame &= magnitude(load(Float64, at)) < _TAME
            at, left = at + across, left - 1
        row += 1
    if not is_tame:
        give_up("a matrix is empty, or has a NaN or a huge number")


def _like(a: Array, result: Array) -> Any:
    return as_kind(result, Float32) if a.kind is Float32 else result


def _real_and_wide(a: Any) -> Array:
    require_real((a := as_array(a)).kind)
    return unsupported("") if a.kind is Float32 else a


@function(np.linalg.svdvals)
def singular_values(x: Any, /) -> Array:
    a = matrix_of(x := as_array(x))
    values = new_array(Float64, (min(a.shape),))
    run_once(routine("svd", a.kind), joined(a.shape, values.shape), a.layout, values.layout)
    return _like(x, values)


@function(np.linalg.svd)
def svd(a: Any, full_matrices: Any = True, compute_uv: Any = True) -> Any:
    if not compute_uv:
        return singular_values(a)
    matrix = matrix_of(a := as_array(a))
    (rows, columns), count = matrix.shape, min(matrix.shape)
    loop = routine("svd_f", matrix.kind) if full_matrices else routine("svd_s", matrix.kind)
    left = new_array(matrix.kind, (rows, rows if full_matrices else count))
    right = new_array(matrix.kind, (columns if full_matrices else count, columns))
    values = new_array(Float64, (count,))
    run_once(loop, (rows, columns, count), matrix.layout, left.layout, values.layout, right.layout)
    return _linalg.SVDResult(_like(a, left), _like(a, values), _like(a, right))


@function(np.linalg.eigvalsh)
def symmetric_eigenvalues(a: Any, UPLO: Any = "L") -> Array:
    matrix = square_matrix_of(a := as_array(a))
    values = new_array(Float64, (matrix.length,))
    loop = routine(_triangle_of("eigvalsh", UPLO), matrix.kind)
    run_once(loop, values.shape, matrix.layout, values.layout)
    return _like(a, values)


@function(np.linalg.eigh)
def symmetric_eigenvectors(a: Any, UPLO: Any = "L") -> Any:
    matrix = square_matrix_of(a := as_array(a))
    values, vectors = new_array(Float64, (matrix.length,)), new_array(matrix.kind, matrix.shape)
    loop = routine(_triangle_of("eigh", UPLO), matrix.kind)
    run_once(loop, values.shape, matrix.layout, values.layout, vectors.layout)
    return _linalg.EighResult(_like(a, values), _like(a, vectors))


def _general(a: Any) -> Array:
    a = as_array(a)
    return unsupported("") if a.kind is Float32 else square_matrix_of(a)


def complex_eigenvalues(matrix: Array) -> Array:
    values = new_array(Complex128, (matrix.length,))
    run_once(routine("eigvals", matrix.kind), values.shape, matrix.layout, values.layout)
    return values


def are_real(values: Array) -> bool:
    for each in values:
        if each.value.imag != 0.0:
            return False
    return True


@function(np.linalg.eigvals)
def eigenvalues(a: Any) -> Any:
    values = complex_eigenvalues(matrix := _general(a))
    may_be_real = _MAY_BE_REAL and matrix.kind is Float64
    return real_part(values) if may_be_real and are_real(values) else values


@function(np.linalg.eig)
def eigenvectors(a: Any) -> Any:
    matrix = _general(a)
    values, vectors = new_array(Complex128, (matrix.length,)), new_array(Complex128, matrix.shape)
    run_once(
        routine("eig", matrix.kind), values.shape, matrix.layout, values.layout, vectors.layout
    )
    if _MAY_BE_REAL and matrix.kind is Float64 and are_real(values):
        return _EigResult(real_part(values), real_part(vectors))
    return _EigResult(values, vectors)


def _any_square(a: Any, kind: Any) -> Array:
    """Elimination, unlike iteration, is not upset by a NaN."""
    if a.ndim != 2:
        unsupported("")
    if a.shape[0] != a.shape[1] or a.length == 0:
        give_up(MISFIT)
    return as_kind(a, kind)


@function(np.linalg.det)
def determinant(a: Any) -> Any:
    kind = _kind_for_lapack(a := as_array(a))
    matrix, result = _any_square(a, kind), Layout(room_for_one(), (), ())
    run_once(routine("det", kind), (matrix.length,), matrix.layout, result)
    found = kind(load(kind, result.address))
    return as_dtype(found, Float32) if a.kind is Float32 else found


@function(np.linalg.inv)
def inverse(a: Any) -> Any:
    kind = _kind_for_lapack(a := as_array(a))
    matrix, made = _any_square(a, kind), new_array(kind, a.shape)
    run_once(routine("inv", kind), (matrix.length,), matrix.layout, made.layout)
    return _like(a, made)


@function(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    a, b = as_array(a), as_array(b)
    kind = promoted(_kind_for_lapack(a), _kind_for_lapack(b))
    matrix, sides = _any_square(a, kind), as_kind(b, kind) if 0 < b.ndim < 3 else unsupported("")
    if sides.length != matrix.length or sides.size == 0:
        give_up(MISFIT)
    loop, made = routine("solve1" if b.ndim == 1 else "solve", kind, kind), new_array(kind, b.shape)
    run_once(loop, b.shape, matrix.layout, sides.layout, made.layout)
    return _like(a, made) if b.kind is Float32 else made


@function(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Array:
    matrix = square_matrix_of(a := as_array(a))
    loop = routine("cholesky_up", matrix.kind) if upper else routine("cholesky_lo", matrix.kind)
    made = new_array(matrix.kind, matrix.shape)
    run_once(loop, (made.length,), matrix.layout, made.layout)
    return _like(a, made)


@function(np.linalg.qr)
def qr(a: Any) -> Any:
    require_real((a := as_array(a)).kind)
    reflectors = copy_by_rows(matrix_of(a))
    (rows, columns), count = reflectors.shape, min(reflectors.shape)
    scales, q = new_array(Float64, (count,)), new_array(Float64, (rows, count))
    lengths = rows, columns, count
    run_once(routine("qr_r_raw", Float64), lengths, reflectors.layout, scales.layout)
    loop = routine("qr_reduced", Float64, Float64)
    run_once(loop, lengths, reflectors.layout, scales.layout, q.layout)
    r = part_of(reflectors, 0, 0, count)
    for row in range(count):
        for column in range(row):
            items_of(r)[row * columns + column] = 0.0
    return _linalg.QRResult(_like(a, q), _like(a, r))


@function(np.linalg.slogdet)
def log_determinant(a: Any) -> Any:
    matrix = square_matrix_of(_real_and_wide(a))
    sign, logarithm = Layout(room_for_one(), (), ()), Layout(room_for_one(), (), ())
    run_once(routine("slogdet", Float64), (matrix.length,), matrix.layout, sign, logarithm)
    return _linalg.SlogdetResult(
        Float64(load(Float64, sign.address)), Float64(load(Float64, logarithm.address))
    )


@function(np.linalg.lstsq)
def least_squares(a: Any, b: Any, rcond: Any = None) -> Any:
    a, b = matrix_of(_real_and_wide(a)), _real_and_wide(b)
    sides = matrix_of(b[:, None] if b.ndim == 1 else b)
    if sides.length != a.length:
        give_up(MISFIT)
    cutoff = EPSILON * max(a.shape) if rcond is None else rcond
    solution, residuals, rank, values = fitted(a, sides, cutoff)
    return solution[:, 0] if b.ndim == 1 else solution, residuals, Int32(rank), values


def fitted(a: Array, sides: Array, cutoff: float) -> Any:
    (rows, columns), count = a.shape, sides.shape[1]
    solution, residuals = new_array(Float64, (columns, count)), new_array(Float64, (count,))
    values, found = new_array(Float64, (min(a.shape),)), room_for_one()
    inputs = a.layout, sides.layout, lone(cutoff, Float64)
    outputs = solution.layout, residuals.layout, Layout(found, (), ()), values.layout
    loop = routine("lstsq", Float64, Float64, Float64)
    run_on(loop, (rows, columns, count, values.length), joined(inputs, outputs))
    rank = load(Int32, found)
    residuals = part_of(residuals, 0, 0, select((rank == columns) & (rows > columns), count, 0))
    return solution, residuals, rank, values


@function(np.linalg.pinv)
def pseudo_inverse(a: Any, rcond: float = 1e-15) -> Any:
    left, values, right = svd(_real_and_wide(a), False)
    items = items_of(values)
    cutoff = rcond * items[0]
    if not 0.0 <= cutoff < _TAME or 0.0 < items[values.length - 1] < 1 / _TAME:
        give_up("its numbers are huge or tiny")
    for at in range(values.length):
        items[at] = divided(1.0, items[at]) if items[at] > cutoff else 0.0
    return matmul(transposed(right), values[:, None] * transposed(left))


@function(np.linalg.matrix_rank)
def matrix_rank(a: Any, /, tol: Any = None) -> Any:
    values = singular_values(a := _real_and_wide(a))
    cutoff = values.at(0) * (max(a.shape) * EPSILON) if tol is None else tol
    return Int64(sum(each.value > as_real(cutoff) for each in values))


@function(np.linalg.cond)
def condition_number(x: Any) -> Any:
    values = singular_values(x)
    return values[0] / values[-1]


@function(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> Any:
    """By squaring, with the factors in NumPy's order."""
    square = as_array(a)
    if square.ndim != 2:
        unsupported("")
    if n < 1 or square.shape[0] != square.shape[1]:
        give_up("the power is less than 1, or the matrix is not square")
    if n == 3:
        return matmul(matmul(square, square), square)
    while not n & 1:
        square, n = matmul(square, square), n >> 1
    result = square
    while n := n >> 1:
        square = matmul(square, square)
        if n & 1:
            result = matmul(result, square)
    return result
