"""What all the operators in a stage have in common.

Their types say what flows between them: records (`Batch`), `Keyed` columns, a grouping's `Share`s,
or pieces that are `Routed` to a consumer.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

from dryas.columns.batches import SizedBatch, nbytes_of
from dryas.columns.kinds import Column, Objects
from dryas.reflection.copies import copied

if TYPE_CHECKING:
    from dryas.operators.function import UserFunction

Flow = TypeVar("Flow")
In = TypeVar("In", contravariant=True)
Out = TypeVar("Out", covariant=True)


class Gil(Enum):
    """In a stage that has several of these, the first prevails."""

    HELD = "Python code runs for each record"
    AT_FIRST = "Python code runs until machine code takes over, if it ever does"
    RELEASED = "the user has said that the function releases the GIL"
    COMPILED = "array operations run in the function's place, unless a batch trips"
    UNAFFECTED = "the work is too light to decide where its stage runs"


def strongest(gils: Iterable[Gil]) -> Gil:
    return min(gils, key=_STRONGEST_FIRST.index)


_STRONGEST_FIRST = list(Gil)


class Context(NamedTuple):
    partition: int
    sides: Sequence[Sequence[Any]]  # the values that each further edge of the step brings
    memory: int  # bytes that the step may hold, beyond which it spills
    received: dict[int, tuple[int, int]]  # the records and bytes of each of its `other_batches`

    @property
    def whole_sides(self) -> list[Any]:
        """Where each edge brings one value, such as the list of a side query's records."""
        return [side for (side,) in self.sides]

    def other_batches(self) -> Iterator[SizedBatch]:
        """Where the edges bring blocks. A step may go through them more than once."""
        batches = (batch for side in self.sides for block in side for batch in block)
        for position, batch in enumerate(batches):
            self.received[position] = len(batch), nbytes_of(batch)
            yield batch


class Operator:
    """A step or a sink. Each overrides only the traits in which it differs from these."""

    label: str
    any_split: bool = False  # the query's result is the same however the input is partitioned
    functions: tuple[UserFunction, ...] = ()  # which may be compiled

    @property
    def gil(self) -> Gil:
        if not self.functions:
            return Gil.UNAFFECTED
        return strongest(each.gil for each in self.functions)

    def planned(self, example: Column) -> Self:
        """With its functions compiled for records like `example`, which has no rows."""
        if not self.functions:
            return self
        return copied(self, functions=tuple(each.planned(example) for each in self.functions))


class Step(Operator, Generic[In, Out]):
    """A narrow operator. Steps chain lazily, so records pass through a stage one at a time."""

    has_effects: bool = False  # outside dryas, so no two attempts at a task may run at once
    keeps_placement: bool = False  # each record that it gives is one that it got, in this partition

    def example_after(self, example: Column) -> Column:
        """Of the records that it gives, once planned; by default, of any type."""
        return Objects([])

    @abstractmethod
    def apply(self, batches: Iterator[In], context: Context) -> Iterable[Out]: ...


class Sink(Operator, Generic[In, Out]):
    """The end of a stage, which makes one value of a partition."""

    prefers_few = False  # partitions: any will do, as long as timing does not choose them

    @abstractmethod
    def drain(self, batches: Iterator[In]) -> Out: ...


class Light(Step[Flow, Flow]):
    """A step that calls none of the user's code, and passes on some of the records that it gets."""

    keeps_placement = True

    def example_after(self, example: Column) -> Column:
        return example


@dataclass(frozen=True)
class Note(Light[Flow]):
    """Tells `explain` of what the driver does here, or decides."""

    label: str
    any_split = True

    def apply(self, batches: Iterator[Flow], context: Context) -> Iterable[Flow]:
        return batches
