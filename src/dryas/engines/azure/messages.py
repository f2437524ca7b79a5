"""What goes through the queues. Any of it may come twice, late, or out of order."""

import threading
import time
from typing import NamedTuple, TypeAlias

from dryas.engines.azure.account import Span

Held: TypeAlias = Span | bytes  # a pickle: in a blob, or if it is small, itself

HELLO_SECONDS = 5


class Task(NamedTuple):
    serial: int
    arguments: Held  # a list of `Held`, for `bundles.compute`
    visibility: int  # seconds for which a worker hides it at a time


class Result(NamedTuple):
    serial: int
    outputs: list[Held] | Span  # or where that list lies
    fault: str | None = None


class Hello(NamedTuple):
    worker: str
    slots: int


class Bell:
    """A queue must be polled. Workers in the driver's own process ring this, to save the wait."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self.rings = 0

    def ring(self) -> None:
        with self._changed:
            self.rings += 1
            self._changed.notify()

    def pause(self, rings: int, idle_since: float, longest: float = 1) -> None:
        """Unless it has rung since then. The pause grows with the time that nothing has come."""
        seconds = min(max(0.02, (time.monotonic() - idle_since) / 5), longest)
        with self._changed:
            self._changed.wait_for(lambda: self.rings != rings, seconds)
