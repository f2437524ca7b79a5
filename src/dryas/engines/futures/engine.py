"""Runs jobs on any cluster that offers tasks and references to their results: Ray, Dask, Azure.

A task computes a run of partitions, and leaves their values in the cluster as one bundle. Later
tasks take those references as arguments. So the cluster places a task near its data, moves data
from worker to worker, and rebuilds what it loses; the driver sees only small reports.
"""

import socket
import time
from collections import deque
from collections.abc import Generator, Sequence
from functools import cache
from itertools import islice
from typing import Any, Protocol
from urllib.parse import urlsplit

from dryas.engines.futures import task_graph
from dryas.engines.futures.bundles import TaskReport
from dryas.engines.futures.task_graph import Parts, Ref, Spread
from dryas.errors import EngineError, InputError, warn
from dryas.runtime.engine import EVERY_CAPABILITY, Settings
from dryas.runtime.events import Listener, TaskRepeated
from dryas.runtime.job import Handle, Job, Stage
from dryas.runtime.program import Program, current_program
from dryas.runtime.shipping import Packed, PackedFunction
from dryas.runtime.stragglers import WATCH_SECONDS, StragglerWatch
from dryas.runtime.walk import walk

_LARGEST_INLINE = 64 << 10  # bytes; anything larger goes to each worker once, not with each task
_UNKNOWN_WORKERS = 16  # to plan for, while an elastic cluster has none
_RECOUNT_SECONDS = _CONNECT_SECONDS = 5


class Cluster(Protocol):
    def count_workers(self) -> int: ...

    def put(self, value: object) -> Ref:
        """Store a value so that it survives the loss of any worker."""

    def submit(self, arguments: Sequence[Any], outputs: int, *, anywhere: bool) -> Sequence[Ref]:
        """Start `bundles.compute(*arguments)`, with a reference to each item of its result.

        `anywhere` says that the references among the arguments are what all the stage's tasks read.
        """

    def fetch(self, ref: Ref) -> Any:
        """Wait for a value. Raises `EngineError` once the cluster has given up on it."""

    def wait(self, refs: Sequence[Ref], seconds: float) -> list[bool]:
        """Which of them are done, once any is or the time is up."""

    def cancel(self, refs: Sequence[Ref]) -> None: ...

    def close(self) -> None: ...


