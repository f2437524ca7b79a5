"""A stage that is still open at its end. Its functions are compiled as they join it."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from dryas.columns.batches import Batch
from dryas.columns.kinds import Column, Objects
from dryas.lambdas.translate import compiler_is_on
from dryas.operators.function import CallsFunctions
from dryas.operators.narrow import RecordStep
from dryas.operators.sinks import Gather, Store
from dryas.operators.step import Gil, Sink, Step
from dryas.plan.nodes import Source
from dryas.plan.pipeline import Pipeline
from dryas.plan.scanning import narrowed
from dryas.runtime.job import Edge, Given, Narrow, Stage

Operator = TypeVar("Operator")

_STRONGEST_FIRST = (Gil.HELD, Gil.RELEASED, Gil.COMPILED, Gil.UNAFFECTED)


class Chain(NamedTuple):
    origin: str
    partitions: int
    edges: tuple[Edge, ...]
    example: Column  # of the records at its end
    source: Source | None = None
    steps: tuple[tuple[Step, int], ...] = ()

    @staticmethod
    def of(source: Source) -> "Chain":
        edges = (Narrow(Given(source.parts)),)
        return Chain(source.label, source.partitions, edges, source.example, source)

    def then(self, step: Step, sides: list[Edge]) -> "Chain":
        step = _planned(step, self.example)
        if isinstance(step, RecordStep):
            example = step.example_after(self.example)
        else:
            example = getattr(step, "example", Objects([]))
        steps = (*self.steps, (step, len(sides)))
        return self._replace(edges=(*self.edges, *sides), steps=steps, example=example)

    def end(self, sink: Sink, *, splits: int = 0) -> Stage:
        sink = _planned(sink, self.example)
        steps = [step for step, _ in self.steps]
        gils = {step.gil for step in steps} | {self.source.gil if self.source else Gil.UNAFFECTED}
        # After a function that releases the GIL, a fold is taken to have few records to see.
        gil = min(gils if Gil.RELEASED in gils else {*gils, sink.gil}, key=_STRONGEST_FIRST.index)

        origin, partitions, edges = self.origin, self.partitions, self.edges
        read: Callable[[Any], Iterable[Batch]] = iter  # a block is a list of batches already
        if self.source is not None:
            source = self.source
            if compiler_is_on():
                is_quick = gil in (Gil.COMPILED, Gil.UNAFFECTED)
                if is_quick and sink.any_split and all(isinstance(s, RecordStep) for s in steps):
                    source = source.coarsened()
                source = narrowed(source, steps, sink)
            origin, partitions, read = source.label, source.partitions, source.read or _alone
            if source.parts is not self.source.parts:
                edges = (Narrow(Given(source.parts)), *edges[1:])

        pipeline = Pipeline(read, self.steps, sink)
        name = " → ".join([origin, *(step.label for step in steps), sink.label])
        trips = pipeline.mostly_trips if gil is Gil.COMPILED else None
        return Stage(name, partitions, pipeline, edges, gil is not Gil.HELD, splits, trips)

    def stored(self) -> "Chain":
        return Chain("stored", self.partitions, (Narrow(self.end(Store())),), self.example)

    def gathered(self) -> Stage:
        everything = Narrow(self.end(Store()), reads=[range(self.partitions)])
        return Chain("side query", 1, (everything,), self.example).end(Gather())


def _planned(operator: Operator, example: Column) -> Operator:
    return operator.planned(example) if isinstance(operator, CallsFunctions) else operator


def _alone(batch: Batch) -> list[Batch]:
    return [batch]
