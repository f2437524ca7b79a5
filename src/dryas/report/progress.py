"""A progress bar: a loop's rounds, or else the running job's partitions."""

import sys
import threading
import time
from collections.abc import Callable
from importlib import import_module
from typing import Protocol

from dryas.runtime import events

_QUIET_SECONDS = 0.5  # quicker work shows nothing, and loads nothing
_REDRAW_SECONDS = 0.1


class Display(Protocol):
    def show(self, done: int, total: int | None, words: str) -> None: ...

    def hide(self) -> None: ...


class ProgressBar:
    """Follows the outermost job or loop. It draws only on events, never over a debugger.

    It counts only the records that come from files. Later stages see those again, and the records
    of an application are blocks of its work.
    """

    def __init__(self, new_display: Callable[[], Display]) -> None:
        self._new_display = new_display
        self._lock = threading.RLock()
        self._depth = self._done = self._records = 0
        self._unit = ""  # "partitions" or "rounds"; empty while there is nothing to show
        self._total: int | None = None
        self._next_draw = 0.0
        self._display: Display | None = None

    def __call__(self, event: events.Event) -> None:
        with self._lock:
            match event:
                case events.JobStarted() | events.LoopStarted():
                    self._depth += 1
                    if self._depth == 1:
                        self._begin(event)
                case events.JobEnded() | events.LoopEnded():
                    self._depth -= 1
                    if self._depth == 0:
                        self._end()
                case events.TaskFinished() if self._unit:
                    self._records += event.records * event.stage.startswith("read_")
                    self._done += event.partitions * (self._unit == "partitions")
                    self._draw()
                case events.RoundFinished() if self._depth == 1:
                    self._done = event.rounds

    def _begin(self, subject: events.JobStarted | events.LoopStarted) -> None:
        if isinstance(subject, events.LoopStarted):
            self._unit, self._total = "rounds", subject.max_rounds
        elif not subject.quiet:
            self._unit = "partitions"
            self._total = sum(stage.partitions for stage in subject.job.stages())
        self._done = self._records = 0
        self._next_draw = time.monotonic() + _QUIET_SECONDS

    def _end(self) -> None:
        if self._display is not None:
            self._display.hide()
        self._unit, self._display = "", None

    def _draw(self) -> None:
        if time.monotonic() >= self._next_draw:
            self._next_draw = time.monotonic() + _REDRAW_SECONDS
            self._display = self._display or self._new_display()
            words = self._unit + f", {self._records:,} records read" * bool(self._records)
            self._display.show(self._done, self._total, words)


class InTerminal:
    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

        self._bar = Progress(
            *(BarColumn(), MofNCompleteColumn(), "{task.description}", TimeRemainingColumn()),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("", total=None)

    def show(self, done: int, total: int | None, words: str) -> None:
        self._bar.update(self._task, completed=done, total=total, description=words)
        self._bar.start()
        self._bar.refresh()

    def hide(self) -> None:
        self._bar.stop()


class InNotebook:
    """Plain HTML, which needs no widgets."""

    def __init__(self) -> None:
        self._place = import_module("IPython.display").display({}, raw=True, display_id=True)

    def show(self, done: int, total: int | None, words: str) -> None:
        bar = f'<progress value="{done}" max="{total}">' if total else "<progress>"
        self._place.update({"text/html": f"{bar}</progress> {done:,} {words}"}, raw=True)

    def hide(self) -> None:
        self._place.update({"text/html": ""}, raw=True)


def progress_bar() -> ProgressBar | None:
    """For wherever the user is looking, if anywhere."""
    shell = sys.modules.get("IPython") and sys.modules["IPython"].get_ipython()
    if hasattr(shell, "kernel"):
        return ProgressBar(InNotebook)
    return ProgressBar(InTerminal) if sys.stderr and sys.stderr.isatty() else None
