"""What a grouping's producers send, and how a consumer gets through more than fits in memory."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from dryas.columns.batches import Batch
from dryas.columns.kinds import Column, Rows
from dryas.columns.sort_order import stable_argsort
from dryas.errors import TaskError
from dryas.lambdas.fused import Grouping
from dryas.operators.function import RecordFunction
from dryas.operators.shuffle.hash import rows_by_consumer, rows_by_index
from dryas.operators.shuffle.partitioners import Split, by_consumer
from dryas.operators.step import Context, Gil, Sink, Step
from dryas.system.spool import Spool

_MOST_WAYS = 32  # into which a range of hashes is cut


class _Table(Protocol):
    @property
    def nbytes(self) -> int: ...

    def take(self, rows: Rows) -> Self: ...


Table = TypeVar("Table", bound=_Table)


@dataclass(frozen=True)
class Share(Generic[Table]):
    """Rows of any kind, each with the hash of its key."""

    hashes: NDArray[np.uint64]
    rows: Table

    @cached_property
    def nbytes(self) -> int:
        return int(self.rows.nbytes + self.hashes.nbytes)

    def take(self, rows: Rows) -> "Share[Table]":
        is_all = len(rows) == len(self)
        return self if is_all else Share(self.hashes.take(rows), self.rows.take(rows))

    def __len__(self) -> int:
        return len(self.hashes)


class Folded(NamedTuple):
    """What a fused loop has made of some spans of records. A key comes once for each span."""

    groups: Column  # of (key, (count, states))
    spans: int
    records: int


class SplitShares(Sink[Batch, Split[Share[Table]]], Step[Batch, Share[Table]]):
    """The start of a grouping: a sink, or a step where its shares stay in their partition."""

    any_split = True
    functions: tuple[RecordFunction, ...]

    def __init__(self, key: RecordFunction, consumers: int) -> None:
        self.functions, self.label = (key,), key.label
        self._consumers = consumers

    def drain(self, batches: Iterator[Batch]) -> Split[Share[Table]]:
        return _shared_out(self.shares(batches), self._consumers)

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Share[Table]]:
        try:
            return list(self.shares(batches))
        except Exception as error:
            raise TaskError(error, self.label) from None

    @property
    def grouping(self) -> Grouping | None:
        """If it can be fused with the steps before it, which then give it `Folded` groups too."""
        return None

    @abstractmethod
    def shares(self, batches: Iterator[Batch]) -> Iterable[Share[Table]]: ...


class Merge(Step[Share[Table], Batch]):
    """The last step of a grouping whose shares can also be merged on their way."""

    def apply(self, batches: Iterator[Share[Table]], context: Context) -> Iterable[Batch]:
        for shares in by_hash_range(batches, context.memory):
            merged = self.combined(shares)
            yield self.finished(merged.rows, stable_argsort(merged.hashes))

    @abstractmethod
    def combined(self, shares: Iterable[Share[Table]]) -> Share[Table]: ...

    @abstractmethod
    def finished(self, rows: Table, order: Rows) -> Batch:
        """The groups go in the order of their hashes, which no split changes."""


@dataclass(frozen=True)
class Combine(Sink[Share[Table], Split[Share[Table]]]):
    """Merges the shares of several partitions, and splits them again."""

    merge: Merge[Table]
    consumers: int
    label = "combine"

    @property
    def gil(self) -> Gil:
        return self.merge.gil

    def drain(self, batches: Iterator[Share[Table]]) -> Split[Share[Table]]:
        shares = list(batches)
        return _shared_out([self.merge.combined(shares)] if shares else [], self.consumers)


def _shared_out(shares: Iterable[Share[Table]], consumers: int) -> Split[Share[Table]]:
    return by_consumer(
        (consumer, share.take(rows))
        for share in shares
        for consumer, rows in rows_by_consumer(share.hashes, consumers).items()
    )


def by_hash_range(
    shares: Iterable[Share[Table]], memory: int
) -> Iterator[list[Share[Table]] | Spool]:
    """The rows of one range of hashes after another, each in input order.

    A range fits in memory, as a list; or else it is one hash, and stays in its spool. Groups come
    in the order of their hashes, so neither the ranges nor the memory limit changes a result.
    """
    rest, held, size = iter(shares), [], 0
    for share in rest:
        held.append(share)
        if (size := size + share.nbytes) > memory:
            break
    else:
        yield from filter(None, [held])
        return
    spool, size, least, greatest = Spool(), 0, 2**64, 0
    for share in chain((held.pop(0) for _ in range(len(held))), rest):  # each is freed once spooled
        spool.add(share)
        size += share.nbytes
        least = min(least, int(share.hashes.min()))
        greatest = max(greatest, int(share.hashes.max()))
    if least == greatest:
        yield spool
        return
    ranges: dict[int, Spool] = defaultdict(Spool)
    ways = min(_MOST_WAYS, 2 * size // max(1, memory) + 1)  # more would only make smaller shares
    width = (greatest - least) // ways + 1
    for share in spool:
        for index, rows in rows_by_index((share.hashes - least) // width).items():
            ranges[index].add(share.take(rows))
    del spool
    for index in sorted(ranges):
        yield from by_hash_range(ranges.pop(index), memory)
