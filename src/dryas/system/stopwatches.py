"""The time that each thread has spent on the parts of a task that a report tells apart."""

import threading
import time


class Stopwatch(threading.local):
    """It runs inside `with`, and such blocks may nest."""

    seconds = 0.0
    _depth, _started = 0, 0.0

    def __enter__(self) -> None:
        self._depth += 1
        if self._depth == 1:
            self._started = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.seconds += time.perf_counter() - self._started


compiling = Stopwatch()  # or waiting for another thread to
reading = Stopwatch()  # a stage's main input
