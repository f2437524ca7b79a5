"""float."""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.maths.errors import HAS_FMA, fused, product_and_error, shortfall
from dryas.compiler.library.maths.powers import c_pow, power
from dryas.compiler.library.numbers import (
    FLOAT_TENS,
    INFINITY,
    ceiling,
    copysign,
    divided,
    floor,
    is_finite,
    magnitude,
    nearest_whole,
    truncated,
    usually,
)
from dryas.compiler.lowering.primitives import external, give_up, instruction, select
from dryas.compiler.lowering.traps import OVERFLOW
from dryas.compiler.registry import methods_of, outlined

_MOST_DIGITS = len(FLOAT_TENS) - 1
_TOO_MANY_DIGITS = "it rounds to too many digits"

_negated = instruction(float, "fneg double {0}")
_c_fmod = external("double fmod(double, double)")


@methods_of(float)
class Float:
    def __truediv__(self: Any, other: float) -> Any:
        if other == 0.0:
            raise ZeroDivisionError
        return divided(self, other)

    def __mod__(self: Any, other: float) -> Any:
        if other == 0.0:
            raise ZeroDivisionError
        rest = fmod(self, other)
        wrapped = select((other < 0.0) != (rest < 0.0), rest + other, rest)
        return select(rest == 0.0, copysign(0.0, other), wrapped)

    def __floordiv__(self: Any, other: float) -> Any:
        return _divided_with_remainder(self, other)[0]

    def __divmod__(self: Any, other: float) -> Any:
        return _divided_with_remainder(self, other)

    def __pow__(self: Any, other: float) -> Any:
        return power(self, other, _any_power)

    def __neg__(self: Any) -> Any:
        return _negated(self)

    def __pos__(self: Any) -> Any:
        return self

    __float__ = conjugate = __pos__
    real = property(__pos__)
    imag = property(lambda self: 0.0)

    def __abs__(self: Any) -> Any:
        return magnitude(self)

    def __int__(self: Any) -> Any:
        if not magnitude(self) < 2.0**63:
            if self != self:
                raise ValueError
            if not is_finite(self):
                raise OverflowError
            give_up(OVERFLOW)
        return truncated(self)

    __trunc__ = __int__

    def __floor__(self: Any) -> int:
        return int(floor(self))

    def __ceil__(self: Any) -> int:
        return int(ceiling(self))

    def __round__(self: Any, digits: int | None = None, /) -> Any:
        if digits is None:
            return int(nearest_whole(self))
        return _to_decimals(self, digits) if digits >= 0 else _to_tens(self, -digits)

    def is_integer(self: Any) -> bool:
        return self - floor(self) == 0.0


def fmod(a: float, b: float) -> float:
    """C's, which in many a libm takes a step for each bit of the quotient."""
    dividend, divisor = magnitude(a), magnitude(b)
    whole = floor(divided(dividend, divisor))
    if HAS_FMA and usually((whole < 2.0**52) & (divisor < INFINITY)):
        rest = fused(-whole, divisor, dividend)  # exact, though `whole` may be one too many
        return copysign(select(rest < 0.0, rest + divisor, rest), a)
    return _c_fmod(a, b)


def _any_power(x: float, exponent: float) -> float:
    result = c_pow(x, exponent)
    if not is_finite(result) and is_finite(x) & is_finite(exponent):
        if x == 0.0:
            raise ZeroDivisionError
        if exponent != floor(exponent) and x < 0.0:
            give_up("a power is complex")
        raise OverflowError
    return result


def _divided_with_remainder(a: float, b: float) -> tuple[float, float]:
    if b == 0.0:
        raise ZeroDivisionError
    rest = fmod(a, b)
    whole = divided(a - rest, b)
    if rest == 0.0:
        rest = copysign(0.0, b)
    elif (b < 0.0) != (rest < 0.0):
        whole, rest = whole - 1.0, rest + b
    if whole == 0.0:
        return copysign(0.0, divided(a, b)), rest
    lower = floor(whole)
    return (lower + 1.0 if whole - lower > 0.5 else lower), rest


@outlined
def _to_decimals(x: float, digits: int) -> float:
    """Python rounds the exact value in decimal. One division reads that back as `float` would."""
    scale = FLOAT_TENS[select(digits > _MOST_DIGITS, _MOST_DIGITS, digits)]
    scaled, error = product_and_error(x, scale)
    if not 0.0 < magnitude(scaled) < 2.0**53:  # such digits are finer than the float's own
        return x
    if digits > _MOST_DIGITS:
        give_up(_TOO_MANY_DIGITS)
    return divided(_nearest_with(scaled, error), scale)


@outlined
def _to_tens(x: float, zeros: int) -> float:
    if not is_finite(x):
        return x
    if zeros > _MOST_DIGITS or not magnitude(divided(x, FLOAT_TENS[zeros])) < 2.0**52:
        give_up(_TOO_MANY_DIGITS)
    scale = FLOAT_TENS[zeros]
    scaled = divided(x, scale)
    return _nearest_with(scaled, shortfall(x, scaled, scale)) * scale


def _nearest_with(x: float, error: float) -> float:
    """What looks like a tie is settled by the sign of the error in it."""
    whole = nearest_whole(x)
    if magnitude(whole - x) == 0.5 and error != 0.0:
        return copysign(x + copysign(0.5, error), x)
    return whole
