"""The worker's side of `engines.futures.engine`: one task, from bundles in to bundles out."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import Any

from dryas.engines.futures.stretches import Stretches
from dryas.errors import CaptureError, EngineError, TaskError
from dryas.runtime.events import Slowest, TaskFinished
from dryas.runtime.job import Output
from dryas.runtime.shipping import Packed
from dryas.runtime.task import TaskResult, run_task
from dryas.runtime.together import wants_them_apart
from dryas.system.cores import share_of_cores


class Bundle:
    """By partition, its value; or in an exchange, lists of its shares, in their producers' order.

    They stay packed, so a task that runs twice finds them unchanged, and a relay opens nothing.
    """

    def __init__(self, packed: dict[int, list[Packed]]) -> None:
        self.packed = packed

    @staticmethod
    def of(values: dict[int, Any]) -> "Bundle":
        return Bundle({partition: [Packed.of(value)] for partition, value in values.items()})

    @staticmethod
    def joined(bundles: Iterable["Bundle | None"]) -> "Bundle":
        packed: dict[int, list[Packed]] = defaultdict(list)
        for bundle in bundles:
            if bundle is None:
                raise EngineError(
                    "a lost task outgrew its memory as it ran again; give the workers more"
                )
            for partition, pieces in bundle.packed.items():
                packed[partition] += pieces
        return Bundle(dict(packed))

    def only(self, partitions: range) -> "Bundle":
        return Bundle({each: self.packed[each] for each in partitions if each in self.packed})

    def __sizeof__(self) -> int:  # Dask weighs this when it decides what to move
        return sum(each.__sizeof__() for pieces in self.packed.values() for each in pieces)


class Assignment:
    """Not a dataclass or a tuple, which Dask would search for futures."""

    def __init__(
        self,
        partitions: range,
        reads: list[list[Sequence[int]] | None],  # by edge, then by partition; None: an exchange
        bundle_counts: list[int],  # by edge
        consumer_runs: list[range] | None,  # None: report the values; empty: keep them unsplit
        sharers: int = 1,  # the most tasks that may run on one machine at once
        any_split: bool = False,
        most_bytes: int | None = None,  # of values, past which it starts no further partition
    ) -> None:
        self.partitions, self.reads, self.sharers = partitions, reads, sharers
        self.bundle_counts, self.consumer_runs = bundle_counts, consumer_runs
        self.any_split, self.most_bytes = any_split, most_bytes


@dataclass(frozen=True)
class TaskReport:
    event: TaskFinished
    values: Packed
    failure: Packed | None
    sizes: Sequence[int] = ()  # of its bundles, in bytes
    outgrown_after: int = 0  # so many partitions, if it did not get to the others


def compute(program: Packed, function: Packed | None, task: Assignment, *bundles: Bundle) -> Any:
    """A report; or where the values stay in the cluster, a tuple of it and their bundles.

    With no function it is a relay, which only sorts the shares of an exchange into finer bundles.
    """
    if function is None:
        result = run_task(lambda *_: Output(Bundle.joined(bundles), 0, 0), [0], lambda _: ())
        (joined,) = result.values or [Bundle({})]
        split = [joined.only(run) for run in task.consumer_runs or ()]
        return _returned(result._replace(values=[]), Packed.of([]), split)
    result = _computed(program, function, task, bundles)
    if result.failure is None and (done := len(result.values)) < len(task.partitions):
        # Were it lost and run again it might stop elsewhere, so none of it may be read.
        reported, empty = _pack_values(task, [])
        return _returned(result._replace(values=[]), reported, [None] * len(empty), done)
    try:
        return _returned(result, *_pack_values(task, result.values))
    except CaptureError as error:
        return _returned(result._replace(failure=TaskError(error)), *_pack_values(task, []))


def _computed(
    program: Packed, function: Packed, task: Assignment, bundles: Sequence[Bundle]
) -> TaskResult:
    run, cores = task.partitions, partial(share_of_cores, task.sharers)

    @cache
    def opened() -> tuple[Any, list[dict[int, list[Packed]]]]:
        program.open().adopt()
        remaining = iter(bundles)
        tables = [Bundle.joined(islice(remaining, count)).packed for count in task.bundle_counts]
        return function.open(), tables

    @cache
    def shared(edge: int, producer: int) -> Any:
        return opened()[1][edge][producer][0].open()

    def delivered(edge: int, partition: int) -> list[Any]:
        table = opened()[1][edge]  # first, since the values may need the program's modules
        if (reads := task.reads[edge]) is None:
            return [share for shares in table.get(partition, ()) for share in shares.open()]
        producers = reads[partition - run.start]
        if edge:  # a side input, which every partition reads
            return [shared(edge, producer) for producer in producers]
        return [table[producer][0].open() for producer in producers]

    def inputs(partition: int) -> list[list[Any]]:
        return [delivered(edge, partition) for edge in range(len(task.reads))]

    def call(partition: int, inputs: Sequence[Sequence[Any]]) -> Output:
        output: Output = opened()[0](partition, inputs)
        return output

    def attempt(*, may_join: bool) -> TaskResult:
        stretches = Stretches(call, inputs, task.most_bytes or math.inf, may_join)
        return run_task(stretches.compute, stretches.partitions(run), stretches.inputs, cores)

    joins = task.any_split and task.consumer_runs and len(run) > 1  # for fewer and larger shares
    if joins and not wants_them_apart((result := attempt(may_join=True)).failure):
        return result._replace(slowest=Slowest())
    return attempt(may_join=False)


def _pack_values(task: Assignment, values: list[Any]) -> tuple[Packed, list[Bundle]]:
    if task.consumer_runs is None:
        return Packed.of(values), []
    if not task.consumer_runs:
        return Packed.of([]), [Bundle.of(dict(zip(task.partitions, values, strict=False)))]
    shares: dict[int, list[Any]] = {}
    for value in values:
        for consumer, share in value.items():
            shares.setdefault(consumer, []).append(share)
    whole = Bundle.of(shares)
    return Packed.of([]), [whole.only(run) for run in task.consumer_runs]


def _returned(
    result: TaskResult, reported: Packed, kept: Sequence[Bundle | None], outgrown_after: int = 0
) -> Any:
    event = result.event("", f"{os.uname().nodename} process {os.getpid()}")
    failure = None if result.failure is None else Packed.of(result.failure)
    sizes = [each.__sizeof__() for each in kept if each is not None]
    report = TaskReport(event, reported, failure, sizes, outgrown_after)
    return (report, *kept) if kept else report
