"""`cmath`. Its special cases, near the ends of a float's range and beyond, are left to Python."""

from __future__ import annotations

import cmath
import math
from typing import Any

from dryas.compiler.library.maths.angles import cosine_and_sine
from dryas.compiler.library.maths.complexes import (
    NOT_FINITE,
    Complex,
    as_complex,
    c_hypot,
    finite,
    turned,
)
from dryas.compiler.library.maths.elementary import c_atan2, c_exp, c_log
from dryas.compiler.library.maths.errors import require_separate_roundings
from dryas.compiler.library.maths.powers import square_root
from dryas.compiler.library.numbers import copysign, divided, is_finite, magnitude
from dryas.compiler.lowering.primitives import give_up
from dryas.compiler.registry import implements, outlined

_LARGEST_EXPONENT = 700.0
_LOG_OF_TEN = math.log(10.0)


@implements(cmath.phase)
def phase(z: Any, /) -> float:
    z = finite(as_complex(z))
    if (angle := c_atan2(z.imag, z.real)) == 0.0 and z.imag != 0.0:
        give_up("an angle is too small for a float")  # on which some versions raise
    return angle


@implements(cmath.polar)
def polar(z: Any, /) -> tuple[float, float]:
    return abs(as_complex(z)), phase(z)


@implements(cmath.rect)
def rect(r: float, phi: float, /) -> Complex:
    return finite(turned(r, phi))


@implements(cmath.exp)
def exp(z: Any, /) -> Complex:
    z = _of_moderate_growth(z)
    return turned(c_exp(z.real), z.imag)


@implements(cmath.sqrt)
@outlined
def sqrt(z: Any, /) -> Complex:
    if not (z := as_complex(z)):
        return Complex(0.0, z.imag)
    x, y = _sizes(z)
    larger = 2.0 * square_root(x / 8.0 + c_hypot(x / 8.0, y / 8.0))
    smaller = divided(y, 2.0 * larger)
    real, imag = (larger, smaller) if z.real >= 0.0 else (smaller, larger)
    return Complex(real, copysign(imag, z.imag))


@implements(cmath.log)
def log(z: Any, base: Any = NotImplemented, /) -> Complex:
    if base is NotImplemented:
        return _natural_log(as_complex(z))
    if not (divisor := _natural_log(as_complex(base))):
        give_up("the base of a logarithm is 1")
    return _natural_log(as_complex(z)) / divisor


@implements(cmath.log10)
def log10(z: Any, /) -> Complex:
    natural = _natural_log(as_complex(z))
    return Complex(natural.real / _LOG_OF_TEN, natural.imag / _LOG_OF_TEN)


@outlined
def _natural_log(z: Complex) -> Complex:
    require_separate_roundings()
    x, y = _sizes(z)
    if not 0.71 <= (radius := c_hypot(x, y)) <= 1.73:
        return Complex(c_log(radius), phase(z))
    larger, smaller = max(x, y), min(x, y)
    return Complex(math.log1p((larger - 1.0) * (larger + 1.0) + smaller * smaller) / 2.0, phase(z))


@implements(cmath.cosh)
def cosh(z: Any, /) -> Complex:
    z = _of_moderate_growth(z)
    cosine, sine = cosine_and_sine(z.imag)
    return Complex(cosine * math.cosh(z.real), sine * math.sinh(z.real))


@implements(cmath.sinh)
def sinh(z: Any, /) -> Complex:
    z = _of_moderate_growth(z)
    cosine, sine = cosine_and_sine(z.imag)
    return Complex(cosine * math.sinh(z.real), sine * math.cosh(z.real))


@implements(cmath.tanh)
def tanh(z: Any, /) -> Complex:
    require_separate_roundings()
    z = _of_moderate_growth(z)
    x, y, secant = math.tanh(z.real), math.tan(z.imag), 1.0 / math.cosh(z.real)
    scale = 1.0 + (x * y) * (x * y)
    return Complex(x * (1.0 + y * y) / scale, y / scale * secant * secant)


@implements(cmath.cos)
def cos(z: Any, /) -> Complex:
    return cosh(_times_i(z))


@implements(cmath.sin)
def sin(z: Any, /) -> Complex:
    return _over_i(sinh(_times_i(z)))


@implements(cmath.tan)
def tan(z: Any, /) -> Complex:
    return _over_i(tanh(_times_i(z)))


@implements(cmath.isfinite)
def isfinite(z: Complex | float, /) -> bool:
    return is_finite(z.real) & is_finite(z.imag)


@implements(cmath.isinf)
def isinf(z: Complex | float, /) -> bool:
    return math.isinf(z.real) | math.isinf(z.imag)


@implements(cmath.isnan)
def isnan(z: Complex | float, /) -> bool:
    return math.isnan(z.real) | math.isnan(z.imag)


@implements(cmath.isclose)
def isclose(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    if rel_tol < 0.0 or abs_tol < 0.0:
        raise ValueError
    a, b = as_complex(a), as_complex(b)
    gap = abs(a - b)
    return bool(a == b or gap <= rel_tol * abs(b) or gap <= rel_tol * abs(a) or gap <= abs_tol)


def _times_i(z: Complex | float) -> Complex:
    return Complex(-z.imag, z.real)


def _over_i(z: Complex) -> Complex:
    return Complex(z.imag, -z.real)


def _of_moderate_growth(z: Complex | float) -> Complex:
    if not (magnitude(z.real) <= _LARGEST_EXPONENT) & is_finite(z.imag):
        give_up(NOT_FINITE)
    return as_complex(z)


def _sizes(z: Complex) -> tuple[float, float]:
    x, y = magnitude(z.real), magnitude(z.imag)
    if not 1e-300 < x + y < 1e300:
        give_up("a complex number is zero, tiny or huge")
    return x, y
