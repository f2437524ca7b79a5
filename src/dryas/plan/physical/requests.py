"""What lowering needs done before it can go on. It yields a request, and is sent the answer."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias, TypeVar

from dryas.columns.batches import Batch
from dryas.operators.narrow import Project
from dryas.operators.sinks import Materialize
from dryas.plan.nodes import Fill, Ticket
from dryas.plan.physical.chain import Chain
from dryas.plan.placements import Arrangement
from dryas.runtime.job import Narrow, Stage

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
    merge: Callable[[Iterator[Any]], Any] | None = None  # of values that are a fold's states


class Announce(NamedTuple):
    listener: Callable[[Arrangement], None]
    arrangement: Arrangement


Request: TypeAlias = Hold | FillCache | CountRecords | Run | Announce
Lowering: TypeAlias = Generator[Request, Any, T]


def held(chain: Chain[Batch], *, any_split: bool = False) -> Lowering[Chain[Batch]]:
    """The same records, computed now, so that several jobs can read them."""
    if all(isinstance(step, Project) for step, _ in chain.steps):  # which costs next to nothing
        if chain.ticket is not None:
            return chain
        if chain.scan is not None and chain.scan.counts is not None:
            fixed = chain.coarsened() if any_split else chain
            return fixed._replace(scan=fixed.scan and replace(fixed.scan, coarse=None))
    # Samples are taken by partition, so which records each has must not depend on timing.
    stage, ticket = replace(chain.end(Materialize(any_split)), any_split=False), Ticket()
    kept = chain.restarted("held", stage.partitions, Narrow((yield Hold(ticket, stage))))
    return kept._replace(placement=chain.placement, ticket=ticket)


def answered(lowering: Lowering[T], answer: Callable[[Request], object]) -> T:
    reply = None
    while True:
        try:
            request = lowering.send(reply)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        reply = answer(request)
        del request  # and with it the data that its stage read
