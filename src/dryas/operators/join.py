"""Hash joins of (key, record) columns. One side is indexed, and the other streams past it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.columns.batches import Batch, Keyed, concatenate_keyed
from dryas.columns.concat import interleave
from dryas.columns.distinct import distinct
from dryas.columns.key_index import KeyIndex
from dryas.columns.kinds import Column, Lists, Numbers, Repeated, Rows, offsets_of
from dryas.columns.records import Records, subset
from dryas.columns.sort_order import stable_argsort
from dryas.operators.shuffle.hash import rows_by_index, stable_hashes
from dryas.operators.shuffle.partitioners import SHARE_ROWS, Split, by_consumer, gathered
from dryas.operators.step import Context, Sink, Step
from dryas.system.spool import Spool

_FEWEST_STREAMED, _MOST_PAIRS = 1 << 15, 1 << 18  # in a batch


class Index:
    """The records of one side, by the number of their key."""

    def __init__(self, batches: Iterable[Keyed]) -> None:
        keyed = concatenate_keyed(list(batches))
        keys, self.records = keyed.fields
        codes, firsts = distinct(keys)
        self.is_unique = len(firsts) == len(keys)
        self.numbers_of = KeyIndex(keys if self.is_unique else keys.take(firsts)).positions_of
        # A key's rows are rows[offsets[number]:offsets[number + 1]]. Number −1 has none.
        self.rows = firsts if self.is_unique else stable_argsort(codes.view(np.uint64))
        self.counts = np.bincount(codes, minlength=len(firsts) + 1)
        self.nbytes = keyed.nbytes + 3 * self.rows.nbytes

    @cached_property
    def offsets(self) -> Rows:
        return offsets_of(self.counts)[:-1]


class BuildIndex(Sink[Keyed, Index]):
    label = "index"

    def drain(self, batches: Iterator[Keyed]) -> Index:
        return Index(batches)


@dataclass(frozen=True)
class Pairing:
    """What a join makes of the records that stream, and those that are indexed."""

    keeps_streamed: bool  # even without a match
    keeps_indexed: bool
    indexed_is_left: bool = False
    as_lists: bool = False  # one result for each streamed record, with all its matches

    def pairs(self, streamed: Column, indexed: Column) -> Column:
        sides = (indexed, streamed) if self.indexed_is_left else (streamed, indexed)
        return Records.of_tuples(*sides)

    def matched(
        self, values: Column, numbers: Rows, index: Index, *, keep_all: bool
    ) -> Iterator[Column]:
        if self.as_lists:
            yield from self._listed(values, numbers, index)
        elif index.is_unique:
            found = numbers >= 0
            if not (keep_all or found.all()):
                rows = np.flatnonzero(found)
                values, numbers = subset(values, rows), numbers.take(rows)
            yield self.pairs(values, _or_none(index.records, numbers))
        else:
            counts = index.counts.take(numbers)
            borders = offsets_of(np.maximum(counts, 1) if keep_all else counts)
            for start in range(0, borders[-1], _MOST_PAIRS):
                rows, partners = _expanded(numbers, borders, index, start, start + _MOST_PAIRS)
                yield self.pairs(subset(values, rows), _or_none(index.records, partners))

    def _listed(self, values: Column, numbers: Rows, index: Index) -> Iterator[Column]:
        borders = offsets_of(index.counts.take(numbers))
        first = 0
        while first < len(values):
            fitting = int(np.searchsorted(borders, borders[first] + _MOST_PAIRS, "right")) - 1
            stop = max(first + 1, fitting)
            _, partners = _expanded(numbers, borders, index, borders[first], borders[stop])
            lists = Lists(borders[first : stop + 1] - borders[first], index.records.take(partners))
            yield self.pairs(values[first:stop], lists)
            first = stop


def _expanded(
    numbers: Rows, borders: NDArray[Any], index: Index, start: int, stop: int
) -> tuple[Rows, Rows]:
    """Both rows of some results. Those of streamed row i start at borders[i]."""
    rows = np.repeat(np.arange(len(numbers)), np.diff(np.clip(borders, start, stop)))
    own = numbers.take(rows)
    places = index.offsets.take(own) + (np.arange(start, start + len(rows)) - borders.take(rows))
    partners = index.rows.take(places, mode="clip") if len(index.rows) else own
    return rows, np.where(own < 0, -1, partners)


def _or_none(records: Column, rows: Rows) -> Column:
    if rows.min(initial=0) >= 0:
        return subset(records, rows)
    found, missing = np.flatnonzero(rows >= 0), np.flatnonzero(rows < 0)
    return interleave([(found, records.take(rows[found])), (missing, Repeated(None, len(missing)))])


@dataclass(frozen=True)
class BroadcastJoin(Step[Keyed, Batch]):
    """Its further edge brings the `Index` of the whole of the small side."""

    label: str
    pairing: Pairing
    any_split = True

    def apply(self, batches: Iterator[Keyed], context: Context) -> Iterable[Batch]:
        index: Index = context.whole_sides[0]
        keep_all = self.pairing.keeps_streamed
        for keyed in batches:
            numbers = index.numbers_of(keyed.field(0))
            yield from self.pairing.matched(keyed.field(1), numbers, index, keep_all=keep_all)


@dataclass(frozen=True)
class PartitionedJoin(Step[Keyed, Batch]):
    """It indexes its own records, and streams those of its further edge.

    A partition that is too large to index is first cut into `ways` by its keys. With a frequent
    key there may still be too many records. They then go a block at a time.
    """

    label: str
    pairing: Pairing
    block_rows: int
    ways: int = 1

    def apply(self, batches: Iterator[Keyed], context: Context) -> Iterable[Batch]:
        others: Any = context.other_batches
        if self.ways == 1:
            yield from self._joined(batches, others)
            return
        indexed, streamed = (_Ways(e, self.ways, context.memory // 2) for e in (batches, others()))
        for way in range(self.ways):
            yield from self._joined(indexed.read(way), partial(streamed.read, way))

    def _joined(
        self, batches: Iterator[Keyed], streamed: Callable[[], Iterator[Keyed]]
    ) -> Iterator[Batch]:
        pairing = self.pairing
        unmatched: dict[int, NDArray[np.bool_]] = {}  # by streamed batch: rows with no match yet
        for index, is_last in _indexed_blocks(batches, self.block_rows):
            used = np.zeros(len(index.counts), bool)
            for position, keyed in enumerate(gathered(streamed(), _FEWEST_STREAMED)):
                values, numbers = keyed.field(1), index.numbers_of(keyed.field(0))
                if pairing.keeps_indexed:
                    used[numbers] = True
                keep_all = pairing.keeps_streamed and is_last
                if pairing.keeps_streamed and not is_last:
                    unmatched[position] = unmatched.get(position, True) & (numbers < 0)
                elif keep_all and position in unmatched:
                    rows = np.flatnonzero(unmatched[position] | (numbers >= 0))
                    values, numbers = values.take(rows), numbers[rows]
                yield from pairing.matched(values, numbers, index, keep_all=keep_all)
            if pairing.keeps_indexed:
                rows = np.sort(index.rows[np.repeat(~used, index.counts)])
                yield pairing.pairs(Repeated(None, len(rows)), index.records.take(rows))


class _Ways:
    """Records by the remainder of their key's hash; in memory, and past that on disk."""

    def __init__(self, batches: Iterator[Keyed], ways: int, memory: int) -> None:
        self._pieces: list[list[Keyed | int]] = [[] for _ in range(ways)]
        for keyed in gathered(batches, SHARE_ROWS * ways):
            memory -= keyed.nbytes
            for way, rows in rows_by_index(stable_hashes(keyed.field(0)) % ways).items():
                piece = Keyed(keyed.take(rows))
                self._pieces[way].append(piece if memory >= 0 else self._spool.add(piece))

    def read(self, way: int) -> Iterator[Keyed]:
        return (self._spool[each] if isinstance(each, int) else each for each in self._pieces[way])

    @cached_property
    def _spool(self) -> Spool:
        return Spool()


