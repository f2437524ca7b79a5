"""What the ranks say to one another. A holding is one stage's partitions, known by a number.

The driver opens each step with an `Order`, which reaches every rank by way of a tree. All else goes
straight to its rank, and bears the serial number of its order: a rank keeps a message that has
overtaken the order, and drops one from before the last `Cancel`.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from dryas.runtime.program import Program
from dryas.runtime.shipping import Packed

GIVEN = -1  # in place of a holding: the values come with the task
# A partition reads the producer of its own number; those that its task lists; all; or shares.
Reads: TypeAlias = Literal["own", "listed", "all", "shares"]


class Input(NamedTuple):
    """One edge of a stage."""

    holding: int
    reads: Reads
    producers: int
    is_reused: bool


class Compute(NamedTuple):
    """Each rank computes those of `partitions` that fall to it; or else tasks will follow."""

    inputs: list[Input]
    into: int  # the holding for the values that do not go back
    splits: bool
    threads: int | None  # None: as many as the rank has cores
    heaviest_reply: int = 0  # a value of more bytes stays on its rank, as do all if this is 0
    partitions: range | None = None
    function: Packed | None = None  # None: as before
    program: Program | None = None  # None: as before


class Spread(NamedTuple):
    """Every rank is to have a copy of a whole holding."""

    holding: int
    owners: int  # how many ranks have some of it


class Shuffle(NamedTuple):
    """Each share of a holding is to go to its consumer's home."""

    holding: int
    owners: int
    consumers: int


class Copy(NamedTuple):
    """Routes will follow, for some of the ranks."""


class Cancel(NamedTuple):
    """Nothing is wanted of any earlier order."""

    is_final: bool  # the program has ended


Move: TypeAlias = Spread | Shuffle | Copy


class Order(NamedTuple):
    serial: int
    action: Compute | Move | Cancel
    memory: int  # the limit for each rank
    forget: list[int]  # holdings


class Task(NamedTuple):
    serial: int
    partitions: Sequence[int]
    reads: dict[int, dict[int, Sequence[int]]]  # by edge, then by partition: its producers
    given: Packed | None = None  # by edge, {producer: value}


class Route(NamedTuple):
    serial: int
    sends: dict[int, list[tuple[int, int]]]  # by rank: (holding, partition)
    senders: int  # how many ranks will send to this one


class Fetch(NamedTuple):
    """Give up these values to the driver, as one piece."""

    serial: int
    holding: int
    partitions: list[int]


# (holding, partition, value); or in a shuffle, (consumer, producer, share).
Part: TypeAlias = tuple[int, int, Any]


class Piece(NamedTuple):
    serial: int
    origin: int  # the rank that owns the parts
    parts: list[Part]  # packed
    is_last: bool  # from its origin to this rank


class Moved(NamedTuple):
    """A rank has done its part of a move."""

    serial: int
    spilled: int  # bytes
    failure: Packed | None


class Kept(NamedTuple):
    """In place of a value that has stayed on its rank."""

    weight: int
    spilled: int


class Reply(NamedTuple):
    """There is one for every task, even if it was cancelled."""

    serial: int
    outcome: Packed  # the values and the failure of its `TaskResult`
    costs: tuple[Any, ...]  # and the rest of that
