"""When a slow task earns a duplicate. As in Dryad, only once its stage is half done."""

import statistics
import time

from dryas.runtime.events import TaskFinished

LEAST_SECONDS = 10.0
WATCH_SECONDS = 0.25


class StragglerWatch:
    """Times the tasks of one stage, each known by its partitions. Any thread may call it."""

    def __init__(self) -> None:
        self._seconds: list[float] = []  # a partition's, in each finished task
        self._started: dict[range, float] = {}

    def start(self, *runs: range) -> None:
        """A clock that is running already runs on."""
        for run in runs:
            self._started.setdefault(run, time.monotonic())

    def stop(self, run: range) -> bool:
        """Whether its clock was running."""
        return self._started.pop(run, None) is not None

    def record(self, task: TaskFinished) -> None:
        self._seconds.append((task.ended - task.started) / max(1, task.partitions))

    def earns_duplicate(self, run: range, finished: int, handed_out: int) -> bool:
        """Given how much of the stage has been handed out. A yes stops the clock, so comes once."""
        now = time.monotonic()
        seconds = now - self._started.get(run, now)
        if 2 * finished < handed_out or seconds <= LEAST_SECONDS:
            return False
        return seconds > 2 * statistics.median(self._seconds or [0]) * len(run) and self.stop(run)
