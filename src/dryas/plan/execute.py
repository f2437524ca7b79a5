"""Runs a plan's jobs, those that lowering asks for too, and raises failures as the user's own."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from typing import Any, cast

from dryas.columns.batches import Batch, Block, SizedBatch
from dryas.errors import PACKAGE_FOLDER, TaskError
from dryas.operators.aggregate.folds import CountEachPartition, Fold, TreeFold
from dryas.operators.sinks import Deliver, Materialize
from dryas.operators.step import Sink
from dryas.plan import merging
from dryas.plan.caching import is_outdated, let_go_of_inputs
from dryas.plan.explain import explain
from dryas.plan.history import LONGEST_HISTORY, cut_history
from dryas.plan.nodes import Drain, Fill, Node, Resident, Ticket
from dryas.plan.physical import requests
from dryas.plan.physical.chain import Chain
from dryas.plan.physical.lowering import lower
from dryas.plan.physical.pipeline import explained
from dryas.plan.rewrites import rewritten
from dryas.plan.snapshot import Snapshot
from dryas.reflection.copies import copied
from dryas.runtime.job import Handle, Job, Stage
from dryas.sessions.session import Session


class Executor:
    """Serves one request for a result, all of whose jobs see the files in one state."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.snapshot = Snapshot(session.resident)

    def fold(self, node: Node, fold: Fold[Any]) -> Any:
        merge = fold.merged if isinstance(fold, TreeFold) else None
        with OwnErrors(), self._checking_files():
            return self._read(
                requests.Run(self._lower(node, fold), fold.combine, False, merge=merge)
            )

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
                    self.snapshot.add_remedy(failure.error)
                    raise failure

    def compute(self, node: Node) -> None:
        """Fill the caches in a plan now."""
        with OwnErrors():
            self._lower(node, Materialize())

    def explain(self, node: Node) -> str:
        return explain(lambda: self._plan(node, Materialize(any_split=True)))

    def keep(self, ticket: Ticket, stage: Stage) -> Handle:
        handle = self.session.keep(Job(stage))
        self.snapshot.check()
        self.session.resident[ticket] = handle
        return handle

    def values(
        self, node: Node, sink: Sink[Batch, object], *, lazy: bool = False, quiet: bool = False
    ) -> Generator[Any, None, None]:
        with self._checking_files():
            yield from self.run(self._lower(node, sink), lazy=lazy, quiet=quiet)

    def run(
        self, stage: Stage, *, lazy: bool = False, quiet: bool = False
    ) -> Generator[Any, None, None]:
        return self.session.stream(Job(stage, lazy), quiet=quiet)

    @contextmanager
    def _checking_files(self) -> Iterator[None]:
        try:
            yield
        except TaskError as failure:
            self.snapshot.check()  # a function may have failed on a torn record
            self.snapshot.add_remedy(failure.error)
            raise
        self.snapshot.check()

    def _read(self, request: requests.Run) -> Any:
        stage, read, _, lazy, merge = request
        if merge and self.session.engine.capabilities.spans_machines:
            stage = merging.with_levels(stage, merge)
        with closing(self.run(stage, lazy=lazy)) as values:
            if merge is None:
                return read(values)
            return merging.combined(values, stage.partitions, merge, read)

    def _plan(self, node: Node, sink: Sink[Batch, object]) -> Drain:
        return cast("Drain", rewritten(Drain(self.snapshot.frozen(node), sink)))

    def _lower(self, node: Node, sink: Sink[Batch, object]) -> Stage:
        lowering = lower(self._plan(node, sink), self.session.task_memory)
        return requests.answered(lowering, self._answer)

    def _answer(self, request: requests.Request) -> object:
        match request:
            case requests.Hold(ticket, stage):
                return self.session.resident.get(ticket) or self.keep(ticket, stage)
            case requests.FillCache(node, chain):
                return self._fill(node, chain)
            case requests.CountRecords(chain):
                assert chain.ticket is not None
                if not chain.ticket.counts:
                    chain.ticket.counts = list(self.run(chain.end(CountEachPartition())))
                return chain.ticket.counts
            case requests.Run():
                return self._read(request)
            case requests.Announce(listener, arrangement):
                listener(arrangement)
        return None

    def _fill(self, node: Fill, chain: Chain[Batch]) -> Resident | None:
        if (cache := node.cache()) is None or (ticket := cache.ticket) is None:
            return None
        if is_outdated(cache):
            ticket = cache.ticket = Ticket()  # so that no other session goes on with the old one
        cache.arrangement, cache.table, ticket.counts = chain.arrangement, node.table, None
        if (handle := self.session.resident.get(ticket)) is None:
            handle = self.keep(ticket, chain.end(Materialize()))
            ticket.filled_at = ticket.filled_at or time.monotonic_ns()
            let_go_of_inputs(cache)
        held = Resident(handle, ticket, chain.arrangement, node.table, None)
        is_copied = cache.generation >= LONGEST_HISTORY and cut_history(self, cache, held)
        if is_copied and self.session.engine.capabilities.survives_worker_loss:
            # Such an engine keeps a history of its own, which must start from the copy too.
            return copied(held, handle=self.keep(ticket, self._lower(cache.parent, Materialize())))
        return held


class OwnErrors:
    """A context that raises a failed task's own exception, without dryas's frames in the task."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, failure: BaseException | None, __: object) -> None:
        if not isinstance(failure, TaskError):
            return
        error = explained(failure, merging.WHILE_MERGING).error
        frames, context = error.__traceback__, error.__context__
        while frames is not None and frames.tb_frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
            frames = frames.tb_next
        try:
            raise error.with_traceback(frames)
        finally:
            error.__context__ = context  # not the envelope, which `raise` has just put there
