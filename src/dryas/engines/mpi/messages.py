"""What the ranks say to one another. A holding is one stage's partitions, known by a number."""

from collections.abc import Sequence
from typing import NamedTuple

from dryas.runtime.program import Program
from dryas.runtime.shipping import Packed
from dryas.runtime.task import TaskResult

GIVEN = -1  # in place of a holding: the values come with the task


class Task(NamedTuple):
    serial: int
    partitions: Sequence[int]
    # By edge: the holding, and the producers that each partition reads (None for an exchange).
    edges: list[tuple[int, dict[int, Sequence[int]] | None]]
    keep_as: int | None  # a holding; None to send the values back
    threads: int | None  # None: as many as the rank has cores


class Compute(NamedTuple):
    """From the driver. Any order from it also means that it wants no earlier task's result."""

    task: Task
    function: Packed | None  # None: as before
    given: Packed | None  # by edge, {producer: value}
    deliveries: int  # how many the rank must have had, in all, before it starts
    program: Program | None  # None: as before
    forget: list[int]


class Ship(NamedTuple):
    """From the driver: send partitions to other ranks; of an exchange, just their shares."""

    holding: int
    partitions_for: dict[int, list[int]]  # by rank
    is_exchange: bool
    forget: list[int]


class Stop(NamedTuple):
    """From the driver: the program has ended."""


class Delivery(NamedTuple):
    holding: int
    values: Packed  # {partition: value}, or the TaskError of packing that


class Reply(NamedTuple):
    serial: int
    result: TaskResult  # without its values and failure, which are in `outcome`
    outcome: Packed
