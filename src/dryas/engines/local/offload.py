"""Moves a stage of Python from the calling thread to the pool, once that will pay."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from dryas.engines.local.pool import Pool, WorkerLostError
from dryas.engines.local.slot import Slot
from dryas.errors import EngineError
from dryas.runtime.events import Listener, TaskRepeated
from dryas.runtime.job import Stage
from dryas.runtime.shipping import met_in_data
from dryas.runtime.stragglers import WATCH_SECONDS, Pace
from dryas.runtime.task import TaskResult
from dryas.runtime.walk import inputs_of
from dryas.runtime.work_queue import WorkQueue, next_run_length
from dryas.system.environment import Surroundings

ATTEMPTS = 3  # of a partition whose process dies


@dataclass(eq=False)
class _Task:
    """A run of partitions, which a duplicate may be computing too."""

    run: range
    started: float = field(default_factory=time.monotonic)
    has_duplicate: bool = False
    decided: threading.Lock = field(default_factory=threading.Lock)  # the first result takes it


class Offload:
    """One thread for each process runs `feed`. The caller computes until it is relieved."""

    def __init__(
        self,
        stage: Stage,
        sources: list[list[Slot]],
        reused: list[bool],
        queue: WorkQueue,
        pool: Pool,
        emit: Listener,
        sharers: int,
    ) -> None:
        self._stage, self._sources, self._reused = stage, sources, reused
        self._queue, self._pool, self._emit = queue, pool, emit
        self._sharers = sharers
        self._function, self._met = Slot(stage.function), met_in_data.count
        self._running: list[_Task] = []
        self._pace, self._choosing = Pace(), threading.Lock()

    def feed(self, *, replaces_caller: bool) -> None:
        """Keep one process busy. One process takes the caller's place, once that is free."""
        with suppress(WorkerLostError, EngineError, OSError):  # its first task will meet that again
            self._pool.give_back(self._pool.borrow())
        if replaces_caller:
            self._queue.relieve_caller()
        length = 1
        while True:
            if run := self._queue.take(length):
                length = self._see_through(run)
            elif not self._queue.wait_for_work(WATCH_SECONDS):
                return
            elif task := self._straggler():
                self._emit(TaskRepeated(self._stage.name, task.run, "slow"))
                with suppress(Exception):  # the first attempt still answers for it
                    self._attempt(task)

    def _see_through(self, run: range) -> int:
        """Returns how many partitions to take next."""
        if isinstance(outcome := self._run(run), TaskResult):
            return next_run_length(outcome)
        # Partition by partition, so that only the one that kills its process takes the blame.
        for partition in run if isinstance(outcome, WorkerLostError) else ():
            for _ in range(ATTEMPTS - 1):
                self._emit(TaskRepeated(self._stage.name, range(partition, partition + 1), "lost"))
                outcome = self._run(range(partition, partition + 1))
                if not isinstance(outcome, WorkerLostError):
                    break
            else:
                message = (
                    f"partition {partition} of {self._stage.name} lost its worker process "
                    f"{ATTEMPTS} times; the last one {outcome}. Look for a crash in native code, "
                    "or a lack of memory"
                )
                self._queue.finish(partition, [], EngineError(message))
                break
            if self._queue.cancelled or getattr(outcome, "failure", None):
                break
        return 1

    def _run(self, run: range) -> TaskResult | WorkerLostError | None:
        """None if the run needs no more work, though this attempt gave no result."""
        self._running.append(task := _Task(run))
        try:
            return self._attempt(task)
        except Exception as error:
            if self._queue.cancelled or not task.decided.acquire(blocking=False):
                return None
            if isinstance(error, WorkerLostError):
                return error
            self._queue.finish(run.start, [], error)
            return None
        finally:
            self._running.remove(task)

    def _straggler(self) -> _Task | None:
        if self._stage.has_effects or not self._queue.is_mostly_done():
            return None
        with self._choosing:
            for task in list(self._running):
                age = time.monotonic() - task.started
                if not task.has_duplicate and self._pace.is_slow(len(task.run), age):
                    task.has_duplicate = True
                    return task
        return None

    def _attempt(self, task: _Task) -> TaskResult:
        stage, queue = self._stage, self._queue
        inputs = {partition: inputs_of(stage, self._sources, partition) for partition in task.run}
        process = self._pool.borrow()
        try:
            result = process.run(
                self._latest_function,
                bool(stage.splits),
                self._sharers,
                inputs,
                self._reused,
                self._surroundings,
                lambda: queue.cancelled or task.decided.locked(),
            )
        finally:
            self._pool.give_back(process)
        slots = [
            {consumer: Slot(parcel=share) for consumer, share in value.items()}
            if stage.splits
            else Slot(parcel=value)
            for value in result.values
        ]
        self._emit(result.event(stage.name, process.name))
        if task.decided.acquire(blocking=False):
            self._pace.add(len(slots), result.ended - result.started)
            queue.finish(task.run.start, slots, result.failure)
        return result

    def _latest_function(self) -> Slot:
        """It is packed when it is first sent, with the state of the records' classes so far."""
        with self._choosing:
            if self._met != met_in_data.count:
                self._function, self._met = Slot(self._stage.function), met_in_data.count
            return self._function

    @cached_property
    def _surroundings(self) -> Surroundings:
        return Surroundings.here()
