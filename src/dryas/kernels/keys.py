"""An alignment's counts as the digits of one number, its *key*.

The order of keys is the tie rule: the highest score, then the fewest columns, the most matches, the
fewest mismatches, and the most transitions. Each column adds a fixed amount to the key, so a kernel
finds the best key as it would the best score, and needs no traceback to count. Keys have only as
many digits as are asked for.
"""

from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

COUNTS = ("score", "columns", "matches", "mismatches", "transitions")
# Within these limits, every key fits a pair of float64.
LONGEST_SEQUENCE = 200_000
LARGEST_SCORE = 1000

_SIGNS = (1, -1, 1, -1, 1)
_HIGH_DIGITS = 2  # in the real part of a complex key; the others are in the imaginary part


class Scheme(NamedTuple):
    """A gap of length L costs `gap_open + (L − 1) × gap_extend`."""

    counts: NDArray[np.int64]  # (wanted COUNTS, codes, codes): what a pair of letters adds to each
    gap_open: int
    gap_extend: int


class Keys(NamedTuple):
    radices: list[int]  # of each digit below the score
    dtype: type
    zero: int = 0  # starting low doubles the room to rise


class Weights(NamedTuple):
    """A scheme, as what it adds to a key or takes from it."""

    gains: NDArray[Any]  # (codes, codes)
    gap_open: Any
    gap_extend: Any
    point: Any  # one of score


def score_only(scheme: Scheme) -> Scheme:
    return scheme._replace(counts=scheme.counts[:1])


def radices_of(scheme: Scheme, m: int, n: int) -> list[int]:
    """For sequences of up to these lengths."""
    return [m + n + 1, *[min(m, n) + 1] * 3][: len(scheme.counts) - 1]


def weighed(scheme: Scheme, keys: Keys) -> Weights:
    digits = range(len(scheme.counts))
    if keys.dtype is np.complex128:
        high = [keys.radices[0], 1]
        places = [*high, *(1j * prod(keys.radices[digit:]) for digit in digits[_HIGH_DIGITS:])]
    else:
        places = [prod(keys.radices[digit:]) for digit in digits]
    weights = np.array([sign * place for sign, place in zip(_SIGNS, places, strict=False)])
    a_column = -weights[1] if len(weights) > 1 else 0
    gap_open, extend = (cost * weights[0] + a_column for cost in scheme[1:])
    gains = (weights[:, None, None] * scheme.counts).sum(axis=0)
    return Weights(gains, gap_open, extend, weights[0])


def unpacked(best: NDArray[Any], keys: Keys) -> list[NDArray[np.int64]]:
    if keys.dtype is np.complex128:
        high = _digits(best.real, keys.radices[:1])
        return [*high, *_digits(best.imag, keys.radices[_HIGH_DIGITS:])]
    return _digits(best, keys.radices)


def _digits(keys: NDArray[Any], radices: list[int]) -> list[NDArray[np.int64]]:
    """Highest first. Signs alternate, from + at the top, so a digit may borrow from the next."""
    rest, digits = keys.astype(np.int64), []
    for radix, sign in reversed(list(zip(radices, _SIGNS[1:], strict=False))):
        digits.append(sign * rest % radix)
        rest = (rest - sign * digits[-1]) // radix
    return [rest, *reversed(digits)]
