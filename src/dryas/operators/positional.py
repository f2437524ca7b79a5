"""Steps that go by a record's position. `starts` has that of each partition's first record."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from dryas.columns.batches import Batch, SizedBatch, Zipped, column_of, sized
from dryas.columns.concat import concatenate
from dryas.columns.from_python import FEWEST_ROWS
from dryas.columns.kinds import Column, Numbers, Objects, Rows
from dryas.columns.records import Records
from dryas.operators.shuffle.hash import stable_hash, stable_hashes
from dryas.operators.step import Context, Light, Sink, Step

_MOST_PAIRS = 1 << 18  # in a batch
_WIDEST = 64  # of the windows that are held as a column for each place


def placed(batches: Iterable[Batch], start: int) -> Iterator[tuple[int, SizedBatch]]:
    """Each batch, with the position of its first record."""
    for batch in sized(batches):
        yield start, batch
        start += len(batch)


@dataclass(frozen=True)
class Enumerate(Step[Batch, Batch]):
    starts: Sequence[int]
    label = "enumerate"

    def example_after(self, example: Column) -> Column:
        return Records.of_tuples(Numbers(np.arange(0)), example)

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        for start, batch in placed(batches, self.starts[context.partition]):
            yield Records.of_tuples(Numbers(np.arange(start, start + len(batch))), column_of(batch))


@dataclass(frozen=True)
class Between(Light[Batch]):
    label: str
    spans: Sequence[tuple[int, int]]  # to keep of each partition, counted from its first record

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        return _between(batches, 0, *self.spans[context.partition])


def _between(batches: Iterable[Batch], start: int, first: int, stop: int) -> Iterator[SizedBatch]:
    for position, batch in placed(batches, start):
        if position >= stop:
            return
        if first <= position and position + len(batch) <= stop:
            yield batch
        elif first < position + len(batch):
            yield batch[max(0, first - position) : stop - position]


@dataclass(frozen=True)
class Chosen(Light[Batch]):
    """The records at some positions."""

    label: str
    starts: Sequence[int]
    choose: Callable[[int, int], Rows]  # (first position, count) → rows

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        for start, batch in placed(batches, self.starts[context.partition]):
            rows = self.choose(start, len(batch))
            if isinstance(batch, list | tuple | range):
                yield [batch[row] for row in rows.tolist()]
            elif len(rows):
                yield column_of(batch).take(rows)


def at_random(fraction: float, seed: int, start: int, count: int) -> Rows:
    """Each position has a draw of its own, so no split changes the sample."""
    draws = stable_hashes(Numbers(np.arange(start, start + count) ^ stable_hash(seed) >> 4))
    return np.flatnonzero(draws >> 11 < fraction * 2**53)


def among(positions: Rows, start: int, count: int) -> Rows:
    return positions[slice(*np.searchsorted(positions, [start, start + count]))] - start


@dataclass(frozen=True)
class Zip(Step[Batch, Batch]):
    """Its further edge brings the other query's partitions that overlap this one."""

    starts: Sequence[int]
    other_starts: Sequence[int]  # by partition of this query: where what it is brought starts
    label = "zip"

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        first, stop = self.starts[context.partition : context.partition + 2]
        other_start = self.other_starts[context.partition]
        others = _between(context.other_batches(), other_start, first, stop)
        right: SizedBatch = ()
        for left in sized(batches):
            while len(left):
                if not len(right) and not len(right := next(others, ())):
                    return
                count = min(len(left), len(right))
                heads = (each if len(each) == count else each[:count] for each in (left, right))
                yield Zipped(*heads)
                left, right = left[count:], right[count:]


@dataclass(frozen=True)
class Windows(Step[Batch, Batch]):
    """Its further edge brings the heads of the partitions that its last windows reach into."""

    size: int
    label = "sliding_window"

    def example_after(self, example: Column) -> Column:
        return Records.of_tuples(*[example] * self.size) if self.size <= _WIDEST else Objects([])

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        following = _between(context.other_batches(), 0, 0, self.size - 1)
        rest: Column = Objects([])
        for batch in chain(sized(batches), following):
            rest = concatenate([rest, column_of(batch)])
            if (count := len(rest) - self.size + 1) > 0:
                yield self._windows(rest, count)
                rest = rest[count:]

    def _windows(self, values: Column, count: int) -> Batch:
        if count < FEWEST_ROWS or self.size > _WIDEST or isinstance(values, Objects):
            return self._one_by_one(iter(values))
        return Records.of_tuples(*(values[i : i + count] for i in range(self.size)))

    def _one_by_one(self, values: Iterator[Any]) -> Iterator[tuple[Any, ...]]:
        window = deque(islice(values, self.size - 1), self.size)
        for value in values:
            window.append(value)
            yield tuple(window)


class Appended(Step[Batch, Batch]):
    """The batches of its further edges follow its own."""

    label = "concat"

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        return chain(batches, context.other_batches())


class GatherColumn(Sink[Batch, Column]):
    label = "gather"

    def drain(self, batches: Iterator[Batch]) -> Column:
        return concatenate(list(map(column_of, sized(batches))))


class Cross(Step[Batch, Batch]):
    """Its further edge brings the whole of the other query, as one column."""

    label = "cross"
    any_split = True

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        others: Column = context.whole_sides[0]
        for own in map(column_of, sized(batches)):
            for start in range(0, total := len(own) * len(others), _MOST_PAIRS):
                pairs = np.arange(start, min(start + _MOST_PAIRS, total))
                rows, other_rows = np.divmod(pairs, len(others))
                yield Records.of_tuples(own.take(rows), others.take(other_rows))
