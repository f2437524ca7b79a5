"""A group's sum, mean, min, max or first record, from partial results for many groups at once.

A state has a row for each group. A failure is kept as that group's state, because Python would
raise it only if the group's selector came to ask for this value.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, cast

import numpy as np

from dryas.columns.arrow import as_numbers
from dryas.columns.concat import concatenate, spread
from dryas.columns.distinct import Distinct, first_rows
from dryas.columns.from_python import lift, lift_if_many
from dryas.columns.kinds import Column, Mixed, Numbers, NumPyRows, Objects
from dryas.columns.records import Records
from dryas.errors import TaskError
from dryas.lambdas.runner import Stint
from dryas.operators.aggregate import grouped_sum
from dryas.operators.aggregate.exact_sum import ExactSum
from dryas.operators.aggregate.folds import Sum, beats
from dryas.operators.aggregate.grouped_sum import Sums
from dryas.operators.function import FoldFunction
from dryas.operators.shuffle.hash import rows_by_index

_SMALL = 1 << 12  # bytes of an array


@dataclass(frozen=True)
class Failed:
    envelope: TaskError  # in which any exception can travel


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result, or else a `Failed`: its own, or the first among its arguments."""
    for argument in arguments:
        if isinstance(argument, Failed):
            return argument
    try:
        return function(*arguments)
    except Exception as error:
        return Failed(TaskError(error))


def holds_failure(column: Column) -> bool:
    if isinstance(column, Mixed):
        return any(map(holds_failure, column.parts))
    return isinstance(column, Objects) and Failed in column.types


class PartialFold(Protocol):
    def start(self, values: Column, ranks: Column, groups: Distinct) -> Any:
        """`ranks` are the values, or what `key=` makes of them."""

    def merge(self, states: Sequence[Any], groups: Distinct) -> Any:
        """`groups` is over the rows of all the states, end to end."""

    def finish(self, state: Any, counts: Numbers) -> Column: ...

    def of_fused(self, states: Column) -> Any:
        """From those that `compiler.fusion` keeps."""
        return states


class PartialSum:
    """A state is `Sums`; or for other values, such as arrays, an `ExactSum` for each group."""

    def start(self, values: Column, ranks: Column, groups: Distinct) -> Sums | Objects:
        if sums := grouped_sum.sums_of(values, groups):
            return sums
        values = _stacked(values)
        return Objects([_total(values.take(rows)) for rows in rows_by_index(groups.codes).values()])

    def merge(self, states: Sequence[Sums | Objects], groups: Distinct) -> Sums | Objects:
        plain = [state for state in states if isinstance(state, Sums)]
        if len(plain) == len(states) and (sums := grouped_sum.merged(plain, groups)):
            return sums
        totals: list[Any] = [ExactSum() for _ in groups.firsts]
        rows = (row for s in states for row in (s.one_by_one() if isinstance(s, Sums) else s))
        for code, row in zip(groups.codes.tolist(), rows, strict=True):
            totals[code] = attempt(ExactSum.merge, totals[code], row)
        for total in totals:
            attempt(ExactSum.compact, total)  # it may travel on
        return Objects(totals)

    def finish(self, state: Sums | Objects, counts: Numbers) -> Column:
        if isinstance(state, Sums):
            return state.rounded()
        return lift([attempt(ExactSum.result, total) for total in state])

    def of_fused(self, states: Column) -> Sums | Objects:
        if sums := grouped_sum.of_parts(*cast(Records, states).fields):
            return sums
        rows = ([whole, *[high, low] * has_floats] for whole, high, low, has_floats in states)
        return Objects([_total(Objects(each)) for each in rows])


def _stacked(values: Column) -> Column:
    """Small arrays of one kind as the rows of one, so that a group's are added at once."""
    if not isinstance(values, Objects) or values.types != {np.ndarray}:
        return values
    first = values.values[0]
    if first.nbytes > _SMALL or first.dtype.kind not in "biufc":
        return values
    are_alike = all(each.shape == first.shape and each.dtype == first.dtype for each in values)
    return NumPyRows(np.array(values.values)) if are_alike else values


