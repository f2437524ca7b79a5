"""`Decimal`, while its coefficient fits in 64 bits. Nothing is then rounded."""

from __future__ import annotations

import decimal
import operator
from decimal import Decimal
from functools import partial
from typing import Any

from dryas.columns import decimals
from dryas.columns.kinds import Built, Column, Objects
from dryas.compiler.library.equality import hash_of
from dryas.compiler.library.maths.errors import product_and_error
from dryas.compiler.library.numbers import EXACT, TENS, is_below
from dryas.compiler.library.settings import requirement
from dryas.compiler.lowering.primitives import folded, give_up, is_known, unsupported
from dryas.compiler.readers import Fixed
from dryas.compiler.registry import Immutable, implements, outlined, stands_for, travels

_LONG = "a decimal has too many digits"
_WIDEST = 900  # exponent
_as_int = folded(int)
_of_text = folded(lambda text: decimals.to_plain(Decimal(text)))
_ten_to = folded(lambda power: 10**power if 0 <= power < 19 else None)


@requirement
def _require_a_plain_context(_: Any, __: None) -> str:
    context = decimal.getcontext()
    is_roomy = context.prec >= 19 and min(context.Emax, -context.Emin) > 2 * _WIDEST
    is_odd = context.rounding == decimal.ROUND_FLOOR or context.traps[decimal.FloatOperation]
    return "" if is_roomy and not is_odd else "the decimal context is unusual"


class _ScaledReader(Immutable):
    coefficients: Any
    scale: Any  # a part of the code, so that lining up two numbers costs no test

    def read(self, row: int) -> Number:
        return Number(self.coefficients[row], -_as_int(self.scale), False)


def _to_plain(column: Column) -> Any:
    if (found := decimals.scaled(column)) is None or abs(found.exponent) > 100:
        return Objects(list(map(decimals.to_plain, column)))
    return _ScaledReader(found.coefficients, Fixed(-found.exponent))


def _arithmetic(exact: Any) -> Any:
    """A method and its reflection."""

    def method(a: Any, b: Any) -> Any:
        _require_a_plain_context()
        return exact(_as_number(a), _as_number(b))

    return method, lambda self, other: method(other, self)


def _comparison(compare: Any) -> Any:
    def method(self: Number, other: Any) -> Any:
        if other is None or isinstance(other, (str, tuple)):
            return NotImplemented
        _require_a_plain_context()
        if type(other) is float:
            return compare(_beyond(self, other), 0.0)
        return compare(*_lined_up(self, _as_number(other))[:2])

    return method


def _beyond(number: Number, x: float) -> float:
    """It has the sign of their exact difference."""
    if x != x:
        give_up("a decimal is compared with NaN")
    if (rounded := float(number)) != x:  # rounding keeps the order
        return rounded - x
    if number.exponent > 0:
        give_up(_LONG)
    high, low = product_and_error(x, float(_times_ten_to(1, -number.exponent)))
    return (number.coefficient - high) - low


def _times_ten_to(coefficient: int, power: int) -> int:
    if is_known(power) and _ten_to(power) is not None:
        return coefficient if power == 0 else coefficient * _ten_to(power)
    if not is_below(power, 19):
        give_up(_LONG)
    return coefficient * TENS[power]


def _lined_up(a: Number, b: Number) -> tuple[int, int, int]:
    """Their coefficients at the lesser exponent, and that."""
    if a.exponent == b.exponent:
        return a.coefficient, b.coefficient, a.exponent
    if a.exponent < b.exponent:
        return a.coefficient, _times_ten_to(b.coefficient, b.exponent - a.exponent), a.exponent
    return _times_ten_to(a.coefficient, a.exponent - b.exponent), b.coefficient, b.exponent


def _sum(a: Number, b: Number) -> Number:
    x, y, exponent = _lined_up(a, b)
    return Number(x + y, exponent, a.is_minus_zero & b.is_minus_zero)


