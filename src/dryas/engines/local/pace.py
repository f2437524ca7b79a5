"""Chooses how many partitions go into a task, so that no task is too short to repay its start."""

from collections.abc import Callable
from typing import Any

from dryas.runtime.holding.shares import Shares
from dryas.runtime.job import Exchange, Stage
from dryas.runtime.task import TaskResult
from dryas.runtime.together import wants_them_apart
from dryas.runtime.work_queue import next_run_length

_FEWEST_SECONDS = 0.01
_SECONDS_TOGETHER = 0.025
_SECONDS_BEFORE_AN_EXCHANGE = 1.0  # where each task sends all its keys to all the consumers
_GROWTH = 8
SHORT_SECONDS = 0.002  # of a task that goes on from partition to partition
_LONGEST_NOTED = 0.02  # seconds of a stage's work
_MOST_NOTED = 1024
_WAKING_SECONDS = 500e-6  # to start a helper, and to hear that it has finished
_HANDOVER_SECONDS = 100e-6  # of the GIL, from one thread to another, around a partition


def is_merging(stage: Stage) -> bool:
    """Then many of its partitions may get nothing."""
    return any(type(each) is Exchange for each in stage.edges)


def length_before_an_exchange(result: TaskResult, shares: list[Shares], memory: int) -> int:
    """A task holds all that its partitions send, which is taken to be like these shares."""
    quick = next_run_length(result, _SECONDS_BEFORE_AN_EXCHANGE, _GROWTH)
    sent = sum(each.weight() for each in shares)
    return min(quick, max(1, len(shares) * memory // max(sent, result.nbytes, 1)))


class ShortStages:
    """How much work each stage was the last time, if it was little. A loop runs it again."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = {}  # by its name

    def __contains__(self, stage: Stage) -> bool:
        return stage.name in self._seconds

    def note(self, stage: Stage, elapsed: float, cpu: float) -> None:
        """A little waiting is no work, or threads that wait for each other would be kept."""
        seconds = max(cpu, elapsed - SHORT_SECONDS)
        if seconds > _LONGEST_NOTED:
            self._seconds.pop(stage.name, None)
        elif stage in self or len(self._seconds) < _MOST_NOTED:
            self._seconds[stage.name] = seconds

    def was_brief(self, stage: Stage) -> bool:
        """Too brief to repay helpers."""
        most = SHORT_SECONDS
        if stage.releases_gil and not (stage.holds_gil_after_all or stage.any_split):
            most = min(most, _WAKING_SECONDS + stage.partitions * _HANDOVER_SECONDS)
        return self._seconds.get(stage.name, 0) <= most


class Pace:
    """Of one stage on the driver's threads. Python's tasks stay short, for the pool's sake."""

    def __init__(self, stage: Stage, memory: int, is_freed: Callable[[], Any], lazy: bool) -> None:
        self._stage, self._memory, self._is_freed, self._lazy = stage, memory, is_freed, lazy
        self.lengths = 1, 1  # the shortest that is worth a task, and the longest
        self.cpu = 0.0  # the seconds of its tasks so far
        self._stays_apart = False

    def learn(self, result: TaskResult, slots: list[Any]) -> None:
        stage, shortest = self._stage, next_run_length(result, _FEWEST_SECONDS, _GROWTH)
        self._stays_apart |= wants_them_apart(result.failure)
        if self._stays_apart:
            self.lengths = 1, 1
        elif stage.any_split and stage.splits:
            self.lengths = shortest, length_before_an_exchange(result, slots, self._memory)
        elif self._lazy or stage.has_effects:
            self.lengths = 1, 1
        elif stage.any_split and (is_merging(stage) or self._is_freed()):
            self.lengths = shortest, next_run_length(result, _SECONDS_TOGETHER, _GROWTH)
        elif self._is_freed():
            self.lengths = 1, next_run_length(result, _FEWEST_SECONDS / 2)
        else:
            self.lengths = 1, 1
