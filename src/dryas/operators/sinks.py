"""Ends of a stage that keep its records."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from dryas.errors import TaskError
from dryas.operators.batches import Batch, Block, records


class Store:
    label = "store"
    calls_users_code = False

    def drain(self, batches: Iterator[Batch]) -> Block:
        return [list(batch) if isinstance(batch, Iterator) else batch for batch in batches]


class Gather:
    """One list of all the records: a side query as its reader gets it."""

    label = "gather"
    calls_users_code = False

    def drain(self, batches: Iterator[Batch]) -> list[Any]:
        return list(records(batches))


@dataclass(frozen=True)
class Deliver:
    """The records before the first failure, and that failure: a reader may stop short of it."""

    limit: int | None = None
    label = "deliver"
    calls_users_code = False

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
