"""Runs a job's stages one after another, each on all the workers.

The calling thread starts on every stage at once, so short work pays for no hand-over. A stage that
releases the GIL gets helper threads beside it. Any other moves to the process pool if it lasts, as
does a compiled stage once most of its batches have run as Python; but if its functions turn into
machine code first, it gets threads instead. A stage that was brief the last time, as in the last
round of a loop, gets helpers only if it lasts. `pace.py` says what counts as brief.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from dryas.engines.local.alarm import Alarm
from dryas.engines.local.pace import SHORT_SECONDS, Pace, ShortStages, is_merging
from dryas.runtime.engine import EVERY_CAPABILITY, Settings
from dryas.runtime.events import Spilled
from dryas.runtime.holding.budget import Budget
from dryas.runtime.holding.parcel import Opened
from dryas.runtime.holding.shares import Shares
from dryas.runtime.holding.slot import Slot, is_reused
from dryas.runtime.job import Handle, Job, Stage
from dryas.runtime.state.portable import prepare_to_move
from dryas.runtime.task import TaskResult, run_task
from dryas.runtime.together import run_together, wants_them_apart
from dryas.runtime.walk import held, inputs_of, walk
from dryas.runtime.work_queue import Outcome, WorkQueue
from dryas.system.cores import allotted_cores, share_of_cores
from dryas.system.memory import for_each_task, for_held_data
from dryas.system.scratch import Scratch, sweep_abandoned
from dryas.system.thread_pool import ThreadPool

if TYPE_CHECKING:
    from dryas.engines.local.pool import Pool

# The pool starts once Python stages have run, in all, for about as long as starting it takes.
_POOL_START_SECONDS = 0.1
_DISPATCH_SECONDS = 0.003  # a stage shorter than this never repays even a running pool
_MERGING_SECONDS = 0.03  # nor one this short, which has many small shares to be sent
_POLL_SECONDS = 0.002


class LocalEngine:
    """With `isolate`, Python stages never run in the driver, so none can crash it."""

    capabilities = replace(EVERY_CAPABILITY, spans_machines=False)

    def __init__(self, settings: Settings, *, isolate: bool = False) -> None:
        self.workers = settings.workers or allotted_cores()
        self._emit = settings.emit
        self._isolate = isolate
        self._threads = ThreadPool()
        self._alarm = Alarm(self._threads)
        self._short = ShortStages()
        self._scratch = Scratch()
        self._budget = Budget(for_held_data(settings.memory), self._scratch)
        self._task_memory = for_each_task(settings.memory, self.workers)
        self._pool: Pool | None = None
        self._pool_lock = threading.Lock()
        self._closed = False
        self._patience = _POOL_START_SECONDS
        sweep_abandoned()

    def stream(self, job: Job) -> Generator[Any, None, None]:
        sources = walk(job, _adopt, self._hold)
        with closing(self._run(job.result, sources, lazy=job.lazy)) as slots:
            for slot in slots:
                yield slot.value()

    def keep(self, job: Job) -> Handle:
        return Handle(self._hold(job.result, walk(job, _adopt, self._hold)))

    def close(self) -> None:
        with self._pool_lock:
            self._closed = True
            if self._pool is not None:
                self._pool.close()
        self._threads.close()
        self._scratch.remove()

    def _hold(self, stage: Stage, sources: list[list[Any]]) -> list[Any]:
        def store(part: Any) -> None:
            if gone := self._budget.admit(part):
                self._emit(Spilled(stage.name, gone))

        return held(stage, self._run(stage, sources, lazy=False, store=store))

    def _run(
        self,
        stage: Stage,
        sources: list[list[Any]],
        *,
        lazy: bool,
        store: Callable[[Any], None] | None = None,
    ) -> Generator[Any, None, None]:
        """Yield each partition's slot in order; for a stage that splits, its `Shares`."""
        queue = WorkQueue(range(stage.partitions), self.workers, lazy=lazy, store=store)
        helpers = min(self.workers, stage.partitions) - 1
        offload = partial(self._offload, stage, sources, queue)
        is_freed = stage.releases_gil_after_all or (lambda: stage.releases_gil)
        holds_gil = stage.holds_gil_after_all or (lambda: is_freed() is False)
        may_hold_gil = not stage.releases_gil or stage.holds_gil_after_all is not None

        pace = Pace(stage, self._task_memory, is_freed, lazy)
        was_short = stage in self._short and not (lazy or self._isolate)
        was_brief = was_short and self._short.was_brief(stage)
        is_one_task_a_thread = was_brief or (was_short and not (may_hold_gil or stage.any_split))

        def compute(run: range) -> Outcome:
            goes_on = is_one_task_a_thread and (len(run) == 1 or not stage.any_split)
            partitions = queue.continuing(run, SHORT_SECONDS) if goes_on else run
            result = self._compute(stage, sources, queue.check, partitions)
            pace.cpu += result.cpu
            slots = list(map(Shares if stage.splits else Slot, result.values))
            if not queue.exhausted:
                pace.learn(result, slots)
            return slots, result.failure

        assist = partial(queue.assist, compute, holds_gil, lambda: pace.lengths)

        def lead_the_helpers() -> None:
            """Their threads are of use only while the stage releases the GIL."""
            patience = max(
                self._patience, _MERGING_SECONDS if is_merging(stage) else _DISPATCH_SECONDS
            )
            if stage.releases_gil_after_all:
                if not _comes_to_release_gil(is_freed, queue, patience):
                    return offload(0)
                for _ in range(1, helpers):
                    self._threads.start(assist)
            assist()
            return offload(patience)

        def start_helpers() -> None:
            for helper in range(helpers if stage.releases_gil else min(helpers, 1)):
                self._threads.start(assist if helper else lead_the_helpers)

        started = time.perf_counter()
        try:
            if may_hold_gil and (self.workers > 1 or self._isolate):
                prepare_to_move(stage.function)  # however short it is, so timing decides nothing
            if may_hold_gil and self._isolate:
                queue.relieve_caller()
                self._threads.start(partial(offload, 0))
            elif was_brief and helpers:
                self._alarm.set(start_helpers)
            else:
                start_helpers()
            yield from queue.results(compute, lambda: pace.lengths)
        finally:
            self._alarm.cancel(start_helpers)
            queue.cancel()
            seconds = time.perf_counter() - started
            self._short.note(stage, seconds, pace.cpu)
            if seconds > _DISPATCH_SECONDS and holds_gil():
                self._patience -= seconds

    def _compute(
        self, stage: Stage, sources: list[list[Any]], check: Callable[[], None], run: Iterable[int]
    ) -> TaskResult:
        def inputs(partition: int) -> list[Sequence[Any]]:
            edges = zip(stage.edges, inputs_of(stage, sources, partition), strict=True)
            return [Opened(slots, partial(Slot.value, reused=is_reused(e))) for e, slots in edges]

        cores = partial(share_of_cores, min(self.workers, stage.partitions))
        if stage.any_split and isinstance(run, range) and len(run) > 1:
            result = run_together(stage.function, run, inputs, cores, check)
        else:
            result = run_task(stage.function, run, inputs, cores, check)
        if not wants_them_apart(result.failure):
            self._emit(result.event(stage.name, f"thread {threading.get_native_id()}"))
        return result

    def _offload(
        self, stage: Stage, sources: list[list[Any]], queue: WorkQueue, patience: float
    ) -> None:
        if queue.wait_until_exhausted(patience):
            return

        from dryas.engines.local.offload import Offload
        from dryas.engines.local.pool import Pool

        with self._pool_lock:
            self._pool = self._pool or Pool(self.workers, self._scratch)
            if self._closed:
                self._pool.close()
        offload = Offload(stage, sources, queue, self._pool, self._emit, self._task_memory)
        for _ in range(offload.processes - 1):
            self._threads.start(partial(offload.feed, replaces_caller=False))
        offload.feed(replaces_caller=True)


def _comes_to_release_gil(
    is_freed: Callable[[], bool | None], queue: WorkQueue, patience: float
) -> bool:
    """It waits for as long as a function is being compiled, and otherwise for `patience`."""
    deadline = time.monotonic() + patience
    while not (answer := is_freed()) and (answer is None or time.monotonic() < deadline):
        if queue.wait_until_exhausted(_POLL_SECONDS):
            break
    return bool(answer)


def _adopt(values: Sequence[Any]) -> list[Any]:
    return [Slot(value) for value in values]
