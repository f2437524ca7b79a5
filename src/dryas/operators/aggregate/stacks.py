"""The running sum of real numbers or arrays, as terms that lose nothing.

A large array is taken in strips. The work on one stays in the cache, and an element that needs many
terms costs them only in its own strip.
"""

import math
from fractions import Fraction
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.operators.aggregate.terms import (
    HUGE,
    MANY_SUMS,
    Terms,
    distil,
    round_once,
    settled,
    two_sum,
)

_CHUNK = 1 << 15  # elements worked on at a time, which stay in the cache
_STRIP = 1 << 13
_WIDE = 1 << 11  # such a row is added at once, where shorter ones wait to be distilled together
_SCALE = 2**128  # by which huge values are made smaller


class Stack:
    """No array that it holds is ever written to, so stacks may share them."""

    def __init__(self) -> None:
        self.shape: tuple[int, ...] | None = None
        self._strips: list[_Strip] = []

    @property
    def nbytes(self) -> int:
        return sum(strip.nbytes for strip in self._strips)

    def push(self, rows: NDArray[Any]) -> None:
        self._expect(rows.shape[1:])
        size = rows.size // len(rows)
        step = _CHUNK // (size or 1) or 1
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            chunk = chunk.reshape(len(chunk), size)
            for strip in self._strips:
                for terms in _as_terms(chunk[:, strip.span]):
                    strip.add(terms)

    def merge(self, other: "Stack") -> None:
        if other.shape is not None:
            self._expect(other.shape)
            for own, theirs in zip(self._strips, other._strips, strict=True):
                own.merge(theirs)

    def compact(self) -> None:
        for strip in self._strips:
            strip.compact()

    def round_into(self, totals: Terms, integer: int) -> None:
        """`totals` has one dimension. The integer is added to each."""
        for strip in self._strips:
            totals[strip.span] = strip.rounded(integer)

    def as_integers(self, integer: int) -> NDArray[Any]:
        """Of int64, unless one of them is too large for that."""
        totals: NDArray[Any] = np.empty(math.prod(self.shape or ()), np.int64)
        for strip in self._strips:
            own = strip.as_integers(integer)
            totals = totals.astype(np.result_type(totals, own), copy=False)
            totals[strip.span] = own
        return totals

    def _expect(self, shape: tuple[int, ...]) -> None:
        if self.shape is None:
            self.shape, size = shape, math.prod(shape)
            self._strips = [_Strip(at, min(at + _STRIP, size)) for at in range(0, size, _STRIP)]
        elif self.shape != shape:
            raise ValueError(f"cannot add records of shapes {self.shape} and {shape}")


def _as_terms(rows: NDArray[Any]) -> list[Terms]:
    """A copy, since the user may fill the same array again."""
    if rows.dtype.kind in "iu" and rows.itemsize == 8 and _largest(rows) > 2**53:
        return [(rows >> 32) * 2.0**32, (rows & 0xFFFFFFFF).astype(np.float64)]  # each half fits
    return [rows.astype(np.float64)]


def _largest(values: NDArray[Any]) -> Any:
    """Magnitude; or NaN, if there is one."""
    return max(values.max().item(), -values.min().item())


class _Strip:
    def __init__(self, start: int, stop: int) -> None:
        self.span, self._width = slice(start, stop), stop - start
        self._terms: list[Terms] = []
        self._outliers: Terms | None = None  # terms of what is huge or not finite, over `_SCALE`
        self._fresh_rows = 0

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in (*self._terms, self._outliers) if each is not None)

    def add(self, rows: Terms) -> None:
        self._fresh_rows += len(rows)
        if self._width >= _WIDE:
            for row in self._without_outliers(rows):
                self._carry(row)
        else:
            self._terms.append(rows)
            if self._fresh_rows >= 1024 or self._fresh_rows * self._width >= _CHUNK:
                self._shrink()

    def merge(self, other: "_Strip") -> None:
        for terms in other._terms:
            self.add(terms)
        if other._outliers is not None:
            self._set_aside(other._outliers)

    def compact(self) -> None:
        if self._fresh_rows > (2 if self._width < MANY_SUMS else 0):
            self._shrink()

    def rounded(self, integer: int) -> Terms:
        self.compact()
        terms = np.concatenate(self._terms)
        if (usual := self._without_outliers(terms)) is not terms:
            self._terms = [terms := usual]
        while 0 < abs(integer) < HUGE:
            terms = np.concatenate([terms, np.full((1, self._width), float(integer))])
            integer -= int(float(integer))
        if self._outliers is None and not integer:
            return round_once(terms)
        outliers = np.zeros_like(terms) if self._outliers is None else self._outliers
        return _with_outliers(terms, outliers, integer)

    def as_integers(self, integer: int) -> NDArray[Any]:
        self.compact()
        terms = np.concatenate(self._terms)
        if int(np.abs(terms).sum(axis=0).max()) + abs(integer) < 9e18:  # short of 2⁶³
            return np.add(terms.astype(np.int64).sum(axis=0), integer)  # type: ignore[no-any-return]
        totals = [sum(map(int, column), integer) for column in terms.T.tolist()]
        return np.array(
            totals, np.int64 if -(2**63) <= min(totals) <= max(totals) < 2**63 else object
        )

    def _carry(self, row: Terms) -> None:
        """Each term takes what it can of the row, and passes on the rest."""
        terms = []
        for term in chain(*self._terms):
            total, row = two_sum(term, row)
            terms.append(total)
        if not terms or row.any():
            terms.append(row)
        self._terms = [term[np.newaxis] for term in terms]

    def _shrink(self) -> None:
        rows = np.concatenate(self._terms)
        if self._width < _WIDE and len(rows) > 2:
            try:
                rows = _distilled(rows)
            except OverflowError:
                rows = _distilled(self._without_outliers(rows))
        if self._width >= MANY_SUMS and len(rows) > 1:
            rows = settled(self._without_outliers(rows))
        self._terms, self._fresh_rows = [rows], 0

    def _without_outliers(self, rows: Terms) -> Terms:
        if _largest(rows) < HUGE:
            return rows
        is_usual = np.abs(rows) < HUGE
        self._set_aside(np.where(is_usual, 0, rows) / float(_SCALE))
        return np.where(is_usual, rows, 0)

    def _set_aside(self, scaled: Terms) -> None:
        both = scaled if self._outliers is None else np.concatenate([self._outliers, scaled])
        self._outliers = _distilled(both)


def _distilled(rows: Terms) -> Terms:
    is_scalar = rows.shape[1] == 1  # which is quicker in one dimension
    return distil(rows[:, 0] if is_scalar else rows, np.add.reduce).reshape(-1, rows.shape[1])


def _with_outliers(terms: Terms, outliers: Terms, integer: int) -> Terms:
    """Rounds a sum that may overflow on the way, or that is not finite."""
    with np.errstate(invalid="ignore"):
        special = np.where(np.isfinite(outliers), 0, outliers).sum(axis=0)
    is_safe = np.abs(outliers).sum(axis=0) < 2**1020 / _SCALE
    totals = round_once(np.concatenate([np.where(is_safe, outliers, 0) * float(_SCALE), terms]))
    for at in np.flatnonzero((special == 0) & (~is_safe | bool(integer))):
        usual, huge = (sum(map(Fraction, each[:, at].tolist())) for each in (terms, outliers))
        total = usual + huge * _SCALE + integer
        try:
            totals[at] = float(total)
        except OverflowError:
            totals[at] = math.inf if total > 0 else -math.inf
    special[np.isnan(special)] = math.nan  # whose sign would depend on the order, and on the CPU
    return np.where(special == 0, totals, special)
