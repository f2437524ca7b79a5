"""Variances and standard deviations, from the exact sums of the values and of their squares."""

import datetime as dt
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal, getcontext
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from dryas.columns.batches import Batch
from dryas.columns.decimals import scaled
from dryas.columns.distinct import Distinct
from dryas.columns.from_python import FEWEST_ROWS, lift
from dryas.columns.kinds import Column, Numbers, Objects
from dryas.columns.large import frozen
from dryas.columns.nanoseconds import nanoseconds_of
from dryas.operators.aggregate import digit_sums
from dryas.operators.aggregate.bags import Bags
from dryas.operators.aggregate.digit_sums import BITS, HAS_FLOATS, IS_NOT_FINITE, DigitSums
from dryas.operators.aggregate.folds import TreeFold, of_no_records
from dryas.operators.aggregate.grouped_sum import by_type
from dryas.operators.aggregate.partial_folds import PartialFold, attempt
from dryas.operators.aggregate.quantities import (
    NUMBERS,
    Kinds,
    as_reals,
    columns_in,
    common_kind,
    from_ratio,
    not_a_number,
    quantities,
    simplest,
)

_MICROSECOND = dt.timedelta(microseconds=1)
_A_GROUP = 16  # values, which take as long without the kernels as it takes to finish a group


class Moments(NamedTuple):
    """The sum is `total / unit`, and that of the squares is `squares / unit**2`."""

    total: int = 0
    squares: int = 0
    unit: int = 1
    kinds: Kinds = frozenset()
    is_finite: bool = True

    def plus(self, other: "Moments") -> "Moments":
        unit = math.lcm(self.unit, other.unit)
        a, b = unit // self.unit, unit // other.unit
        total = a * self.total + b * other.total
        squares = a * a * self.squares + b * b * other.squares
        kinds, is_finite = self.kinds | other.kinds, self.is_finite and other.is_finite
        return Moments(total, squares, unit, kinds, is_finite)


