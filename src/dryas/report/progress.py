"""A progress bar on standard error: a loop's rounds, or else the running job's partitions."""

import threading
import time
from typing import Any

from dryas.runtime.events import (
    Event,
    JobEnded,
    JobStarted,
    LoopEnded,
    LoopStarted,
    RoundFinished,
    TaskFinished,
)

_QUIET_SECONDS = 0.5  # quicker work shows nothing, and loads nothing
_REDRAW_SECONDS = 0.1


class ProgressBar:
    """Follows the outermost job or loop. It draws only on events, never over a debugger."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._depth = 0
        self._subject: JobStarted | LoopStarted | None = None
        self._done = self._records = 0
        self._next_draw = 0.0
        self._display: Any = None

    def __call__(self, event: Event) -> None:
        with self._lock:
            match event:
                case JobStarted() | LoopStarted():
                    self._depth += 1
                    if self._depth == 1:
                        self._begin(event)
                case JobEnded() | LoopEnded():
                    self._depth -= 1
                    if self._depth == 0:
                        self._end()
                case TaskFinished() if self._subject is not None:
                    self._records += event.records
                    if isinstance(self._subject, JobStarted):
                        self._done += event.partitions
                    self._draw()
                case RoundFinished() if self._depth == 1:
                    self._done = event.rounds

    def _begin(self, subject: JobStarted | LoopStarted) -> None:
        self._subject = None if isinstance(subject, JobStarted) and subject.quiet else subject
        self._done = self._records = 0
        self._next_draw = time.monotonic() + _QUIET_SECONDS

    def _end(self) -> None:
        if self._display is not None:
            self._display.stop()
        self._subject = self._display = None

    def _draw(self) -> None:
        if time.monotonic() < self._next_draw:
            return
        self._next_draw = time.monotonic() + _REDRAW_SECONDS
        if self._display is None:
            self._display = _new_display()
            if isinstance(self._subject, JobStarted):
                self._display.add_task("partitions", total=self._subject.partitions, records=0)
            elif self._subject is not None:
                self._display.add_task("rounds", total=self._subject.max_rounds, records=0)
            self._display.start()
        (task,) = self._display.task_ids
        self._display.update(task, completed=self._done, records=self._records, refresh=True)


def _new_display() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    return Progress(
        BarColumn(),
        MofNCompleteColumn(),
        "{task.description}, {task.fields[records]:,} records read",
        TimeRemainingColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