def _indexed_blocks(batches: Iterator[Keyed], most: int) -> Iterator[tuple[Index, bool]]:
    """Each with whether it is the last. Only the count of records decides where one ends."""
    pending: list[Keyed] = []
    room = most
    for keyed in batches:
        while len(keyed) > room:
            yield Index([*pending, Keyed(keyed.take(np.arange(room)))]), False
            keyed, pending, room = Keyed(keyed.take(np.arange(room, len(keyed)))), [], most
        pending.append(keyed)
        room -= len(keyed)
    yield Index(_emptying(pending)), True


def _emptying(pending: list[Keyed]) -> Iterator[Keyed]:
    """So that the pieces are freed once they have been joined."""
    yield from pending
    pending.clear()


@dataclass(frozen=True)
class Numbered(Step[Keyed, Keyed]):
    """Puts (its position, the record) in each record's place, so that its pairs can come back."""

    starts: Sequence[int]
    label = "number"

    def apply(self, batches: Iterator[Keyed], context: Context) -> Iterable[Keyed]:
        start = self.starts[context.partition]
        for keyed in batches:
            positions = Numbers(np.arange(start, start := start + len(keyed)))
            numbered = Records.of_tuples(positions, keyed.field(1))
            yield Keyed(Records.of_tuples(keyed.field(0), numbered))


@dataclass(frozen=True)
class SplitByNumber(Sink[Any, Split[Keyed]]):
    """Each pair goes to its numbered side's partition, with that number as its key."""

    starts: Sequence[int]
    side: int
    label = "split by number"

    def drain(self, batches: Iterator[Records]) -> Split[Keyed]:
        return by_consumer(self._pieces(batches))

    def _pieces(self, batches: Iterator[Records]) -> Iterator[tuple[int, Keyed]]:
        for pairs in filter(len, batches):
            sides: list[Any] = pairs.fields
            positions, sides[self.side] = sides[self.side].fields
            keyed = Records.of_tuples(positions, Records.of_tuples(*sides))
            homes = np.searchsorted(self.starts, positions.array, "right") - 1
            for home, rows in rows_by_index(homes).items():
                yield home, Keyed(keyed.take(rows))