class Variance(TreeFold[tuple[int, Moments]], PartialFold):
    """Of many groups, a state is `DigitSums`; or for other values, `Moments` for each group."""

    any_split = True

    def __init__(self, name: str, ddof: int, skips_none: bool) -> None:
        self.label, self._ddof, self.skips_none = name, ddof, skips_none
        self._allowed = NUMBERS | {dt.timedelta} if name == "std" else NUMBERS

    def of_values(self, values: list[Any]) -> Any:
        if len(values) >= FEWEST_ROWS:
            return self.of_batches(iter([values]))
        return self._answer(len(values), self._moments(values))

    def of_batches(self, batches: Iterator[Batch]) -> Any:
        return self._answer(*self.drain(batches))

    def drain(self, batches: Iterator[Batch]) -> tuple[int, Moments]:
        return self.merged((len(each), self._of_column(each)) for each in columns_in(batches))

    def merged(self, states: Iterator[tuple[int, Moments]]) -> tuple[int, Moments]:
        return reduce(lambda a, b: (a[0] + b[0], a[1].plus(b[1])), states, (0, Moments()))

    def combine(self, states: Iterator[tuple[int, Moments]]) -> Any:
        return self._answer(*self.merged(states))

    def start(self, values: Column, ranks: Column, groups: Distinct) -> DigitSums | Column:
        codes, count = groups.codes, len(groups.firsts)
        sums = _digit_sums(values, codes, count)
        return sums or Bags.of(values, codes, count).one_by_one(self._moments)

    def merge(self, states: Sequence[DigitSums | Column], groups: Distinct) -> DigitSums | Column:
        plain = [state for state in states if isinstance(state, DigitSums)]
        if len(plain) == len(states) and (sums := digit_sums.merged(plain, groups)):
            return sums
        totals = [Moments()] * len(groups.firsts)
        rows = (row for state in states for row in _one_by_one(state))
        for code, row in zip(groups.codes.tolist(), rows, strict=True):
            totals[code] = attempt(Moments.plus, totals[code], row)
        return Objects(totals)

    def finish(self, state: DigitSums | Column, counts: Numbers) -> Column:
        if not isinstance(state, DigitSums) or state.exponent is not None:
            pairs = zip(counts, _one_by_one(state), strict=True)
            return lift([attempt(self._answer, *pair) for pair in pairs])
        answers = np.full(len(counts), -1.0)
        if loops := digit_sums.compiled(_A_GROUP * len(counts)):
            options = min(self._ddof, 2**62), self.label == "std"
            digits, sizes = map(frozen, (state.digits, counts.array))
            answers = loops.variances(digits, state.lowest, sizes, *options)
        answers[state.flags & IS_NOT_FINITE > 0] = math.nan
        for group in np.flatnonzero(answers < 0).tolist():
            answers[group] = self._answer(counts.array.item(group), _moments_at(state, group))
        return Numbers(answers)

    def _of_column(self, values: Column) -> Moments:
        is_long = len(values) >= FEWEST_ROWS
        sums = is_long and _digit_sums(values, np.zeros(len(values), np.intp), 1)
        return _moments_at(sums, 0) if sums else self._moments(list(values))

    def _moments(self, values: list[Any]) -> Moments:
        plain, kinds = quantities(self.label, values, self._allowed)
        if dt.timedelta in kinds:
            plain = [_microseconds(e) if isinstance(e, dt.timedelta) else e for e in plain]
        numerators = defaultdict(list)
        try:
            for value in plain:
                numerator, denominator = value.as_integer_ratio()
                numerators[denominator].append(numerator)
        except (OverflowError, ValueError):  # of an infinity, or of a NaN
            return Moments(kinds=kinds, is_finite=False)
        total, squares, unit = 0, 0, math.lcm(*numerators)
        for denominator, alike in numerators.items():
            total += sum(alike) * (factor := unit // denominator)
            squares += sum([each * each for each in alike]) * factor * factor
        return Moments(total, squares, unit, kinds)

    def _answer(self, count: int, moments: Moments) -> Any:
        if not count:
            return of_no_records(self.label, self.skips_none)
        total, squares, unit, kinds, is_finite = moments
        kind = common_kind(self.label, kinds)
        if count <= self._ddof or not is_finite:
            return not_a_number(kind)
        ratio = count * squares - total * total, count * (count - self._ddof) * unit * unit
        if self.label == "var":
            return from_ratio(kind, *ratio)
        if kind is Decimal:
            return from_ratio(kind, *_root(*ratio, 10, getcontext().prec))
        return from_ratio(kind if kind is dt.timedelta else float, *_root(*ratio, 2, 53))


def _microseconds(duration: dt.timedelta) -> int | Fraction:
    whole, rest = duration // _MICROSECOND, nanoseconds_of(duration)
    return whole + Fraction(rest, 1000) if rest else whole


def _root(numerator: int, denominator: int, base: int, digits: int) -> tuple[int, int]:
    """A ratio that rounds to so many digits, or to a whole number, as the exact root does."""
    lacking = max(0, denominator.bit_length() - numerator.bit_length())
    scale = base ** (digits + 3 + lacking // (2 * (base.bit_length() - 1)))
    root = math.isqrt((scaled_up := numerator * scale * scale) // denominator)
    return 2 * root + (root * root * denominator != scaled_up), 2 * scale


def _digit_sums(values: Column, codes: Any, count: int) -> DigitSums | None:
    if decimals := scaled(values := simplest(values)):
        sums = digit_sums.digit_sums_of(decimals.coefficients, codes, count)
        return sums and sums._replace(exponent=decimals.exponent)
    states = []
    for part, own in by_type(values, codes):
        if (reals := as_reals(part)) is None or (isinstance(part, Objects) and len(part.types) > 1):
            return None
        if (sums := digit_sums.digit_sums_of(reals, own, count)) is None:
            return None
        if len(own) < len(codes):  # a group of ints alone may yet meet decimals
            sums.flags[np.bincount(own, minlength=count) == 0] = 0
        states.append(sums)
    if len(states) == 1:
        return states[0]
    groups = np.arange(count)
    return digit_sums.merged(states, Distinct(np.tile(groups, len(states)), groups))


def _moments_at(sums: DigitSums, group: int) -> Moments:
    (total, squares), flags = sums.integers(group), sums.flags.item(group)
    shift, exponent = BITS * sums.lowest, sums.exponent or 0
    factor, unit = (10 ** max(0, sign * exponent) << max(0, sign * shift) for sign in (1, -1))
    kind = Decimal if sums.exponent is not None else float if flags & HAS_FLOATS else int
    is_finite = not flags & IS_NOT_FINITE
    return Moments(total * factor, squares * factor * factor, unit, frozenset({kind}), is_finite)


def _one_by_one(state: DigitSums | Column) -> Iterator[Any]:
    if isinstance(state, DigitSums):
        return (_moments_at(state, group) for group in range(len(state.flags)))
    return iter(state)
