"""What a run tells its listeners. Events may come from any thread."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from dryas.runtime.job import Job


class JobStarted(NamedTuple):
    job: Job  # which a listener must not keep, since it refers to the data
    quiet: bool  # its reader may be printing


class JobEnded(NamedTuple):
    """The job finished, failed or was cancelled."""


# A function's label; why Python ran some of its records, or "" if machine code did; and how many.
FunctionCount: TypeAlias = tuple[str, str, int]


class Slowest(NamedTuple):
    """Of a task's partitions, leaving out any time spent compiling."""

    seconds: float = 0
    partition: int = 0
    records: int = 0


class TaskFinished(NamedTuple):
    stage: str
    partitions: int
    worker: str
    started: float  # seconds since the epoch
    ended: float
    records: int  # that it received, but for those of a broadcast
    nbytes: int  # of the text, arrays and tables among its input; other objects count nothing
    cpu: float  # seconds
    spilled: int  # bytes
    peak_memory: int  # of its process so far
    slowest: Slowest
    warnings: Sequence[str]
    functions: Sequence[FunctionCount] = ()
    reading: float = 0  # seconds, of its main input
    compiling: float = 0  # seconds


class TaskRepeated(NamedTuple):
    stage: str
    partitions: range
    cause: Literal["lost", "slow"]


class Spilled(NamedTuple):
    """A stage's output went to disk."""

    stage: str
    nbytes: int


class LoopStarted(NamedTuple):
    max_rounds: int | None


class RoundFinished(NamedTuple):
    rounds: int
    state: Any  # nor this


class LoopEnded(NamedTuple):
    """The loop finished or failed."""


_OfJobs: TypeAlias = JobStarted | JobEnded | TaskFinished | TaskRepeated | Spilled
Event: TypeAlias = _OfJobs | LoopStarted | RoundFinished | LoopEnded
Listener: TypeAlias = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener of a run that nobody watches."""
