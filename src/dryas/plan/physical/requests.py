"""What lowering needs done before it can go on. It yields a request, and is sent the answer."""

from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple, TypeAlias, TypeVar

from dryas.columns.batches import Batch
from dryas.plan.nodes import Arrangement, Fill, Observe, Ticket
from dryas.plan.physical.chain import Chain
from dryas.runtime.job import Stage

T = TypeVar("T")


class Hold(NamedTuple):
    """Keep a stage's values while the ticket lives. The answer is their `Handle`."""

    ticket: Ticket
    stage: Stage


class FillCache(NamedTuple):
    """The answer is the cache as a `Resident`; or None, if it has been let go meanwhile."""

    node: Fill
    chain: Chain[Batch]


class CountRecords(NamedTuple):
    """Of each partition of a held chain."""

    chain: Chain[Batch]


class Run(NamedTuple):
    """The answer is what `read` makes of the stage's values."""

    stage: Stage
    read: Callable[[Iterator[Any]], Any]
    is_statistic: bool  # or else the query goes on with these records, from the driver
    lazy: bool = False  # `read` may stop early


class Announce(NamedTuple):
    node: Observe
    arrangement: Arrangement


Request: TypeAlias = Hold | FillCache | CountRecords | Run | Announce
Lowering: TypeAlias = Generator[Request, Any, T]


def answered(lowering: Lowering[T], answer: Callable[[Request], object]) -> T:
    reply = None
    while True:
        try:
            request = lowering.send(reply)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        reply = answer(request)
        del request  # and with it the data that its stage read
