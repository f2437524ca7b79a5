"""Hash joins of (key, record) columns. One side is indexed, and the other streams past it."""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dryas.columns.arrow import Arrow, to_numpy
from dryas.columns.batches import Batch
from dryas.columns.distinct import canonical, distinct
from dryas.columns.kinds import Column, Lists, Mixed, Numbers, Objects, Repeated, Rows, offsets_of
from dryas.columns.large import frozen, kernels
from dryas.columns.mixing import concatenate, interleave, spread
from dryas.columns.ordering import stable_argsort
from dryas.columns.records import Records, subset
from dryas.operators.step import Context, Gil

_MOST_PAIRS = 1 << 18  # in a batch


class Index:
    """The records of one side, by the number of their key."""

    def __init__(self, batches: Iterable[Any]) -> None:
        keyed: Any = concatenate(list(batches))
        self.records: Column
        keys, self.records = keyed.fields if len(keyed) else (Objects([]), Objects([]))
        codes, firsts = distinct(keys)
        self._keys = spread(keys if len(firsts) == len(keys) else keys.take(firsts))
        self._integers = _integers(self._keys)
        self.is_unique = len(firsts) == len(keys)
        # A key's rows are rows[offsets[number]:offsets[number + 1]]. Number −1 has none.
        self.rows = firsts if self.is_unique else stable_argsort(codes.view(np.uint64))
        self.counts = np.bincount(codes, minlength=len(firsts) + 1)
        self.offsets = offsets_of(self.counts)[:-1]
        self.nbytes = keyed.nbytes + 3 * self.rows.nbytes

    def numbers_of(self, keys: Column) -> Rows:
        """−1 for a key that is None, or that no record has."""
        if isinstance(keys := spread(keys), Mixed):
            numbers = np.empty(len(keys), np.intp)
            for index, part in enumerate(keys.parts):
                numbers[keys.rows_of(index)] = self.numbers_of(part) if len(part) else -1
            return numbers
        if self._integers is not None and keys.kind is self._keys.kind:
            return self._numbers_of_integers(_integers(keys))
        codes, firsts = distinct(keys)
        find = self._by_key.get
        return np.array([find(canonical(key), -1) for key in keys.take(firsts)], np.intp)[codes]

    @cached_property
    def _by_key(self) -> dict[Any, int]:
        numbered = enumerate(map(canonical, self._keys))
        return {key: number for number, key in numbered if key is not None}

    def _numbers_of_integers(self, wanted: Any) -> Rows:
        if self._dense is not None:
            least, table = self._dense
            slots = np.minimum((wanted - least).view(np.uint64), len(table) - 1)
            return table.take(slots.view(np.intp)).astype(np.intp)  # type: ignore[no-any-return]
        if compiled := kernels.for_values(8 * len(wanted)):
            return compiled.look_up(self._hashed, frozen(wanted))  # type: ignore[no-any-return]
        ordered, numbers = self._ordered
        places = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
        return np.where(ordered[places] == wanted, numbers[places], -1)

    @cached_property
    def _dense(self) -> tuple[int, Any] | None:
        least = int(self._integers.min())
        if (span := int(self._integers.max()) - least + 1) > 8 * len(self._integers):
            return None
        table = np.full(span + 1, -1, np.int32)  # the last is for all keys out of range
        table[self._integers - least] = np.arange(len(self._integers))
        return least, table

    @cached_property
    def _hashed(self) -> Any:
        from dryas.kernels.tallies import hash_table

        return frozen(hash_table(frozen(self._integers)))

    @cached_property
    def _ordered(self) -> tuple[Any, Rows]:
        numbers = np.argsort(self._integers)
        return self._integers[numbers], numbers


def _integers(keys: Column) -> Any:
    if isinstance(keys, Arrow) and keys.kind in (dt.date, dt.datetime):
        return to_numpy(keys.array).astype(np.int64, copy=False)
    return keys.array if isinstance(keys, Numbers) and keys.kind is int else None


