"""The worker's side of `engines.futures.engine`: one task, from bundles in to bundles out."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import Any

from dryas.errors import CaptureError, TaskError
from dryas.runtime.events import TaskFinished
from dryas.runtime.job import Output
from dryas.runtime.shipping import Packed
from dryas.runtime.task import run_task
from dryas.system.cores import share_of_cores


class Bundle:
    """Values by partition. They stay packed, so a task that runs twice finds them unchanged."""

    def __init__(self, packed: dict[int, Packed]) -> None:
        self.packed = packed

    @staticmethod
    def of(values: dict[int, Any]) -> "Bundle":
        return Bundle({partition: Packed.of(value) for partition, value in values.items()})

    def __sizeof__(self) -> int:  # Dask weighs this when it decides what to move
        return sum(each.__sizeof__() for each in self.packed.values())


class Assignment:
    """Not a dataclass or a tuple, which Dask would search for futures."""

    def __init__(
        self,
        partitions: range,
        reads: list[list[Sequence[int]] | None],  # by edge, then by partition; None: an exchange
        bundle_counts: list[int],  # by edge
        consumer_runs: list[range] | None,  # None: report the values; empty: keep them unsplit
        sharers: int,  # the most tasks that may run on one machine at once
    ) -> None:
        self.partitions, self.reads, self.sharers = partitions, reads, sharers
        self.bundle_counts, self.consumer_runs = bundle_counts, consumer_runs


@dataclass(frozen=True)
class TaskReport:
    event: TaskFinished
    values: Packed
    failure: Packed | None


def compute(program: Packed, function: Packed, task: Assignment, *bundles: Bundle) -> Any:
    """A report; or where the values stay in the cluster, a tuple of it and their bundles."""
    remaining = iter(bundles)
    by_edge = [list(islice(remaining, count)) for count in task.bundle_counts]
    tables = [{p: v for bundle in edge for p, v in bundle.packed.items()} for edge in by_edge]

    @cache
    def stage_function() -> Any:
        program.open().adopt()
        return function.open()

    @cache
    def shared(edge: int, producer: int) -> Any:
        return tables[edge][producer].open()

    def delivered(edge: int, partition: int) -> list[Any]:
        if (reads := task.reads[edge]) is None:
            mine = (each.packed[partition] for each in by_edge[edge] if partition in each.packed)
            return [share for shares in mine for share in shares.open()]
        producers = reads[partition - task.partitions.start]
        if edge:  # a side input, which every partition reads
            return [shared(edge, producer) for producer in producers]
        return [tables[edge][producer].open() for producer in producers]

    def run(partition: int, _: object) -> Output:
        call = stage_function()  # first, since the inputs may need the program's modules
        output: Output = call(partition, [delivered(e, partition) for e in range(len(by_edge))])
        return output

    result = run_task(run, task.partitions, lambda _: (), partial(share_of_cores, task.sharers))
    failure = result.failure
    try:
        reported, kept = _pack_values(task, result.values)
    except CaptureError as error:
        (reported, kept), failure = _pack_values(task, []), TaskError(error)
    event = result.event("", f"{os.uname().nodename} process {os.getpid()}")
    report = TaskReport(event, reported, None if failure is None else Packed.of(failure))
    return (report, *kept) if kept else report


def _pack_values(task: Assignment, values: list[Any]) -> tuple[Packed, list[Bundle]]:
    if task.consumer_runs is None:
        return Packed.of(values), []
    if not task.consumer_runs:
        return Packed.of([]), [Bundle.of(dict(zip(task.partitions, values, strict=False)))]
    shares: dict[int, list[Any]] = {}
    for value in values:
        for consumer, share in value.items():
            shares.setdefault(consumer, []).append(share)
    split = [Bundle.of({c: shares[c] for c in run if c in shares}) for run in task.consumer_runs]
    return Packed.of([]), split
