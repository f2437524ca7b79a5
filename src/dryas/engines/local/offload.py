"""Moves a stage of Python from the calling thread to the pool, once that will pay."""

import threading
from contextlib import suppress
from functools import cached_property

from dryas.engines.local.pace import length_before_an_exchange
from dryas.engines.local.pool import Pool, WorkerLostError
from dryas.errors import EngineError
from dryas.runtime.events import Listener, TaskRepeated
from dryas.runtime.holding.slot import Slot
from dryas.runtime.job import Stage
from dryas.runtime.shipping import PackedFunction
from dryas.runtime.stragglers import WATCH_SECONDS, StragglerWatch
from dryas.runtime.task import TaskResult
from dryas.runtime.together import ApartError, wants_them_apart
from dryas.runtime.walk import inputs_of
from dryas.runtime.work_queue import WorkQueue, next_run_length
from dryas.system.environment import Surroundings

ATTEMPTS = 3  # of a partition whose process dies


class Offload:
    """One thread for each process runs `feed`. The caller computes until it is relieved."""

    def __init__(
        self,
        stage: Stage,
        sources: list[list[Slot]],
        queue: WorkQueue,
        pool: Pool,
        emit: Listener,
        task_memory: int,
    ) -> None:
        self._stage, self._sources, self._task_memory = stage, sources, task_memory
        self._queue, self._pool, self._emit = queue, pool, emit
        self.processes = min(pool.size, stage.partitions)
        self._function = PackedFunction(stage.function, Slot)  # packed when it is first sent
        self._watch = StragglerWatch()
        self._stays_apart = False
        # A duplicate may be computing a run too. The first outcome takes its lock.
        self._running: dict[range, threading.Lock] = {}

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
            elif not self._stage.has_effects:
                self._duplicate_a_straggler()

    def _see_through(self, run: range) -> int:
        """Returns how many partitions to take next."""
        if isinstance(outcome := self._run(run), TaskResult):
            if self._stays_apart:
                return 1
            if not (self._stage.any_split and self._stage.splits):
                return next_run_length(outcome)
            return length_before_an_exchange(outcome, outcome.values, self._task_memory)
        if isinstance(outcome, ApartError):
            self._stays_apart = True
            for partition in run:
                if not self._queue.cancelled:
                    self._see_through(range(partition, partition + 1))
        elif isinstance(outcome, WorkerLostError):
            self._repeat_one_by_one(run)
        return 1

    def _repeat_one_by_one(self, run: range) -> None:
        """So that only the partition that kills its process takes the blame."""
        for partition in run:
            alone = range(partition, partition + 1)
            for _ in range(ATTEMPTS - 1):
                self._emit(TaskRepeated(self._stage.name, alone, "lost"))
                if not isinstance(outcome := self._run(alone), WorkerLostError):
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

    def _run(self, run: range) -> TaskResult | WorkerLostError | ApartError | None:
        """None if the run needs no more work, though this attempt gave no result."""
        decided = self._running[run] = threading.Lock()
        self._watch.start(run)
        try:
            return self._attempt(run, decided)
        except Exception as error:
            if self._queue.cancelled or not decided.acquire(blocking=False):
                return None
            if isinstance(error, WorkerLostError | ApartError):
                return error
            self._queue.finish(run.start, [], error)
            return None
        finally:
            self._watch.stop(run)
            del self._running[run]

    def _duplicate_a_straggler(self) -> None:
        for run, decided in self._running.copy().items():
            if self._watch.earns_duplicate(run, *self._queue.progress()):
                self._emit(TaskRepeated(self._stage.name, run, "slow"))
                with suppress(Exception):  # the first attempt still answers for it
                    self._attempt(run, decided)
                return

    def _attempt(self, run: range, decided: threading.Lock) -> TaskResult:
        def abandoned() -> bool:
            return self._queue.cancelled or decided.locked()

        inputs = {partition: inputs_of(self._stage, self._sources, partition) for partition in run}
        process = self._pool.borrow()
        try:
            result = process.run(
                self._stage, self._function, inputs, self.processes, self._surroundings, abandoned
            )
        finally:
            self._pool.give_back(process)
        if wants_them_apart(result.failure):
            raise ApartError
        self._emit(event := result.event(self._stage.name, process.name))
        if decided.acquire(blocking=False):
            self._watch.record(event)
            self._queue.finish(run.start, result.values, result.failure)
        return result

    @cached_property
    def _surroundings(self) -> Surroundings:
        return Surroundings.here()
