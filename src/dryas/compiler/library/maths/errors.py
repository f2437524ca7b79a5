"""The rounding error of a sum or a product of floats is itself a float, which can be found."""

from __future__ import annotations

from dryas.compiler.library.numbers import magnitude
from dryas.compiler.lowering.primitives import external, select, unsupported
from dryas.compiler.machine import has_fma

HAS_FMA = has_fma()
_SPLITTER = 2.0**27 + 1.0
_NEARLY_ONE = complex(1.0 + 2.0**-30, 1.0 + 2.0**-30)
_PYTHON_FUSES = (_NEARLY_ONE * _NEARLY_ONE).real != 0.0

fused = external("double llvm.fma.f64(double, double, double)")  # a * b + c, rounded once


def require_separate_roundings() -> None:
    """On some CPUs, C's compiler fuses CPython's products and sums wherever it likes."""
    if _PYTHON_FUSES:
        unsupported("this build of Python rounds it in a way of its own")


def sum_and_error(a: float, b: float) -> tuple[float, float]:
    total = a + b
    of_b = total - a
    return total, (a - (total - of_b)) + (b - of_b)


def error_of_sum(a: float, b: float) -> float:
    """The same error, with no step that overflows unless the sum does."""
    is_larger, total = magnitude(a) >= magnitude(b), a + b
    return (select(is_larger, a, b) - total) + select(is_larger, b, a)


def product_and_error(a: float, b: float) -> tuple[float, float]:
    """Exact, unless something is near either end of a float's range."""
    product = a * b
    if HAS_FMA:
        return product, fused(a, b, -product)
    (a_high, a_low), (b_high, b_low) = halves(a), halves(b)
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def shortfall(total: float, a: float, b: float) -> float:
    """`total - a * b`, rounded once, where the two are close."""
    if HAS_FMA:
        return fused(-a, b, total)
    product, error = product_and_error(a, b)
    return (total - product) - error


def halves(x: float) -> tuple[float, float]:
    """Two floats of 26 bits, whose sum it is."""
    scaled = x * _SPLITTER
    high = scaled - (scaled - x)
    return high, x - high
