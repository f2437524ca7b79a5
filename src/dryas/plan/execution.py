"""Runs a plan on a session's engine, and brings failures back as the user's own exceptions."""

import time
from collections.abc import Generator
from contextlib import closing
from itertools import chain
from typing import Any

from dryas.columns.batches import Batch, Block, SizedBatch
from dryas.errors import PACKAGE_FOLDER, TaskError
from dryas.operators.aggregate.folds import Fold
from dryas.operators.sinks import Deliver, Materialize
from dryas.operators.step import Sink
from dryas.plan.caching import LONGEST_HISTORY, cut_history, let_go_of_inputs
from dryas.plan.lowering import lower
from dryas.plan.nodes import Cache, Node, Ticket
from dryas.plan.pipeline import explained
from dryas.plan.snapshot import Snapshot
from dryas.runtime.events import JobEnded, JobStarted
from dryas.runtime.job import Handle, Job, Stage
from dryas.runtime.state.portable import with_state
from dryas.sessions.session import Session


class Executor:
    """Serves one request for a result, all of whose jobs see the files in one state."""

    explains = False

    def __init__(self, session: Session) -> None:
        self.session = session
        # Not `self.find`: a cycle would keep the plan's caches until the collector ran.
        self.snapshot = Snapshot(session.resident.__contains__)

    @property
    def task_memory(self) -> int:
        return self.session.task_memory

    def fold(self, node: Node, fold: Fold[Any]) -> Any:
        with OwnErrors(), closing(self.values(node, fold)) as states:
            return fold.combine(states)

    def blocks(
        self, node: Node, *, lazy: bool = False, quiet: bool = False
    ) -> Generator[Block, None, None]:
        """Each partition's records, in order. Read them under `OwnErrors`."""
        return self.values(node, Materialize(), lazy=lazy, quiet=quiet)

    def batches(self, node: Node) -> Generator[SizedBatch, None, None]:
        """All the records, for a reader to whom the partitions do not matter."""
        with closing(self.values(node, Materialize(any_split=True))) as blocks:
            yield from chain.from_iterable(blocks)

    def blocks_on_demand(
        self, node: Node, limit: int | None = None
    ) -> Generator[Block, None, None]:
        """Like `blocks`, for a reader that may stop early: a failure comes when it is reached.

        No partition gives more than `limit` records.
        """
        with closing(self.values(node, Deliver(limit), lazy=True, quiet=True)) as values:
            for block, failure in values:
                yield block
                if failure is not None:
                    raise failure

    def compute(self, node: Node) -> None:
        """Fill the caches in a plan now."""
        with OwnErrors():
            self._lower(node, Materialize())

    def find(self, ticket: Ticket | None) -> Handle | None:
        return None if ticket is None else self.session.resident.get(ticket)

    def keep(self, ticket: Ticket | None, stage: Stage) -> Handle:
        self.session.emit(JobStarted(job := Job(stage), quiet=False))
        try:
            handle = Handle(self.session.engine.keep(with_state(job)).parts, stage.name)
            self.snapshot.check()
            self.session.resident[ticket] = handle
        finally:
            self.session.emit(JobEnded())
        return handle

    def fill(self, cache: Cache, stage: Stage) -> Handle:
        assert cache.ticket is not None
        handle = self.keep(cache.ticket, stage)
        cache.ticket.filled_at = cache.ticket.filled_at or time.monotonic_ns()
        if not cache.is_saved:
            cache.table = self.snapshot.table_of(cache.parent)
        let_go_of_inputs(cache)
        if cache.generation >= LONGEST_HISTORY:
            cut_history(cache, list(self.values(cache, Materialize())))
            if self.session.engine.capabilities.survives_worker_loss:
                # Such an engine keeps a history of its own, which must start from the copy too.
                return self.keep(cache.ticket, self._lower(cache.parent, Materialize()))
        return handle

    def values(
        self, node: Node, sink: Sink[Batch, object], *, lazy: bool = False, quiet: bool = False
    ) -> Generator[Any, None, None]:
        try:
            yield from self.run(self._lower(node, sink), lazy=lazy, quiet=quiet)
        except TaskError:
            self.snapshot.check()  # a function may have failed on a torn record
            raise
        self.snapshot.check()

    def run(
        self, stage: Stage, *, lazy: bool = False, quiet: bool = False
    ) -> Generator[Any, None, None]:
        self.session.emit(JobStarted(job := Job(stage, lazy), quiet))
        try:
            yield from self.session.engine.stream(with_state(job))
        finally:
            self.session.emit(JobEnded())

    def _lower(self, node: Node, sink: Sink[Batch, object]) -> Stage:
        return lower(node, sink, self, self.snapshot.current)


class OwnErrors:
    """A context that raises a failed task's own exception, without dryas's frames in the task."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, failure: BaseException | None, __: object) -> None:
        if not isinstance(failure, TaskError):
            return
        error = explained(failure, "while merging partitions").error
        frames, context = error.__traceback__, error.__context__
        while frames is not None and frames.tb_frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
            frames = frames.tb_next
        try:
            raise error.with_traceback(frames)
        finally:
            error.__context__ = context  # not the envelope, which `raise` has just put there
