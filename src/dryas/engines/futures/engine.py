"""Runs jobs on any cluster that offers tasks and references to their results: Ray, Dask, Azure.

A task computes a run of partitions, and leaves their values in the cluster as one bundle. Later
tasks take those references as arguments. So the cluster places a task near its data, moves data
from worker to worker, and rebuilds what it loses; the driver sees only small reports.
"""

import math
import time
from collections.abc import Callable, Generator, Sequence
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

from dryas.engines.futures import relays
from dryas.engines.futures.bundles import Assignment
from dryas.engines.futures.cluster import Cluster as Cluster
from dryas.engines.futures.cluster import check_reachable as check_reachable  # plug-ins use it
from dryas.engines.futures.cluster import warn_of_unused as warn_of_unused
from dryas.engines.futures.dispatch import Dispatch, Finished
from dryas.engines.futures.stretches import HEADROOM
from dryas.engines.futures.task_graph import (
    Parts,
    Ref,
    Sent,
    Spread,
    bytes_read,
    cut_evenly,
    even_runs,
    runs_of_input,
    shrinking_runs,
    task_arguments,
)
from dryas.runtime.engine import EVERY_CAPABILITY, Settings, task_memory
from dryas.runtime.events import Listener
from dryas.runtime.job import Handle, Job, Stage
from dryas.runtime.program import Program, current_program
from dryas.runtime.shipping import Packed, PackedFunction
from dryas.runtime.walk import walk
from dryas.system.cores import allotted_cores

_LARGEST_INLINE = 64 << 10  # bytes, of a function that goes with each task
_MOST_INLINE = 1 << 20  # and of all those copies together
_UNKNOWN_WORKERS = 16  # to plan for, while an elastic cluster has none
_RECOUNT_SECONDS = 5
_FILL = 0.8  # of a task's bytes, so that few of the pieces of a run prove too large in turn


