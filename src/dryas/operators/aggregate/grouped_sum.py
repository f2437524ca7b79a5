"""Exact sums of numbers for many groups at once, by the extraction and rounding of `terms`."""

import math
from collections import defaultdict
from collections.abc import Sequence
from decimal import getcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.columns.batches import to_array
from dryas.columns.concat import select, spread
from dryas.columns.decimals import Scaled, from_plain, lifted, scaled
from dryas.columns.distinct import Distinct
from dryas.columns.from_python import lift
from dryas.columns.kinds import Column, Mixed, Numbers, NumPyRows, Objects, Rows
from dryas.columns.large import frozen, kernels
from dryas.operators.aggregate.exact_sum import ExactSum
from dryas.operators.aggregate.terms import Terms, distil, round_once


class Sums(NamedTuple):
    terms: Terms  # (terms, groups): a group's exact sum is that of its column
    inexact: NDArray[np.bool_]  # by group: a float has been added, so the sum is one
    exponent: int | None = None  # of ten, if the terms add up to the coefficients of decimals

    @property
    def nbytes(self) -> int:
        return self.terms.nbytes + self.inexact.nbytes

    def take(self, rows: Rows) -> "Sums":
        return Sums(self.terms.take(rows, axis=1), self.inexact[rows], self.exponent)

    def one_by_one(self) -> list[ExactSum]:
        totals = [ExactSum() for _ in self.inexact]
        for total, terms, inexact in zip(totals, self.terms.T.tolist(), self.inexact, strict=True):
            if self.exponent is None:
                total.add_values(terms if inexact else map(int, terms))
            else:
                total.add_values([from_plain((sum(map(int, terms)), self.exponent, False))])
        return totals

    def rounded(self) -> Column:
        terms, inexact, exponent = self
        if not inexact.all():
            whole = np.where(inexact, 0, terms)
            if np.abs(whole).sum(axis=0).max(initial=0) >= 2**62:
                return Objects([total.result() for total in self.one_by_one()])
            integers = Numbers(whole.astype(np.int64).sum(axis=0))
            if not inexact.any():
                return integers if exponent is None else Scaled(integers.array, exponent).column()
        # One addition rounds once. More terms would round again.
        floats = terms.sum(axis=0) + 0.0
        hard = np.flatnonzero((np.count_nonzero(terms, axis=0) > 2) & np.isfinite(floats))
        floats[hard] = round_once(terms[:, hard])
        return Numbers(floats) if inexact.all() else select(inexact, Numbers(floats), integers)


def sums_of(values: Column, groups: Distinct) -> Sums | None:
    """None unless all the values are ints or floats of a usual size, or else like decimals."""
    is_thin = len(values) < 8 * len(groups.firsts)  # Python adds up a long group more quickly
    if decimals := _addable(lifted(spread(values)) if is_thin else spread(values)):
        sums = sums_of(Numbers(decimals.coefficients), groups)
        return sums and sums._replace(exponent=decimals.exponent)
    inexact, pieces = np.zeros(len(groups.firsts), bool), []
    for part, codes in by_type(values, groups.codes):
        if not isinstance(part, Numbers | NumPyRows) or part.array.ndim > 1:
            return None
        array = part.array
        if array.dtype.kind not in "biuf" or array.itemsize > 8:
            return None
        if array.dtype.kind == "f":
            inexact[slice(None) if len(codes) == len(values) else codes] = True
        elif array.itemsize == 8 and max(int(array.max()), -int(array.min())) > 2**53:
            pieces.append(((array >> 32) * 2.0**32, codes))  # each half fits a float exactly
            array = array & 0xFFFFFFFF
        pieces.append((array.astype(np.float64, copy=False), codes))
    return _distilled(pieces, inexact)


def decimal_sum_of(values: Column) -> ExactSum | None:
    if (decimals := _addable(values)) is None:
        return None
    whole, total = ExactSum(), ExactSum()
    whole.add_python_numbers(decimals.coefficients)
    total.add_values([from_plain((whole.result(), decimals.exponent, False))])
    total.count = whole.count
    return total


def _addable(values: Column) -> Scaled | None:
    """Decimals whose sum is far from being rounded."""
    decimals = scaled(values)
    if decimals is None or not len(values):
        return None
    largest = max(int(decimals.coefficients.max()), -int(decimals.coefficients.min()))
    return decimals if largest * len(values) < 10 ** min(getcontext().prec - 4, 40) else None


def of_parts(wholes: Column, highs: Column, lows: Column, inexact: Column) -> Sums | None:
    """For each group: an int or a decimal, two floats, and whether a float has been added."""
    decimals = None if to_array(inexact).any() else scaled(wholes)  # which no float adds to
    if decimals is None and not isinstance(wholes, Numbers):
        return None
    integers, exponent = decimals or (to_array(wholes), None)
    terms = [to_array(highs), to_array(lows), (integers >> 32) * 2.0**32, integers & 0xFFFFFFFF]
    kept = [each for each in terms if each.any()] or terms[:1]
    return Sums(np.array(kept, float), to_array(inexact), exponent)


def merged(states: Sequence[Sums], groups: Distinct) -> Sums | None:
    """`groups` is over the rows of all the states, end to end."""
    if len(exponents := {state.exponent for state in states}) > 1:
        return None
    inexact = np.zeros(len(groups.firsts), bool)
    inexact[groups.codes[np.concatenate([state.inexact for state in states])]] = True
    # States with equally many terms go side by side, since there may be thousands of small ones.
    heights = np.repeat([len(s.terms) for s in states], [len(s.inexact) for s in states])
    by_height = defaultdict(list)
    for state in states:
        by_height[len(state.terms)].append(state.terms)
    pieces = []
    for height, alike in by_height.items():
        codes = groups.codes[heights == height] if len(by_height) > 1 else groups.codes
        pieces += [(row, codes) for row in np.concatenate(alike, axis=1)]
    sums = _distilled(pieces, inexact)
    return sums and sums._replace(exponent=exponents.pop())


def by_type(values: Column, codes: Rows) -> list[tuple[Column, Rows]]:
    values = spread(values)
    if isinstance(values, Objects) and values.types == {int, float}:
        choices = np.array([type(value) is float for value in values])
        parts = [lift(list(values.take(np.flatnonzero(choices == each)))) for each in (False, True)]
        values = Mixed(choices, parts)
    if isinstance(values, Mixed):
        return [(spread(p), codes[values.rows_of(i)]) for i, p in enumerate(values.parts) if len(p)]
    return [(values, codes)]


def _distilled(pieces: Sequence[tuple[Any, Rows]], inexact: NDArray[np.bool_]) -> Sums | None:
    rows, codes = pieces[0] if len(pieces) == 1 else map(np.concatenate, zip(*pieces, strict=True))
    count, compiled = len(inexact), kernels.for_values(len(rows))

    def in_one_pass(rest: Terms, anchor: float, headroom: int) -> Any:
        step = math.ldexp(1.0, headroom - 52)  # what is left is within a unit of the last grid
        found = compiled.three_term_sums(frozen(rest), frozen(codes), count, anchor, step)
        return ([term for term in found.T if term.any()] or found.T[:1]) if len(found) else ()

    add_up = partial(np.bincount, codes, minlength=count)
    try:
        return Sums(distil(rows, add_up, in_one_pass if compiled else None), inexact)
    except OverflowError:
        return None
