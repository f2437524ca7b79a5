"""Sees the tasks of one stage through: takes their reports in order, and repeats some of them."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from itertools import islice
from typing import NamedTuple

from dryas.engines.futures.bundles import TaskReport
from dryas.engines.futures.cluster import Cluster
from dryas.engines.futures.stretches import HEADROOM
from dryas.engines.futures.task_graph import Ref, cut_evenly
from dryas.runtime.events import Listener, TaskRepeated
from dryas.runtime.job import Stage
from dryas.runtime.stragglers import WATCH_SECONDS, StragglerWatch


class Finished(NamedTuple):
    run: range
    report: TaskReport
    bundles: Sequence[Ref]


class _Task(NamedTuple):
    run: range
    refs: Sequence[Ref]  # to its report, and then to its bundles
    is_whole: bool = False  # it is known to have got through its run


class Dispatch:
    """`sharers` is how many of the tasks can run at once."""

    def __init__(
        self,
        cluster: Cluster,
        emit: Listener,
        stage: Stage,
        submit: Callable[[range], Sequence[Ref]],
        sharers: int,
    ) -> None:
        self._cluster, self._emit, self._stage = cluster, emit, stage
        self._submit, self._sharers = submit, sharers
        self._running: deque[_Task] = deque()
        self._watch = StragglerWatch()
        self._taken, self._has_outgrown = 0, False

    def results(self, runs: list[range], ahead: int) -> Generator[Finished, None, None]:
        """Up to and with the first that fails. Runs that prove too long come in pieces."""
        waiting, running = map(self._started, runs), self._running
        try:
            running.extend(islice(waiting, ahead))
            while running:
                if not self._stage.has_effects and self._first_straggles():
                    self._duplicate_the_first()
                report: TaskReport = self._cluster.fetch(running[0].refs[0])
                run, refs, _ = running.popleft()
                if report.outgrown_after:
                    running.extendleft(reversed(self._in_pieces(run, report)))
                    continue
                self._taken += 1
                self._watch.record(report.event)
                self._emit(report.event._replace(stage=self._stage.name))
                yield Finished(run, report, refs[1:])
                if report.failure is not None:
                    raise report.failure.open()
                running.extend(islice(waiting, 1))
        finally:
            if running:
                self._cluster.cancel([ref for task in running for ref in task.refs])

    def _started(self, run: range) -> _Task:
        return _Task(run, self._submit(run))

    def _in_pieces(self, run: range, report: TaskReport) -> list[_Task]:
        self._has_outgrown, longest = True, max(1, report.outgrown_after // HEADROOM)
        return list(map(self._started, cut_evenly(run, -(-len(run) // longest))))

    def _look_for_the_outgrown(self) -> None:
        """Before their turn, or else their workers would stand idle. No report is kept."""
        for is_done in self._cluster.wait([task.refs[0] for task in self._running], 0):
            tasks = [task := self._running[0]]
            if is_done and not task.is_whole:
                report: TaskReport = self._cluster.fetch(task.refs[0])
                whole = [task._replace(is_whole=True)]
                tasks = self._in_pieces(task.run, report) if report.outgrown_after else whole
            self._running.popleft()
            self._running.extend(tasks)

    def _first_straggles(self) -> bool:
        """Wait until the first running task is done or earns a duplicate."""
        wait = self._cluster.wait
        while self._sharers > 1 and not wait(self._running[0].refs[:1], WATCH_SECONDS)[0]:
            if self._has_outgrown:
                self._look_for_the_outgrown()
            done = wait([task.refs[0] for task in self._running], 0)
            unfinished = [
                task.run for task, is_done in zip(self._running, done, strict=True) if not is_done
            ]
            # A cluster does not say when a task starts, but by now none can be queued.
            if len(unfinished) <= self._sharers:
                self._watch.start(*unfinished)
            may_duplicate = len(unfinished) < self._sharers and not done[0]
            progress = self._taken + sum(done), self._taken + len(done)
            if may_duplicate and self._watch.earns_duplicate(self._running[0].run, *progress):
                return True
        return False

    def _duplicate_the_first(self) -> None:
        self._emit(TaskRepeated(self._stage.name, self._running[0].run, "slow"))
        winner, loser = self._running[0], self._started(self._running[0].run)
        try:
            reports = [winner.refs[0], loser.refs[0]]
            while not any(done := self._cluster.wait(reports, WATCH_SECONDS)):
                pass
            if not done[0]:
                winner, loser = loser, winner
        finally:
            self._cluster.cancel(loser.refs)
        self._running[0] = winner
