"""Sorting of (key, record) columns: by ranges of keys, and then within each range."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from dryas.columns.batches import Batch, Keyed, concatenate_keyed
from dryas.columns.concat import concatenate
from dryas.columns.kinds import Column, Rows
from dryas.columns.sort_order import sorted_rows
from dryas.errors import TaskError
from dryas.operators.shuffle.partitioners import SHARE_ROWS, Routed, gathered
from dryas.operators.step import Context, Sink, Step

Piece = TypeVar("Piece")


def in_order(keys: Column, label: str, *, reverse: bool) -> Rows:
    try:
        return sorted_rows(keys, reverse=reverse)
    except Exception as error:
        raise TaskError(error, label) from None


@dataclass(frozen=True)
class _Cut(Step[Keyed, Routed[Piece]]):
    """Cuts at the borders. Among equal keys a border stands at its position in the input.

    That is how one frequent key is spread over many consumers, and still sorted stably.
    """

    starts: Sequence[int]
    borders: Column
    positions: Rows  # of the borders
    reverse: bool
    label = "cut at sampled keys"
    any_split = True  # partitions that are computed as one have consecutive positions

    def apply(self, batches: Iterator[Keyed], context: Context) -> Iterable[Routed[Piece]]:
        start = self.starts[context.partition]
        for keyed in gathered(filter(len, batches), SHARE_ROWS * len(self.borders)):
            count = len(keyed)
            places = np.clip(self.positions - start, 0, count)
            merged = np.insert(np.arange(count), places, count + np.arange(len(places)))
            keys = concatenate([keyed.field(0), self.borders]).take(merged)
            order = merged.take(in_order(keys, self.label, reverse=self.reverse))
            ends = np.concatenate([[-1], np.flatnonzero(order >= count), [len(order)]])
            for consumer in np.flatnonzero(np.diff(ends) > 1).tolist():
                own = order[ends[consumer] + 1 : ends[consumer + 1]]
                yield Routed(consumer, self.piece(keyed, own))
            start += count

    @abstractmethod
    def piece(self, keyed: Keyed, rows: Rows) -> Piece: ...


class CutAtBorders(_Cut[Keyed]):
    def piece(self, keyed: Keyed, rows: Rows) -> Keyed:
        return Keyed(keyed.take(rows))


class CutUnsorted(_Cut[Column]):
    def piece(self, keyed: Keyed, rows: Rows) -> Column:
        return keyed.field(1).take(np.sort(rows))


@dataclass(frozen=True)
class Sort(Step[Keyed, Batch]):
    reverse: bool
    label = "sort"

    def apply(self, batches: Iterator[Keyed], context: Context) -> Iterable[Batch]:
        if len(keyed := concatenate_keyed(list(batches))):
            yield keyed.field(1).take(in_order(keyed.field(0), self.label, reverse=self.reverse))


@dataclass(frozen=True)
class Top(Sink[Keyed, Keyed]):
    """A fold: the first records of the sorted query."""

    label: str
    reverse: bool
    count: int
    any_split = True

    def drain(self, batches: Iterator[Keyed]) -> Keyed:
        pending: list[Keyed] = []
        for keyed in batches:
            pending.append(keyed)
            if sum(map(len, pending)) > 2 * self.count + 1024:
                pending = [self._best(pending)]
        return self._best(pending)

    def combine(self, states: Iterator[Keyed]) -> Column:
        return self.drain(states).field(1)

    def _best(self, pending: list[Keyed]) -> Keyed:
        keyed = concatenate_keyed(pending)
        order = in_order(keyed.field(0), self.label, reverse=self.reverse)
        return Keyed(keyed.take(order[: self.count]))
