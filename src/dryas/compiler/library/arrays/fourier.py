"""Fourier transforms, by NumPy's own pocketfft."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.arrays.joining import roll_along
from dryas.compiler.library.arrays.layouts import (
    MISFIT,
    ODD_LAYOUT,
    allocated,
    is_by_columns,
    padded,
)
from dryas.compiler.library.arrays.making import as_array, axis_length
from dryas.compiler.library.arrays.ndarray import (
    Array,
    array_of,
    as_kind,
    axes_between,
    function,
    lone,
)
from dryas.compiler.library.arrays.reductions import axis_from, axis_last, replaced
from dryas.compiler.library.arrays.routines import routine, run
from dryas.compiler.library.arrays.scalars import Complex128, Float32, Float64
from dryas.compiler.library.maths.powers import square_root
from dryas.compiler.lowering.primitives import accumulated, folded, give_up, unsupported

_is_named = folded(lambda name, *names: name in names)


@folded
def _scaling(norm: Any, is_forward: bool) -> float:
    """The power of the length by which the result is divided."""
    forward = {None: 0.0, "backward": 0.0, "ortho": 0.5, "forward": 1.0}[norm]
    return forward if is_forward else 1.0 - forward


def _transformed(name: Any, a: Any, n: Any, axis: Any, norm: Any) -> Array:
    a = as_array(a)
    if a.kind is Float32 or a.ndim > 2:
        unsupported("")
    along = axis_from(axis, a.ndim)
    count = a.shape[along] if n is None else axis_length(n)
    if _is_named(name, "irfft") and n is None:
        count = 2 * (count - 1)
    if count < 1 or a.size == 0:
        give_up(MISFIT)
    if a.ndim == 2 and (min(a.shape) == 1 or 0 in a.layout.strides):
        give_up(ODD_LAYOUT)
    kind, length = Float64 if _is_named(name, "irfft") else Complex128, count
    if not _is_named(name, "rfft"):
        a, loop = as_kind(a, Complex128), routine(name, Complex128, Float64)
    else:
        even, odd = (
            routine("rfft_n_even", Float64, Float64),
            routine("rfft_n_odd", Float64, Float64),
        )
        a, loop, length = as_kind(a, Float64), odd if count & 1 else even, count // 2 + 1
    shape = replaced(a.shape, along, length)
    made = array_of(kind, allocated(shape, kind.width, is_by_columns(a.layout)))
    power = _scaling(norm, _is_named(name, "fft", "rfft"))
    factor = 1.0 / square_root(float(count)) if power == 0.5 else 1.0 / count if power else 1.0
    source, target = padded(axis_last(a, along).layout, 2), padded(axis_last(made, along).layout, 2)
    run(
        loop,
        (source.address, lone(factor, Float64).address, target.address),
        (source.shape[0], source.shape[1], length),
        (source.strides[0], 0, target.strides[0], source.strides[1], target.strides[1]),
    )
    return made


def _define(name: str) -> None:
    def transform(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Array:
        return _transformed(name, a, n, axis, norm)

    function(getattr(np.fft, name))(transform)


for _name in ("fft", "ifft", "rfft", "irfft"):
    _define(_name)


@function(np.fft.fft2)
def transform_of_plane(a: Any, *, norm: Any = None) -> Array:
    return _transformed("fft", _transformed("fft", a, None, -1, norm), None, -2, norm)


@function(np.fft.ifft2)
def inverse_of_plane(a: Any, *, norm: Any = None) -> Array:
    return _transformed("ifft", _transformed("ifft", a, None, -1, norm), None, -2, norm)


@function(np.fft.rfft2)
def transform_of_real_plane(a: Any, *, norm: Any = None) -> Array:
    return _transformed("fft", _transformed("rfft", a, None, -1, norm), None, -2, norm)


def _shifted(shift: Any, x: Any, axes: Any) -> Any:
    x = as_array(x)
    if x.ndim == 0:
        unsupported("")
    return accumulated(shift, x, axes_between(0, x.ndim)) if axes is None else shift(x, axes)


def _half_forwards(a: Array, axis: Any) -> Array:
    return roll_along(a, a.shape[axis] // 2, axis)


def _half_backwards(a: Array, axis: Any) -> Array:
    return roll_along(a, -(a.shape[axis] // 2), axis)


@function(np.fft.fftshift)
def centred(x: Any, axes: Any = None) -> Any:
    return _shifted(_half_forwards, x, axes)


@function(np.fft.ifftshift)
def uncentred(x: Any, axes: Any = None) -> Any:
    return _shifted(_half_backwards, x, axes)
