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
    diagonal,
    integer,
    zeros_like,
)
from dryas.compiler.library.arrays.ndarray import (
    Array,
    as_kind,
    axes_between,
    copy_of,
    function,
    transposed,
)
from dryas.compiler.library.arrays.ordering import median, percentile, quantile
from dryas.compiler.library.arrays.products import dot
from dryas.compiler.library.arrays.reductions import (
    argmax,
    argmin,
    axis_from,
    axis_last,
    mean,
    part_of,
    reduced,
    sum_of,
)
from dryas.compiler.library.arrays.scalars import (
    WARNS,
    Bool,
    Float64,
    Int64,
    kind_of,
    promoted,
)
from dryas.compiler.library.arrays.shapes import with_two_axes
from dryas.compiler.library.arrays.ufuncs import applied, clipped, unary, where
from dryas.compiler.lowering.primitives import each, give_up, unsupported
from dryas.compiler.lowering.records import count_of, repeated

_LARGEST = float(np.finfo(float).max)


def _vector(a: Any) -> Array:
    a = as_array(a)
    return a if a.ndim == 1 else unsupported("")


def _doubles(a: Any) -> Array:
    """Integers become doubles, and float32 is left to Python."""
    a = as_array(a)
    return as_kind(a, Float64) if a.kind is Float64 or not a.kind.is_float else unsupported("")


