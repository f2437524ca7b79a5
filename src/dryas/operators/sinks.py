"""Ends of a stage that keep its records."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from dryas.columns.batches import Batch, Block, column_of, records, sized
from dryas.columns.concat import concatenate
from dryas.columns.kinds import Column
from dryas.columns.records import Records, Subset
from dryas.errors import TaskError
from dryas.operators.step import Gil


@dataclass(frozen=True)
class Store:
    any_split: bool = False  # the reader runs the partitions together
    label = "store"
    gil = Gil.UNAFFECTED

    def drain(self, batches: Iterator[Batch]) -> Block:
        return list(map(_kept, batches))


def _kept(batch: Batch) -> Batch:
    if isinstance(batch, Subset):
        return batch.copied()
    if isinstance(batch, Records):
        return Records(batch.shape, list(map(_kept, batch.stored)), len(batch))
    return list(batch) if isinstance(batch, Iterator) else batch


@dataclass(frozen=True)
class Encode:
    """Makes a partition into a piece of an output."""

    label: str
    drain: Callable[[Iterator[Batch]], Any]
    gil: Gil
    any_split: bool


class Gather:
    """One list of all the records: a side query as its reader gets it."""

    label = "gather"
    gil = Gil.UNAFFECTED
    any_split = False

    def drain(self, batches: Iterator[Batch]) -> list[Any]:
        return list(records(batches))


class GatherColumn:
    label = "gather"
    gil = Gil.UNAFFECTED
    any_split = False

    def drain(self, batches: Iterator[Batch]) -> Column:
        return concatenate(list(map(column_of, sized(batches))))


@dataclass(frozen=True)
class Deliver:
    """The records before the first failure, and that failure: a reader may stop short of it."""

    limit: int | None = None
    label = "deliver"
    gil = Gil.UNAFFECTED
    any_split = False

    def drain(self, batches: Iterator[Batch]) -> tuple[Block, TaskError | None]:
        block: Block = []
        wanted = self.limit
        try:
            for batch in batches:
                if isinstance(batch, Iterator):
                    block.append([])
                    block[-1].extend(islice(batch, wanted))  # a failure keeps what came before
                else:
                    block.append(batch[:wanted])
                if wanted is not None and not (wanted := wanted - len(block[-1])):
                    break
        except TaskError as failure:
            return block, failure
        return block, None
