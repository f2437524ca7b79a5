"""complex."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from dryas.columns.kinds import Column, Numbers, Objects
from dryas.columns.records import Records, Shape
from dryas.compiler.library.equality import hash_of, scrambled
from dryas.compiler.library.maths.angles import cosine_and_sine
from dryas.compiler.library.maths.elementary import c_atan2, c_exp, c_log
from dryas.compiler.library.maths.errors import require_separate_roundings
from dryas.compiler.library.maths.powers import c_pow
from dryas.compiler.library.numbers import (
    as_real,
    divided,
    floor,
    is_finite,
    magnitude,
    truncated,
    usually,
)
from dryas.compiler.lowering.operators import has_method
from dryas.compiler.lowering.primitives import (
    accumulated,
    external,
    folded,
    give_up,
    is_known,
    unsupported,
)
from dryas.compiler.registry import Immutable, bounded, implements, outlined, stands_for, travels

NOT_FINITE = "a complex number is huge, or not finite"

# From 3.14 on, as in C, a real operand has no imaginary zero, and infinities outlast NaNs.
_FOLLOWS_C = sys.version_info >= (3, 14)
_MOST_FACTORS = 100  # in a power that is worked out by multiplying

c_hypot = external("double hypot(double, double)")
_bits = folded(lambda n: tuple(bit == "1" for bit in reversed(f"{int(abs(n)):b}")))
_is_a_count = folded(lambda n: 0 < abs(n) <= _MOST_FACTORS and n % 1 == 0)


def _to_pairs(column: Column) -> Column:
    numbers = np.fromiter(column, np.complex128, len(column))
    return Records(Shape(tuple), [Numbers(numbers.real), Numbers(numbers.imag)], len(column))


def _from_pairs(pairs: Any) -> Column:
    numbers = np.empty(len(pairs), np.complex128)
    numbers.real, numbers.imag = pairs.field(0).array, pairs.field(1).array
    return Objects(numbers.tolist())


@travels(_to_pairs, _from_pairs)
@stands_for(complex)
class Complex(Immutable):
    real: float
    imag: float

    def plain(self) -> tuple[float, float]:
        return self.real, self.imag

    @staticmethod
    def of_plain(parts: Any) -> Complex:
        return Complex(*parts)

    def __add__(self, other: Complex | float) -> Complex:
        if isinstance(other, Complex):
            return Complex(self.real + other.real, self.imag + other.imag)
        return Complex(self.real + other, self.imag if _FOLLOWS_C else self.imag + 0.0)

    def __sub__(self, other: Complex | float) -> Complex:
        return Complex(self.real - other.real, self.imag - other.imag)

    def __rsub__(self, other: float) -> Complex:
        return Complex(other - self.real, -self.imag if _FOLLOWS_C else 0.0 - self.imag)

    def __mul__(self, other: Complex | float) -> Complex:
        if _FOLLOWS_C and isinstance(other, float):
            return Complex(self.real * other, self.imag * other)
        require_separate_roundings()
        a, b, c, d = self.real, self.imag, other.real, other.imag
        return _unless_undefined(a * c - b * d, a * d + b * c)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Complex | float) -> Complex:
        if _FOLLOWS_C and isinstance(other, float):
            return Complex(self.real / other, self.imag / other)
        return _quotient(self, Complex(other.real, other.imag))

    def __rtruediv__(self, other: float) -> Complex:
        return _quotient(other if _FOLLOWS_C else Complex(other, 0.0), self)

    def __pow__(self, other: Complex | float) -> Complex:
        if isinstance(other, float) and is_known(other) and _is_a_count(other):
            product, _ = accumulated(_with_bit, (_EMPTY_PRODUCT, self), _bits(other))
            return finite(_signed(other, product))
        return finite(_power(self, Complex(other.real, other.imag)))

    def __rpow__(self, other: float) -> Complex:
        return finite(_power(Complex(other, 0.0), self))

    def __neg__(self) -> Complex:
        return Complex(-self.real, -self.imag)

    def __pos__(self) -> Complex:
        return self

    def conjugate(self) -> Complex:
        return Complex(self.real, -self.imag)

    def require_a_finite_radius(self) -> None:
        if not usually(magnitude(self.real) + magnitude(self.imag) < 2.0**1023):
            give_up(NOT_FINITE)

    def __abs__(self) -> float:
        self.require_a_finite_radius()
        return c_hypot(self.real, self.imag)

    def __bool__(self) -> bool:
        return (self.real != 0.0) | (self.imag != 0.0)

    def __eq__(self, other: Any) -> Any:
        if isinstance(other, (Complex, int)) or type(other) is float:
            return (self.real == other.real) & (self.imag == other.imag)
        if has_method(other, "__float__"):
            unsupported("it compares a complex number with another kind of number")
        return NotImplemented

    @bounded
    def __hash__(self) -> int:
        return hash_of(self.real) + scrambled(hash_of(self.imag))


@implements(complex)
def new_complex(real: Any = 0.0, imag: Any = NotImplemented) -> Complex:
    return as_complex(real) if imag is NotImplemented else Complex(as_real(real), as_real(imag))


def as_complex(number: Any) -> Complex:
    own: Any = number.item() if isinstance(number, np.complex128) else number
    return _complex_from(own)


def _complex_from(number: Complex | float) -> Complex:
    return Complex(number.real, number.imag)


def finite(z: Complex) -> Complex:
    if not usually(is_finite(z.real) & is_finite(z.imag)):
        give_up(NOT_FINITE)
    return z


def _unless_undefined(real: float, imag: float) -> Complex:
    if _FOLLOWS_C and not usually(real == real) and imag != imag:
        give_up(NOT_FINITE)
    return Complex(real, imag)


def _quotient(top: Complex | float, bottom: Complex) -> Complex:
    """Smith's method, which first divides by the larger part of the bottom."""
    require_separate_roundings()
    is_real = isinstance(top, float)
    a, b, c, d = top.real, top.imag, bottom.real, bottom.imag
    if magnitude(c) >= magnitude(d):
        ratio = d / c
        scale = c + d * ratio
        real, imag = (a, -a * ratio) if is_real else (a + b * ratio, b - a * ratio)
    else:
        ratio = divided(c, d)
        scale = c * ratio + d
        real, imag = (a * ratio, -a) if is_real else (a * ratio + b, b * ratio - a)
    return _unless_undefined(divided(real, scale), divided(imag, scale))


