"""A plan as text: its stages, what is fused in each, and how they are joined."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import Any

from dryas.operators.sinks import Materialize
from dryas.plan.execution import Executor
from dryas.plan.lowering import lower
from dryas.plan.nodes import Cache, Node, Ticket
from dryas.plan.pipeline import Pipeline
from dryas.runtime.job import Handle, Job, Stage


@dataclass(frozen=True)
class _DryRun:
    """Shows a cache that is not filled yet as the stage that would fill it."""

    executor: Executor
    explains = True
    task_memory = 0

    def run(self, stage: Stage, *, lazy: bool = False) -> Generator[Any, None, None]:
        yield from ()

    def find(self, ticket: Ticket | None) -> Handle | None:
        return self.executor.find(ticket)

    def keep(self, ticket: Ticket | None, stage: Stage) -> Stage:
        return replace(stage, name=f"{stage.name} → cache")

    def fill(self, cache: Cache, stage: Stage) -> Stage:
        return self.keep(cache.ticket, stage)


def explain(node: Node, executor: Executor) -> str:
    stages = Job(lower(node, Materialize(any_split=True), _DryRun(executor))).stages()
    numbers = {stage: number for number, stage in enumerate(stages, 1)}
    lines = []
    for stage, number in numbers.items():
        facts = [
            f"{stage.partitions} partition{'s' * (stage.partitions != 1)}",
            "releases the GIL" if stage.releases_gil else "holds the GIL",
            *(
                f"{type(edge).__name__.lower()} from stage {numbers[edge.source]}"
                for edge in stage.edges
                if isinstance(edge.source, Stage)
            ),
        ]
        lines.append(f"stage {number}: {', '.join(facts)}")
        lines.extend(f"  {line}" for line in _operators(stage))
    return "\n".join(lines)


def _operators(stage: Stage) -> Iterator[str]:
    pipeline = stage.function
    assert isinstance(pipeline, Pipeline)
    yield stage.name.partition(" → ")[0]
    for operator in pipeline.operators:
        if operator.functions:
            yield from (function.verdict for function in operator.functions)
        elif not isinstance(operator, Materialize):
            yield operator.label
    if stage.name.endswith(" → cache"):
        yield "cache"
