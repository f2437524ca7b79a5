"""Sorting of (key, record) columns: by ranges of keys, and then within each range."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dryas.columns.batches import Batch
from dryas.columns.concat import concatenate
from dryas.columns.kinds import Column, Objects
from dryas.columns.sort_order import sorted_rows
from dryas.errors import TaskError
from dryas.operators.positional import placed
from dryas.operators.step import Context, Gil


def in_order(keys: Column, label: str, *, reverse: bool) -> Any:
    try:
        return sorted_rows(keys, reverse=reverse)
    except Exception as error:
        raise TaskError(error, label) from None


@dataclass(frozen=True)
class CutAtBorders:
    """Gives (consumer, share). Among equal keys a border stands at its position in the input.

    That is how one frequent key is spread over many consumers, and still sorted stably.
    """

    label: str
    starts: Sequence[int]
    borders: Column
    positions: Any  # of the borders
    reverse: bool
    gil = Gil.UNAFFECTED

    def apply(self, batches: Iterator[Any], context: Context) -> Iterable[Any]:
        for start, keyed in placed(batches, self.starts[context.partition]):
            count = len(keyed)
            places = np.clip(self.positions - start, 0, count)
            merged = np.insert(np.arange(count), places, count + np.arange(len(places)))
            keys = concatenate([keyed.field(0), self.borders]).take(merged)
            order = merged.take(in_order(keys, self.label, reverse=self.reverse))
            for consumer, rows in enumerate(np.split(order, np.flatnonzero(order >= count))):
                if len(own := rows[1:] if consumer else rows):
                    yield consumer, self.share(keyed, own)

    def share(self, keyed: Any, rows: Any) -> Column:
        return keyed.take(rows)  # type: ignore[no-any-return]


class CutUnsorted(CutAtBorders):
    def share(self, keyed: Any, rows: Any) -> Column:
        return keyed.field(1).take(np.sort(rows))  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Sort:
    label: str
    reverse: bool
    example: Column
    gil = Gil.UNAFFECTED

    def apply(self, batches: Iterator[Any], context: Context) -> Iterable[Batch]:
        keyed: Any = concatenate(list(batches))
        if len(keyed):
            yield keyed.field(1).take(in_order(keyed.field(0), self.label, reverse=self.reverse))


@dataclass(frozen=True)
class Top:
    """A fold: the first records of the sorted query."""

    label: str
    reverse: bool
    count: int
    gil = Gil.UNAFFECTED
    any_split = True

    def drain(self, batches: Iterator[Any]) -> Column:
        pending: list[Column] = []
        for keyed in batches:
            pending.append(keyed)
            if sum(map(len, pending)) > 2 * self.count + 1024:
                pending = [self._best(pending)]
        return self._best(pending)

    def combine(self, states: Iterator[Column]) -> Column:
        best: Any = self.drain(states)
        return best.field(1) if len(best) else Objects([])

    def _best(self, pending: list[Column]) -> Column:
        keyed: Any = concatenate(pending)
        if not len(keyed):
            return Objects([])
        order = in_order(keyed.field(0), self.label, reverse=self.reverse)
        return keyed.take(order[: self.count])  # type: ignore[no-any-return]
