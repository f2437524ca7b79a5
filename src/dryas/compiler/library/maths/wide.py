"""Ints of 128 bits, as a high word and a low one."""

from __future__ import annotations

from dryas.compiler.library.numbers import (
    is_below,
    leading_zeros,
    shifted_right,
    unsigned_quotient,
    unsigned_remainder,
)
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.primitives import external, select
from dryas.compiler.registry import bounded, intrinsic, outlined
from dryas.compiler.types import INT, Value

_DIGIT = 2**32 - 1

_shifted_in = external("i64 llvm.fshl.i64(i64, i64, i64)")


@intrinsic()
def high_product(b: Builder, x: Value, y: Value) -> Value:
    """The high word of `x * y`."""
    left, right = (b.code.emit(f"sext i64 {each.operand} to i128") for each in (x, y))
    high = b.code.emit(f"ashr i128 {b.code.emit(f'mul nsw i128 {left}, {right}')}, 64")
    return b.emit(INT, f"trunc i128 {high} to i64")


@bounded
def product_modulo(a: int, b: int, modulus: int) -> int:
    """Of two numbers from 0 to below the modulus."""
    if (high := high_product(a, b)) == 0:
        return unsigned_remainder(a * b, modulus)
    return long_remainder(high, a * b, modulus)


@outlined
@bounded
def long_remainder(high: int, low: int, modulus: int) -> int:
    """By long division, in digits of 32 bits. The high word is from 0 to below the modulus."""
    shift = leading_zeros(modulus)
    rest, low, modulus = _shifted_in(high, low, shift), low << shift, modulus << shift
    rest = _with_digit(rest, shifted_right(low, 32), modulus)
    return shifted_right(_with_digit(rest, low & _DIGIT, modulus), shift)


@bounded
def _with_digit(rest: int, digit: int, modulus: int) -> int:
    """The top bit of the modulus is set, so the guess is at most two too many."""
    top = shifted_right(modulus, 32)
    guess = unsigned_quotient(rest, top)
    left, owed = (rest - guess * top) << 32 | digit, guess * (modulus & _DIGIT)
    restored = select(is_below(modulus, owed - left), 2 * modulus, modulus)
    return left - owed + select(is_below(left, owed), restored, 0)
