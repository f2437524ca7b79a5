"""Polynomials, whose coefficients start with that of the highest power."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.arrays.complexes import real_part
from dryas.compiler.library.arrays.decompositions import (
    EPSILON,
    are_real,
    complex_eigenvalues,
    fitted,
    inverse,
    require_tame,
)
from dryas.compiler.library.arrays.formulas import polynomial
from dryas.compiler.library.arrays.layouts import MISFIT
from dryas.compiler.library.arrays.making import arange, as_array, axis_length, zeros
from dryas.compiler.library.arrays.ndarray import (
    Array,
    as_kind,
    assign,
    copy_by_rows,
    function,
    items_of,
    new_array,
    transposed,
)
from dryas.compiler.library.arrays.products import dot, outer
from dryas.compiler.library.arrays.reductions import part_of
from dryas.compiler.library.arrays.scalars import WARNS, Float32, Float64, Int32
from dryas.compiler.library.maths.powers import square_root
from dryas.compiler.library.numbers import divided, is_finite
from dryas.compiler.lowering.primitives import give_up, unsupported
from dryas.compiler.registry import Immutable, bounded, implements, outlined, stands_for


def _vector(a: Any) -> Array:
    a = as_array(a)
    return as_kind(a, Float64) if a.ndim == 1 and a.kind is not Float32 else unsupported("")


@function(np.vander)
def vandermonde(x: Any, N: Any = None, increasing: bool = False) -> Array:
    x = as_array(x)
    x = _vector(x) if x.kind is Float64 else unsupported("")
    return _powers(x, x.length if N is None else axis_length(N), increasing, -0.0)


@outlined
@bounded
def _powers(x: Array, count: int, increasing: bool, zero: float) -> Array:
    """Of `x + zero`."""
    made, row = new_array(Float64, (x.length, count)), 0
    while row < x.length:
        base, power, at = x.at(row).value + zero, 1.0, 0
        while at < count:
            if not is_finite(power):
                give_up(WARNS)
            items_of(made)[row * count + (at if increasing else count - 1 - at)] = power
            power, at = power * base, at + 1
        row += 1
    return made


@function(np.polyfit)
def fit(
    x: Any, y: Any, deg: int, rcond: Any = None, full: Any = False, w: Any = None, cov: Any = False
) -> Any:
    x, y, weights = _vector(x), _vector(y), None if w is None else _vector(w)
    if x.length != y.length or (weights is not None and weights.length != y.length):
        give_up(MISFIT)
    if weights is not None and deg == 0:
        give_up("it fits a constant with weights")  # whose one column NumPy adds up in pairs
    powers = _powers(x, axis_length(deg) + 1, False, 0.0)
    sides = _weighted(powers, y, weights)
    require_tame(powers.layout)
    require_tame(sides.layout)
    scales = _normalise_columns(powers)
    cutoff = Float64(x.length * EPSILON) if rcond is None else rcond
    solution, residuals, rank, values = fitted(powers, sides, cutoff)
    coefficients = solution[:, 0] / scales
    if full:
        return coefficients, residuals, Int32(rank), values, cutoff
    if rank != deg + 1:
        give_up(WARNS)
    if not cov:
        return coefficients
    unscaled = inverse(dot(transposed(powers), powers)) / outer(scales, scales)
    if cov == "unscaled":
        return coefficients, unscaled
    if x.length <= rank:
        give_up(MISFIT)
    return coefficients, unscaled * (residuals.at(0) / (x.length - rank))


@bounded
def _weighted(powers: Array, y: Array, weights: Any) -> Array:
    """It weights the powers in place, and gives the weighted y as a column."""
    sides, row, count = new_array(Float64, (y.length, 1)), 0, powers.shape[1]
    while row < y.length:
        items_of(sides)[row] = y.at(row).value + 0.0
        if weights is not None:
            weight = weights.at(row).value + 0.0
            items_of(sides)[row] *= weight
            for at in range(row * count, (row + 1) * count):
                items_of(powers)[at] *= weight
        row += 1
    return sides


@outlined
@bounded
def _normalise_columns(a: Array) -> Array:
    """In place, and it gives their former lengths. NumPy adds up such columns from the top."""
    count, items, column = a.shape[1], items_of(a), 0
    lengths = new_array(Float64, (count,))
    while column < count:
        total, at = 0.0, column
        while at < a.size:
            total, at = total + items[at] * items[at], at + count
        if not 0.0 < total < 1e300:
            give_up(WARNS)
        items_of(lengths)[column], at = square_root(total), column
        while at < a.size:
            items[at], at = divided(items[at], items_of(lengths)[column]), at + count
        column += 1
    return lengths


@function(np.roots)
def roots(p: Any) -> Any:
    companion, zero_roots = _companion(_vector(p))
    values = complex_eigenvalues(companion)
    made = zeros(values.length + zero_roots, complex)
    assign(part_of(made, 0, 0, values.length), values)
    return copy_by_rows(real_part(made)) if are_real(values) else made


@outlined
@bounded
def _companion(p: Array) -> Any:
    """The matrix whose eigenvalues are the roots other than zero; and the number of those."""
    first, last = 0, p.length - 1
    while first < last and p.at(first).value == 0.0:
        first += 1
    while first < last and p.at(last).value == 0.0:
        last -= 1
    count = max(last - first, 0)
    made, at = zeros((count, count)), 0
    while at < count:
        items_of(made)[at] = divided(-p.at(first + 1 + at).value, p.at(first).value)
        if at > 0:
            items_of(made)[at * count + at - 1] = 1.0
        at += 1
    require_tame(made.layout)
    return made, p.length - 1 - last


@function(np.polyder)
def derivative(p: Any, m: int = 1) -> Any:
    if isinstance(p, Polynomial):
        return p.deriv(m)
    p = as_array(p)
    if p.ndim != 1:
        unsupported("")
    if m < 1:
        give_up("it takes no derivative")
    p = p[:-1] * arange(p.length - 1, 0, -1)
    for _ in range(m - 1):
        p = p[:-1] * arange(p.length - 1, 0, -1)
    return p


@stands_for(np.poly1d)
class Polynomial(Immutable):
    coefficients: Any

    @property
    def coeffs(self) -> Any:
        return self.coefficients

    c = coef = coeffs

    @property
    def order(self) -> int:
        return self.coefficients.length - 1

    @property
    def roots(self) -> Any:
        return roots(self.coefficients)

    r = roots

    def __call__(self, val: Any) -> Any:
        return polynomial(self.coefficients, val)

    def deriv(self, m: int = 1) -> Polynomial:
        return _new_polynomial(derivative(self.coefficients, m))


@implements(np.poly1d)
def _new_polynomial(c_or_r: Any) -> Polynomial:
    p, start = as_array(c_or_r), 0
    if p.ndim != 1:
        unsupported("")
    while start < p.length and not p.at(start):
        start += 1
    if start == p.length:
        give_up("the polynomial is zero")
    return Polynomial(part_of(p, 0, start, p.length - start))
