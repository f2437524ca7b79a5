"""Runs one stage on the ranks: where its data lies, or else handed out on demand."""

import sys
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any, TypeAlias

from dryas.engines.mpi.messages import GIVEN, Task
from dryas.engines.mpi.rank import home
from dryas.engines.mpi.world import World
from dryas.errors import TaskError
from dryas.runtime.engine import Settings
from dryas.runtime.job import Exchange, Narrow, Stage
from dryas.runtime.shipping import Packed, PackedFunction
from dryas.runtime.task import TaskResult
from dryas.runtime.work_queue import Outcome, WorkQueue, next_run_length

_POLL_SECONDS = 0.001


class Holding:
    """Where a stage's partitions are. The ranks drop them when this is garbage."""

    def __init__(self, world: World, partitions: int) -> None:
        self.number = next(world.serials)
        self.owners = [0] * partitions
        self.copies: set[tuple[int, int]] = set()  # (partition, rank)
        weakref.finalize(self, world.forget, self.number).atexit = False


Parts: TypeAlias = Holding | list[Any]  # a list is the driver's own values


class StageRun:
    """With `into`, the values stay on their ranks as that holding."""

    def __init__(
        self,
        world: World,
        settings: Settings,
        stage: Stage,
        sources: list[Parts],
        into: Holding | None = None,
    ) -> None:
        self._world, self._stage, self._sources, self._into = world, stage, sources, into
        self._emit = settings.emit
        self._threads = settings.workers if stage.releases_gil else 1
        self._fewest = self._threads or world.own.cores  # partitions that keep a rank busy
        self._function = PackedFunction(stage.function, Packed.of)
        self._serial = -1
        for edge, parts in zip(stage.edges, sources, strict=True):
            if isinstance(edge, Exchange) and isinstance(parts, Holding):
                with world.lock:
                    self._exchange(parts)

    def compute(self, partitions: range, *, in_place: bool = False) -> Iterator[Any]:
        """Compute all of these partitions, and only then yield their values."""
        in_place = in_place or isinstance(self._sources[0], Holding)
        values: list[Any] = []
        failure = None
        with self._world.lock:
            self._serial = next(self._world.serials)
            try:
                values.extend((self._in_place if in_place else self._on_demand)(partitions))
            except BaseException as error:
                self._world.settle()
                if not isinstance(error, TaskError):
                    raise
                failure = error
        yield from values
        if failure is not None:
            raise failure

    def _in_place(self, partitions: range) -> Iterator[Any]:
        """One task for each rank, of the partitions that it holds or is home to."""
        world, edge, parts = self._world, self._stage.edges[0], self._sources[0]
        aligned = isinstance(edge, Narrow) and edge.reads is None
        owners = parts.owners if aligned and isinstance(parts, Holding) else None
        shares: dict[int, list[int]] = {}
        for p in partitions:
            shares.setdefault(owners[p] if owners else home(p, world.size), []).append(p)
        self._bring_inputs(shares)
        for rank in shares.keys() - {0}:
            self._assign(rank, shares[rank])
        world.own.post.flush()

        values: dict[int, Any] = {}
        failures: dict[int, BaseException] = {}

        def record(rank: int, result: TaskResult) -> None:
            self._finished(rank, shares[rank], result)
            values.update(zip(shares[rank], result.values, strict=False))
            if result.failure is not None:
                failures[shares[rank][len(result.values)]] = result.failure

        def listen(*, wait: bool) -> None:
            if letter := self._reply(wait=wait):
                record(*letter)

        def still_wanted(partition: int) -> bool:
            listen(wait=False)
            return not failures or partition < min(failures)

        if 0 in shares:
            record(0, self._compute_here(shares[0], lambda own: takewhile(still_wanted, own)))
        for partition in partitions:
            while partition not in values and partition not in failures:
                listen(wait=True)
            if partition in failures:
                raise failures.pop(partition)
            yield values.pop(partition)

    def _on_demand(self, partitions: range) -> Iterator[Any]:
        """The driver computes too, while a thread of its own keeps the other ranks supplied."""
        ranks = range(min(len(partitions), self._world.size))
        queue = WorkQueue(partitions, self._world.size)
        self._bring_inputs(dict.fromkeys(ranks, partitions))

        def compute(run: range) -> Outcome:
            return self._finished(0, run, self._compute_here(run, iter))

        dispatcher = threading.Thread(target=self._dispatch, args=(queue, ranks), daemon=True)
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
            if (letter := self._reply(wait=False)) is None:
                time.sleep(_POLL_SECONDS)
                continue
            rank, result = letter
            run = running.pop(rank)
            queue.finish(run.start, *self._finished(rank, run, result))
            idle[rank] = max(self._fewest, next_run_length(result))

    def _task(self, partitions: Sequence[int]) -> Task:
        edges: list[Any] = []
        for edge, parts in zip(self._stage.edges, self._sources, strict=True):
            producers = range(len(parts.owners if isinstance(parts, Holding) else parts))
            reads = None
            if not isinstance(edge, Exchange):
                reads = {p: edge.pick(producers, p) for p in partitions}
            edges.append((parts.number if isinstance(parts, Holding) else GIVEN, reads))
        keep_as = None if self._into is None else self._into.number
        return Task(self._serial, partitions, edges, keep_as, self._threads)

    def _assign(self, rank: int, partitions: Sequence[int]) -> None:
        task = self._task(partitions)
        given = [
            {p: parts[p] for producers in reads.values() for p in producers}
            if reads and not isinstance(parts, Holding)
            else None
            for parts, (_, reads) in zip(self._sources, task.edges, strict=True)
        ]
        packed = Packed.of(given) if any(given) else None
        self._world.assign(rank, task, self._function.latest(), packed)

    def _compute_here(self, partitions: Sequence[int], wanted: Any) -> TaskResult:
        task = self._task(partitions)
        return self._world.own.compute(task, self._stage.function, lambda: self._sources, wanted)

    def _reply(self, *, wait: bool) -> tuple[int, TaskResult] | None:
        letter = self._world.reply(wait=wait)
        if letter is None or letter[1].serial != self._serial:
            return None
        rank, reply = letter
        try:
            values, failure = reply.outcome.open()
        except Exception as error:  # of a class that the driver cannot import, say
            values, failure = [], TaskError(error)
        return rank, reply.result._replace(values=values, failure=failure)

    def _finished(self, rank: int, partitions: Sequence[int], result: TaskResult) -> Outcome:
        self._emit(result.event(self._stage.name, f"rank {rank}"))
        if self._into is not None:
            for partition in partitions:
                self._into.owners[partition] = rank
        return result.values, result.failure

    def _exchange(self, producers: Holding) -> None:
        held: dict[int, list[int]] = {}
        for partition, rank in enumerate(producers.owners):
            held.setdefault(rank, []).append(partition)
        homes = {home(consumer, self._world.size) for consumer in range(self._stage.partitions)}
        moves = {rank: dict.fromkeys(homes - {rank}, held[rank]) for rank in held}
        self._world.move(producers.number, moves, is_exchange=True)

    def _bring_inputs(self, shares: dict[int, Any]) -> None:
        """Copy to each rank what it will read and does not hold. Copies last, for later rounds."""
        for edge, parts in zip(self._stage.edges, self._sources, strict=True):
            if isinstance(edge, Exchange) or not isinstance(parts, Holding):
                continue
            producers = range(len(parts.owners))
            missing = {
                (producer, rank)
                for rank, partitions in shares.items()
                for partition in partitions
                for producer in edge.pick(producers, partition)
                if parts.owners[producer] != rank
            } - parts.copies
            moves: dict[int, dict[int, list[int]]] = {}
            for producer, rank in missing:
                moves.setdefault(parts.owners[producer], {}).setdefault(rank, []).append(producer)
            if moves:
                parts.copies |= missing
                self._world.move(parts.number, moves, is_exchange=False)
