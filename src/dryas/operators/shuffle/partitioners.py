"""Sinks that send whole records on to the consumers of an exchange."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from dryas.columns.batches import Batch, Keyed, concatenate_keyed, to_array
from dryas.columns.kinds import Column, Numbers
from dryas.columns.records import Records
from dryas.errors import TaskError
from dryas.operators.function import RecordFunction
from dryas.operators.shuffle.hash import (
    consumers_of,
    rows_by_consumer,
    rows_by_index,
    stable_hash,
    stable_hashes,
)
from dryas.operators.step import Sink

Piece = TypeVar("Piece", covariant=True)

Split: TypeAlias = dict[int, list[Piece]]  # what one producer sends, by consumer

SHARE_ROWS = 256  # which repay the cost of a share
_MOST_GATHERED = 32 << 20  # bytes
_MOST_PENDING = 64


@dataclass(frozen=True)
class Routed(Generic[Piece]):
    consumer: int
    piece: Piece


def by_consumer(pieces: Iterable[tuple[int, Piece]]) -> Split[Piece]:
    split = defaultdict(list)
    for consumer, piece in pieces:
        split[consumer].append(piece)
    return dict(split)


def gathered(batches: Iterable[Keyed], fewest_rows: int) -> Iterator[Keyed]:
    """Neighbouring batches as one, since each batch, and each share of one, has a fixed cost."""
    pending: list[Keyed] = []
    rows = nbytes = 0
    try:
        for keyed in batches:
            pending.append(keyed)
            rows += len(keyed)
            nbytes += keyed.nbytes if rows < fewest_rows else 0  # to weigh a subset is to copy it
            if rows >= fewest_rows or nbytes >= _MOST_GATHERED or len(pending) == _MOST_PENDING:
                keyed, pending, rows, nbytes = concatenate_keyed(pending), [], 0, 0
                yield keyed
    except TaskError:
        yield from pending  # which may fail too, and come first
        raise
    if pending:
        yield concatenate_keyed(pending)


def blame(check: Callable[[Any], object], label: str, keys: Column, values: Column) -> None:
    """Raise for the first record whose key `check` refuses."""
    for key, record in zip(keys, values, strict=True):
        try:
            check(key)
        except Exception as error:
            raise TaskError(error, label, record) from None


class SplitByHash(Sink[Batch, Split[Column]]):
    any_split = True
    functions: tuple[RecordFunction]

    def __init__(self, key: RecordFunction, consumers: int) -> None:
        self.functions, self.label = (key,), key.label
        self.consumers = consumers

    def drain(self, batches: Iterator[Batch]) -> Split[Column]:
        routed = (
            Keyed(Records.of_tuples(Numbers(self.consumers_of(keys, values)), values))
            for values, keys in self.functions[0].columns(batches)
        )
        return by_consumer(
            (consumer, each.field(1).take(rows))
            for each in gathered(filter(len, routed), SHARE_ROWS * self.consumers)
            for consumer, rows in rows_by_index(to_array(each.field(0))).items()
        )

    def consumers_of(self, keys: Column, values: Column) -> NDArray[np.int64]:
        try:
            return consumers_of(stable_hashes(keys), self.consumers)
        except TypeError:
            blame(stable_hash, self.label, keys, values)
            raise


class SplitByIndex(SplitByHash):
    def consumers_of(self, keys: Column, values: Column) -> NDArray[np.int64]:
        if isinstance(keys, Numbers) and keys.kind is int:
            indices = keys.array
            if indices.min() >= 0 and indices.max() < self.consumers:
                return indices
        blame(self._check, self.label, keys, values)
        return np.fromiter(keys, np.int64)

    def _check(self, index: Any) -> None:
        if not isinstance(index, np.bool_) and not 0 <= operator.index(index) < self.consumers:
            raise IndexError(f"a partition's index is from 0 to {self.consumers - 1}, not {index}")


@dataclass(frozen=True)
class SplitKeyed(Sink[Keyed, Split[Keyed]]):
    """By the hash of the key in (key, record)."""

    consumers: int
    label = "split by key"
    any_split = True

    def drain(self, batches: Iterator[Keyed]) -> Split[Keyed]:
        large = gathered(batches, SHARE_ROWS * self.consumers)
        return by_consumer(piece for keyed in large for piece in self._pieces(keyed))

    def _pieces(self, keyed: Keyed) -> Iterator[tuple[int, Keyed]]:
        for to, rows in rows_by_consumer(stable_hashes(keyed.field(0)), self.consumers).items():
            yield to, Keyed(keyed.take(rows))


class Route(Sink[Routed[Piece], Split[Piece]]):
    """The step before it has chosen the consumers."""

    label = "split"
    any_split = True

    def drain(self, batches: Iterator[Routed[Piece]]) -> Split[Piece]:
        return by_consumer((each.consumer, each.piece) for each in batches)
