"""Functions that NumPy builds from others. They take the same steps here, and so round alike."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.arrays.joining import differences, stack_rows
from dryas.compiler.library.arrays.layouts import MISFIT
from dryas.compiler.library.arrays.making import (
    as_array,
    as_dtype,
    as_numpy,
    zeros,
    zeros_like,
)
from dryas.compiler.library.arrays.ndarray import (
    FROZEN,
    Array,
    array_of,
    as_kind,
    assign,
    copy_of,
    function,
    transposed,
)
from dryas.compiler.library.arrays.ordering import median
from dryas.compiler.library.arrays.products import dot
from dryas.compiler.library.arrays.reductions import mean, reduced, sum_of
from dryas.compiler.library.arrays.scalars import WARNS, Bool, Float64, kind_of, promoted
from dryas.compiler.library.arrays.shapes import diagonal, with_two_axes
from dryas.compiler.library.arrays.ufuncs import clipped, unary, where
from dryas.compiler.lowering.primitives import give_up, unsupported

_LARGEST = float(np.finfo(float).max)


def _vector(a: Any) -> Array:
    a = as_array(a)
    return a if a.ndim == 1 else unsupported("")


def _doubles(a: Any) -> Array:
    """Integers become doubles, and float32 is left to Python."""
    a = as_array(a)
    return as_kind(a, Float64) if a.kind is Float64 or not a.kind.is_float else unsupported("")


@function(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0) -> Any:
    y = _vector(y)
    widths = dx if x is None else differences(_vector(x))
    return sum_of(widths * (y[1:] + y[:-1]) / 2.0)


@function(np.average)
def average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return mean(a, axis)
    a, weights = _doubles(_vector(a)), _vector(weights)
    total = sum_of(weights, axis, float)
    if a.length != weights.length or total == 0.0:
        give_up(MISFIT)
    return sum_of(a * weights, axis) / total


@function(np.polyval)
def polynomial(p: Any, x: Any) -> Any:
    p, x = _vector(p), as_numpy(x)
    if p.length == 0 or promoted(p.kind, kind_of(x)) is not Float64:
        give_up("it has no coefficients, or they are not floats")
    total = (zeros_like(x) if isinstance(x, Array) else as_dtype(0, kind_of(x))) * x + p.at(0)
    for coefficient in p[1:]:
        total = total * x + coefficient
    return total


@function(np.gradient)
def gradient(f: Any, spacing: float = 1.0, /) -> Array:
    f = _vector(f)
    f = unsupported("") if f.kind is Bool else _doubles(f)
    if f.length < 2:
        give_up(MISFIT)
    made = zeros(f.length)
    made[1:-1] = (f[2:] - f[:-2]) / (2.0 * spacing)
    made[0], made[-1] = (f[1] - f[0]) / spacing, (f[-1] - f[-2]) / spacing
    return made


@function(np.diag)
def diag(v: Any) -> Array:
    v = as_array(v)
    if v.ndim != 1:
        return array_of(v.kind, diagonal(v).layout, FROZEN)
    assign(diagonal(made := zeros((v.length, v.length), v.dtype)), v)
    return made


@function(np.cov)
def covariance(m: Any, y: Any = None) -> Array:
    rows = with_two_axes(as_array(m, float))
    rows = copy_of(rows, Float64) if y is None else stack_rows((rows, as_array(y, float)))
    if rows.ndim != 2 or rows.length < 2 or rows.shape[1] < 2:
        give_up(MISFIT)
    rows -= mean(rows, 1, keepdims=True)
    return dot(rows, transposed(rows)) * (1.0 / (rows.shape[1] - 1))


@function(np.corrcoef)
def correlation(x: Any, y: Any = None) -> Any:
    covariances = covariance(x, y)
    deviations = unary(np.sqrt, diagonal(covariances))
    return clipped(covariances / deviations[:, None] / deviations, -1, 1)


def _without_nans(a: Array) -> Any:
    """With zeros for them; and where the others are."""
    present = a == a
    return where(present, a, 0), present


@function(np.nansum)
def nan_sum(a: Any, axis: Any = None) -> Any:
    a = as_array(a)
    return sum_of(_without_nans(a)[0] if a.kind.is_float else a, axis)


@function(np.nanmean)
def nan_mean(a: Any, axis: Any = None) -> Any:
    a = as_array(a)
    if a.kind is not Float64:
        return unsupported("") if a.kind.is_float else mean(a, axis)
    items, present = _without_nans(a)
    return sum_of(items, axis) / sum_of(present, axis)


@function(np.nanvar)
def nan_variance(a: Any, *, ddof: int = 0) -> Any:
    a = _vector(a)
    items, present = _without_nans(a) if a.kind is Float64 else unsupported("")
    count = sum_of(present)
    deviations = where(present, items - sum_of(items) / count, 0)
    if count <= ddof:
        give_up(WARNS)
    return sum_of(deviations * deviations) / (count - ddof)


@function(np.nanstd)
def nan_deviation(a: Any, *, ddof: int = 0) -> Any:
    return unary(np.sqrt, nan_variance(a, ddof=ddof))


def _nan_extreme(ufunc: Any, a: Any) -> Any:
    result = reduced(ufunc, as_array(a), None, None, False)
    # Of a list or a matrix, NumPy takes another way, which may give a zero of the other sign.
    if result != result or (not (isinstance(a, Array) and a.ndim == 1) and result == 0):
        give_up(WARNS)
    return result


@function(np.nanmin)
def nan_least(a: Any) -> Any:
    return _nan_extreme(np.fmin, a)


@function(np.nanmax)
def nan_greatest(a: Any) -> Any:
    return _nan_extreme(np.fmax, a)


@function(np.nanmedian)
def nan_median(a: Any) -> Any:
    a = _vector(a)
    return median(a[a == a])


@function(np.nan_to_num)
def nan_to_number(x: Any, *, nan: float = 0.0) -> Any:
    x = as_numpy(x)
    if kind_of(x) is not Float64:
        unsupported("")
    made = where(x == x, clipped(x, -_LARGEST, _LARGEST), nan)
    return made if made.ndim else Float64(made.item())
