"""Windows, frequencies and phases."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.arrays.joining import differences
from dryas.compiler.library.arrays.making import as_array, as_numpy, axis_length
from dryas.compiler.library.arrays.ndarray import Array, copy_of, function, items_of, new_array
from dryas.compiler.library.arrays.scalars import WARNS, Float64, kind_of, promoted
from dryas.compiler.library.arrays.ufuncs import applied, unary, where
from dryas.compiler.library.numbers import divided, is_finite
from dryas.compiler.lowering.primitives import give_up, unsupported
from dryas.compiler.registry import bounded, outlined


@outlined
@bounded
def _across(count: int, reach: float) -> Array:
    """The places of a window's points, from `-reach` to `reach`."""
    if count < 2:
        give_up("the window has fewer than two points")
    made, at = new_array(Float64, (count,)), 0
    while at < count:
        items_of(made)[at] = divided(reach * (2 * at + 1 - count), float(count - 1))
        at += 1
    return made


@bounded
def _cosines(count: Any, reach: float, weight: float, offset: float) -> Array:
    made, at = unary(np.cos, _across(axis_length(count), reach)), 0
    while at < made.length:
        items_of(made)[at] = offset + weight * items_of(made)[at]
        at += 1
    return made


@function(np.hanning)
def hanning(count: Any, /) -> Array:
    return _cosines(count, np.pi, 0.5, 0.5)


@function(np.hamming)
def hamming(count: Any, /) -> Array:
    return _cosines(count, np.pi, 0.46, 0.54)


@function(np.blackman)
def blackman(count: Any, /) -> Any:
    return applied(
        np.add, _cosines(count, np.pi, 0.5, 0.42), _cosines(count, 2.0 * np.pi, 0.08, 0.0)
    )


@function(np.bartlett)
def bartlett(count: Any, /) -> Any:
    return 1.0 - abs(_across(axis_length(count), 1.0))


@outlined
@bounded
def _frequencies(count: int, spacing: float, length: int, positives: int) -> Array:
    span = count * spacing
    if not (is_finite(span) and abs(span) > 1e-290):
        give_up(WARNS)
    made, step, at = new_array(Float64, (length,)), divided(1.0, span), 0
    while at < length:
        items_of(made)[at] = (at if at < positives else at - count) * step
        at += 1
    return made


def _spacing(d: Any) -> float:
    if type(d) is not float and kind_of(d) is not Float64:
        return float(axis_length(d)) if type(d) is int else unsupported("")
    return unsupported("") if isinstance(d, Array) else float(d)


@function(np.fft.fftfreq)
def frequencies(n: Any, d: Any = 1.0) -> Array:
    count = _count(n)
    return _frequencies(count, _spacing(d), count, (count + 1) // 2)


@function(np.fft.rfftfreq)
def positive_frequencies(n: Any, d: Any = 1.0) -> Array:
    count = _count(n)
    return _frequencies(count, _spacing(d), count // 2 + 1, count + 1)


def _count(n: Any) -> int:
    """A narrow integer would overflow in NumPy's arithmetic."""
    return axis_length(n) if promoted(kind_of(n)).width == 8 else unsupported("")


@function(np.sinc)
def sinc(x: Any) -> Any:
    x = as_numpy(x)
    if promoted(kind_of(x), float) is not Float64:
        unsupported("")
    angle = where(x == 0, 1e-20, np.pi * x)
    return unary(np.sin, angle) / angle


@function(np.unwrap)
def unwrap(p: Any, *, period: Any = 2 * np.pi) -> Array:
    p = as_array(p)
    if p.ndim != 1 or p.kind is not Float64:
        unsupported("")
    half, steps = _spacing(period) / 2, differences(p)
    wrapped = (steps + half) % period - half
    wrapped = where((wrapped == -half) & (steps > 0), half, wrapped)
    made = copy_of(p, Float64)
    made[1:] += where(abs(steps) < half, 0.0, wrapped - steps).cumsum()
    return made
