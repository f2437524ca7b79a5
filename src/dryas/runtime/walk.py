"""The one walk over a job's stages. An engine says what a reference to a partition is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from dryas.runtime.job import Given, Job, Stage

Parts = TypeVar("Parts")


def walk(
    job: Job,
    adopt: Callable[[Sequence[Any]], Parts],
    launch: Callable[[Stage, list[Parts]], Parts],
) -> list[Parts]:
    """Launch every stage before `job.result`, and return the parts behind that stage's edges.

    `adopt` makes parts of the driver's values. A stage's parts are dropped once its last consumer
    is launched.
    """
    stages = job.stages()
    last_consumer = {edge.source: stage for stage in stages for edge in stage.edges}
    launched: dict[object, Parts] = {}

    def sources_of(stage: Stage) -> list[Parts]:
        sources: list[Parts] = []
        for edge in stage.edges:
            source = edge.source
            if isinstance(source, Given) and source not in launched:
                launched[source] = adopt(source.values)
            sources.append(launched[source] if isinstance(source, Stage | Given) else source.parts)
        for edge in stage.edges:
            if last_consumer[edge.source] is stage:
                launched.pop(edge.source, None)
        return sources

    for stage in stages[:-1]:
        launched[stage] = launch(stage, sources_of(stage))
    return sources_of(job.result)


def inputs_of(stage: Stage, sources: Sequence[Any], partition: int) -> list[Sequence[Any]]:
    """What each of the stage's edges delivers to one partition, in partition order."""
    return [
        parts.sent_to(partition) if type(parts) is _Sent else edge.pick(parts, partition)
        for edge, parts in zip(stage.edges, sources, strict=True)
    ]


def held(stage: Stage, parts: Iterable[Any]) -> list[Any]:
    """A stage's parts, in a list from which `inputs_of` picks quickly."""
    return _Sent(parts) if stage.splits else list(parts)


class _Sent(list[Mapping[int, Any]]):
    """It knows who sent to whom, so that no consumer has to ask every producer."""

    def __init__(self, producers: Iterable[Mapping[int, Any]]) -> None:
        super().__init__(producers)
        self._senders = defaultdict(list)
        for shares in self:
            for consumer in shares:
                self._senders[consumer].append(shares)

    def sent_to(self, consumer: int) -> list[Any]:
        return [shares[consumer] for shares in self._senders.get(consumer, ())]
