"""The driver's record of where partitions are, and its choice of where to compute others."""

import heapq
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from dryas.engines.mpi.layout import home
from dryas.engines.mpi.messages import Route
from dryas.engines.mpi.world import World
from dryas.runtime.job import Edge, Exchange, Narrow


class Holding:
    """Where a stage's partitions are. The ranks drop them when this is garbage."""

    def __init__(self, world: World, name: str, partitions: int) -> None:
        self.number, self.name = next(world.holdings), name
        self.owners = [0] * partitions
        self.weights = [0] * partitions  # bytes
        self.copies: set[tuple[int, int]] = set()  # (partition, rank)
        self.is_everywhere = False
        self.is_shuffled = False
        weakref.finalize(self, world.forget, self.number).atexit = False

    def __len__(self) -> int:
        return len(self.owners)


Parts: TypeAlias = Holding | list[Any]  # a list is the driver's own values
Sources: TypeAlias = Sequence[tuple[Edge, Parts]]
Placement: TypeAlias = dict[int, list[int]]  # by rank, its partitions in order


def placed(partitions: range, sources: Sources, ranks: int) -> Placement:
    """The same sources give the same placement, so a later round finds its copies in place."""
    first, parts = sources[0]
    if any(type(edge) is Exchange for edge, _ in sources) or not _narrow_and_held(sources):
        where = [home(partition, ranks) for partition in partitions]
    elif type(first) is Narrow and first.reads is None and type(parts) is Holding:
        where = parts.owners[partitions.start : partitions.stop]
    else:
        where = _near_their_input(partitions, _narrow_and_held(sources), ranks)
    placement: Placement = {}
    for partition, rank in zip(partitions, where, strict=True):
        placement.setdefault(rank, []).append(partition)
    return placement


def missing_copies(placement: Placement, sources: Sources) -> dict[Holding, set[tuple[int, int]]]:
    """Each (partition, rank) that a narrow edge will read, and that is not there."""
    missing: dict[Holding, set[tuple[int, int]]] = defaultdict(set)
    for edge, holding in _narrow_and_held(sources):
        for rank, partitions in () if holding.is_everywhere else placement.items():
            for producer in _producers(edge, partitions):
                if holding.owners[producer] != rank and (producer, rank) not in holding.copies:
                    missing[holding].add((producer, rank))
    return missing


def routes_for(missing: dict[Holding, set[tuple[int, int]]]) -> dict[int, Route]:
    """By rank, for those that send or receive."""
    sends: dict[int, dict[int, list[tuple[int, int]]]] = defaultdict(dict)
    for holding, copies in missing.items():
        for partition, rank in copies:
            sends[holding.owners[partition]].setdefault(rank, []).append(
                (holding.number, partition)
            )
    senders = Counter(receiver for receivers in sends.values() for receiver in receivers)
    return {rank: Route(-1, sends[rank], senders[rank]) for rank in sends.keys() | senders.keys()}


def _near_their_input(
    partitions: range, edges: list[tuple[Narrow, Holding]], ranks: int
) -> list[int]:
    """Each goes where most of its input lies, among the ranks that are short of an even share."""
    even, loads = -(-len(partitions) // ranks), [0] * ranks
    where: list[int] = []
    for partition in partitions:
        weights: Counter[int] = Counter()
        for edge, holding in edges:
            for producer in _producers(edge, [partition]):
                if loads[owner := holding.owners[producer]] < even:
                    weights[owner] += holding.weights[producer]
        rank = max(weights, key=lambda each: (weights[each], -loads[each]), default=-1)
        where.append(rank)
        if rank >= 0:
            loads[rank] += 1
    lightest = sorted((load, rank) for rank, load in enumerate(loads))
    for position in (position for position, rank in enumerate(where) if rank < 0):
        load, where[position] = lightest[0]
        heapq.heapreplace(lightest, (load + 1, where[position]))
    return where


def _narrow_and_held(sources: Sources) -> list[tuple[Narrow, Holding]]:
    return [(e, parts) for e, parts in sources if type(e) is Narrow and type(parts) is Holding]


def _producers(edge: Narrow, partitions: list[int]) -> Iterator[int]:
    if (reads := edge.reads) is None:
        return iter(partitions)
    return (producer for partition in partitions for producer in reads[partition])
