"""The parts of complex numbers, which real ones have too."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.arrays.layouts import Layout
from dryas.compiler.library.arrays.making import as_array, as_dtype, as_numpy, zeros_like
from dryas.compiler.library.arrays.ndarray import FROZEN, Array, array_of, function
from dryas.compiler.library.arrays.scalars import Bool, Float64, Scalar, kind_of, number_in
from dryas.compiler.library.arrays.ufuncs import applied, as_operand
from dryas.compiler.lowering.primitives import unsupported


def _part(a: Array, offset: int) -> Array:
    layout = Layout(a.layout.address + offset, a.shape, a.layout.strides)
    return array_of(Float64, layout, a.source)


@function(np.real)
def real_part(val: Any) -> Any:
    z = as_operand(val)
    if not isinstance(z, (Array, Scalar)):
        return z.real
    if not kind_of(z).is_complex:
        return z
    return _part(z, 0) if isinstance(z, Array) else Float64(number_in(z).real)


@function(np.imag)
def imaginary_part(val: Any) -> Any:
    z = as_operand(val)
    if not isinstance(z, (Array, Scalar)):
        return z.imag
    if kind_of(z).is_complex:
        return _part(z, 8) if isinstance(z, Array) else Float64(number_in(z).imag)
    if not isinstance(z, Array):
        return as_dtype(0, kind_of(z))
    return array_of(z.kind, zeros_like(z).layout, FROZEN) if z.ndim == 1 else unsupported("")


def conjugate(z: Any) -> Any:
    if kind_of(z) is Bool:
        unsupported("")
    return applied(np.conjugate, z) if kind_of(z).is_complex else z


for _cls in (Array, Scalar):
    for _name, _member in [
        ("real", property(real_part)),
        ("imag", property(imaginary_part)),
        ("conj", conjugate),
        ("conjugate", conjugate),
    ]:
        setattr(_cls, _name, _member)


@function(np.angle)
def angle(z: Any, deg: Any = False) -> Any:
    z = as_numpy(z)
    imaginary = imaginary_part(z) if kind_of(z).is_complex else 0
    radians = applied(np.arctan2, imaginary, real_part(z))
    return radians * (180 / np.pi) if deg else radians


@function(np.isreal)
def is_real(x: Any) -> Any:
    return imaginary_part(x) == 0


@function(np.iscomplexobj)
def is_complex(x: Any) -> bool:
    return as_array(x).kind.is_complex
