"""The functions of `math` that take a float or two, and are little more than C's."""

from __future__ import annotations

import math
import sys
from typing import Any

from dryas.compiler.library.maths.errors import HAS_FMA, fused
from dryas.compiler.library.maths.floats import fmod
from dryas.compiler.library.maths.powers import c_pow, power, square_root
from dryas.compiler.library.numbers import (
    INFINITY,
    as_real,
    ceiling,
    copysign,
    floor,
    is_finite,
    magnitude,
    usually,
)
from dryas.compiler.lowering.operators import call_method, has_method
from dryas.compiler.lowering.primitives import external, folded, give_up, is_known, scratch, select
from dryas.compiler.registry import implements

_DEGREES_IN_A_RADIAN, _RADIANS_IN_A_DEGREE = 180.0 / math.pi, math.pi / 180.0
_FARTHEST_SHIFT = 5000  # takes any float to zero or to infinity
_LARGEST = sys.float_info.max


def from_libm(name: str) -> Any:
    return external(f"double {name}(double)")


c_exp, c_log, c_sin, c_cos = map(from_libm, ["exp", "log", "sin", "cos"])
c_atan2 = external("double atan2(double, double)")
_c_remainder = external("double remainder(double, double)")
_c_nextafter = external("double nextafter(double, double)")
_c_ldexp = external("double ldexp(double, i32)")
_c_frexp = external("double frexp(double, ptr)", is_pure=False)
_towards_zero = external("double llvm.trunc.f64(double)")
_known_log = folded(math.log)


def _implement(name: str, is_outside: Any = None, *, may_overflow: bool = False) -> None:
    """By C's function of that name. `is_outside(x)` tells if x is outside its domain."""
    function = from_libm(name)

    @implements(getattr(math, name))
    def checked(x: float, /) -> float:
        if is_outside is not None and is_outside(x):
            raise ValueError
        result = function(x)
        if may_overflow and magnitude(result) == INFINITY and is_finite(x):
            raise OverflowError
        return result


for _name in "atan asinh tanh erf erfc cbrt".split():
    _implement(_name)
for _name in "exp exp2 expm1 sinh cosh".split():
    _implement(_name, may_overflow=True)
for _name in "sin cos tan".split():
    _implement(_name, lambda x: magnitude(x) == INFINITY)
for _name in "asin acos".split():
    _implement(_name, lambda x: magnitude(x) > 1.0)
for _name in "log2 log10".split():
    _implement(_name, lambda x: x <= 0.0)
_implement("log1p", lambda x: x <= -1.0)
_implement("acosh", lambda x: x < 1.0)
_implement("atanh", lambda x: magnitude(x) >= 1.0)


@implements(math.sqrt)
def sqrt(x: float, /) -> float:
    if x < 0.0:
        raise ValueError
    return square_root(x)


@implements(math.log)
def log(x: float, base: Any = NotImplemented, /) -> float:
    return _natural_log(x) if base is NotImplemented else _natural_log(x) / _natural_log(base)


def _natural_log(x: float) -> float:
    if x <= 0.0:
        raise ValueError
    return _known_log(x) if is_known(x) else c_log(x)


@implements(math.pow)
def real_power(x: float, y: float, /) -> float:
    return power(x, y, _any_real_power)


def _any_real_power(x: float, y: float) -> float:
    result = c_pow(x, y)
    if not is_finite(result) and is_finite(x) & is_finite(y):
        if (result != result) | (x == 0.0):
            raise ValueError
        raise OverflowError
    return result


@implements(math.atan2)
def atan2(y: float, x: float, /) -> float:
    return c_atan2(y, x)


@implements(math.degrees)
def degrees(x: float, /) -> float:
    return x * _DEGREES_IN_A_RADIAN


@implements(math.radians)
def radians(x: float, /) -> float:
    return x * _RADIANS_IN_A_DEGREE


@implements(math.fabs)
def fabs(x: float, /) -> float:
    return magnitude(x)


@implements(math.copysign)
def with_sign(x: float, y: float, /) -> float:
    if y != y:
        give_up("it takes the sign of a NaN")  # which LLVM does not keep
    return copysign(x, y)


@implements(math.isnan)
def isnan(x: float, /) -> bool:
    return x != x


@implements(math.isinf)
def isinf(x: float, /) -> bool:
    return magnitude(x) == INFINITY


@implements(math.isfinite)
def isfinite(x: float, /) -> bool:
    return is_finite(x)


@implements(math.isclose)
def isclose(a: float, b: float, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    if rel_tol < 0.0 or abs_tol < 0.0:
        raise ValueError
    gap = magnitude(b - a)
    is_near = (gap <= magnitude(rel_tol * b)) | (gap <= magnitude(rel_tol * a)) | (gap <= abs_tol)
    return (a == b) | (is_near & is_finite(a) & is_finite(b))


@implements(math.floor)
def round_down(x: Any, /) -> Any:
    if isinstance(x, float) or not has_method(x, "__floor__"):
        return int(floor(as_real(x)))
    return call_method(x, "__floor__")


@implements(math.ceil)
def round_up(x: Any, /) -> Any:
    if isinstance(x, float) or not has_method(x, "__ceil__"):
        return int(ceiling(as_real(x)))
    return call_method(x, "__ceil__")


@implements(math.trunc)
def trunc(x: Any, /) -> Any:
    return int(as_real(x)) if isinstance(x, float) else call_method(x, "__trunc__")


@implements(math.fmod)
def truncated_remainder(x: float, y: float, /) -> float:
    return _unless_undefined(fmod(x, y), x, y)


@implements(math.remainder)
def nearest_remainder(x: float, y: float, /) -> float:
    rest = _unless_undefined(_c_remainder(x, y), x, y)
    return select(rest == 0.0, copysign(0.0, x), rest)


def _unless_undefined(result: float, x: float, y: float) -> float:
    if result != result and x == x and y == y:
        raise ValueError
    return result


@implements(math.modf)
def modf(x: float, /) -> tuple[float, float]:
    whole = _towards_zero(x)
    return copysign(select(whole == x, 0.0, x - whole), x), whole


@implements(math.frexp)
def frexp(x: float, /) -> tuple[float, int]:
    if not is_finite(x):
        return x, 0
    exponent = scratch("i4", 1)
    return _c_frexp(x, exponent), exponent[0]


@implements(math.ldexp)
def ldexp(x: float, shift: Any, /) -> float:
    if not isinstance(shift, int):
        raise TypeError
    result = _c_ldexp(x, max(-_FARTHEST_SHIFT, min(int(shift), _FARTHEST_SHIFT)))
    if not is_finite(result) and is_finite(x):
        raise OverflowError
    return result


@implements(math.nextafter)
def nextafter(x: float, y: float, /) -> float:
    return _c_nextafter(x, y)


@implements(math.ulp)
def ulp(x: float, /) -> float:
    size = magnitude(x)
    if size < _LARGEST:
        return _c_nextafter(size, INFINITY) - size
    return size - _c_nextafter(size, 0.0) if size == _LARGEST else size


if sys.version_info >= (3, 13) and HAS_FMA:

    @implements(math.fma)
    def fma(x: float, y: float, z: float, /) -> float:
        if not usually(is_finite(result := fused(x, y, z))):
            give_up("the result is not finite")
        return result
