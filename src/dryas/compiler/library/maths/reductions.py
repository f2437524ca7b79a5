"""`(x * a + c) % m` and `(x << 40 ^ x) & mask`, where only the result need fit in 64 bits."""

from __future__ import annotations

import operator
from typing import Any

from dryas.compiler.ir import Op
from dryas.compiler.library.maths.wide import high_product, long_remainder
from dryas.compiler.library.numbers import (
    divided,
    is_below,
    is_known_power_of_two,
    remainder,
    truncated,
    usually,
)
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.primitives import give_up, instruction, is_known, select
from dryas.compiler.lowering.traps import OVERFLOW
from dryas.compiler.registry import Immutable, bounded, intrinsic, outlined, stands_for
from dryas.compiler.types import INT, UNKNOWN, Value

_UNDER_A_WORD = 2.0**64 - 2.0**14  # so that no rounding makes a quotient too large
_wrapped_sum = instruction(int, "add i64 {0}, {1}")
_wrapped_difference = instruction(int, "sub i64 {0}, {1}")


@stands_for(int)
class Wide(Immutable):
    """An int of 128 bits, on its way to be reduced. No variable ever holds one."""

    high: int
    low: int

    def fits(self) -> bool:
        return self.high == self.low >> 63


@intrinsic(Op.REDUCED)
def _step(b: Builder, operation: Value, x: Value, y: Value) -> Value:
    function, classes = b.known(operation), {x.type.cls, y.type.cls}
    if function is operator.pow and x.type is y.type is INT and b.known(y) == 2:
        function, y = operator.mul, x
    if function in _STARTS and x.type is y.type is INT and UNKNOWN in (b.known(x), b.known(y)):
        return b.apply(_STARTS[function], x, y)
    if Wide in classes and all(each.type is INT or each.type.cls is Wide for each in (x, y)):
        return b.apply(_STEPS[function], b.apply(_widened, x), b.apply(_widened, y))
    return b.apply(function, *(b.apply(_narrowed, v) if v.type.cls is Wide else v for v in (x, y)))


def _widened(n: Any) -> Wide:
    return n if isinstance(n, Wide) else Wide(n >> 63, n)


def _narrowed(n: Wide) -> int:
    return n.low if n.fits() else give_up(OVERFLOW)


@bounded
def _product(x: int, y: int) -> Wide:
    return Wide(high_product(x, y), x * y)


@bounded
def _shifted(x: int, count: int) -> Wide:
    if not is_below(count, 64):
        return _widened(x.__lshift__(count))
    return Wide(x >> 1 >> 63 - count, x << count)


def _sum(x: Wide, y: Wide) -> Wide:
    low = _wrapped_sum(x.low, y.low)
    return Wide(x.high + y.high + is_below(low, x.low), low)


def _difference(x: Wide, y: Wide) -> Wide:
    return Wide(x.high - y.high - is_below(x.low, y.low), _wrapped_difference(x.low, y.low))


def _remainder(x: Wide, y: Wide) -> int:
    modulus = y.low
    if not is_known(modulus) and usually((x.high == 0) & (x.low >= 0) & (modulus > 2)):
        rest = _by_reciprocal(x.low, modulus)
        if usually(rest < modulus):
            return rest
    if is_known_power_of_two(modulus) or usually(x.fits()):
        return x.low % modulus
    return _wide_remainder(x, modulus)


@bounded
def _by_reciprocal(n: int, modulus: int) -> int:
    """Barrett's method, whose one division LLVM lifts out of a loop. It seldom falls short."""
    rest = n - high_product(n, truncated(divided(_UNDER_A_WORD, float(modulus)))) * modulus
    return select(rest < modulus, rest, rest - modulus)


@outlined
@bounded
def _wide_remainder(x: Wide, modulus: int) -> int:
    if modulus <= 0:
        give_up(OVERFLOW)
    high = x.high if is_below(x.high, modulus) else remainder(x.high, modulus)
    return long_remainder(select(high < 0, high + modulus, high), x.low, modulus)


def _masked(x: Wide, y: Wide) -> int:
    return _narrowed(Wide(x.high & y.high, x.low & y.low))


_STARTS = {operator.mul: _product, operator.lshift: _shifted}
_STEPS = {
    operator.add: _sum,
    operator.sub: _difference,
    operator.xor: lambda x, y: Wide(x.high ^ y.high, x.low ^ y.low),
    operator.or_: lambda x, y: Wide(x.high | y.high, x.low | y.low),
    operator.mod: _remainder,
    operator.and_: _masked,
}
