"""What goes through the queues. Any of it may come twice, late, or out of order."""

import base64
import pickle
import threading
import time
from typing import Any, NamedTuple

from dryas.engines.azure.account import Held, Span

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


def as_text(message: Any) -> str:
    return base64.b64encode(pickle.dumps(message, 5)).decode()


def of_text(text: str) -> Any:
    return pickle.loads(base64.b64decode(text))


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