def _difference(a: Number, b: Number) -> Number:
    x, y, exponent = _lined_up(a, b)
    return Number(x - y, exponent, a.is_minus_zero & (y == 0) & (not b.is_minus_zero))


def _product(a: Number, b: Number) -> Number:
    return _signed(a.coefficient * b.coefficient, a.exponent + b.exponent, a, b)


@outlined
def _quotient(a: Number, b: Number) -> Number:
    """Only an exact one fits. It has the fewest digits that will do."""
    if not b.coefficient:
        give_up("a decimal is divided by zero")
    top, exponent = a.coefficient, a.exponent - b.exponent
    while top % b.coefficient:
        top, exponent = 10 * top, exponent - 1
    return _signed(top // b.coefficient, exponent, a, b)


def _signed(coefficient: int, exponent: int, a: Number, b: Number) -> Number:
    if not -_WIDEST < exponent < _WIDEST:
        give_up(_LONG)
    return Number(coefficient, exponent, (coefficient == 0) & (a.is_signed() != b.is_signed()))


@travels(_to_plain, partial(Built, Decimal, decimals.from_plain))
@stands_for(Decimal)
class Number(Immutable):
    coefficient: int
    exponent: int
    is_minus_zero: bool

    __add__, __radd__ = _arithmetic(_sum)
    __sub__, __rsub__ = _arithmetic(_difference)
    __mul__, __rmul__ = _arithmetic(_product)
    __truediv__, __rtruediv__ = _arithmetic(_quotient)
    __eq__, __lt__, __le__, __gt__, __ge__ = map(
        _comparison, (operator.eq, operator.lt, operator.le, operator.gt, operator.ge)
    )

    def plain(self) -> Any:
        return self.coefficient, self.exponent, self.is_minus_zero

    @staticmethod
    def of_plain(plain: Any) -> Number:
        if plain is None:
            give_up("a decimal is not finite, or has too many digits")
        return Number(plain[0], plain[1], plain[2])

    def is_signed(self) -> bool:
        return (self.coefficient < 0) | self.is_minus_zero

    def __neg__(self) -> Number:
        _require_a_plain_context()
        return Number(-self.coefficient, self.exponent, False)

    def __abs__(self) -> Number:
        _require_a_plain_context()
        return Number(abs(self.coefficient), self.exponent, False)

    def __bool__(self) -> bool:
        return self.coefficient != 0

    def __float__(self) -> float:
        """One operation on two exact floats rounds rightly."""
        if not -EXACT <= self.coefficient <= EXACT:
            give_up(_LONG)
        x = -0.0 if self.is_minus_zero else float(self.coefficient)
        scale = float(_times_ten_to(1, abs(self.exponent)))
        return x / scale if self.exponent < 0 else x * scale

    def __int__(self) -> int:
        if self.exponent >= 0:
            return _times_ten_to(self.coefficient, self.exponent)
        size = abs(self.coefficient) // _times_ten_to(1, -self.exponent)
        return -size if self.coefficient < 0 else size

    def __hash__(self) -> int:
        if self.exponent > 0:
            return hash_of(int(self))
        return hash_of(float(self))


def _as_number(value: Any) -> Number:
    if isinstance(value, Number):
        return value
    return Number(value + 0, 0, False) if type(value) in (int, bool) else unsupported("")


@implements(Decimal)
def new_number(value: Any = 0, /) -> Number:
    if not isinstance(value, str):
        return _as_number(value)
    return Number.of_plain(_of_text(value)) if is_known(value) else _parsed(value)


@outlined
def _parsed(text: Any) -> Number:
    whole, _, fraction = text.partition(".")
    digits = (whole[1:] if whole.startswith(("-", "+")) else whole) + fraction
    if not (digits.isascii() and digits.isdigit()) or len(digits) > 18:
        give_up("a decimal is not written as a few plain digits")
    size, is_negative = int(digits), text.startswith("-")
    return Number(-size if is_negative else size, -len(fraction), is_negative & (size == 0))
