"""Threads that are reused between stages.

Unlike a `ThreadPoolExecutor`'s they are daemons, so Ctrl-C never waits for a long task.
"""

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue


class ThreadPool:
    def __init__(self) -> None:
        self._idle: list[SimpleQueue[Callable[[], None] | None]] = []
        self._closed = False
        self._process = os.getpid()

    def start(self, work: Callable[[], None]) -> None:
        """Run `work` at once, on an idle thread or a new one."""
        if self._process != os.getpid():  # a fork leaves the threads behind
            self._idle, self._process = [], os.getpid()
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), name="dryas", daemon=True).start()
        inbox.put(work)

    def close(self) -> None:
        self._closed = True
        while self._idle:
            self._idle.pop().put(None)

    def _serve(self, inbox: SimpleQueue[Callable[[], None] | None]) -> None:
        while work := inbox.get():
            work()
            del work  # it refers to a stage's data
            self._idle.append(inbox)
            if self._closed:
                return
