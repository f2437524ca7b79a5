"""Cuts a stage into tasks, and finds the bundles that each of them reads."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, TypeAlias

from dryas.engines.futures.bundles import Assignment, Bundle
from dryas.runtime.job import Exchange, Narrow, Stage
from dryas.system.sizeof import weigh

Ref: TypeAlias = Any


@dataclass(frozen=True)
class Spread:
    """A stage's partitions in the cluster. Those of `runs[i]` are in `bundles[i]`."""

    runs: list[range]
    bundles: list[Ref]
    sizes: list[int]  # of each bundle, in bytes


@dataclass(frozen=True)
class Bucket:
    """All the shares for a run of consumers, in their producers' order."""

    consumers: range
    bundles: list[Ref]
    sizes: list[int]

    @cached_property
    def nbytes(self) -> int:
        return sum(self.sizes)


@dataclass
class Sent:
    """An exchange in the cluster. Relays replace its buckets with finer ones."""

    buckets: list[Bucket]

    def overlapping(self, run: range) -> list[Bucket]:
        first, last = (
            bisect_right(self.buckets, end, key=lambda each: each.consumers.start)
            for end in (run[0], run[-1])
        )
        return self.buckets[first - 1 : last]

    def nbytes_for(self, run: range) -> int:
        """The consumers of a bucket are taken to get equal shares."""
        return sum(
            each.nbytes * len(common(run, each.consumers)) // len(each.consumers)
            for each in self.overlapping(run)
        )


Parts: TypeAlias = Spread | Sent | list[Any]  # a list is the driver's own values


def task_arguments(
    stage: Stage,
    sources: list[Parts],
    run: range,
    consumer_runs: list[range] | None,
    sharers: int,
    most_bytes: int | None = None,
) -> list[Any]:
    """For `bundles.compute`, after the function: the assignment, and the bundles that it reads."""
    reads: list[Any] = []
    bundles: list[list[Ref]] = []
    for edge, parts in zip(stage.edges, sources, strict=True):
        if isinstance(parts, Sent):
            reads.append(None)
            bundles.append([ref for bucket in parts.overlapping(run) for ref in bucket.bundles])
            continue
        assert not isinstance(edge, Exchange)
        count = len(parts) if isinstance(parts, list) else parts.runs[-1].stop
        reads.append([edge.pick(range(count), partition) for partition in run])
        needed = set().union(*reads[-1])
        if isinstance(parts, list):
            bundles.append([Bundle.of({producer: parts[producer] for producer in needed})])
        else:
            bundles.append([parts.bundles[task] for task in _overlapping(parts.runs, needed)])
    counts = list(map(len, bundles))
    assignment = Assignment(run, reads, counts, consumer_runs, sharers, stage.any_split, most_bytes)
    return [assignment, *chain(*bundles)]


def bytes_read(stage: Stage, sources: list[Parts], run: range, first_edge: int = 0) -> int:
    """Roughly, by these partitions. What all partitions read does not count."""
    total = 0
    for edge, parts in zip(stage.edges[first_edge:], sources[first_edge:], strict=True):
        if isinstance(parts, Sent):
            total += parts.nbytes_for(run)
        elif isinstance(parts, Spread) and isinstance(edge, Narrow):
            needed = run if edge.reads is None else {p for each in run for p in edge.reads[each]}
            total += sum(parts.sizes[task] for task in _overlapping(parts.runs, needed))
        elif isinstance(parts, list) and isinstance(edge, Narrow) and edge.reads is None:
            stated = stage.nbytes * len(run) // stage.partitions
            total += stated or weigh(parts[run.start : run.stop])
    return total


def common(run: range, other: range) -> range:
    return range(max(run.start, other.start), min(run.stop, other.stop))


def _overlapping(runs: list[range], partitions: Iterable[int]) -> list[int]:
    return sorted({bisect_right(runs, each, key=lambda run: run.start) - 1 for each in partitions})


def runs_of_input(stage: Stage, sources: Sequence[Parts]) -> list[range]:
    """The runs in which the main input already lies, so that no task needs two workers' data."""
    edge, parts = stage.edges[0], sources[0]
    if isinstance(parts, Spread) and isinstance(edge, Narrow) and edge.reads is None:
        return list(filter(None, (common(run, range(stage.partitions)) for run in parts.runs)))
    return []


def even_runs(partitions: int, most: int) -> list[range]:
    return cut_evenly(range(partitions), most)


def cut_evenly(partitions: range, most: int) -> list[range]:
    count = min(len(partitions), most)
    borders = [len(partitions) * index // count for index in range(count)]
    return [partitions[start:stop] for start, stop in pairwise([*borders, len(partitions)])]


def shrinking_runs(partitions: int, shares: int) -> list[range]:
    """Long runs first and single partitions last, so that the workers finish together."""
    runs, start = [], 0
    while start < partitions:
        runs.append(range(start, start + max(1, (partitions - start) // shares)))
        start = runs[-1].stop
    return runs
