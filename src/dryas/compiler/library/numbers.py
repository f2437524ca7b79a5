"""int, bool and float. Sums, products, bits and comparisons are single instructions, in `operators`."""

from __future__ import annotations

from typing import Any

from dryas.compiler.lowering.operators import OVERFLOW, call_method, has_method
from dryas.compiler.lowering.primitives import (
    external,
    folded,
    give_up,
    instruction,
    is_known,
    select,
)
from dryas.compiler.registry import bounded, implements, methods_of, outlined

LEAST, GREATEST = -(2**63), 2**63 - 1
EXACT = 2**53  # a float holds every int up to here

quotient = instruction(int, "sdiv i64 {0}, {1}")  # towards zero; the divisor is neither 0 nor -1
remainder = instruction(int, "srem i64 {0}, {1}")
unsigned_quotient = instruction(int, "udiv i64 {0}, {1}")
unsigned_remainder = instruction(int, "urem i64 {0}, {1}")
is_below = instruction(bool, "icmp ult i64 {0}, {1}")  # 0 <= a < b, for a b that is not negative
shifted_right = instruction(int, "lshr i64 {0}, {1}")  # with zeros
bits_of = instruction(int, "bitcast double {0} to i64")
float_with_bits = instruction(float, "bitcast i64 {0} to double")
divided = instruction(float, "fdiv double {0}, {1}")
_truncated = instruction(int, "fptosi double {0} to i64")
_negated = instruction(float, "fneg double {0}")
floor = external("double llvm.floor.f64(double)")
magnitude = external("double llvm.fabs.f64(double)")
copysign = external("double llvm.copysign.f64(double, double)")
_fmod = external("double fmod(double, double)")
_log2 = folded(lambda power: power.bit_length() - 1)
c_pow = external("double pow(double, double)")


def is_finite(x: float) -> bool:
    return bool(magnitude(x) < float("inf"))


@methods_of(int, bool)
class Int:
    def __floordiv__(self: Any, other: int) -> Any:
        if is_known(other) and other > 0 and not other & (other - 1):
            return self >> _log2(other)
        return _divided_with_remainder(self, other)[0]

    def __mod__(self: Any, other: int) -> Any:
        if is_known(other) and other > 0 and not other & (other - 1):
            return self & (other - 1)
        return _divided_with_remainder(self, other)[1]

    def __divmod__(self: Any, other: int) -> Any:
        return _divided_with_remainder(self, other)

    def __truediv__(self: Any, other: int) -> Any:
        if other == 0:
            raise ZeroDivisionError
        if not (-EXACT <= self <= EXACT and -EXACT <= other <= EXACT):
            give_up("an integer is too large for a float")
        return divided(float(self), float(other))

    def __pow__(self: Any, other: int) -> Any:
        if is_known(other) and 1 < other < 5:
            return self * self * (1 if other == 2 else self if other == 3 else self * self)
        return float(self) ** other if other < 0 else _power(self, other)

    @bounded
    def __lshift__(self: Any, other: int) -> Any:
        if other < 0:
            raise ValueError
        if other > 63 or (self << other) >> other != self:
            give_up(OVERFLOW)
        return self << other

    @bounded
    def __rshift__(self: Any, other: int) -> Any:
        if other < 0:
            raise ValueError
        return self >> select(other > 63, 63, other)

    def __neg__(self: Any) -> Any:
        return 0 - self

    def __pos__(self: Any) -> Any:
        return self + 0

    def __abs__(self: Any) -> Any:
        return select(self < 0, 0 - self, self + 0)

    def __invert__(self: int) -> Any:
        return self ^ -1

    def __int__(self: int) -> int:
        return self

    __index__ = __int__

    def __float__(self: float) -> float:
        return self

    def require_an_exact_comparison(self: Any, x: float, y: float) -> None:
        """Rounding keeps the order of an int and a float, but may make them equal."""
        if x == y and not -EXACT <= self <= EXACT:
            give_up("an integer is too large for a float")


@methods_of(float)
class Float:
    def __truediv__(self: Any, other: float) -> Any:
        if other == 0.0:
            raise ZeroDivisionError
        return divided(self, other)

    def __mod__(self: Any, other: float) -> Any:
        return _floats_with_remainder(self, other)[1]

    def __floordiv__(self: Any, other: float) -> Any:
        return _floats_with_remainder(self, other)[0]

    def __divmod__(self: Any, other: float) -> Any:
        return _floats_with_remainder(self, other)

    def __pow__(self: Any, other: float) -> Any:
        result = c_pow(self, other)
        if not is_finite(result) and is_finite(self) and is_finite(other):
            if self == 0.0:
                raise ZeroDivisionError
            if self < 0.0 and other != floor(other):
                give_up("a power is complex")
            raise OverflowError
        return result

    def __neg__(self: Any) -> Any:
        return _negated(self)

    def __pos__(self: Any) -> Any:
        return self

    __float__ = __pos__

    def __abs__(self: Any) -> Any:
        return magnitude(self)

    def __int__(self: Any) -> Any:
        if not magnitude(self) < 2.0**63:
            if self != self:
                raise ValueError
            if not is_finite(self):
                raise OverflowError
            give_up(OVERFLOW)
        return _truncated(self)


@implements(int)
def to_int(value: Any = 0, /) -> Any:
    return call_method(value, "__int__") if has_method(value, "__int__") else value.parsed_as_int()


@implements(float)
def to_float(value: Any = 0.0, /) -> Any:
    return (
        call_method(value, "__float__")
        if has_method(value, "__float__")
        else value.parsed_as_float()
    )


@bounded
def _divided_with_remainder(a: int, b: int) -> tuple[int, int]:
    if b > 0 and a >= 0:
        return unsigned_quotient(a, b), unsigned_remainder(a, b)
    if b == 0:
        raise ZeroDivisionError
    if b == -1:
        return -a, 0
    whole, rest = quotient(a, b), remainder(a, b)
    is_past = (rest != 0) & ((rest ^ b) < 0)
    return whole - is_past, select(is_past, rest + b, rest)


@outlined
def _power(base: int, exponent: int) -> int:
    result = 1
    while True:
        if exponent & 1:
            result *= base
        exponent >>= 1
        if not exponent:
            return result
        base *= base


def _floats_with_remainder(a: float, b: float) -> tuple[float, float]:
    if b == 0.0:
        raise ZeroDivisionError
    rest = _fmod(a, b)
    whole = divided(a - rest, b)
    if rest == 0.0:
        rest = copysign(0.0, b)
    elif (b < 0.0) != (rest < 0.0):
        whole, rest = whole - 1.0, rest + b
    if whole == 0.0:
        return copysign(0.0, divided(a, b)), rest
    lower = floor(whole)
    return (lower + 1.0 if whole - lower > 0.5 else lower), rest
