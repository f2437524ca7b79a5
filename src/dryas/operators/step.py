"""What all the operators in a stage have in common."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, Protocol

from dryas.columns.batches import Batch


class Gil(Enum):
    HELD = "Python code runs for each record"
    COMPILED = "array operations run in the function's place, unless a batch trips"
    RELEASED = "the user has said that the function releases the GIL"
    UNAFFECTED = "the work is too light to decide where its stage runs"


class Context(NamedTuple):
    partition: int
    sides: Sequence[Sequence[Any]]  # the values that each further edge of the step brings
    memory: int  # bytes that the step may hold, beyond which it spills

    @property
    def whole_sides(self) -> list[Any]:
        """Where each edge brings one value, such as the list of a side query's records."""
        return [side for (side,) in self.sides]

    def other_batches(self) -> Iterator[Batch]:
        """Where the edges bring blocks."""
        return (batch for side in self.sides for block in side for batch in block)


class Step(Protocol):
    """A narrow operator. Steps chain lazily, so records pass through a stage one at a time."""

    @property
    def label(self) -> str: ...

    @property
    def gil(self) -> Gil: ...

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]: ...


class Sink(Protocol):
    """The end of a stage, which makes one value of a partition."""

    @property
    def label(self) -> str: ...

    @property
    def gil(self) -> Gil: ...

    @property
    def any_split(self) -> bool:
        """Whether the query's result is the same however the input is split into partitions."""

    def drain(self, batches: Iterator[Batch]) -> Any: ...


@dataclass(frozen=True)
class PerPartition:
    """Calls dryas's own `function(partition, batches)`. Batches left unread are not computed."""

    label: str
    function: Callable[[int, Iterator[Batch]], Iterable[Batch]]
    gil: Gil

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        yield from self.function(context.partition, batches)
