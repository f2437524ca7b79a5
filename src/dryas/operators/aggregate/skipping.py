"""`skip_none=True`, for any fold of many groups at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.columns.batches import nbytes_of
from dryas.columns.concat import interleave, spread
from dryas.columns.distinct import Distinct, first_rows
from dryas.columns.from_python import lift, lift_if_many
from dryas.columns.kinds import Column, Mixed, Numbers, Objects, Rows
from dryas.operators.aggregate.partial_folds import PartialFold


class Present(NamedTuple):
    counts: NDArray[np.int64]  # of each group's values that are not None
    inner: Any  # the state of the groups that have some; None if no group has

    @property
    def nbytes(self) -> int:
        return self.counts.nbytes + nbytes_of(self.inner)

    def take(self, rows: Rows) -> "Present":
        counts = self.counts.take(rows)
        places = _places(self.counts).take(rows[counts > 0])
        return Present(counts, self.inner.take(places) if len(places) else None)


@dataclass(frozen=True)
class SkippingNone(PartialFold):
    """It leaves out a value that is None, or whose rank is."""

    fold: PartialFold
    of_nothing: Callable[[], Any]

    def start(self, values: Column, ranks: Column, groups: Distinct) -> Present:
        skipped = _is_none(values) if ranks is values else _is_none(values) | _is_none(ranks)
        if not skipped.any():
            return Present(groups.counts(), self.fold.start(values, ranks, groups))
        rows = np.flatnonzero(~skipped)
        counts = np.bincount(codes := groups.codes.take(rows), minlength=len(groups.firsts))
        if not len(rows):
            return Present(counts, None)
        kept = _without_none(values, rows)
        own_ranks = kept if ranks is values else _without_none(ranks, rows)
        return Present(counts, self.fold.start(kept, own_ranks, _filled(codes, counts)))

    def merge(self, states: Sequence[Present], groups: Distinct) -> Present:
        counts = np.zeros(len(groups.firsts), np.int64)
        np.add.at(counts, groups.codes, each := np.concatenate([one.counts for one in states]))
        if not (inner := [state.inner for state in states if state.inner is not None]):
            return Present(counts, None)
        return Present(counts, self.fold.merge(inner, _filled(groups.codes[each > 0], counts)))

    def finish(self, state: Present, counts: Numbers) -> Column:
        filled, empty = np.flatnonzero(state.counts), np.flatnonzero(state.counts == 0)
        pieces = [(empty, lift([self.of_nothing() for _ in empty]))]
        if len(filled):
            pieces.append((filled, self.fold.finish(state.inner, Numbers(state.counts[filled]))))
        return interleave(pieces)


def bare(state: Any) -> Any:
    """The state of the fold itself."""
    return state.inner if isinstance(state, Present) else state


def _places(counts: NDArray[np.int64]) -> Rows:
    """Of each group among those that have values."""
    return np.cumsum(counts > 0) - 1


def _filled(codes: Rows, counts: NDArray[np.int64]) -> Distinct:
    own = codes if counts.all() else _places(counts).take(codes)
    return Distinct(own, first_rows(own, int(np.count_nonzero(counts))))


def _is_none(column: Column) -> NDArray[np.bool_]:
    if _is_of_one_type(column):
        return np.full(len(column), column.kind is NoneType)
    if not isinstance(column := spread(column), Mixed):
        return np.array([each is None for each in column], bool)
    if all(map(_is_of_one_type, column.parts)):
        return np.array([part.kind is NoneType for part in column.parts]).take(column.choices)
    return column.by_part(_is_none, bool)


def _without_none(column: Column, rows: Rows) -> Column:
    """These rows, which have no None, in the simplest kind of column that holds them."""
    if isinstance(column, Mixed):
        parts = [part for part in column.parts if len(part) and part.kind is not NoneType]
        if len(parts) == 1:
            return parts[0] if len(parts[0]) == len(rows) else parts[0].take(column.within[rows])
    taken = column.take(rows)
    return lift_if_many(taken.values) if isinstance(taken, Objects) else taken


def _is_of_one_type(column: Column) -> bool:
    return column.kind is not Objects and column.kind is not Mixed
