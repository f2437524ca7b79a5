"""`pow`, and the functions of `math` that take ints."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dryas.compiler.library.maths.powers import square_root
from dryas.compiler.library.maths.wide import product_modulo
from dryas.compiler.library.numbers import is_below, trailing_zeros, truncated, unsigned_remainder
from dryas.compiler.lowering.calls import spreads
from dryas.compiler.lowering.primitives import accumulated, give_up, select, unsupported
from dryas.compiler.lowering.records import count_of
from dryas.compiler.lowering.traps import OVERFLOW
from dryas.compiler.registry import bounded, implements, outlined

_FACTORIALS: Any = np.array([math.factorial(n) for n in range(21)]).data
_ROWS, _WIDTH = 67, 34  # of the left half of Pascal's triangle, as far as whole rows fit
_TRIANGLE: Any = np.array([math.comb(n, k) for n in range(_ROWS) for k in range(_WIDTH)]).data


@implements(pow)
def any_power(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return base**exp
    if not (isinstance(base, int) and isinstance(exp, int) and isinstance(mod, int)):
        unsupported("it takes a modulus only with ints")
    if mod == 0:
        raise ValueError
    reduced = base % abs(mod)
    result = _power_modulo(_inverse(reduced, abs(mod)) if exp < 0 else reduced, abs(exp), abs(mod))
    return result + mod if mod < 0 and result else result


@outlined
@bounded
def _power_modulo(base: int, exponent: int, modulus: int) -> int:
    result = int(modulus > 1)
    while exponent:
        result = product_modulo(result, select(exponent & 1 == 1, base, 1), modulus)
        base, exponent = product_modulo(base, base, modulus), exponent >> 1
    return result


@outlined
@bounded
def _inverse(number: int, modulus: int) -> int:
    """By Euclid's algorithm: each remainder is its factor times the number."""
    larger, smaller, factor, next_factor = modulus, number, 0, 1
    while smaller:
        whole, rest = divmod(larger, smaller)
        larger, smaller = smaller, rest
        factor, next_factor = next_factor, factor - whole * next_factor
    if larger != 1:
        raise ValueError
    return factor % modulus


@implements(math.gcd)
def gcd(*numbers: Any) -> int:
    if count_of(numbers) == 2:
        return _gcd(*numbers)
    return accumulated(_gcd, 0, numbers)


@spreads(math.gcd)
def _gcd_of_all(numbers: Any) -> int:
    divisor = 0
    for number in list(numbers):
        divisor = _gcd(divisor, number)
    return divisor


def _gcd(a: int, b: int) -> int:
    return _binary_gcd(abs(a), abs(b))


@outlined
@bounded
def _binary_gcd(a: int, b: int) -> int:
    """Stein's, after one division in case their sizes differ much."""
    smaller = select(a < b, a, b)
    if smaller == 0:
        return a | b
    if (rest := unsigned_remainder(select(a < b, b, a), smaller)) == 0:
        return smaller
    a, b = smaller >> trailing_zeros(smaller), rest >> trailing_zeros(rest)
    while a != b:
        a, b = select(a < b, a, b), select(a < b, b - a, a - b) >> trailing_zeros(a - b)
    return a << trailing_zeros(smaller | rest)


@implements(math.lcm)
def lcm(*numbers: Any) -> int:
    return accumulated(_lcm, 1, numbers)


@spreads(math.lcm)
def _lcm_of_all(numbers: Any) -> int:
    multiple = 1
    for number in list(numbers):
        multiple = _lcm(multiple, number)
    return multiple


def _lcm(a: int, b: int) -> int:
    return abs(a // _gcd(a, b) * b) if a and b else 0


@implements(math.isqrt)
@bounded
def isqrt(n: int, /) -> int:
    if n < 0:
        raise ValueError
    root = truncated(square_root(float(n)))  # rounding may have made it one too many
    return root - is_below(n, root * root)


@implements(math.factorial)
def factorial(n: int, /) -> int:
    if n < 0:
        raise ValueError
    if n > 20:
        give_up(OVERFLOW)
    return _FACTORIALS[n]


@implements(math.perm)
@outlined
def perm(n: int, k: int | None = None, /) -> int:
    if k is None:
        return factorial(n)
    if n < 0 or k < 0:
        raise ValueError
    ways = int(k <= n)
    while ways and k:
        ways, n, k = ways * n, n - 1, k - 1
    return ways


@implements(math.comb)
@outlined
def comb(n: int, k: int, /) -> int:
    if n < 0 or k < 0:
        raise ValueError
    if k > n:
        return 0
    k = min(k, n - k)
    if n < _ROWS:
        return _TRIANGLE[n * _WIDTH + k]
    ways = chosen = 1
    while chosen <= k:
        whole, rest = divmod(ways, chosen)  # so that no step is larger than the result
        ways, n, chosen = whole * n + rest * n // chosen, n - 1, chosen + 1
    return ways
