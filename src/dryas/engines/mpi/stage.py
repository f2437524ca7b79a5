"""Runs one stage on the ranks: where its data lies, or else handed out on demand."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from dryas.engines.mpi.layout import piece_size
from dryas.engines.mpi.messages import (
    GIVEN,
    Compute,
    Copy,
    Input,
    Kept,
    Move,
    Reads,
    Route,
    Shuffle,
    Spread,
    Task,
)
from dryas.engines.mpi.placement import (
    Holding,
    Parts,
    Placement,
    missing_copies,
    placed,
    routes_for,
)
from dryas.engines.mpi.world import World
from dryas.errors import TaskError
from dryas.runtime.engine import Settings
from dryas.runtime.events import Spilled
from dryas.runtime.holding.slot import Slot, is_reused
from dryas.runtime.job import Broadcast, Edge, Exchange, Narrow, Stage
from dryas.runtime.shipping import Packed, PackedFunction
from dryas.runtime.task import TaskResult
from dryas.runtime.work_queue import Outcome, WorkQueue, next_run_length
from dryas.system.sizeof import weigh

DISPATCHER = "dryas dispatcher"  # the name of a thread
_POLL_SECONDS = 0.001


class StageRun:
    """Values stay on their ranks, as `holding`; but if the stage `is_read`, light ones go back."""

    def __init__(
        self, world: World, settings: Settings, stage: Stage, sources: list[Parts], *, is_read: bool
    ) -> None:
        self.holding = Holding(world, stage.name, stage.partitions)
        self._world, self._stage, self._emit = world, stage, settings.emit
        self._memory = settings.memory or world.memory
        self._function = PackedFunction(stage.function, Packed.of)
        self._sources = [self._adopted(*each) for each in zip(stage.edges, sources, strict=True)]
        threads = settings.workers if stage.releases_gil else 1
        self._fewest = threads or world.own.cores  # partitions that keep a rank busy
        given = (parts for _, parts in self._sources if isinstance(parts, list))
        heaviest = sum(max(map(weigh, parts), default=0) for parts in given)
        self._most = max(self._fewest, piece_size(self._memory) // max(heaviest, 1))  # in a task
        # Bytes, for all the values that come in replies.
        self._room = min(self._memory // 8, world.size * piece_size(self._memory)) if is_read else 0
        inputs = [_input(edge, parts) for edge, parts in self._sources]
        self._order = Compute(inputs, self.holding.number, bool(stage.splits), threads)
        self._begun: object = None  # the serial number and the function with which it went out

    def compute(
        self, partitions: range, *, in_place: bool = False
    ) -> tuple[list[Any], TaskError | None]:
        """The values of the leading partitions, or `Kept` for each, and the failure of the next."""
        in_place |= any(type(p) is Holding and type(e) is not Broadcast for e, p in self._sources)
        self._order = self._order._replace(heaviest_reply=self._room // max(len(partitions), 1))
        self._begun = None
        values: list[Any] = []
        try:
            with self._world.in_use():
                self._bring_whole_holdings()
                length = self._most * self._world.size if in_place else len(partitions)
                for start in range(0, len(partitions), length):
                    some = partitions[start : start + length]
                    values.extend((self._in_place if in_place else self._on_demand)(some))
        except TaskError as failure:
            return values, failure
        return values, None

    def _in_place(self, partitions: range) -> Iterator[Any]:
        """One task for each rank."""
        world = self._world
        placement = placed(partitions, self._sources, world.size)
        others, (first, *rest) = placement.keys() - {0}, self._order.inputs
        follows_first = first.holding != GIVEN and first.reads in ("own", "shares")
        if not (follows_first and all(edge.reads == "all" for edge in rest)):
            self._bring_copies(placement)
            for rank in others:
                self._assign(rank, placement[rank])
        elif others:  # which can tell for themselves what falls to them
            order = self._order._replace(partitions=partitions)
            world.begin(order, self._function.latest(), self._memory, len(others))
        world.own.post.flush()

        values: dict[int, Any] = {}
        failures: dict[int, BaseException] = {}

        def record(rank: int, result: TaskResult) -> None:
            self._finished(rank, placement[rank], result)
            values.update(zip(placement[rank], result.values, strict=False))
            if result.failure is not None:
                failures[placement[rank][len(result.values)]] = result.failure

        def still_wanted(partition: int) -> bool:
            if letter := self._reply():
                record(*letter)
            return not failures or partition < min(failures)

        if 0 in placement:
            record(0, self._compute_here(placement[0], lambda own: takewhile(still_wanted, own)))
        for partition in partitions:
            while partition not in values and partition not in failures:
                record(*world.own.post.wait_for(self._reply))
            if partition in failures:
                raise failures.pop(partition)
            yield values.pop(partition)

    def _on_demand(self, partitions: range) -> Iterator[Any]:
        """The driver computes too, while a thread of its own keeps the other ranks supplied."""
        ranks = range(min(len(partitions), self._world.size))
        queue = WorkQueue(partitions, self._world.size)

        def compute(run: range) -> Outcome:
            return self._finished(0, run, self._compute_here(run, iter))

        dispatcher = threading.Thread(
            target=self._dispatch, args=(queue, ranks), name=DISPATCHER, daemon=True
        )
        interval = sys.getswitchinterval()
        sys.setswitchinterval(min(interval, 2e-4))  # the dispatcher needs the GIL for a moment only
        try:
            dispatcher.start()
            yield from queue.results(compute, lambda: (1, self._fewest))
        finally:
            queue.cancel()
            dispatcher.join()
            sys.setswitchinterval(interval)

    def _dispatch(self, queue: WorkQueue, ranks: range) -> None:
        idle = dict.fromkeys(ranks[1:], self._fewest)  # with the length of each one's next run
        running: dict[int, range] = {}
        while not queue.cancelled and (running or (idle and not queue.exhausted)):
            while idle and (run := queue.take(next(reversed(idle.values())))):
                rank, _ = idle.popitem()
                try:
                    self._assign(rank, run)
                    running[rank] = run
                except Exception as error:
                    queue.finish(run.start, [], error)
            if (letter := self._reply()) is None:
                time.sleep(_POLL_SECONDS)
                continue
            rank, result = letter
            run = running.pop(rank)
            queue.finish(run.start, *self._finished(rank, run, result))
            idle[rank] = min(max(self._fewest, next_run_length(result)), self._most)

    def _task(self, partitions: Sequence[int], given: Packed | None = None) -> Task:
        reads = {
            at: {p: producers for p in partitions if len(producers := edge.reads[p])}
            for at, (edge, _) in enumerate(self._sources)
            if isinstance(edge, Narrow) and edge.reads is not None
        }
        return Task(self._world.serial, partitions, reads, given)

    def _assign(self, rank: int, partitions: Sequence[int]) -> None:
        given = {
            at: {each: parts[each] for p in partitions for each in edge.pick(range(len(parts)), p)}
            for at, (edge, parts) in enumerate(self._sources)
            if isinstance(edge, Narrow) and isinstance(parts, list)
        }
        packed = Packed.of(given) if given else None
        function = self._function.latest()  # only now, as it brings the state of those values
        if self._begun != (self._world.serial, function):
            self._world.begin(self._order, function, self._memory)
            self._begun = self._world.serial, function
        self._world.assign(rank, self._task(partitions, packed))

    def _compute_here(self, partitions: Sequence[int], wanted: Any) -> TaskResult:
        task, given = self._task(partitions), [parts for _, parts in self._sources]
        function = self._stage.function
        return self._world.own.compute(
            self._order, self._memory, task, function, lambda: given, wanted
        )

    def _reply(self) -> tuple[int, TaskResult] | None:
        if (letter := self._world.mail()) is None:
            return None
        rank, reply = letter
        try:
            values, failure = reply.outcome.open()
        except Exception as error:  # of a class that the driver cannot import, say
            values, failure = [], TaskError(error)
        return rank, TaskResult(values, failure, *reply.costs)

    def _finished(self, rank: int, partitions: Sequence[int], result: TaskResult) -> Outcome:
        self._emit(result.event(self._stage.name, f"rank {rank}"))
        spilled = 0
        for partition, value in zip(partitions, result.values, strict=False):
            if type(value) is Kept:
                self.holding.owners[partition], self.holding.weights[partition] = rank, value.weight
                spilled += value.spilled
        if spilled:
            self._emit(Spilled(self._stage.name, spilled))
        return result.values, result.failure

    def _adopted(self, edge: Edge, parts: Parts) -> tuple[Edge, Parts]:
        """What the driver broadcasts is spread like any rank's partitions."""
        if not (isinstance(edge, Broadcast) and isinstance(parts, list)):
            return edge, parts
        holding = Holding(self._world, self._stage.name, len(parts))
        self._world.own.shelf.table(holding.number).own.update(enumerate(map(Slot, parts)))
        return edge, holding

    def _bring_whole_holdings(self) -> None:
        for edge, parts in self._sources:
            if isinstance(parts, list):
                continue
            if isinstance(edge, Broadcast) and not parts.is_everywhere:
                self._move(Spread(parts.number, len(set(parts.owners))), parts)
                parts.is_everywhere = True
            elif isinstance(edge, Exchange) and not parts.is_shuffled:
                self._move(Shuffle(parts.number, len(set(parts.owners)), edge.source.splits), parts)
                parts.is_shuffled = True

    def _bring_copies(self, placement: Placement) -> None:
        """They last, for later rounds."""
        if missing := missing_copies(placement, self._sources):
            self._move(Copy(), next(iter(missing)), routes_for(missing))
            for holding, copies in missing.items():
                holding.copies |= copies

    def _move(self, move: Move, holding: Holding, routes: dict[int, Route] | None = None) -> None:
        if spilled := self._world.move(move, self._memory, routes):
            self._emit(Spilled(holding.name, spilled))


def _input(edge: Edge, parts: Parts) -> Input:
    holding = parts.number if isinstance(parts, Holding) else GIVEN
    reads: Reads = "shares" if type(edge) is Exchange else "all"
    if isinstance(edge, Narrow):
        reads = "own" if edge.reads is None else "listed"
    return Input(holding, reads, len(parts), is_reused(edge))