@function(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    y = as_array(y)
    along = axis_from(axis, y.ndim)
    count = max(y.shape[along] - 1, 0)
    widths = dx if x is None else _turned(differences(_vector(x)), along, y.ndim)
    heights = applied(np.add, part_of(y, along, 1, count), part_of(y, along, 0, count))
    return sum_of(widths * heights / 2.0, along)


def _turned(vector: Array, axis: Any, ndim: Any) -> Any:
    """To lie along that axis when it is broadcast."""
    if ndim > 2:
        unsupported("")
    return vector[:, None] if axis < ndim - 1 else vector


@function(np.average)
def average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return mean(a, axis)
    a, weights = _doubles(a), as_array(weights)
    if weights.ndim == a.ndim and (axis is None or a.ndim == 1):
        fits, total = weights.shape == a.shape, sum_of(weights, axis, float)
    else:
        along = axis_from(axis, a.ndim)
        fits, total = _vector(weights).length == a.shape[along], sum_of(weights, None, float)
        weights = _turned(weights, along, a.ndim)
    if not fits or total == 0.0:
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
def gradient(f: Any, *spacings: Any, axis: Any = None) -> Any:
    f = as_array(f)
    f = unsupported("") if f.kind is Bool or not 0 < f.ndim < 3 else _doubles(f)
    axes = axes_between(0, f.ndim) if axis is None else (axis_from(axis, f.ndim),)
    count = count_of(axes)
    if count_of(spacings) == 0:
        spacings = repeated(1.0, count)
    elif count_of(spacings) == 1 and count > 1 and as_array(spacings[0]).ndim == 0:
        spacings = repeated(spacings[0], count)
    if count_of(spacings) != count:
        unsupported("")
    slopes = each(_slopes, repeated(f, count), axes, each(as_numpy, spacings))
    return slopes if count > 1 else slopes[0]


def _slopes(f: Array, axis: Any, spacing: Any) -> Array:
    if f.shape[axis] < 2 or (f.ndim > 1 and 0 in f.layout.strides):
        give_up(MISFIT)
    if kind_of(spacing) is not Float64 and kind_of(spacing) is not Int64:
        unsupported("")
    made = zeros_like(f)
    f, slopes = axis_last(f, axis), axis_last(made, axis)
    if isinstance(spacing, Array):
        steps = differences(_doubles(_vector(spacing)))
        if steps.length != f.shape[-1] - 1:
            give_up(MISFIT)
        first, last, is_even = steps[0], steps[-1], bool((steps == steps[0]).all())
        if not is_even:
            slopes[..., 1:-1] = _uneven_slopes(f, steps[:-1], steps[1:])
    else:
        first, last, is_even = spacing, spacing, True
    if is_even:
        slopes[..., 1:-1] = (f[..., 2:] - f[..., :-2]) / (2.0 * first)
    slopes[..., :1] = (f[..., 1:2] - f[..., :1]) / first
    slopes[..., -1:] = (f[..., -1:] - f[..., -2:-1]) / (first if is_even else last)
    return made


def _uneven_slopes(f: Any, before: Any, after: Any) -> Any:
    both = before + after
    total = (
        -after / (before * both) * f[..., :-2] + (after - before) / (before * after) * f[..., 1:-1]
    )
    return total + before / (after * both) * f[..., 2:]


def _variables(m: Any, rowvar: Any) -> Array:
    """A copy, with a row for each."""
    m = as_array(m, float)
    rows = copy_of(with_two_axes(m), Float64) if 0 < m.ndim < 3 else unsupported("")
    if rowvar or m.ndim == 1:
        return rows
    return transposed(rows) if m.length > 1 else give_up(MISFIT)


@function(np.cov)
def covariance(
    m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None
) -> Array:
    rows = _variables(m, rowvar)
    if y is not None:
        rows = stack_rows((rows, _variables(y, rowvar)))
    freedom = rows.shape[1] - ((not bias) if ddof is None else integer(ddof))
    if rows.length < 2 or freedom <= 0:
        give_up(MISFIT)
    rows -= mean(rows, 1, keepdims=True)
    return dot(rows, transposed(rows)) * (1.0 / freedom)


@function(np.corrcoef)
def correlation(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    covariances = covariance(x, y, rowvar)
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
def nan_variance(a: Any, axis: Any = None, *, ddof: int = 0) -> Any:
    a = as_array(a)
    items, present = _without_nans(a) if a.kind is Float64 and a.ndim else unsupported("")
    keeps = axis is not None and a.ndim > 1
    centre = sum_of(items, axis, keepdims=keeps) / sum_of(present, axis, keepdims=keeps)
    deviations, freedom = where(present, items - centre, 0), sum_of(present, axis) - ddof
    if as_array(freedom <= 0).any():
        give_up(WARNS)
    return sum_of(deviations * deviations, axis) / freedom


@function(np.nanstd)
def nan_deviation(a: Any, axis: Any = None, *, ddof: int = 0) -> Any:
    return unary(np.sqrt, nan_variance(a, axis, ddof=ddof))


def _nan_extreme(ufunc: Any, a: Any, axis: Any) -> Any:
    if axis is not None:
        results = reduced(ufunc, as_array(a), axis, None, False)
        return results if as_array(abs(results) > 0).all() else give_up("it finds a NaN or a zero")
    result = reduced(ufunc, as_array(a), None, None, False)
    # Of a list or a matrix, NumPy takes another way, which may give a zero of the other sign.
    if result != result or (not (isinstance(a, Array) and a.ndim == 1) and result == 0):
        give_up(WARNS)
    return result


@function(np.nanmin)
def nan_least(a: Any, axis: Any = None) -> Any:
    return _nan_extreme(np.fmin, a, axis)


@function(np.nanmax)
def nan_greatest(a: Any, axis: Any = None) -> Any:
    return _nan_extreme(np.fmax, a, axis)


def _present(a: Any) -> Any:
    a = as_array(a)
    return a[a == a]


@function(np.nanmedian)
def nan_median(a: Any) -> Any:
    return median(_present(a))


@function(np.nanpercentile)
def nan_percentile(a: Any, q: Any) -> Any:
    return percentile(_present(a), q)


@function(np.nanquantile)
def nan_quantile(a: Any, q: Any) -> Any:
    return quantile(_present(a), q)


def _with_nans_as(a: Any, number: float) -> Any:
    a = as_array(a)
    if a.kind is not Float64:
        unsupported("")
    if not (present := a == a).any():
        give_up(WARNS)
    return where(present, a, number)


@function(np.nanargmin)
def nan_argmin(a: Any) -> Any:
    return argmin(_with_nans_as(a, np.inf))


@function(np.nanargmax)
def nan_argmax(a: Any) -> Any:
    return argmax(_with_nans_as(a, -np.inf))


@function(np.nan_to_num)
def nan_to_number(x: Any, *, nan: float = 0.0) -> Any:
    x = as_numpy(x)
    if kind_of(x) is not Float64:
        unsupported("")
    made = where(x == x, clipped(x, -_LARGEST, _LARGEST), nan)
    return made if made.ndim else Float64(made.item())
