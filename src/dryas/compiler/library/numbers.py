"""int and bool, and the machine's arithmetic. Sums, products and comparisons are in `operators`."""

from __future__ import annotations

import operator
import sys
from typing import Any

import numpy as np

from dryas.compiler.lowering.operators import call_method, has_method
from dryas.compiler.lowering.primitives import (
    external,
    folded,
    give_up,
    instruction,
    is_known,
    select,
)
from dryas.compiler.lowering.traps import INEXACT, OVERFLOW
from dryas.compiler.machine import divides_slowly
from dryas.compiler.registry import bounded, implements, methods_of, outlined

LEAST, GREATEST = -(2**63), 2**63 - 1
EXACT = 2**53  # a float holds every int up to here
INFINITY = float("inf")
TENS: Any = (10 ** np.arange(19)).data  # the powers of ten that an int holds
FLOAT_TENS: Any = np.array([float(10**power) for power in range(23)]).data  # and a float, exactly
_FLOATS_DIVIDE_FASTER = divides_slowly()

quotient = instruction(int, "sdiv i64 {0}, {1}")  # towards zero; the divisor is neither 0 nor -1
remainder = instruction(int, "srem i64 {0}, {1}")
unsigned_quotient = instruction(int, "udiv i64 {0}, {1}")
unsigned_remainder = instruction(int, "urem i64 {0}, {1}")
is_below = instruction(bool, "icmp ult i64 {0}, {1}")  # 0 <= a < b, for a b that is not negative
shifted_right = instruction(int, "lshr i64 {0}, {1}")  # with zeros
bits_of = instruction(int, "bitcast double {0} to i64")
float_with_bits = instruction(float, "bitcast i64 {0} to double")
divided = instruction(float, "fdiv double {0}, {1}")
truncated = instruction(int, "fptosi double {0} to i64")  # of a float that is known to fit
floor = external("double llvm.floor.f64(double)")
ceiling = external("double llvm.ceil.f64(double)")
nearest_whole = external("double llvm.rint.f64(double)")  # a tie goes to the even one
magnitude = external("double llvm.fabs.f64(double)")
copysign = external("double llvm.copysign.f64(double, double)")
count_ones = external("i64 llvm.ctpop.i64(i64)")
_count_leading = external("i64 llvm.ctlz.i64(i64, i1)")
_count_trailing = external("i64 llvm.cttz.i64(i64, i1)")
_expect = external("i1 llvm.expect.i1(i1, i1)")
_log2 = folded(lambda power: power.bit_length() - 1)


def is_finite(x: float) -> bool:
    return magnitude(x) < INFINITY


def leading_zeros(bits: int) -> int:
    return _count_leading(bits, False)


def trailing_zeros(bits: int) -> int:
    return _count_trailing(bits, False)


def is_known_power_of_two(n: int) -> bool:
    return is_known(n) and n > 0 and not n & (n - 1)


def usually(test: bool) -> bool:
    """The same, with a hint to keep the other path out of a loop's way."""
    return test if is_known(test) else _expect(test, True)


@methods_of(int, bool)
class Int:
    def __floordiv__(self: Any, other: int) -> Any:
        if is_known_power_of_two(other):
            return self >> _log2(other)
        return _divided_with_remainder(self, other)[0]

    def __mod__(self: Any, other: int) -> Any:
        if is_known_power_of_two(other):
            return self & (other - 1)
        return _divided_with_remainder(self, other)[1]

    def __divmod__(self: Any, other: int) -> Any:
        return _divided_with_remainder(self, other)

    def __truediv__(self: Any, other: int) -> Any:
        if other == 0:
            raise ZeroDivisionError
        if is_known_power_of_two(other) or usually(_is_exact(self) & _is_exact(other)):
            return divided(float(self), float(other))
        return _long_ratio(self, other)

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

    def __invert__(self: Any) -> Any:
        return self ^ -1

    def __int__(self: Any) -> int:
        return to_index(self)

    __index__ = __floor__ = __ceil__ = __trunc__ = conjugate = __int__
    real = numerator = property(__int__)
    imag = property(lambda self: 0)
    denominator = property(lambda self: 1)

    def __round__(self: Any, digits: int | None = None, /) -> int:
        if digits is None or digits >= 0:
            return to_index(self)
        unit = _power(10, -digits)
        whole, rest = divmod(self, unit)
        return (whole + (2 * rest + (whole & 1) > unit)) * unit

    if sys.version_info >= (3, 12):

        def is_integer(self) -> bool:
            return True

    def bit_length(self: Any) -> int:
        return 64 - leading_zeros(unsigned_size(self))

    def bit_count(self: Any) -> int:
        return count_ones(unsigned_size(self))

    def __float__(self: Any) -> float:
        return as_real(self)


@implements(int)
def to_int(value: Any = 0, /, base: Any = NotImplemented) -> Any:
    if base is not NotImplemented:
        return value.parsed_as_int(base)
    return call_method(value, "__int__") if has_method(value, "__int__") else value.parsed_as_int()


@implements(float)
def to_float(value: Any = 0.0, /) -> Any:
    return (
        call_method(value, "__float__")
        if has_method(value, "__float__")
        else value.parsed_as_float()
    )


def as_real(x: float) -> float:
    """As `math` converts its arguments: unlike `float`, it parses nothing."""
    return x


@implements(operator.index)
def to_index(value: int, /) -> int:
    return value


@implements(round)
def rounded(number: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return call_method(number, "__round__")
    return call_method(number, "__round__", ndigits)


@bounded
def _divided_with_remainder(a: int, b: int) -> tuple[int, int]:
    if _FLOATS_DIVIDE_FASTER and not is_known(b) and usually(is_below(a, EXACT) & (b > 0)):
        whole = truncated(divided(float(a), float(b)))  # too far from the next int to round to it
        return whole, a - whole * b
    if b > 0 and a >= 0:
        return unsigned_quotient(a, b), unsigned_remainder(a, b)
    if b == 0:
        raise ZeroDivisionError
    if b == -1:
        return -a, 0
    whole, rest = quotient(a, b), remainder(a, b)
    is_past = (rest != 0) & ((rest ^ b) < 0)
    return whole - is_past, select(is_past, rest + b, rest)


@bounded
def unsigned_size(n: int) -> int:
    """`abs(n)`, in all 64 bits."""
    return select(n < 0, 0 - n, n)


@bounded
def _is_exact(n: int) -> bool:
    return is_below(n + EXACT, 2 * EXACT + 1)


@outlined
@bounded
def _long_ratio(a: int, b: int) -> float:
    """By long division to 55 bits or more, of which the last tells if anything is left."""
    top, bottom = unsigned_size(a), unsigned_size(b)
    if not top or not bottom & (bottom - 1):
        return divided(float(a), float(b))
    if bottom > EXACT:
        give_up(INEXACT)
    whole, rest, scale = unsigned_quotient(top, bottom), unsigned_remainder(top, bottom), 1.0
    while whole < 2 * EXACT:
        shift = min(leading_zeros(whole) - 1, leading_zeros(bottom))
        whole = whole << shift | unsigned_quotient(rest << shift, bottom)
        rest, scale = unsigned_remainder(rest << shift, bottom), scale * float(1 << shift)
    return divided(float(whole | (rest != 0)), select(a ^ b < 0, -scale, scale))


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