def _total(values: Column) -> Any:
    if isinstance(values, NumPyRows):
        return attempt(Sum().drain, iter([values.array]))
    if holds_failure(values):
        return next(value for value in values if isinstance(value, Failed))
    return attempt(Sum().drain, iter([values]))


class PartialMean(PartialSum):
    def finish(self, state: Sums | Objects, counts: Numbers) -> Column:
        totals = super().finish(state, counts)
        if isinstance(totals, Numbers) and totals.kind is float:
            return Numbers(totals.array / counts.array)
        return lift([attempt(operator.truediv, *pair) for pair in zip(totals, counts, strict=True)])


class PartialFirst(PartialFold):
    def start(self, values: Column, ranks: Column, groups: Distinct) -> Column:
        return values.take(groups.firsts)

    def merge(self, states: Sequence[Column], groups: Distinct) -> Column:
        return concatenate(states).take(groups.firsts)

    def finish(self, state: Column, counts: Numbers) -> Column:
        return state


@dataclass(frozen=True)
class PartialExtreme(PartialFold):
    """A state has the best value of each group, and its rank."""

    greatest: bool

    def start(self, values: Column, ranks: Column, groups: Distinct) -> Column:
        order = as_numbers(spread(ranks))
        if order is None:
            return self._compared_in_python(values, ranks, groups)
        best = order[groups.firsts]
        with np.errstate(invalid="ignore"):
            (np.maximum if self.greatest else np.minimum).at(best, groups.codes, order)
        winners = np.flatnonzero((order == best[groups.codes]) | (order != order))
        rows = winners[first_rows(groups.codes[winners], len(best))]
        return Records.of_tuples(values.take(rows), ranks.take(rows))

    def merge(self, states: Sequence[Records], groups: Distinct) -> Column:
        values, ranks = (concatenate([state.field(i) for state in states]) for i in (0, 1))
        return self.start(values, ranks, groups)

    def finish(self, state: Records, counts: Numbers) -> Column:
        return state.field(0)

    def _compared_in_python(self, values: Column, ranks: Column, groups: Distinct) -> Column:
        rows, best = groups.firsts.copy(), list(ranks.take(groups.firsts))
        others = np.delete(np.arange(len(ranks)), groups.firsts)
        for row, rank in zip(others.tolist(), ranks.take(others), strict=True):
            code = groups.codes[row]
            if wins := attempt(beats, self.greatest, best[code], rank):
                rows[code], best[code] = row, wins if isinstance(wins, Failed) else rank
        chosen = values.take(rows)
        if any(isinstance(rank, Failed) for rank in best):
            pairs = zip(chosen, best, strict=True)
            chosen = Objects([rank if isinstance(rank, Failed) else v for v, rank in pairs])
        return Records.of_tuples(chosen, Objects(best))


@dataclass(frozen=True)
class PartialReduce(PartialFirst):
    """A state is like a record. Each is added in turn, so the shape is that of the partitions."""

    function: FoldFunction

    def merge(self, states: Sequence[Column], groups: Distinct) -> Column:
        values = concatenate(states)
        later = np.delete(np.arange(len(values)), groups.firsts)
        if not len(later):
            return values
        totals = list(values.take(groups.firsts))
        pairs = Records.of_tuples(Numbers(groups.codes[later].astype(np.int64)), values.take(later))
        # Failures are kept apart, since machine code would take one for a value.
        failures = {code: each for code, each in enumerate(totals) if type(each) is Failed}
        in_python = [Stint(self.function.call, pairs)] if holds_failure(values) else None
        for add, rest in in_python or self.function.by_code(totals, pairs):
            for code, record in rest:
                try:
                    if type(record) is Failed:
                        failures.setdefault(code, record)
                    elif code not in failures:
                        totals[code] = add(totals[code], record)
                except Exception as error:
                    failures[code] = Failed(TaskError(error))
        return lift_if_many([failures.get(code, total) for code, total in enumerate(totals)])


PARTIAL_FOLDS: dict[str, PartialFold] = {
    "sum": PartialSum(),
    "mean": PartialMean(),
    "min": PartialExtreme(greatest=False),
    "max": PartialExtreme(greatest=True),
    "first": PartialFirst(),
}
