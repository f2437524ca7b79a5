"""What lowering may ask of a session: to keep data, and to run a job and look at its result."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, Protocol

from dryas.columns.batches import Batch
from dryas.operators.aggregate.folds import Count
from dryas.operators.sinks import Materialize
from dryas.plan.chain import Chain
from dryas.plan.nodes import Cache, Ticket
from dryas.runtime.job import Handle, Narrow, Stage


class Planner(Protocol):
    @property
    def explains(self) -> bool:
        """Then nothing runs: `run` yields no values, and what is kept stays a stage."""

    @property
    def task_memory(self) -> int: ...

    def find(self, ticket: Ticket | None) -> Handle | None: ...

    def keep(self, ticket: Ticket, stage: Stage) -> Handle | Stage: ...

    def fill(self, cache: Cache, stage: Stage) -> Handle | Stage: ...

    def run(self, stage: Stage, *, lazy: bool = False) -> Generator[Any, None, None]: ...


def held(planner: Planner, chain: Chain[Batch], *, any_split: bool = False) -> Chain[Batch]:
    """The same records, computed now, so that several jobs can read them."""
    if not chain.steps and chain.ticket is not None:
        return chain
    if not chain.steps and chain.source is not None and chain.source.counts is not None:
        source = chain.source.coarsened() if any_split else chain.source
        return Chain.of(replace(source, coarse=None), chain.memory)._replace(
            placement=chain.placement
        )
    stage, ticket = chain.end(Materialize(any_split)), Ticket()
    kept = chain.restarted("held", stage.partitions, Narrow(planner.keep(ticket, stage)))
    return kept._replace(placement=chain.placement, ticket=ticket)


def starts_of(planner: Planner, chain: Chain[Batch]) -> Sequence[int]:
    """Of a held chain: the position of each partition's first record, and then their total."""
    if chain.source is not None and chain.source.counts is not None:
        counts = list(map(chain.source.counts, chain.source.parts))
    else:
        assert chain.ticket is not None
        counts = chain.ticket.counts or list(planner.run(chain.end(Count())))
        chain.ticket.counts = counts
    return list(accumulate(counts or [0] * chain.partitions, initial=0))
