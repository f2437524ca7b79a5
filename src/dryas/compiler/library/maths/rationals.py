"""`Fraction`, while its numerator and its denominator fit in 64 bits."""

from __future__ import annotations

import math
import operator
import sys
from fractions import Fraction
from typing import Any

from dryas.compiler.library.maths.wide import product_modulo
from dryas.compiler.lowering.primitives import give_up, unsupported
from dryas.compiler.registry import Immutable, implements, outlined, stands_for, travels_by_value

_MODULUS = sys.hash_info.modulus


def _of_pair(pair: tuple[int, int]) -> Fraction:
    return Fraction(*pair)


def _arithmetic(exact: Any, rounded: Any) -> Any:
    """A method and its reflection. With a float, a fraction becomes a float."""

    def method(a: Any, b: Any) -> Any:
        if type(a) is float or type(b) is float:
            return rounded(float(a), float(b))
        return exact(_as_ratio(a), _as_ratio(b))

    return method, lambda self, other: method(other, self)


def _comparison(compare: Any) -> Any:
    def method(self: Ratio, other: Any) -> Any:
        if other is None or isinstance(other, (str, tuple)):
            return NotImplemented
        if type(other) is float and float(self) != other:  # rounding keeps the order
            return compare(float(self), other)
        other = new_ratio(other)
        return compare(self.numerator * other.denominator, other.numerator * self.denominator)

    return method


@outlined
def _lowest(top: int, bottom: int) -> Ratio:
    if not bottom:
        raise ZeroDivisionError
    common = math.gcd(top, bottom) * (-1 if bottom < 0 else 1)
    return Ratio(top // common, bottom // common)


@outlined
def _sum(a: Ratio, b: Ratio) -> Ratio:
    bottom = math.lcm(a.denominator, b.denominator)
    tops = a.numerator * (bottom // a.denominator), b.numerator * (bottom // b.denominator)
    return _lowest(tops[0] + tops[1], bottom)


@outlined
def _product(a: Ratio, b: Ratio) -> Ratio:
    """Cancelling across first keeps the products small."""
    c, d = _lowest(a.numerator, b.denominator), _lowest(b.numerator, a.denominator)
    return Ratio(c.numerator * d.numerator, c.denominator * d.denominator)


def _quotient(a: Ratio, b: Ratio) -> Ratio:
    return _product(a, _lowest(b.denominator, b.numerator))


def _floored(a: Ratio, b: Ratio) -> int:
    return math.floor(_quotient(a, b))


@travels_by_value(Fraction.as_integer_ratio, _of_pair)
@stands_for(Fraction)
class Ratio(Immutable):
    numerator: int
    denominator: int

    __add__, __radd__ = _arithmetic(_sum, operator.add)
    __sub__, __rsub__ = _arithmetic(lambda a, b: _sum(a, -b), operator.sub)
    __mul__, __rmul__ = _arithmetic(_product, operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(_quotient, operator.truediv)
    __floordiv__, __rfloordiv__ = _arithmetic(_floored, operator.floordiv)
    __mod__, __rmod__ = _arithmetic(lambda a, b: a - b * _floored(a, b), operator.mod)
    __eq__, __lt__, __le__, __gt__, __ge__ = map(
        _comparison, (operator.eq, operator.lt, operator.le, operator.gt, operator.ge)
    )

    def as_integer_ratio(self) -> tuple[int, int]:
        return self.numerator, self.denominator

    plain = as_integer_ratio

    @staticmethod
    def of_plain(pair: Any) -> Ratio:
        return Ratio(pair[0] + 0, pair[1] + 0)

    def __pow__(self, power: Any) -> Ratio:
        if type(power) is not int:
            unsupported("")
        base = _lowest(self.denominator, self.numerator) if power < 0 else self
        return Ratio(int(base.numerator ** abs(power)), int(base.denominator ** abs(power)))

    def __neg__(self) -> Ratio:
        return Ratio(-self.numerator, self.denominator)

    def __abs__(self) -> Ratio:
        return Ratio(abs(self.numerator), self.denominator)

    def __bool__(self) -> bool:
        return self.numerator != 0

    def __float__(self) -> float:
        return self.numerator / self.denominator

    def __floor__(self) -> int:
        return self.numerator // self.denominator

    def __ceil__(self) -> int:
        return -math.floor(-self)

    def __int__(self) -> int:
        return math.ceil(self) if self.numerator < 0 else math.floor(self)

    __trunc__ = __int__

    def __round__(self) -> int:
        whole, rest = divmod(self.numerator, self.denominator)
        return whole + (2 * rest + (whole & 1) > self.denominator)

    def __hash__(self) -> int:
        if self.denominator % _MODULUS == 0:
            give_up("only Python can hash such a value")
        inverse = pow(self.denominator, -1, _MODULUS)
        size = product_modulo(abs(self.numerator) % _MODULUS, inverse, _MODULUS)
        return -size if self.numerator < 0 else size

    def __str__(self) -> str:
        return f"{self.numerator}" + ("" if self.denominator == 1 else f"/{self.denominator}")

    def __format__(self, spec: str, /) -> str:
        return str(self) if spec == "" else unsupported("")


def _as_ratio(number: Any) -> Ratio:
    if isinstance(number, Ratio):
        return number
    return Ratio(number + 0, 1) if type(number) in (int, bool) else unsupported("")


@implements(Fraction)
def new_ratio(numerator: Any = 0, denominator: Any = None) -> Ratio:
    if denominator is not None:
        return _quotient(_as_ratio(numerator), _as_ratio(denominator))
    return _of_float(numerator) if type(numerator) is float else _as_ratio(numerator)


@outlined
def _of_float(x: float) -> Ratio:
    bottom = 1
    while not x.is_integer():  # which overflows for an infinity or a NaN
        x, bottom = 2 * x, 2 * bottom
    return Ratio(int(x), bottom)
