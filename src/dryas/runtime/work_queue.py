"""Hands a stage's partitions to whichever worker asks next, and returns their values in order."""

import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

from dryas.runtime.task import TaskResult
from dryas.runtime.together import wants_them_apart

TASK_SECONDS = 0.05  # long enough to hide a dispatch, short enough to balance skewed work

# The values of a run's leading partitions, and any failure of the one after them.
Outcome: TypeAlias = tuple[list[Any], BaseException | None]
Compute: TypeAlias = Callable[[range], Outcome]
Lengths: TypeAlias = Callable[[], tuple[int, int]]  # the shortest and the longest run to take


def _singly() -> tuple[int, int]:
    return 1, 1


class WorkQueue:
    """Partitions go out in ascending order, so the first failure claimed is the first in input.

    `store` sees each value on the thread that brings it, so no worker runs ahead of a slow disk.
    """

    def __init__(
        self,
        partitions: range,
        workers: int,
        *,
        lazy: bool = False,
        store: Callable[[Any], None] | None = None,
    ) -> None:
        self.cancelled = False
        self._store, self._storing = store, threading.Lock()
        self._partitions = partitions
        self._shares = 2 * workers if workers > 1 else 1  # a run takes one of what is left
        self._lookahead = 2 * workers if lazy else len(partitions)
        self._changed = threading.Condition(threading.Lock())
        self._next = self._claimed = partitions.start
        self._end = partitions.stop
        self._caller_works = True
        self._caller_busy = threading.Lock()
        self._continued: dict[int, list[int]] = {}  # a run's partitions, by its first
        self._values: dict[int, Any] = {}
        self._failures: dict[int, BaseException] = {}

    @property
    def exhausted(self) -> bool:
        """Nothing is left to hand out, though tasks may still be running."""
        return self._next >= self._end

    def take(self, longest: int = 1, *, shortest: int = 1, wait: bool = False) -> range:
        """The next run of partitions: empty at the end, and while too far ahead of the reader.

        Runs shrink towards `shortest` as the last partitions are shared out.
        """
        with self._changed:
            while wait and self._horizon() <= self._next < self._end:
                self._changed.wait()
            fair_share = max(shortest, (self._end - self._next) // self._shares)
            run = range(self._next, min(self._next + min(longest, fair_share), self._horizon()))
            self._next += len(run)
            return run

    def continuing(self, run: range, seconds: float) -> Iterator[int]:
        """A run, and then for so long whichever partition is next. Together they are one run."""
        deadline = time.monotonic() + seconds
        partitions = self._continued[run.start] = list(run)
        yield from run
        while self._caller_works and time.monotonic() < deadline:
            with self._changed:
                if self._next >= self._horizon():
                    return
                partitions.append(self._next)
                self._next += 1
            yield partitions[-1]

    def wait_for_work(self, seconds: float) -> bool:
        """Whether the stage is still running."""
        with self._changed:
            self._changed.wait_for(lambda: self.cancelled or self._next < self._horizon(), seconds)
            return not self.cancelled

    def progress(self) -> tuple[int, int]:
        """How many partitions are finished, and how many were handed out."""
        first = self._partitions.start
        return self._claimed - first + len(self._values), self._next - first

    def wait_until_exhausted(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self.exhausted, seconds)

    def finish(self, first: int, values: list[Any], failure: BaseException | None) -> None:
        """Record the leading values of the run that begins at `first`, and the next's failure."""
        partitions = self._continued.pop(first, None) or range(first, self._partitions.stop)
        if self._store is not None:
            try:
                with self._storing:
                    for value in () if self.cancelled else values:
                        self._store(value)
            except Exception as error:  # such as a full disk, which the caller must hear of
                values, failure = [], error
        with self._changed:
            self._values.update(zip(partitions, values, strict=False))
            if failure is not None:
                self._failures[partitions[len(values)]] = failure
                self._end = 0
            self._changed.notify_all()

    def results(self, compute: Compute, lengths: Lengths = _singly) -> Iterator[Any]:
        """Yield the values in order. While it waits for one, the caller is a worker too."""
        for partition in self._partitions:
            with self._caller_busy:
                while self._caller_works and not self._is_finished(partition):
                    if not (run := self._take_for(lengths)):
                        break
                    self._see_through(run, compute)
            yield self._claim(partition)

    def assist(
        self, compute: Compute, until: Callable[[], bool] = bool, lengths: Lengths = _singly
    ) -> None:
        """Work on another thread, as the caller does, until nothing is left."""
        while not until() and (run := self._take_for(lengths, wait=True)):
            self._see_through(run, partial(_guarded, compute))

    def relieve_caller(self) -> None:
        """Give the caller no more tasks, and wait for the one that it has."""
        self._caller_works = False
        with self._caller_busy:
            pass

    def check(self) -> None:
        if self.cancelled:
            raise InterruptedError("the stage was cancelled")

    def cancel(self) -> None:
        with self._changed:
            self.cancelled = True
            self._end = 0
            self._changed.notify_all()
        with self._storing:  # so that nothing is written once the caller has cleaned up
            pass

    def _see_through(self, run: range, compute: Compute) -> None:
        values, failure = compute(run)
        if not wants_them_apart(failure):
            self.finish(run.start, values, failure)
            return
        for partition in run:
            values, failure = compute(range(partition, partition + 1))
            self.finish(partition, values, failure)
            if failure is not None or self.cancelled:
                break

    def _take_for(self, lengths: Lengths, *, wait: bool = False) -> range:
        shortest, longest = lengths()
        return self.take(longest, shortest=shortest, wait=wait)

    def _horizon(self) -> int:
        """The first partition that may not go out yet."""
        return min(self._end, self._claimed + self._lookahead)

    def _is_finished(self, partition: int) -> bool:
        return partition in self._values or partition in self._failures

    def _claim(self, partition: int) -> Any:
        with self._changed:
            while not self._is_finished(partition):
                self._changed.wait()
            if partition in self._failures:
                raise self._failures.pop(partition)
            self._claimed = partition + 1
            self._changed.notify_all()
            return self._values.pop(partition)


def _guarded(compute: Compute, run: range) -> Outcome:
    try:
        return compute(run)
    except BaseException as error:  # the caller must hear of it, or it would wait for ever
        return [], error


def next_run_length(last: TaskResult, wanted_seconds: float = TASK_SECONDS, growth: int = 4) -> int:
    """How many partitions a worker should ask for, given how its last task went."""
    done = len(last.values)
    seconds = max(last.ended - last.started, 1e-6)
    return max(1, min(growth * done, int(done * wanted_seconds / seconds)))
