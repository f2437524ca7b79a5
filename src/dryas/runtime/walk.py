"""The one walk over a job's stages. An engine says what a reference to a partition is."""

from collections.abc import Callable, Sequence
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
    return [edge.pick(parts, partition) for edge, parts in zip(stage.edges, sources, strict=True)]
