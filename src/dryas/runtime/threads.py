"""Spreads the work of one task over the cores that the task may use."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from dryas.errors import task_warnings
from dryas.runtime.job import Output
from dryas.runtime.state.portable import Portable
from dryas.runtime.task import run_task, task_cores
from dryas.runtime.work_queue import Compute, Outcome, WorkQueue
from dryas.system.thread_pool import ThreadPool
from dryas.system.workload import workload


def on_threads(
    compute: Compute, count: int, threads: int, pool: ThreadPool
) -> Generator[Any, None, None]:
    """The values of `range(count)` in order, each computed by itself. The caller is one thread."""
    queue = WorkQueue(range(count), threads)
    try:
        for _ in range(min(threads, count) - 1):
            pool.start(partial(queue.assist, compute))
        yield from queue.results(compute)
    finally:
        queue.cancel()


def map_on_threads(
    most: int, function: Callable[[Any], Any], chunks: Iterable[Sequence[Any]]
) -> Iterator[Any]:
    """The results in order, up to the first failure."""
    threads, pool = min(most, task_cores()), ThreadPool()
    collected: Any = task_warnings.get()
    task, has_ended = workload.get(), False
    if threads > 1:
        function = Portable(function, on_threads=True)

    def check() -> None:
        task.check()
        if has_ended:
            raise InterruptedError("the task has ended")

    def compute(chunk: Sequence[Any], run: range) -> Outcome:
        """As a task of its own, in which BLAS has one thread and a query runs serially."""
        result = run_task(
            lambda at, _: Output(function(chunk[at]), 1, 0), run, lambda _: (), check=check
        )
        collected.extend(result.warnings)
        for count in result.functions:
            task.note(*count)
        return result.values, result.failure

    try:
        for chunk in chunks:
            if threads == 1:
                yield from map(function, chunk)
            else:
                yield from on_threads(partial(compute, chunk), len(chunk), threads, pool)
    finally:
        has_ended = True
        pool.close()
