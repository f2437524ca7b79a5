"""The nodes of a plan, one for each operator. Each stands for a collection of records.

A node is its own identity: where two operators read one node, its records are computed once.
"""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeAlias, dataclass_transform

from dryas.columns.batches import Batch, SizedBatch
from dryas.columns.kinds import Column, Objects
from dryas.formats.table import TableReader
from dryas.operators.step import Gil, Sink, Step
from dryas.reflection.copies import copied

if TYPE_CHECKING:
    from dryas.formats.stamps import StampedPath
    from dryas.operators import bulk, narrow, pipe, try_map
    from dryas.operators.aggregate.aggregator import Aggregator
    from dryas.operators.aggregate.foldable import Request
    from dryas.operators.function import RecordFunction
    from dryas.plan.placements import Arrangement
    from dryas.runtime.job import Handle, Stage

How: TypeAlias = Literal["inner", "left", "right", "outer"]
Strategy: TypeAlias = Literal["auto", "hash", "tree", "hierarchical"]


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
class Node:
    """A subclass is a frozen dataclass, without `==` and `repr`: a loop's history is too deep."""

    looks_at_data: ClassVar[bool]  # its stages depend on what an earlier job finds

    def __init_subclass__(cls, *, looks_at_data: bool = False, frozen: bool = True) -> None:
        cls.looks_at_data = looks_at_data
        if inspect.get_annotations(cls):
            dataclass(frozen=frozen, eq=False, repr=False)(cls)

    @property
    def inputs(self) -> tuple[Node, ...]:
        return ()

    def with_inputs(self, *inputs: Node) -> Node:
        return self


class Unary(Node):
    parent: Node

    @property
    def inputs(self) -> tuple[Node, ...]:
        return (self.parent,)

    def with_inputs(self, *inputs: Node) -> Self:
        return copied(self, parent=inputs[0])


class KeepsRecords(Unary):
    """At most it drops or moves records, so rows of a table stay rows of that table."""


class Binary(Node):
    left: Node
    right: Node

    @property
    def inputs(self) -> tuple[Node, ...]:
        return self.left, self.right

    def with_inputs(self, *inputs: Node) -> Self:
        return copied(self, left=inputs[0], right=inputs[1])


class Scan(Node):
    """Partition i is `parts[i]`: a batch, or with `read`, a piece of a file to load in the task."""

    label: str
    parts: Sequence[Any]
    read: Callable[[Any], Iterable[SizedBatch]] | None = None
    gil: Gil = Gil.UNAFFECTED
    example: Column = field(default_factory=lambda: Objects([]))  # no rows, but the records' types
    # Fewer parts with the same records, for compiled work that any split would do for.
    coarse: Callable[[], Sequence[Any]] | None = None
    counts: Callable[[Any], int] | None = None  # of a part's records, if they are in memory
    # If the parts only point to the data: what identifies that, for a checkpoint.
    origin: Callable[[], Any] | None = None
    files: Sequence[StampedPath] = ()  # as they were when the parts were planned
    replan: Callable[[], Scan] | None = None  # for the files as they are now
    changed_at: Callable[[], int] = int  # when `replan` last found them changed
    whole: Scan | None = None  # of which a rewrite has left out columns or row groups
    nbytes: int = 0  # roughly, of all its records with all their columns; 0 if that is not known
    formerly: Callable[[], Scan] | None = None  # in the partitions of 0.1.0, if they were others

    @property
    def table(self) -> TableReader | None:
        return self.read if isinstance(self.read, TableReader) else None

    def current(self) -> Scan:
        return self if self.replan is None else self.replan()


# Narrow operators. Each holds the step that runs it, and that holds the user's function.


class Map(Unary):
    step: narrow.Map


class Filter(KeepsRecords):
    step: narrow.Filter


class FlatMap(Unary):
    step: narrow.FlatMap


class TryMap(Unary):
    step: try_map.TryMap


class Pipe(Unary):
    step: pipe.Pipe


class MapWhole(Unary):
    step: bulk.MapPartitions


class MapInBulk(Unary):
    """Such as `map_partitions` or `map_batches`. Each side query reaches every task whole."""

    step: Step[Batch, Batch]
    sides: tuple[Node, ...]

    @property
    def inputs(self) -> tuple[Node, ...]:
        return self.parent, *self.sides

    def with_inputs(self, *inputs: Node) -> Self:
        return copied(self, parent=inputs[0], sides=inputs[1:])


# Operators on the records as one sequence.


class Enumerate(Unary, looks_at_data=True): ...


class Zip(Binary, looks_at_data=True): ...


class Cross(Binary): ...


class Concat(Node):
    parents: tuple[Node, ...]

    @property
    def inputs(self) -> tuple[Node, ...]:
        return self.parents

    def with_inputs(self, *inputs: Node) -> Concat:
        return Concat(inputs)


class Limit(KeepsRecords, looks_at_data=True):
    count: int


