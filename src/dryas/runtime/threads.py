"""Spreads the records of one task over the cores that the task may use."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from dryas.errors import task_warnings
from dryas.runtime.job import Output
from dryas.runtime.state.portable import Portable
from dryas.runtime.task import run_task, task_cores
from dryas.runtime.work_queue import WorkQueue
from dryas.system.thread_pool import ThreadPool


def map_on_threads(
    most: int, function: Callable[[Any], Any], chunks: Iterable[Sequence[Any]]
) -> Iterator[Any]:
    """The results in order, up to the first failure."""
    threads, pool = min(most, task_cores()), ThreadPool()
    collected: Any = task_warnings.get()
    if threads > 1:
        function = Portable(function, on_threads=True)
    try:
        for chunk in chunks:
            if threads == 1:
                yield from map(function, chunk)
                continue
            queue = WorkQueue(len(chunk), threads, lazy=False)
            compute = partial(_compute, function, chunk, queue, collected)
            try:
                for _ in range(min(threads, len(chunk)) - 1):
                    pool.start(partial(queue.assist, compute))
                yield from queue.results(compute)
            finally:
                queue.cancel()
    finally:
        pool.close()


def _compute(
    function: Callable[[Any], Any],
    chunk: Sequence[Any],
    queue: WorkQueue,
    collected: list[str],
    run: range,
) -> None:
    """As a task of its own, in which BLAS has one thread and a query runs serially."""
    result = run_task(lambda at, _: Output(function(chunk[at]), 1, 0), run, lambda _: ())
    collected += result.warnings
    queue.finish(run.start, result.values, result.failure)
