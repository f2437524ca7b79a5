"""Ends of a stage that keep its records."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, TypeVar, cast

from dryas.columns.batches import Batch, Block, SizedBatch, column_of, count_records, records
from dryas.columns.kinds import Column, Numbers
from dryas.columns.records import Records, Subset
from dryas.errors import TaskError
from dryas.operators.function import Call, RecordFunction
from dryas.operators.step import Gil, Sink

Piece = TypeVar("Piece")


@dataclass(frozen=True)
class Materialize(Sink[Batch, Block]):
    any_split: bool = False  # the reader runs the partitions together
    label = "store"

    def drain(self, batches: Iterator[Batch]) -> Block:
        return list(map(_kept, batches))


def _kept(batch: Batch) -> SizedBatch:
    if isinstance(batch, Subset):
        return batch.copied()
    if isinstance(batch, Records):
        return Records(batch.shape, [column_of(_kept(each)) for each in batch.stored], len(batch))
    # Machine code reads a tuple in place, and would need a copy of a list in every round.
    return tuple(batch) if isinstance(batch, Iterator) or type(batch) is list else batch


@dataclass(frozen=True)
class Encode(Sink[Batch, Piece]):
    """Makes a partition into a piece of an output."""

    label: str
    encode: Callable[[Iterator[Batch]], Piece]
    gil: Gil = Gil.HELD
    any_split: bool = False
    prefers_few: bool = False

    def drain(self, batches: Iterator[Batch]) -> Piece:
        return self.encode(batches)


class Gather(Sink[Batch, list[Any]]):
    """One list of all the records: a side query as its reader gets it."""

    label = "gather"

    def drain(self, batches: Iterator[Batch]) -> list[Any]:
        return list(records(batches))


@dataclass(frozen=True)
class Deliver(Sink[Batch, tuple[Block, TaskError | None]]):
    """The records before the first failure, and that failure: a reader may stop short of it."""

    limit: int | None = None
    label = "deliver"

    def drain(self, batches: Iterator[Batch]) -> tuple[Block, TaskError | None]:
        block: Block = []
        wanted = self.limit
        try:
            for batch in batches:
                if isinstance(batch, Iterator):
                    block.append(taken := list[Any]())
                    taken.extend(islice(batch, wanted))  # a failure keeps what came before
                else:
                    block.append(batch[:wanted])
                if wanted is not None and not (wanted := wanted - len(block[-1])):
                    break
        except TaskError as failure:
            return block, failure
        return block, None


class Prefix(Sink[Batch, tuple[Block | int, bool, TaskError | None]]):
    """The records before one fails a test, or their count; and whether one did."""

    functions: tuple[RecordFunction]

    def __init__(self, test: RecordFunction, *, keeps_records: bool) -> None:
        self.functions, self.label = (test,), test.label
        self._keeps_records = keeps_records

    def drain(self, batches: Iterator[Batch]) -> tuple[Block | int, bool, TaskError | None]:
        """A failure is returned, since the reader may stop before it."""
        block: Block = []
        has_stopped, failure = False, None
        try:
            stops = partial(self._whole, block), partial(self._each, block)
            has_stopped = any(map(any, self.functions[0].over(batches, *stops)))
        except TaskError as error:
            failure = error
        return block if self._keeps_records else count_records(block), has_stopped, failure

    def _whole(self, block: Block, values: Column, verdicts: Column) -> list[bool]:
        passed = cast(Numbers, verdicts).array
        block.append(values if passed.all() else values[: passed.argmin()])
        return [not passed.all()]

    def _each(self, block: Block, test: Call, values: Iterable[Any]) -> Iterator[bool]:
        block.append(passed := list[Any]())
        for record in values:
            try:
                has_stopped = not test(record)
            except Exception as error:
                raise TaskError(error, self.label, record) from None
            if has_stopped:
                yield True
                return
            passed.append(record)