class FuturesEngine:
    capabilities = EVERY_CAPABILITY
    tasks_a_worker = 4  # for each stage, at the least

    def __init__(self, cluster: Cluster, emit: Listener) -> None:
        self._cluster = cluster
        self._emit = emit
        self._program: tuple[Program, Ref] | None = None
        self.workers = cluster.count_workers()
        self._counted = time.monotonic()

    def stream(self, job: Job) -> Generator[Any, None, None]:
        stage, sources = job.result, walk(job, list, self._hold)
        if job.lazy:
            runs = task_graph.even_runs(stage.partitions, stage.partitions)
        elif not (runs := task_graph.runs_of_input(stage, sources)):
            runs = task_graph.shrinking_runs(stage.partitions, self.tasks_a_worker * self._slots())
        ahead = 2 * self._slots() if job.lazy else len(runs)
        for report, _ in self._run(stage, sources, runs, None, ahead):
            yield from report.values.open(writable=True)

    def keep(self, job: Job) -> Handle:
        return Handle(self._hold(job.result, walk(job, list, self._hold), is_kept=True))

    def close(self) -> None:
        self._program = None
        self._cluster.close()

    def _hold(self, stage: Stage, sources: list[Parts], *, is_kept: bool = False) -> Parts:
        slots = self._slots()
        if not (runs := task_graph.runs_of_input(stage, sources)):
            most = slots if is_kept else self.tasks_a_worker * slots
            runs = task_graph.even_runs(stage.partitions, most)
        consumer_runs = task_graph.even_runs(stage.splits, self.tasks_a_worker // 2 * slots)
        finished = self._run(stage, sources, runs, consumer_runs, len(runs))
        return Spread(runs, [bundles for _, bundles in finished], consumer_runs)

    def _run(
        self,
        stage: Stage,
        sources: list[Parts],
        runs: list[range],
        consumer_runs: list[range] | None,
        ahead: int,
    ) -> Generator[tuple[TaskReport, Sequence[Ref]], None, None]:
        """Each task's report and bundles, in order; see `Assignment` for `consumer_runs`."""
        function = PackedFunction(stage.function, Packed.of)
        program, share = self._shared_program(), cache(self._shared)
        sharers = min(len(runs), self.workers or _UNKNOWN_WORKERS)
        outputs = 1 if consumer_runs is None else 1 + max(1, len(consumer_runs))

        def submit(run: range) -> Sequence[Ref]:
            task = task_graph.task_arguments(stage, sources, run, consumer_runs, sharers)
            arguments = [program, share(function.latest()), *task]
            return self._cluster.submit(arguments, outputs, anywhere=isinstance(sources[0], list))

        waiting = map(submit, runs)
        running: deque[Sequence[Ref]] = deque()
        watch = StragglerWatch()

        def straggles(first: int) -> bool:
            """Wait until the first running task, of `runs[first]`, is done or earns a duplicate."""
            while sharers > 1 and not self._cluster.wait([running[0][0]], WATCH_SECONDS)[0]:
                done = self._cluster.wait([refs[0] for refs in running], 0)
                unfinished = [runs[at] for at, is_done in enumerate(done, first) if not is_done]
                # A cluster does not say when a task starts, but by now none can be queued.
                if len(unfinished) <= sharers:
                    watch.start(*unfinished)
                may_duplicate = len(unfinished) < sharers and not done[0]
                progress = first + sum(done), first + len(done)
                if may_duplicate and watch.earns_duplicate(runs[first], *progress):
                    return True
            return False

        try:
            running.extend(islice(waiting, ahead))
            for finished, run in enumerate(runs):
                if not stage.has_effects and straggles(finished):
                    self._emit(TaskRepeated(stage.name, run, "slow"))
                    running[0] = self._first_of(running[0], submit(run))
                report: TaskReport = self._cluster.fetch(running[0][0])
                bundles = running.popleft()[1:]
                watch.record(report.event)
                self._emit(report.event._replace(stage=stage.name))
                yield report, bundles
                if report.failure is not None:
                    raise report.failure.open()
                running.extend(islice(waiting, 1))
        finally:
            if running:
                self._cluster.cancel([ref for refs in running for ref in refs])

    def _first_of(self, original: Sequence[Ref], duplicate: Sequence[Ref]) -> Sequence[Ref]:
        winner, loser = original, duplicate
        try:
            while not any(done := self._cluster.wait([original[0], duplicate[0]], WATCH_SECONDS)):
                pass
            if not done[0]:
                winner, loser = duplicate, original
        finally:
            self._cluster.cancel(loser)
        return winner

    def _slots(self) -> int:
        if not self.workers or time.monotonic() > self._counted + _RECOUNT_SECONDS:
            self.workers, self._counted = self._cluster.count_workers(), time.monotonic()
        return self.workers or _UNKNOWN_WORKERS

    def _shared(self, value: Packed) -> Any:
        return self._cluster.put(value) if value.__sizeof__() > _LARGEST_INLINE else value

    def _shared_program(self) -> Any:
        program = current_program()
        if (shared := self._program) is None or shared[0] is not program:
            shared = self._program = program, self._shared(Packed.of(program))
        return shared[1]


def check_reachable(address: str, remedy: str) -> None:
    """Ray's and Dask's own clients try again for a long time before they say anything."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if host is None or port is None:
        raise InputError(f"the address {address!r} must have the form HOST:PORT")
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise EngineError(f"nothing answers at {address} ({error}); {remedy}") from None


def warn_of_unused(settings: Settings) -> None:
    if settings.workers or settings.memory:
        warn("a running cluster sets its own workers and memory, so dryas's are not used")
