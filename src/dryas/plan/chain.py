"""A stage that is still open at its end. Its functions are compiled as they join it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar, cast

from dryas.columns.batches import Batch, SizedBatch
from dryas.columns.kinds import Column
from dryas.lambdas.expressions import after, expression_of
from dryas.lambdas.translate import compiler_is_on
from dryas.operators.narrow import Filter, Map
from dryas.operators.positional import Between, Chosen, Note
from dryas.operators.shuffle.partitioners import Split
from dryas.operators.sinks import Materialize
from dryas.operators.step import Gil, Sink, Step
from dryas.plan.nodes import Placement, Source, Ticket
from dryas.plan.pipeline import Pipeline
from dryas.plan.scanning import narrowed
from dryas.runtime.job import Edge, Exchange, Given, Narrow, Stage

Flow = TypeVar("Flow", covariant=True)
Next = TypeVar("Next")

_STRONGEST_FIRST = (Gil.HELD, Gil.RELEASED, Gil.COMPILED, Gil.UNAFFECTED)


class Chain(NamedTuple, Generic[Flow]):
    """`Flow` is what its last step gives, and so what the next step or the sink must take."""

    origin: str
    partitions: int
    edges: tuple[Edge, ...]
    example: Column  # of the records at its end
    memory: int  # that one of its tasks may hold
    placement: Placement = Placement()
    source: Source | None = None
    ticket: Ticket | None = None  # of the held data that it starts from
    steps: tuple[tuple[Step[Any, Any], int], ...] = ()

    @staticmethod
    def of(source: Source, memory: int) -> Chain[Batch]:
        edges = (Narrow(Given(source.parts)),)
        return Chain(source.label, source.partitions, edges, source.example, memory, source=source)

    def then(self, step: Step[Flow, Next], *sides: Edge) -> Chain[Next]:
        step = step.planned(self.example)
        longer = self._replace(
            edges=(*self.edges, *sides),
            steps=(*self.steps, (step, len(sides))),
            example=step.example_after(self.example),
            placement=_placement_after(step, self.placement),
        )
        return cast("Chain[Next]", longer)

    def noted(self, label: str) -> Chain[Flow]:
        return self.then(Note(label))

    def placed(self, *keys: Hashable, scheme: str) -> Chain[Flow]:
        return self._replace(placement=Placement(frozenset(keys), scheme))

    def restarted(self, origin: str, partitions: int, edge: Edge) -> Chain[Flow]:
        """A new chain of records like these."""
        return Chain(origin, partitions, (edge,), self.example, self.memory)

    def exchanged(self, split: Sink[Flow, Split[Next]], consumers: int) -> Chain[Next]:
        edge = Exchange(self.end(split, splits=consumers))
        return Chain("exchange", consumers, (edge,), self.example, self.memory)

    def regrouped(self, reads: Sequence[Sequence[int]]) -> Chain[Flow]:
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
        return Narrow(self._materialized(), reads)

    def end(self, sink: Sink[Flow, object], *, splits: int = 0) -> Stage:
        sink = sink.planned(self.example)
        steps = [step for step, _ in self.steps]
        gils = {step.gil for step in steps} | {self.source.gil if self.source else Gil.UNAFFECTED}
        # After a function that releases the GIL, a fold is taken to have few records to see.
        gil = min(gils if Gil.RELEASED in gils else {*gils, sink.gil}, key=_STRONGEST_FIRST.index)

        origin, partitions, edges = self.origin, self.partitions, self.edges
        read: Callable[[Any], Iterable[SizedBatch]] = iter  # a block is a list of batches already
        if self.source is not None:
            source = self.source
            if compiler_is_on():
                is_quick = gil in (Gil.COMPILED, Gil.UNAFFECTED)
                if is_quick and sink.any_split and all(step.any_split for step in steps):
                    source = source.coarsened()
                source = narrowed(source, steps, sink)
            origin, partitions, read = source.label, source.partitions, source.read or _alone
            if source.parts is not self.source.parts:
                edges = (Narrow(Given(source.parts)), *edges[1:])

        pipeline = Pipeline(read, self.steps, sink, self.memory)
        name = " → ".join([origin, *(step.label for step in steps), sink.label])
        trips = pipeline.mostly_trips if gil is Gil.COMPILED else None
        effects = any(step.has_effects for step in steps)
        return Stage(name, partitions, pipeline, edges, gil is not Gil.HELD, splits, trips, effects)

    def stored(self) -> Chain[Flow]:
        chain = self.restarted("stored", self.partitions, Narrow(self._materialized()))
        return chain._replace(placement=self.placement)

    def gathered(self, sink: Sink[Flow, object]) -> Stage:
        """A stage of one partition, which drains all the records."""
        everything = Narrow(self._materialized(any_split=True))
        assert isinstance(everything.source, Stage)
        edge = replace(everything, reads=[range(everything.source.partitions)])
        return self.restarted("side query", 1, edge).end(sink)

    def _materialized(self, *, any_split: bool = False) -> Stage:
        return cast("Chain[Batch]", self).end(
            Materialize(any_split)
        )  # what else flows, it keeps too


def _placement_after(step: Step[Any, Any], placement: Placement) -> Placement:
    if not placement.keys or isinstance(step, Filter | Note | Between | Chosen):
        return placement
    if not isinstance(step, Map):
        return Placement()
    result = expression_of(step.functions[0].call)
    keys = frozenset(new for key in placement.keys for new in after(key, result))
    return placement._replace(keys=keys)


def _alone(batch: SizedBatch) -> list[SizedBatch]:
    return [batch]
