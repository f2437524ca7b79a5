"""What every rank does, the driver's too: hold partitions, ship them, and compute."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from dryas.engines.mpi.messages import GIVEN, Delivery, Ship, Task
from dryas.engines.mpi.post import Post
from dryas.errors import CaptureError, TaskError
from dryas.runtime.job import StageFunction
from dryas.runtime.shipping import Packed
from dryas.runtime.task import TaskResult, run_task
from dryas.runtime.threads import on_threads
from dryas.system.thread_pool import ThreadPool


def home(partition: int, ranks: int) -> int:
    return partition % ranks


class Rank:
    def __init__(self, number: int, ranks: int, cores: int, post: Post) -> None:
        self.number, self.ranks, self.cores, self.post = number, ranks, cores, post
        self.deliveries = 0
        self._values: dict[int, dict[int, Any]] = {}  # by holding, then by partition
        self._unopened: dict[int, list[Packed]] = {}
        self._opening = threading.Lock()
        self._threads = ThreadPool()

    def accept(self, delivery: Delivery) -> None:
        """It is opened inside the task that reads it, where a failure can be reported."""
        self._unopened.setdefault(delivery.holding, []).append(delivery.values)
        self.deliveries += 1

    def forget(self, holding: int) -> None:
        self._values.pop(holding, None)
        self._unopened.pop(holding, None)

    def ship(self, order: Ship) -> None:
        for rank, partitions in order.partitions_for.items():
            values = {partition: self._values[order.holding][partition] for partition in partitions}
            if order.is_exchange:
                for producer, shares in values.items():
                    theirs = [consumer for consumer in shares if home(consumer, self.ranks) == rank]
                    values[producer] = {consumer: shares.pop(consumer) for consumer in theirs}
            try:
                packed = Packed.of(values)
            except CaptureError as error:
                packed = Packed.of(TaskError(error))
            self.post.send(rank, Delivery(order.holding, packed))
        self.post.flush()

    def compute(
        self,
        task: Task,
        function: StageFunction,
        given: Callable[[], Sequence[Any]],
        wanted: Callable[[Sequence[int]], Iterable[int]] = iter,
    ) -> TaskResult:
        """`wanted` may cut the partitions short. Values that are kept come back as None."""

        def inputs(partition: int) -> list[Sequence[Any]]:
            delivered: list[Sequence[Any]] = []
            for edge, (holding, reads) in enumerate(task.edges):
                table = given()[edge] if holding == GIVEN else self._open(holding)
                if reads is None:
                    producers = (table[producer] for producer in sorted(table))
                    delivered.append([each[partition] for each in producers if partition in each])
                else:
                    delivered.append([table[producer] for producer in reads[partition]])
            return delivered

        threads = min(task.threads or self.cores, len(task.partitions))
        run = partial(
            run_task, function, inputs=inputs, cores=lambda: max(1, self.cores // threads)
        )
        result = (
            self._on_threads(run, task, threads) if threads > 1 else run(wanted(task.partitions))
        )
        if task.keep_as is None:
            return result
        kept = zip(task.partitions, result.values, strict=False)
        self._values.setdefault(task.keep_as, {}).update(kept)
        return result._replace(values=[None] * len(result.values))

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
        )

    def _open(self, holding: int) -> dict[int, Any]:
        with self._opening:
            values = self._values.setdefault(holding, {})
            unopened = self._unopened.get(holding)
            while unopened:
                if isinstance(arrived := unopened[-1].open(), TaskError):
                    raise arrived
                values.update(arrived)
                unopened.pop()
            return values
