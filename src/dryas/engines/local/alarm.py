"""Starts a stage's helpers late, and so not at all for a stage that is over in a moment."""

import os
import threading
import time
from collections.abc import Callable

from dryas.system.thread_pool import ThreadPool

_TICK_SECONDS = 0.004


class Alarm:
    """One thread watches for as long as alarms keep being set, so setting one wakes no thread."""

    def __init__(self, threads: ThreadPool) -> None:
        self._threads = threads
        self._pending: dict[Callable[[], None], None] = {}
        self._lock = threading.Lock()
        self._was_set = False
        self._watched_in = 0  # the process

    def set(self, ring: Callable[[], None]) -> None:
        with self._lock:
            self._pending[ring], self._was_set = None, True
            if self._watched_in != os.getpid():
                self._watched_in = os.getpid()
                self._threads.start(self._watch)

    def cancel(self, ring: Callable[[], None]) -> bool:
        """Whether it had yet to ring."""
        return self._pending.pop(ring, True) is None

    def _watch(self) -> None:
        while True:
            with self._lock:
                if not self._was_set:
                    self._watched_in = 0
                    return
                due, self._was_set = list(self._pending), False
            time.sleep(_TICK_SECONDS)
            while due:
                if self.cancel(due[-1]):
                    due[-1]()
                due.pop()
