"""C's `pow`, without the call for most values of `x ** 2`, `x ** 0.5`, `x ** -3` and the like.

glibc's `pow` is not correctly rounded, so `x ** 2` is not always `x * x`. But for results between
2⁻¹²⁸ and 2¹²⁸, its own analysis bounds its error by 0.516 of the last place. So we work out the
power to about 100 bits. If that lies within 0.48 of a place from some float, no other float is
near enough for `pow` to give. For the remaining 4% of values, we call it.
"""

from __future__ import annotations

import os
from typing import Any

from dryas.compiler.library.maths.errors import product_and_error, shortfall
from dryas.compiler.library.numbers import bits_of, divided, is_below, usually
from dryas.compiler.lowering.primitives import accumulated, external, folded, is_known
from dryas.compiler.registry import bounded

_IS_GLIBC = "CS_GNU_LIBC_VERSION" in os.confstr_names and os.confstr("CS_GNU_LIBC_VERSION")
_MARGIN = 0.5 / 0.48
_SMALL_EXPONENTS = {*range(-16, 17), -2.5, -1.5, -0.5, 0.5, 1.5, 2.5} - {0}
# The bits of a float, shifted left to drop its sign, less the first, are below the second.
_LEAST_BITS, _SPAN_OF_BITS = (1023 - 128) << 53, 256 << 53

c_pow = external("double pow(double, double)")
square_root = external("double llvm.sqrt.f64(double)")
_is_small = folded(lambda exponent: bool(_IS_GLIBC) and exponent in _SMALL_EXPONENTS)
_has_a_half = folded(lambda exponent: exponent % 1 != 0)
_is_a_root = folded(lambda exponent: abs(exponent) == 0.5)
_later_bits = folded(lambda exponent: tuple(bit == "1" for bit in f"{int(abs(exponent)):b}"[1:]))


def power(x: float, exponent: float, otherwise: Any) -> float:
    """`otherwise(x, exponent)` calls `pow`, and raises if it should."""
    if is_known(exponent) and _is_small(exponent):
        high, low = _precisely(x, exponent)
        if usually(_is_moderate(high) & (high + low * _MARGIN == high)):
            return high
    return otherwise(x, exponent)


@bounded
def _is_moderate(x: float) -> bool:
    return is_below((bits_of(x) << 1) - _LEAST_BITS, _SPAN_OF_BITS)


def _precisely(x: float, exponent: float) -> tuple[float, float]:
    """The power as the nearest float, and what that lacks."""
    if exponent == 2.0:
        return product_and_error(x, x)
    if exponent == 0.5:
        return _root(x)
    if _is_a_root(exponent):
        high, low = _root(x)
    else:
        _, high, low = accumulated(_with_bit, (x, x, 0.0), _later_bits(exponent))
        if _has_a_half(exponent):
            high, low = _times(high, low, *_root(x))
    if exponent < 0.0:
        inverse = divided(1.0, high)
        high, low = inverse, (shortfall(1.0, inverse, high) - inverse * low) * inverse
    nearest = high + low
    return nearest, low - (nearest - high)


def _root(x: float) -> tuple[float, float]:
    root = square_root(x)
    return root, divided(shortfall(x, root, root), root + root)


def _with_bit(so_far: Any, bit: bool) -> Any:
    x, high, low = so_far
    square, error = product_and_error(high, high)
    is_first = is_known(low) and low == 0.0
    high, low = square, (error if is_first else error + 2.0 * high * low)
    if bit:
        high, error = product_and_error(square, x)
        low = error + low * x
    return x, high, low


def _times(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    product, error = product_and_error(a, b)
    return product, error + (a * b_low + a_low * b)
