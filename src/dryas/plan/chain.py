"""A stage that is still open at its end. Its functions are compiled as they join it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from dryas.columns.batches import Batch
from dryas.columns.kinds import Column, Objects
from dryas.lambdas.expressions import after, expression_of
from dryas.lambdas.translate import compiler_is_on
from dryas.operators.function import CallsFunctions
from dryas.operators.narrow import Filter, Map
from dryas.operators.positional import Between, Chosen, Note
from dryas.operators.sinks import Store
from dryas.operators.step import Gil, Sink, Step
from dryas.plan.nodes import Placement, Source, Ticket
from dryas.plan.pipeline import Pipeline
from dryas.plan.scanning import narrowed
from dryas.runtime.job import Edge, Exchange, Given, Narrow, Stage

Operator = TypeVar("Operator")

_STRONGEST_FIRST = (Gil.HELD, Gil.RELEASED, Gil.COMPILED, Gil.UNAFFECTED)


class Chain(NamedTuple):
    origin: str
    partitions: int
    edges: tuple[Edge, ...]
    example: Column  # of the records at its end
    memory: int  # that one of its tasks may hold
    placement: Placement = Placement()
    source: Source | None = None
    ticket: Ticket | None = None  # of the held data that it starts from
    steps: tuple[tuple[Step, int], ...] = ()

    @staticmethod
    def of(source: Source, memory: int) -> "Chain":
        edges = (Narrow(Given(source.parts)),)
        return Chain(source.label, source.partitions, edges, source.example, memory, source=source)

    def then(self, step: Step, *sides: Edge) -> "Chain":
        step = _planned(step, self.example)
        if hasattr(step, "example_after"):
            example = step.example_after(self.example)
        else:
            example = getattr(step, "example", Objects([]))
        return self._replace(
            edges=(*self.edges, *sides),
            steps=(*self.steps, (step, len(sides))),
            example=example,
            placement=_placement_after(step, self.placement),
        )

    def noted(self, label: str) -> "Chain":
        return self.then(Note(label))

    def placed(self, *keys: Hashable, scheme: str) -> "Chain":
        return self._replace(placement=Placement(frozenset(keys), scheme))

    def restarted(self, origin: str, partitions: int, edge: Edge) -> "Chain":
        """A new chain of records like these."""
        return Chain(origin, partitions, (edge,), self.example, self.memory)

    def exchanged(self, split: Sink, consumers: int) -> "Chain":
        return self.restarted("exchange", consumers, Exchange(self.end(split, splits=consumers)))

    def regrouped(self, reads: Sequence[Sequence[int]]) -> "Chain":
        """Partition i is these of its partitions, end to end."""
        return self.restarted("stored", len(reads), self.edge(reads))

    def edge(self, reads: Sequence[Sequence[int]] | None = None) -> Edge:
        """Brings its blocks to another stage."""
        first = self.edges[0]
        if not self.steps and self.source is None:
            if reads is None:
                return first
            if isinstance(first, Narrow) and first.reads is None:
                return Narrow(first.source, reads)
        return Narrow(self.end(Store()), reads)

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
                if (
                    is_quick
                    and sink.any_split
                    and all(getattr(s, "any_split", False) for s in steps)
                ):
                    source = source.coarsened()
                source = narrowed(source, steps, sink)
            origin, partitions, read = source.label, source.partitions, source.read or _alone
            if source.parts is not self.source.parts:
                edges = (Narrow(Given(source.parts)), *edges[1:])

        pipeline = Pipeline(read, self.steps, sink, self.memory)
        name = " → ".join([origin, *(step.label for step in steps), sink.label])
        trips = pipeline.mostly_trips if gil is Gil.COMPILED else None
        effects = any(getattr(step, "has_effects", False) for step in steps)
        return Stage(name, partitions, pipeline, edges, gil is not Gil.HELD, splits, trips, effects)

    def stored(self) -> "Chain":
        chain = self.restarted("stored", self.partitions, Narrow(self.end(Store())))
        return chain._replace(placement=self.placement)

    def gathered(self, sink: Sink) -> Stage:
        """A stage of one partition, which drains all the records."""
        everything = Narrow(self.end(Store(any_split=True)))
        assert isinstance(everything.source, Stage)
        edge = replace(everything, reads=[range(everything.source.partitions)])
        return self.restarted("side query", 1, edge).end(sink)


def _placement_after(step: Step, placement: Placement) -> Placement:
    if not placement.keys or isinstance(step, Filter | Note | Between | Chosen):
        return placement
    if not isinstance(step, Map):
        return Placement()
    result = expression_of(step.functions[0].call)
    keys = frozenset(new for key in placement.keys for new in after(key, result))
    return placement._replace(keys=keys)


def _planned(operator: Operator, example: Column) -> Operator:
    return operator.planned(example) if isinstance(operator, CallsFunctions) else operator


def _alone(batch: Batch) -> list[Batch]:
    return [batch]