class FuturesEngine:
    capabilities = EVERY_CAPABILITY
    tasks_a_worker = 4  # for each stage, at the least

    def __init__(self, cluster: Cluster, emit: Listener, settings: Settings | None = None) -> None:
        self._cluster = cluster
        self._emit = emit
        self._settings = settings or Settings()
        self._program: tuple[Program, Packed] | None = None
        self._shared: WeakKeyDictionary[Packed, Ref] = WeakKeyDictionary()
        self.workers = cluster.count_workers()
        self._counted = time.monotonic()
        # The workers' machines are taken to be like the driver's.
        self.workers_on_a_machine = min(
            self.workers or _UNKNOWN_WORKERS, max(allotted_cores(), self._settings.workers or 0)
        )

    def stream(self, job: Job) -> Generator[Any, None, None]:
        stage, sources = job.result, walk(job, list, self._hold)
        shares = self.tasks_a_worker * self._slots()
        runs = self._runs(stage, sources, partial(shrinking_runs, stage.partitions, shares))
        if job.lazy:
            runs = even_runs(stage.partitions, stage.partitions)
        ahead = 2 * self._slots() if job.lazy else len(runs)
        for task in self._run(stage, sources, runs, None, ahead):
            yield from task.report.values.open(writable=True)

    def keep(self, job: Job) -> Handle:
        return Handle(self._hold(job.result, walk(job, list, self._hold), is_kept=True))

    def close(self) -> None:
        self._program = None
        self._cluster.close()

    @cached_property
    def task_bytes(self) -> int:
        """How much input a task is given, unless one partition has more."""
        return task_memory(self, self._settings.memory)

    def _hold(self, stage: Stage, sources: list[Parts], *, is_kept: bool = False) -> Parts:
        most = self._slots() * (1 if is_kept else self.tasks_a_worker)
        runs = self._runs(stage, sources, partial(even_runs, stage.partitions, most))
        if not stage.splits:
            tasks = list(self._run(stage, sources, runs, [], len(runs)))
            bundles, sizes = [t.bundles[0] for t in tasks], [t.report.sizes[0] for t in tasks]
            return Spread([task.run for task in tasks], bundles, sizes)
        expected = bytes_read(stage, sources, range(stage.partitions))  # as much as goes in
        buckets = self._next_buckets(range(stage.splits), stage.splits, expected)
        return Sent(relays.buckets_of(buckets, self._run(stage, sources, runs, buckets, len(runs))))

    def _runs(
        self, stage: Stage, sources: list[Parts], by_count: Callable[[], list[range]]
    ) -> list[range]:
        """One for each task: as the main input lies if it is held, and cut if too much is read."""
        exchanges = [each for each in sources if isinstance(each, Sent)]
        buckets = self._refined(stage, exchanges) if exchanges else None
        placed = runs_of_input(stage, sources)
        first = 1 if placed else 0  # each piece of such a run would still get all of its bundle
        return [
            piece
            for run in placed or buckets or by_count()
            for piece in cut_evenly(run, self._tasks_for(bytes_read(stage, sources, run, first)))
        ]

    def _refined(self, stage: Stage, exchanges: list[Sent]) -> list[range]:
        """Cuts the buckets a level at a time, by their measured sizes, until each suits a task."""
        heaviest = max(exchanges, key=lambda sent: sent.nbytes_for(range(stage.partitions)))
        runs = [bucket.consumers for bucket in heaviest.buckets]
        while True:
            finer = []
            for run in runs:
                nbytes = sum(sent.nbytes_for(run) for sent in exchanges)
                finer += self._next_buckets(run, stage.partitions, nbytes)
            for sent in exchanges:
                self._relay(stage, sent, relays.relays_for(sent, finer, self.task_bytes))
            if finer == runs:
                return runs
            runs = finer

    def _relay(self, stage: Stage, sent: Sent, planned: list[relays.Relay]) -> None:
        def submit(at: range) -> Sequence[Ref]:
            _, bundles, buckets = planned[at.start]
            task = Assignment(at, [None], [len(bundles)], buckets)
            return self._cluster.submit(
                [None, None, task, *bundles], 1 + len(buckets), anywhere=False
            )

        count = len(planned)
        dispatch = Dispatch(self._cluster, self._emit, stage, submit, min(count, self._slots()))
        tasks = dispatch.results(even_runs(count, count), count)
        relays.replace_buckets(sent, planned, list(tasks))

    def _next_buckets(self, consumers: range, of_all: int, nbytes: int) -> list[range]:
        """For some of an exchange's consumers, which get so many bytes."""
        for_the_workers = self.tasks_a_worker // 2 * self._slots() * len(consumers) // of_all
        tasks = min(max(self._tasks_for(nbytes), for_the_workers), len(consumers))
        return cut_evenly(consumers, relays.fan_out(tasks))

    def _tasks_for(self, nbytes: int) -> int:
        return 1 if nbytes <= self.task_bytes else math.ceil(nbytes / (_FILL * self.task_bytes))

    def _run(
        self,
        stage: Stage,
        sources: list[Parts],
        runs: list[range],
        consumer_runs: list[range] | None,
        ahead: int,
    ) -> Generator[Finished, None, None]:
        """See `Assignment` for `consumer_runs`."""
        function = PackedFunction(stage.function, Packed.of)
        program, share = self._packed_program(), self._sharing(len(runs))
        sharers = min(len(runs), self.workers or _UNKNOWN_WORKERS)
        outputs = 1 if consumer_runs is None else 1 + max(1, len(consumer_runs))
        # What a task has done before it stops is done again, which effects must not be.
        limits = sharers, None if stage.has_effects else HEADROOM * self.task_bytes

        def submit(run: range) -> Sequence[Ref]:
            task = task_arguments(stage, sources, run, consumer_runs, *limits)
            arguments = [share(program), share(function.latest()), *task]
            return self._cluster.submit(arguments, outputs, anywhere=isinstance(sources[0], list))

        return Dispatch(self._cluster, self._emit, stage, submit, sharers).results(runs, ahead)

    def _slots(self) -> int:
        if not self.workers or time.monotonic() > self._counted + _RECOUNT_SECONDS:
            self.workers, self._counted = self._cluster.count_workers(), time.monotonic()
        return self.workers or _UNKNOWN_WORKERS

    def _sharing(self, tasks: int) -> Callable[[Packed], Any]:
        """What all of these tasks need goes with each if it is small, and otherwise goes once."""
        largest = min(_LARGEST_INLINE, _MOST_INLINE // tasks)
        return lambda value: self._put(value) if value.__sizeof__() > largest else value

    def _put(self, value: Packed) -> Ref:
        if (ref := self._shared.get(value)) is None:
            alike = Packed(value.frames)  # a cluster that held the key would keep its entry alive
            ref = self._shared[value] = self._cluster.put(alike)
        return ref

    def _packed_program(self) -> Packed:
        program = current_program()
        if (known := self._program) is None or known[0] is not program:
            known = self._program = program, Packed.of(program)
        return known[1]