class Skip(KeepsRecords, looks_at_data=True):
    count: int


class TakeWhile(KeepsRecords, looks_at_data=True):
    test: RecordFunction


class SkipWhile(KeepsRecords, looks_at_data=True):
    test: RecordFunction


class Sample(KeepsRecords, looks_at_data=True):
    fraction: float
    seed: int


class SlidingWindow(Unary, looks_at_data=True):
    size: int


class Resplit(Unary, looks_at_data=True):
    """The same records in the same order, in `count` even partitions."""

    count: int


# Operators that order records by a key, or bring equal keys together.


class Sort(KeepsRecords, looks_at_data=True):
    key: RecordFunction
    reverse: bool
    is_pinned: bool = False  # it is sized by its records as written, which no rewrite may narrow


class GroupBy(Unary):
    key: RecordFunction
    strategy: Strategy
    requests: Sequence[Request] | None = None  # all that is asked of a group, if not its records
    is_pinned: bool = False  # it is sized by its number of partitions alone


class AggregateBy(Unary):
    key: RecordFunction
    strategy: Strategy
    aggregator: Aggregator[Any, Any]
    is_pinned: bool = False  # as a `GroupBy` may be


class Join(Binary, looks_at_data=True):
    key: RecordFunction
    other_key: RecordFunction
    how: How
    as_lists: bool = False  # `group_join`
    is_pinned: bool = False  # as a sort may be
    keeps_order: bool = True  # whatever the operators after it read or drop
    prefilters: tuple[narrow.Filter | None, ...] = (None, None)  # for its sides, once sized


class Distinct(Unary):
    key: RecordFunction | None
    is_pinned: bool = False  # and so is the `GroupBy` that takes its place


class Intersect(Binary):
    is_pinned: bool = False


class Difference(Binary):
    is_pinned: bool = False


class HashPartition(KeepsRecords):
    key: RecordFunction
    count: int


class RangePartition(KeepsRecords, looks_at_data=True):
    key: RecordFunction
    count: int
    digest: Callable[[list[Any]], str]  # of its borders, which datasets store


class PartitionBy(KeepsRecords):
    key: RecordFunction  # gives the partition's index
    count: int


class AssumePartitioned(KeepsRecords):
    key: RecordFunction


# What only rewrites make.


class Top(KeepsRecords, looks_at_data=True):
    """The first records of a sort."""

    key: RecordFunction
    reverse: bool
    count: int


class Project(Unary):
    step: narrow.Project


# Where records are kept, and where they end.


class Restored(KeepsRecords):
    """Records from storage, with what was written down of their partitions."""

    partitioning: dict[str, Any] | None  # as `placements.as_json` gave it
    classes: Mapping[str, type]
    cuts: str = ""
    sizes: frozenset[int] | None = None  # as in an `Arrangement`, if not the scan's own


class Observe(KeepsRecords):
    """The driver calls `listener` just before the records are computed."""

    listener: Callable[[Arrangement], None]


class Write(Unary):
    """A step saves each partition, in a checkpoint or a dataset."""

    step: Step[Batch, Batch]


class StandIn(Unary):
    """Its records, however they came, are those of `written`."""

    written: Node


class Drain(Unary):
    """The root of a plan that runs: a sink makes one value of each partition."""

    sink: Sink[Batch, Any]


class Ticket:
    """Sessions hold some partitions for as long as their ticket lives."""

    counts: list[int] | None = None  # of each partition's records, once someone has needed them
    filled_at: int | None = None  # by `time.monotonic_ns`, in the first session to hold them

    @cached_property
    def gathered(self) -> Ticket:
        """The ticket of the same records in one list, as a side query."""
        return Ticket()


class Cache(Node, frozen=False):
    """The one node that changes, so a `Snapshot` puts a `Fill` or a `Resident` in its place."""

    parent: Node
    ticket: Ticket | None  # None once it is uncached
    table: TableReader | None = None  # whose rows it was filled with
    is_saved: bool = False  # in a checkpoint, which fixes those rows as soon as it is built
    arrangement: Arrangement | None = None  # once it has been filled
    generation: int = 0  # how many caches in a row lie behind it

    @property
    def inputs(self) -> tuple[Node, ...]:
        return (self.parent,)

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self.parent, Ticket())


class FormerInput(Unary):
    """A cache that a later, filled cache was made from. Once it has gone, its parent serves."""

    cache: weakref.ref[Cache]

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self.parent, None)


class Fill(Unary):
    """A cache that the session lacks. A plan may fill a long row of them, so it holds none."""

    cache: weakref.ref[Cache]
    table: TableReader | None


class Resident(Node):
    """A cache that the session holds."""

    handle: Handle | Stage  # in an explanation, the stage that would fill it
    ticket: Ticket
    arrangement: Arrangement
    table: TableReader | None
    gathered: Handle | None  # as a side query, if it has been one