class BuildIndex:
    label = "index"
    gil = Gil.UNAFFECTED
    any_split = False

    def drain(self, batches: Iterator[Any]) -> Index:
        return Index(batches)


@dataclass(frozen=True)
class Pairing:
    """What a join makes of the records that stream, and those that are indexed."""

    keeps_streamed: bool  # even without a match
    keeps_indexed: bool
    indexed_is_left: bool = False
    as_lists: bool = False  # one result for each streamed record, with all its matches

    def pairs(self, streamed: Column, indexed: Column) -> Column:
        return Records.of_tuples(
            *([indexed, streamed] if self.indexed_is_left else [streamed, indexed])
        )

    def matched(
        self, values: Column, numbers: Rows, index: Index, *, keep_all: bool
    ) -> Iterator[Column]:
        if index.is_unique and not self.as_lists:
            found = numbers >= 0
            if not (keep_all or found.all()):
                rows = np.flatnonzero(found)
                values, numbers = subset(values, rows), numbers.take(rows)
            yield self.pairs(values, _or_none(index.records, numbers))
            return
        counts = index.counts.take(numbers)
        borders = offsets_of(np.maximum(counts, 1) if keep_all and not self.as_lists else counts)
        if self.as_lists:
            yield from self._listed(values, numbers, borders, index)
            return
        for start in range(0, borders[-1], _MOST_PAIRS):
            rows, partners = _expanded(numbers, borders, index, start, start + _MOST_PAIRS)
            yield self.pairs(subset(values, rows), _or_none(index.records, partners))

    def _listed(
        self, values: Column, numbers: Rows, borders: Any, index: Index
    ) -> Iterator[Column]:
        first = 0
        while first < len(values):
            stop = max(
                first + 1, int(np.searchsorted(borders, borders[first] + _MOST_PAIRS, "right")) - 1
            )
            _, partners = _expanded(numbers, borders, index, borders[first], borders[stop])
            lists = Lists(borders[first : stop + 1] - borders[first], index.records.take(partners))
            yield self.pairs(values[first:stop], lists)
            first = stop


def _expanded(
    numbers: Rows, borders: Any, index: Index, start: int, stop: int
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
class BroadcastJoin:
    """Its further edge brings the `Index` of the whole of the small side."""

    label: str
    pairing: Pairing
    example: Column
    gil = Gil.UNAFFECTED
    any_split = True

    def apply(self, batches: Iterator[Any], context: Context) -> Iterable[Batch]:
        (index,), pairing = context.whole_sides, self.pairing
        for keyed in batches:
            numbers = index.numbers_of(keyed.field(0))
            yield from pairing.matched(
                keyed.field(1), numbers, index, keep_all=pairing.keeps_streamed
            )


@dataclass(frozen=True)
class PartitionedJoin:
    """It indexes its own records, and streams those of its further edge.

    With a frequent key there may be too many to index at once. They then go a block at a time.
    """

    label: str
    pairing: Pairing
    example: Column
    block_rows: int
    gil = Gil.UNAFFECTED

    def apply(self, batches: Iterator[Any], context: Context) -> Iterable[Batch]:
        pairing = self.pairing
        unmatched: dict[int, Any] = {}  # by streamed batch: its rows with no match so far
        for index, is_last in _indexed_blocks(batches, self.block_rows):
            used = np.zeros(len(index.counts), bool)
            for position, keyed in enumerate(context.other_batches()):
                values, numbers = keyed.field(1), index.numbers_of(keyed.field(0))
                used[numbers if pairing.keeps_indexed else []] = True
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


def _indexed_blocks(batches: Iterator[Any], most: int) -> Iterator[tuple[Index, bool]]:
    """Each with whether it is the last. Only the count of records decides where one ends."""
    pending: list[Column] = []
    room = most
    for keyed in batches:
        while len(keyed) > room:
            yield Index([*pending, keyed[:room]]), False
            keyed, pending, room = keyed[room:], [], most
        pending.append(keyed)
        room -= len(keyed)
    yield Index(pending), True
