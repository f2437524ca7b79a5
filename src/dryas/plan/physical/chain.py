"""A stage that is still open at its end. Its functions are compiled as they join it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from typing import Any, Generic, NamedTuple, TypeVar, cast

from dryas.columns.batches import Batch, SizedBatch
from dryas.columns.kinds import Column
from dryas.columns.records import Shape
from dryas.formats.table import TableReader
from dryas.lambdas.expressions import after, expression_of
from dryas.lambdas.mode import compiler_is_on
from dryas.operators.narrow import Map
from dryas.operators.shuffle.partitioners import Split
from dryas.operators.sinks import Materialize
from dryas.operators.step import Gil, Note, Sink, Step, strongest
from dryas.plan.nodes import Resident, Scan, Ticket
from dryas.plan.physical.fusing import Steps, folds_whole_partitions, told_of_readers
from dryas.plan.physical.pipeline import Pipeline
from dryas.plan.placements import Arrangement, Placement, large_sizes
from dryas.runtime.job import Broadcast, Edge, Exchange, Given, Narrow, Stage

Flow = TypeVar("Flow", covariant=True)
Next = TypeVar("Next")


class Chain(NamedTuple, Generic[Flow]):
    """`Flow` is what its last step gives, and so what the next step or the sink must take."""

    origin: str
    partitions: int
    edges: tuple[Edge, ...]
    example: Column  # of the records at its end
    memory: int  # that one of its tasks may hold
    placement: Placement = Placement()
    scan: Scan | None = None  # that its first step reads
    ticket: Ticket | None = None  # of the held data that it starts from
    steps: Steps = ()
    cuts: str = ""  # as in an `Arrangement`
    sizes: frozenset[int] = frozenset()  # and so are these
    # The tables that its records came from, each with a chain of its whole rows.
    tables: Mapping[Shape, tuple[TableReader, Chain[Batch]]] = {}

    @staticmethod
    def of(scan: Scan, memory: int, given: Given | None = None) -> Chain[Batch]:
        edges = (Narrow(given or Given(scan.parts)),)
        chain: Chain[Batch] = Chain(scan.label, len(scan.parts), edges, scan.example, memory)
        if (whole := scan.whole or scan).table:
            chain = chain._replace(scan=whole)._of_table(whole.table)
        return chain._replace(scan=scan, sizes=large_sizes([whole.nbytes]))

    @staticmethod
    def cached(cache: Resident, memory: int) -> Chain[Batch]:
        partitions, example, placement, cuts, sizes = cache.arrangement
        edges = (Narrow(cache.handle),)
        chain: Chain[Batch] = Chain(
            "cached", partitions, edges, example, memory, placement, ticket=cache.ticket, cuts=cuts
        )
        return chain._replace(sizes=sizes)._of_table(cache.table)

    @property
    def arrangement(self) -> Arrangement:
        return Arrangement(self.partitions, self.example, self.placement, self.cuts, self.sizes)

    def then(
        self, step: Step[Flow, Next], *sides: Edge, example: Column | None = None
    ) -> Chain[Next]:
        """`example` is of what the step gives, where it cannot tell that from what it takes."""
        step = step.planned(self.example)
        longer = self._replace(
            edges=(*self.edges, *sides),
            steps=(*self.steps, (step, len(sides))),
            example=step.example_after(self.example) if example is None else example,
            placement=_placement_after(step, self.placement),
        )
        return cast("Chain[Next]", longer)

    def noted(self, label: str) -> Chain[Flow]:
        return self.then(Note(label))

    def placed(self, *keys: Hashable, scheme: str) -> Chain[Flow]:
        return self._replace(placement=Placement(frozenset(keys), scheme))

    def cut(self, *choice: object) -> Chain[Flow]:
        """Notes a choice that decides which partition a record is in, or where in it."""
        return self._replace(cuts=sha256(repr((self.cuts, choice)).encode()).hexdigest()[:32])

    def descended_from(self, inputs: Sequence[Chain[Batch]]) -> Chain[Flow]:
        tables = {names: table for each in inputs for names, table in each.tables.items()}
        cuts = [each.cuts for each in inputs if each.cuts]
        sizes = frozenset(size for each in inputs for size in each.sizes)
        return (self.cut(*cuts) if cuts else self)._replace(tables=tables, sizes=sizes)

    def restarted(self, origin: str, partitions: int, edge: Edge) -> Chain[Flow]:
        """A new chain of records like these."""
        chain: Chain[Flow] = Chain(origin, partitions, (edge,), self.example, self.memory)
        return chain._replace(cuts=self.cuts, sizes=self.sizes, tables=self.tables)

    def from_the_driver(self, scan: Scan) -> Chain[Flow]:
        """A new chain of some of these records, which an earlier job has fetched."""
        chain = self.restarted(scan.label, len(scan.parts), Narrow(Given(scan.parts)))
        return chain._replace(scan=scan, sizes=frozenset())

    def exchanged(self, split: Sink[Flow, Split[Next]], consumers: int) -> Chain[Next]:
        edge = Exchange(self.end(split, splits=consumers))
        return cast("Chain[Next]", self.restarted("exchange", consumers, edge))

    def coarsened(self) -> Chain[Flow]:
        """With its scan in fewer parts, if that has any."""
        scan = self.scan
        if not (scan and scan.coarse) or self.partitions == 1:
            return self
        if len(parts := scan.coarse()) >= self.partitions:
            return self
        edges = (Narrow(Given(parts)), *self.edges[1:])
        return self._replace(scan=replace(scan, parts=parts), partitions=len(parts), edges=edges)

    def regrouped(self, reads: Sequence[Sequence[int]]) -> Chain[Flow]:
        """Partition i is these of its partitions, end to end."""
        return self.restarted("stored", len(reads), self.edge(reads))

    def edge(self, reads: Sequence[Sequence[int]] | None = None) -> Edge:
        """Brings its blocks to another stage."""
        first = self.edges[0]
        if not self.steps and self.scan is None:
            if reads is None:
                return first
            if isinstance(first, Narrow) and first.reads is None:
                return Narrow(first.source, reads)
        return Narrow(self._materialized(), reads)

    def end(self, sink: Sink[Flow, object], *, splits: int = 0) -> Stage:
        sink = sink.planned(self.example)
        steps = [step for step, _ in self.steps]
        gils = {step.gil for step in steps} | {self.scan.gil if self.scan else Gil.UNAFFECTED}
        # After a function that releases the GIL, a fold is taken to have few records to see.
        gil = strongest(gils if Gil.RELEASED in gils else {*gils, sink.gil})

        chain = self
        any_split, may_fuse = all(each.any_split for each in (*steps, sink)), compiler_is_on()
        may_coarsen = any_split or (sink.prefers_few and all(step.any_split for step in steps))
        if may_coarsen and gil in (Gil.COMPILED, Gil.UNAFFECTED) and may_fuse:
            chain = self.coarsened()
        read = (self.scan.read or _alone) if self.scan else iter  # a block is a list of batches
        has_own_parts = bool(self.scan or self.ticket) and all(
            type(each) is Broadcast for each in chain.edges[1:]
        )
        may_join = has_own_parts and (
            any_split or (may_fuse and folds_whole_partitions(self.steps, sink))
        )
        is_merging = any_split and [type(each) for each in chain.edges] == [Exchange]
        told = told_of_readers(self.steps, sink)
        pipeline = Pipeline(read, told, sink, self.memory, chain.partitions, may_join, may_fuse)
        name = " → ".join([self.origin, *(step.label for step in steps), sink.label])
        return Stage(
            name,
            chain.partitions,
            pipeline,
            chain.edges,
            releases_gil=gil not in (Gil.HELD, Gil.AT_FIRST),
            splits=splits,
            holds_gil_after_all=pipeline.mostly_trips if gil is Gil.COMPILED else None,
            has_effects=any(step.has_effects for step in steps),
            releases_gil_after_all=pipeline.runs_compiled if gil is Gil.AT_FIRST else None,
            any_split=may_join or is_merging,
            nbytes=self.scan.nbytes if self.scan else 0,
        )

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
        """Whatever flows is kept as records are."""
        return cast("Chain[Batch]", self).end(Materialize(any_split))

    def _of_table(self, table: TableReader | None) -> Chain[Flow]:
        if table is None or not table.columns:
            return self
        return self._replace(tables={table.shape: (table, cast("Chain[Batch]", self))})


def _placement_after(step: Step[Any, Any], placement: Placement) -> Placement:
    if not placement.keys or step.keeps_placement:
        return placement
    if not isinstance(step, Map):
        return Placement()
    result = expression_of(step.functions[0].call)
    keys = frozenset(new for key in placement.keys for new in after(key, result))
    return placement._replace(keys=keys)


def _alone(batch: SizedBatch) -> list[SizedBatch]:
    return [batch]
