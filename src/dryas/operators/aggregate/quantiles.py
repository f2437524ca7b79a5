"""Exact medians and quantiles: of a list, of many groups at once, or of a giant one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import as_numbers
from dryas.columns.batches import Batch
from dryas.columns.decimals import scaled
from dryas.columns.distinct import Distinct
from dryas.columns.from_python import lift
from dryas.columns.kinds import Column, Lists, Numbers
from dryas.operators.aggregate.bags import Bags, by_length
from dryas.operators.aggregate.folds import of_no_records
from dryas.operators.aggregate.partial_folds import PartialFold
from dryas.operators.aggregate.quantities import (
    ALL_KINDS,
    NUMBERS,
    as_reals,
    columns_in,
    common_kind,
    fits_floats,
    from_ratio,
    not_a_number,
    quantities,
    simplest,
)
from dryas.operators.aggregate.selection import Ask, Run, census_of, values_at
from dryas.system.spool import Spool

_LONG = 256  # values, among which it is quicker to select than to sort


class _Place(NamedTuple):
    """Between the values of two ranks."""

    low: int
    high: int
    share: float  # of the way from one to the other
    q: float


@dataclass(frozen=True)
class Quantiles(PartialFold):
    """A state is `Bags`. For a median, `q` is None."""

    name: str
    q: float | tuple[float, ...] | None
    skips_none: bool

    def of_values(self, values: list[Any]) -> Any:
        if not values:
            return of_no_records(self.name, self.skips_none)
        plain, kinds = quantities(self.name, values, ALL_KINDS)
        kind, places = common_kind(self.name, kinds), self._places(len(plain))
        has_nan = any(each != each for each in plain)
        return self._answer(kind, places, None if has_nan else sorted(plain), len(plain))

    def of_batches(self, batches: Iterator[Batch]) -> Any:
        runs = Spool([Run.of(self.name, column)] for column in columns_in(batches))
        return self.of_runs(lambda fold: fold.drain(iter(runs)))

    def of_runs(self, ask: Ask) -> Any:
        if not (census := census_of(ask)).size:
            return of_no_records(self.name, self.skips_none)
        kind, places = common_kind(self.name, census.kinds), self._places(census.size)
        ranks = [rank for place in places for rank in place[:2]]
        by_rank = None if census.has_nan else values_at(ask, ranks, census.size)
        return self._answer(kind, places, by_rank, census.size)

    def start(self, values: Column, ranks: Column, groups: Distinct) -> Bags:
        return Bags.of(simplest(values), groups.codes, len(groups.firsts))

    def merge(self, states: Sequence[Bags], groups: Distinct) -> Bags:
        return Bags.merged(states, groups)

    def finish(self, state: Bags, counts: Numbers) -> Column:
        items = simplest(state.items)
        if (reals := as_reals(items)) is not None and fits_floats(reals):
            answers = self._of_floats(state.offsets, reals.astype(np.float64, copy=False))
            if not isinstance(self.q, tuple):
                return Numbers(answers[:, 0])
            return Lists(np.arange(len(state) + 1) * len(self.q), Numbers(answers.ravel()))
        decimals = scaled(items)
        ticks = decimals.coefficients if decimals else as_numbers(items)
        if ticks is None or ticks.dtype.kind == "f":
            return state.one_by_one(self.of_values)
        return self._of_ticks(state.offsets, ticks, decimals.column() if decimals else items)

    def _places(self, size: int) -> list[_Place]:
        places = []
        for q in self.q if isinstance(self.q, tuple) else [0.5 if self.q is None else self.q]:
            share = (position := (size - 1) * q) - (low := math.floor(position))
            places.append(_Place(low, low + bool(share), share, q))
        return places

    def _answer(
        self,
        kind: type,
        places: list[_Place],
        by_rank: Mapping[int, Any] | Sequence[Any] | None,
        size: int,
    ) -> Any:
        """`by_rank` is None if there is a NaN."""
        answers = [
            not_a_number(kind)
            if by_rank is None
            else self._between(kind, by_rank[place.low], by_rank[place.high], place, size)
            for place in places
        ]
        return answers if isinstance(self.q, tuple) else answers[0]

    def _between(self, kind: type, a: Any, b: Any, place: _Place, size: int) -> Any:
        if kind is float:
            return _mean(a, b) if self.q is None else _interpolated(a, b, place.share)
        if kind not in NUMBERS:
            return a + (b - a) * place.share
        if math.inf in (abs(a), abs(b)):
            return kind(_mean(float(a), float(b)))
        # These are exact, so q counts as it was written: 0.1 is a tenth.
        share = Fraction(repr(place.q)) * (size - 1) - place.low
        share = min(max(share, Fraction(0)), Fraction(1))
        exact = Fraction(a) + (Fraction(b) - Fraction(a)) * share
        return from_ratio(kind, *exact.as_integer_ratio())

    def _of_floats(self, offsets: NDArray[np.int64], values: NDArray[np.float64]) -> NDArray[Any]:
        """(groups, quantiles), by the arithmetic of `_mean` and `_interpolated`."""
        shape = len(offsets) - 1, len(self._places(1))
        a, b, shares = np.empty(shape), np.empty(shape), np.empty(shape)
        has_nan = np.empty(shape[0], bool)
        for rows, matrix in by_length(offsets, values):
            places = self._places(size := matrix.shape[1])
            lows, highs, shares[rows] = ([each[at] for each in places] for at in range(3))
            if size > _LONG and len(places) == 1:
                matrix.partition(lows[0])
                last = matrix[:, highs[0]] = matrix[:, highs[0] :].min(axis=1)
            else:
                matrix.sort()
                last = matrix[:, -1]
            a[rows], b[rows], has_nan[rows] = matrix[:, lows], matrix[:, highs], np.isnan(last)
        with np.errstate(all="ignore"):
            if self.q is None:
                answers = (a + b) / 2 + 0.0
            else:
                gap = b - a
                answers = np.where(shares < 0.5, a + gap * shares, b - gap * (1 - shares)) + 0.0
        for at in zip(*np.nonzero(~np.isfinite(answers) & ~has_nan[:, np.newaxis]), strict=True):
            answers[at] = _apart(a.item(at), b.item(at), shares.item(at))
        answers[has_nan] = math.nan
        return answers

    def _of_ticks(self, offsets: NDArray[np.int64], ticks: NDArray[Any], items: Column) -> Column:
        """For values that are in the order of some numbers, Python gets only the chosen ones."""
        answers: list[Any] = [None] * (len(offsets) - 1)
        for rows, matrix in by_length(offsets, ticks):
            places = self._places(size := matrix.shape[1])
            ranks = [rank for place in places for rank in place[:2]]
            chosen = matrix.argsort()[:, ranks] + offsets[rows, np.newaxis]
            values, kinds = quantities(self.name, list(items.take(chosen.ravel())), ALL_KINDS)
            rest = iter(values)
            for row in rows.tolist():
                by_rank = dict(zip(ranks, rest, strict=False))
                kind = common_kind(self.name, kinds) if ranks else float
                answers[row] = self._answer(kind, places, by_rank, size)
        return lift(answers)


def _mean(a: Any, b: Any) -> float:
    """As `numpy.median` and `statistics.median` take it."""
    if type(a) is not type(b) and math.inf not in (abs(a), abs(b)):
        a, b = Fraction(a), Fraction(b)
    mean = float((a + b) / 2) + 0.0
    return mean if math.isfinite(mean) else _apart(a, b, 0.5)


def _interpolated(a: Any, b: Any, share: float) -> float:
    """With NumPy's roundings, which start from the nearer end."""
    is_plain = type(a) is type(b) or math.inf in (abs(a), abs(b))
    gap = float(b - a if is_plain else Fraction(b) - Fraction(a))
    value = (float(a) + gap * share if share < 0.5 else float(b) - gap * (1 - share)) + 0.0
    return value if math.isfinite(value) else _apart(a, b, share)


def _apart(a: Any, b: Any, share: float) -> float:
    """Where an end is infinite, or the arithmetic overflows. NumPy gives NaN or inf for those."""
    return float(a) if a == b else float(a) * (1 - share) + float(b) * share
