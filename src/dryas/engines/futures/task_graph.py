"""Cuts a stage into tasks, and finds the bundles that each of them reads."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, TypeAlias

from dryas.engines.futures.bundles import Assignment, Bundle
from dryas.runtime.job import Exchange, Narrow, Stage

Ref: TypeAlias = Any


@dataclass(frozen=True)
class Spread:
    """A stage's partitions in the cluster: task i computed `runs[i]`, and returned `bundles[i]`.

    That is one bundle, or for an exchange, one for each of `consumer_runs`.
    """

    runs: list[range]
    bundles: list[Sequence[Ref]]
    consumer_runs: list[range]


Parts: TypeAlias = Spread | list[Any]  # a list is the driver's own values


def task_arguments(
    stage: Stage, sources: list[Parts], run: range, consumer_runs: list[range] | None, sharers: int
) -> list[Any]:
    """For `bundles.compute`, after the function: the assignment, and the bundles that it reads."""
    reads: list[Any] = []
    bundles: list[list[Ref]] = []
    for edge, parts in zip(stage.edges, sources, strict=True):
        if isinstance(edge, Exchange):
            assert isinstance(parts, Spread)
            positions = _overlapping(parts.consumer_runs, run)
            reads.append(None)
            bundles.append([refs[position] for refs in parts.bundles for position in positions])
            continue
        count = len(parts) if isinstance(parts, list) else parts.runs[-1].stop
        reads.append([edge.pick(range(count), partition) for partition in run])
        needed = set().union(*reads[-1])
        if isinstance(parts, list):
            bundles.append([Bundle.of({producer: parts[producer] for producer in needed})])
        else:
            bundles.append([parts.bundles[task][0] for task in _overlapping(parts.runs, needed)])
    assignment = Assignment(run, reads, list(map(len, bundles)), consumer_runs, sharers)
    return [assignment, *chain(*bundles)]


def _overlapping(runs: list[range], partitions: Iterable[int]) -> list[int]:
    return sorted({bisect_right(runs, each, key=lambda run: run.start) - 1 for each in partitions})


def runs_of_input(stage: Stage, sources: list[Parts]) -> list[range]:
    """The runs in which the main input already lies, so that no task needs two workers' data."""
    edge, parts = stage.edges[0], sources[0]
    if isinstance(parts, Spread) and isinstance(edge, Exchange):
        return parts.consumer_runs
    if isinstance(parts, Spread) and isinstance(edge, Narrow) and edge.reads is None:
        return parts.runs
    return []


def even_runs(partitions: int, most: int) -> list[range]:
    count = min(partitions, most)
    borders = [partitions * index // count for index in range(count)]
    return [range(start, stop) for start, stop in pairwise([*borders, partitions])]


def shrinking_runs(partitions: int, shares: int) -> list[range]:
    """Long runs first and single partitions last, so that the workers finish together."""
    runs, start = [], 0
    while start < partitions:
        runs.append(range(start, start + max(1, (partitions - start) // shares)))
        start = runs[-1].stop
    return runs
