"""What a run tells its listeners. Events may come from any thread."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias


class JobStarted(NamedTuple):
    partitions: int  # of all its stages together
    quiet: bool  # its reader may be printing


class JobEnded(NamedTuple):
    """The job finished, failed or was cancelled."""


class TaskFinished(NamedTuple):
    stage: str
    partitions: int
    worker: str
    started: float  # seconds since the epoch
    ended: float
    records: int  # read by the task
    nbytes: int  # of the text, arrays and tables among its input; other objects count nothing
    warnings: Sequence[str] = ()


class TaskRepeated(NamedTuple):
    stage: str
    partitions: range
    cause: Literal["lost", "slow"]


class LoopStarted(NamedTuple):
    max_rounds: int | None


class RoundFinished(NamedTuple):
    rounds: int


class LoopEnded(NamedTuple):
    """The loop finished or failed."""


Event: TypeAlias = (
    JobStarted | JobEnded | TaskFinished | TaskRepeated | LoopStarted | RoundFinished | LoopEnded
)
Listener: TypeAlias = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener of a run that nobody watches."""
