"""What every rank does, the driver's too: pass orders on, and compute."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any

from dryas.engines.mpi.layout import children
from dryas.engines.mpi.messages import GIVEN, Compute, Input, Kept, Order, Task
from dryas.engines.mpi.shelf import Shelf
from dryas.runtime.holding.parcel import Opened
from dryas.runtime.holding.shares import Shares
from dryas.runtime.holding.slot import Slot
from dryas.runtime.job import Output, StageFunction
from dryas.runtime.task import TaskResult, run_task
from dryas.runtime.threads import on_threads
from dryas.system.sizeof import weigh
from dryas.system.thread_pool import ThreadPool

if TYPE_CHECKING:
    from dryas.engines.mpi.post import Post


class Rank:
    def __init__(self, number: int, ranks: int, cores: int, post: Post) -> None:
        self.number, self.ranks, self.cores, self.post = number, ranks, cores, post
        self.shelf = Shelf()
        self._children = children(number, ranks)
        self._threads = ThreadPool()

    def pass_on(self, order: Order) -> None:
        for child in self._children:
            self.post.send(child, order)

    def share_of(self, partitions: range, first: Input) -> list[int]:
        """Where the driver too has placed them, if they follow the first edge."""
        if first.reads == "shares":
            return list(partitions[(self.number - partitions.start) % self.ranks :: self.ranks])
        return sorted(each for each in self.shelf.table(first.holding).own if each in partitions)

    def compute(
        self,
        stage: Compute,
        memory: int,
        task: Task,
        function: StageFunction,
        given: Callable[[], Any],
        wanted: Callable[[Sequence[int]], Iterable[int]] = iter,
    ) -> TaskResult:
        """`wanted` may cut the partitions short. A value that stays here comes back as `Kept`."""
        # A thread may outlast a cancelled task, and must not bring back a table that is forgotten.
        tables = [None if e.holding == GIVEN else self.shelf.table(e.holding) for e in stage.inputs]
        into = self.shelf.table(stage.into)

        def delivered(at: int, partition: int) -> Sequence[Any]:
            edge, table = stage.inputs[at], tables[at]
            if table is not None and edge.reads == "shares":
                return table.sent_to(partition)
            producers: Sequence[int] = range(edge.producers)
            if edge.reads == "own":
                producers = [partition]
            elif edge.reads == "listed":
                producers = task.reads[at].get(partition, ())
            if table is None:
                return [given()[at][producer] for producer in producers]
            slots = list(map(table.slot, producers))
            return Opened(slots, partial(Slot.value, reused=edge.is_reused))

        def inputs(partition: int) -> list[Sequence[Any]]:
            return [delivered(at, partition) for at in range(len(tables))]

        def compute_and_place(partition: int, inputs: Sequence[Sequence[Any]]) -> Output:
            output = function(partition, inputs)
            if stage.heaviest_reply and weigh(output.value) <= stage.heaviest_reply:
                return output
            part = into.own[partition] = (Shares if stage.splits else Slot)(output.value)
            return output._replace(value=Kept(part.weight(), self.shelf.admit(part, memory)))

        threads = min(stage.threads or self.cores, len(task.partitions))
        run = partial(
            run_task, compute_and_place, inputs=inputs, cores=lambda: max(1, self.cores // threads)
        )
        return self._on_threads(run, task, threads) if threads > 1 else run(wanted(task.partitions))

    def _on_threads(self, run: Callable[..., TaskResult], task: Task, threads: int) -> TaskResult:
        def compute(at: range) -> tuple[list[TaskResult], None]:
            return [run([task.partitions[at.start]])], None

        results = []
        with closing(on_threads(compute, len(task.partitions), threads, self._threads)) as each:
            for result in each:
                results.append(result)
                if result.failure is not None:
                    break
        return TaskResult(
            [value for result in results for value in result.values],
            results[-1].failure,
            min(result.started for result in results),
            max(result.ended for result in results),
            sum(result.records for result in results),
            sum(result.nbytes for result in results),
            sum(result.cpu for result in results),
            sum(result.spilled for result in results),
            max(result.peak_memory for result in results),
            max(result.slowest for result in results),
            [message for result in results for message in result.warnings],
            [count for result in results for count in result.functions],
            sum(result.reading for result in results) / threads,
            sum(result.compiling for result in results) / threads,
        )