def _with_bit(so_far: Any, bit: bool) -> Any:
    """The product, which is None while it has no factor; and the factor for the next bit."""
    product, factor = so_far
    if bit:
        product = factor if product is None else product * factor
    return product, factor * factor


def _signed(exponent: float, product: Any) -> Complex:
    if product is None:
        return _ONE
    return _quotient(_DIVIDEND, product) if exponent < 0.0 else product


@outlined
def _power(base: Complex, exponent: Complex) -> Complex:
    x, y = exponent.real, exponent.imag
    if y == 0.0 and x == floor(x) and magnitude(x) <= _MOST_FACTORS:
        so_far, bits = (_EMPTY_PRODUCT, base), truncated(magnitude(x))
        while bits:
            so_far, bits = _with_bit(so_far, bits & 1 == 1), bits >> 1
        return _signed(x, so_far[0])
    if not base:
        if y != 0.0 or x < 0.0:
            raise ZeroDivisionError
        return Complex(0.0, 0.0)
    radius, angle = abs(base), c_atan2(base.imag, base.real)
    length, phase = c_pow(radius, x), angle * x
    if y != 0.0:
        if not is_finite(growth := c_exp(angle * y if _POWERS_DIVIDE else -angle * y)):
            give_up(NOT_FINITE)
        length = divided(length, growth) if _POWERS_DIVIDE else length * growth
        phase += y * c_log(radius)
    return turned(length, phase)


def turned(length: float, angle: float) -> Complex:
    cosine, sine = cosine_and_sine(angle)
    return Complex(length * cosine, length * sine)


_ONE = Complex(1.0, 0.0)
# These details, which decide a last bit or the sign of a zero, are learnt from this Python.
_EMPTY_PRODUCT = _ONE if str((complex(-0.0, -1.0) ** 1).real) == "0.0" else None
_DIVIDEND = _ONE if str(((1 + 0j) ** -1).imag) == "0.0" else 1.0
_POWERS_DIVIDE = all((1j ** (n * 1j)).real == 1 / math.exp(math.pi / 2 * n) for n in range(1, 30))
