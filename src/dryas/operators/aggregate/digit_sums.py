"""Exact sums of numbers and of their squares, for many groups at once, as integers in base 2²⁶.

A word has room for millions of digits, so nothing need be carried until the end. There are as
many digits as the values call for, so no square can overflow or underflow.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.columns.distinct import Distinct
from dryas.columns.kinds import Rows
from dryas.columns.large import frozen, kernels

BITS = 26  # as in `kernels.variances`
HAS_FLOATS, IS_NOT_FINITE = 1, 2

_MASK = (1 << BITS) - 1
_COST = 8  # of a value without the kernels, in those of a plain sum
_FULL = 1 << 50  # in a word, of which a merge may add up thousands
_MOST_PLACES = 12  # that many groups may each have


class DigitSums(NamedTuple):
    # (groups, places, 3). Place p has the sum's digit p, and the squares' digits 2p and 2p + 1.
    digits: NDArray[np.int64]
    lowest: int  # the power of 2²⁶ that place 0 stands for
    flags: NDArray[np.uint8]  # by group
    exponent: int | None = None  # of ten, if the numbers are the coefficients of decimals

    @property
    def nbytes(self) -> int:
        return self.digits.nbytes + self.flags.nbytes

    def take(self, rows: Rows) -> "DigitSums":
        return self._replace(digits=self.digits.take(rows, axis=0), flags=self.flags.take(rows))

    def integers(self, group: int) -> tuple[int, int]:
        """The sum and the sum of squares, in the unit of place 0 and in its square."""
        total = squares = 0
        for digit, low, high in reversed(self.digits[group].tolist()):
            total = (total << BITS) + digit
            squares = (((squares << BITS) + high) << BITS) + low
        return total, squares


def compiled(values: int) -> Any:
    """The module `kernels.variances`, or else None."""
    return kernels.for_values(_COST * values, "variances")


def digit_sums_of(reals: NDArray[Any], codes: Rows, count: int) -> DigitSums | None:
    """Of int64 or float64. None if there are many groups, and magnitudes differ very widely."""
    loops, are_floats = compiled(len(reals)), reals.dtype.kind == "f"
    words, codes = frozen(reals).view(np.int64), frozen(codes)
    ends = (loops.exponents_of if loops else _exponents_of)(words) if are_floats else (0, 0)
    if _is_too_large(count, places := ends[1] // BITS - (lowest := ends[0] // BITS) + 3):
        return None
    flags = np.full(count, HAS_FLOATS * are_floats, np.uint8)
    if not loops:
        digits = np.zeros((count, places, 3), np.int64)
        _add(words, are_floats, codes, lowest, digits, flags)
    elif are_floats:
        digits, lowest = loops.digits_of_floats(words, codes, flags, *ends)
    else:
        digits, lowest = loops.digits_of_ints(words, codes, count)
    return DigitSums(digits, lowest, flags)


def merged(states: Sequence[DigitSums], groups: Distinct) -> DigitSums | None:
    """`groups` is over the rows of all the states, end to end."""
    count, lowest = len(groups.firsts), min(state.lowest for state in states)
    places = max(state.lowest + state.digits.shape[1] for state in states) - lowest
    if len({each.exponent for each in states}) > 1 or _is_too_large(count, places):
        return None
    digits, flags = np.zeros((count, places, 3), np.int64), np.zeros(count, np.uint8)
    np.bitwise_or.at(flags, groups.codes, np.concatenate([state.flags for state in states]))
    loops, start = compiled(len(groups.codes)), 0
    for state in states:
        codes = groups.codes[start : (start := start + len(state.flags))]
        first = state.lowest - lowest
        if loops:
            loops.add_digits(digits, frozen(codes), first, frozen(state.digits))
        else:
            np.add.at(digits[:, first : first + state.digits.shape[1]], codes, state.digits)
    has_room = max(digits.max(), -digits.min()) < _FULL
    return DigitSums(digits, lowest, flags, states[0].exponent) if has_room else None


def _is_too_large(groups: int, places: int) -> bool:
    return places > _MOST_PLACES and groups * places > 1 << 20


def _unpacked(words: NDArray[np.int64]) -> tuple[Any, Any]:
    """The magnitude of each float as an integer times a power of two; 0 unless it is finite."""
    floats = np.abs(words.view(np.float64))
    fractions, exponents = np.frexp(np.where(np.isfinite(floats), floats, 0))
    return (fractions * 2.0**53).astype(np.int64), exponents.astype(np.int64) - 53


def _exponents_of(words: NDArray[np.int64]) -> tuple[int, int]:
    magnitudes, exponents = _unpacked(words)
    own = exponents[magnitudes != 0]
    return (int(own.min()), int(own.max())) if len(own) else (0, 0)


def _add(words: Any, are_floats: bool, codes: Rows, lowest: int, digits: Any, flags: Any) -> None:
    """A float or an int64 is three neighbouring digits, and its square six."""
    places = shifts = np.zeros(1, np.int64)
    magnitudes = np.abs(words)  # −2⁶³ stays, and its low digits are right
    if are_floats:
        flags[codes[~np.isfinite(words.view(np.float64))]] |= IS_NOT_FINITE
        magnitudes, exponents = _unpacked(words)
        places, shifts = np.divmod(np.where(magnitudes, exponents - BITS * lowest, 0), BITS)
    upper = magnitudes >> BITS - shifts
    a, b, c = magnitudes << shifts & _MASK, upper & _MASK, np.abs(upper >> BITS)
    cells, firsts = digits.reshape(-1), 3 * (codes * digits.shape[1] + places)
    for at, digit in enumerate((a, b, c)):
        np.add.at(cells, firsts + 3 * at, np.where(words < 0, -digit, digit))
    carried: Any = 0
    products = a * a, 2 * a * b, b * b + 2 * a * c, 2 * b * c, c * c, 0
    for at, product in zip((1, 2, 4, 5, 7, 8), products, strict=True):
        np.add.at(cells, firsts + at, (carried := (carried >> BITS) + product) & _MASK)
