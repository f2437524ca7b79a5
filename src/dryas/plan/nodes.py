"""The nodes of a plan. Each stands for a collection of records in a known number of partitions."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from dryas.columns.batches import Batch, SizedBatch
from dryas.columns.kinds import Column, Objects
from dryas.operators.step import Gil, Step

if TYPE_CHECKING:
    from dryas.formats.stamps import StampedPath
    from dryas.plan.file_inputs import FileInput


@dataclass(frozen=True, eq=False, repr=False)
class Source:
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
    input: FileInput | None = None  # which plans them again

    @property
    def partitions(self) -> int:
        return len(self.parts)

    def current(self) -> Source:
        """What stands for it now that its files may have changed."""
        return self if self.input is None else self.input.current()

    def coarsened(self) -> Source:
        parts = self.coarse() if self.coarse and len(self.parts) > 1 else self.parts
        return replace(self, parts=parts) if len(parts) < len(self.parts) else self


@dataclass(frozen=True, eq=False, repr=False)
class Transform:
    parent: Node
    partitions: int
    step: Step[Batch, Batch]
    sides: tuple[Node, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Compound:
    """An operator that takes more than a step. `build(planner, *chains)` lays out its stages.

    It may first run jobs to look at the data, so `partitions` is only what to expect.
    A `build` may say that it `keeps_records`, which it then at most drops or moves; and that it
    `only_saves`, so that it is no part of a checkpoint's identity.
    """

    parents: tuple[Node, ...]
    partitions: int
    build: Callable[..., Any]
    looks_at_data: bool = True


@dataclass(frozen=True)
class InPlaceOf:
    """A `build` that changes nothing. Its records, however they came, are those of `node`."""

    node: Node
    keeps_records = only_saves = True

    def __call__(self, planner: Any, chain: Any) -> Any:
        return chain


class Placement(NamedTuple):
    """Records that agree on one of these keys are in one partition."""

    keys: frozenset[Hashable] = frozenset()  # as `lambdas.expressions`
    scheme: str = ""  # HASH, or else one that is not known


HASH = "hash, version 1"


class Ticket:
    """Sessions hold a cache's partitions for as long as its ticket lives."""

    counts: list[int] | None = None  # of each partition's records, once someone has needed them
    filled_at: int | None = None  # by `time.monotonic_ns`, in the first session to hold them

    @cached_property
    def gathered(self) -> Ticket:
        """The ticket of the same records in one list, as a side query."""
        return Ticket()


@dataclass(eq=False, repr=False)
class Cache:
    """The one node that changes: see `plan.caching`."""

    parent: Node
    partitions: int
    ticket: Ticket | None  # None once it is uncached
    generation: int = 0  # how many caches in a row lie behind it
    example: Column = field(default_factory=lambda: Objects([]))
    placement: Placement = field(default_factory=Placement)
    table: Source | None = None  # has no parts, but the reader of the rows that it was filled with
    is_saved: bool = False  # in a checkpoint, which fixes those rows as soon as it is built

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self.parent, self.partitions, Ticket())


@dataclass(frozen=True, eq=False, repr=False)
class FormerInput:
    """A cache that a later, filled cache was made from. It no longer keeps the data alive."""

    cache: weakref.ref[Cache]
    parent: Node  # how to compute it again, once the cache has gone
    partitions: int

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self.parent, self.partitions, None)


Node: TypeAlias = Source | Transform | Compound | Cache | FormerInput


def inputs_of(node: Node) -> tuple[Node, ...]:
    match node:
        case Source():
            return ()
        case Transform():
            return (node.parent, *node.sides)
        case Compound():
            return node.parents
    return (node.parent,)


def inputs_as_written(node: Node) -> tuple[Node, ...]:
    """Where a checkpoint has taken the place of a query, that query."""
    if isinstance(node, Compound) and isinstance(node.build, InPlaceOf):
        return (node.build.node,)
    return inputs_of(node)
