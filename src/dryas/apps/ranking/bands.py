"""A round for a graph whose ranks are too many to send whole to every worker.

A band is a run of shards, and keeps the ranks of their nodes. Each band tells the others once which
of their nodes point into it, and in every round they send it just those nodes' shares. All sums are
made in the order that `rounds.py` makes them, so the bits are the same.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps.ranking.graph import Shard
from dryas.apps.ranking.numbering import map_without_gil
from dryas.apps.ranking.step import Step
from dryas.columns.large import frozen
from dryas.columns.sort_order import sort_unsigned
from dryas.kernels.graphs import Doubles, pull, runs

BAND_WORK = 1 << 24  # edges and nodes
_MOST_BANDS = 4096

Nodes: TypeAlias = NDArray[np.uint32]
# A band that asks, and nodes, counted from the owner's first.
Request: TypeAlias = tuple[int, Nodes]


class Band(NamedTuple):
    number: int
    shards: list[Shard]  # whose sources are positions in `wanted`
    wanted: Nodes  # that point into it, ascending


class Ranks(NamedTuple):
    """Of one band's nodes. A checkpoint holds it under this name."""

    band: int
    ranks: Doubles
    shares: Doubles
    totals: Doubles  # for each shard, as `settle` gives them


class Bands:
    def __init__(self, shards: dryas.Query[Shard], portions: Doubles) -> None:
        self._borders = borders = [*_starts(shards), len(portions)]
        count = len(borders) - 1
        together = shards.partition_by(lambda shard: bisect_right(borders, shard.first) - 1, count)
        bands = together.map_partitions(partial(_band, borders), releases_gil=True)
        self._bands = bands.zip(self._by_band(portions)).cache()
        asked = self._bands.map_partitions(partial(_requests, borders), releases_gil=True)
        self._requests = self._delivered(asked).cache()
        self._requests.count()  # so that the shards as they were can go
        shards.uncache()

    def spread(self, ranks: Doubles, shares: Doubles) -> dryas.Query[Ranks]:
        return dryas.from_partitions(
            [Ranks(band, ranks[start:stop], shares[start:stop], np.empty((0, 3)))]
            for band, (start, stop) in enumerate(pairwise(self._borders))
        )

    def advanced(self, old: dryas.Query[Ranks], step: Step) -> dryas.Query[Ranks]:
        answers = old.zip(self._requests).map_partitions(_answers, releases_gil=True)
        with_inboxes = self._bands.zip(self._delivered(answers))
        return map_without_gil(with_inboxes, partial(_settled, step)).cache()

    def _by_band(self, values: Doubles) -> dryas.Query[Doubles]:
        return dryas.from_partitions(
            [values[start:stop]] for start, stop in pairwise(self._borders)
        )

    def _delivered(self, letters: dryas.Query[tuple[int, Any]]) -> dryas.Query[list[Any]]:
        """For each band, what is addressed to it, in the order of the senders."""
        moved = letters.partition_by(itemgetter(0), len(self._borders) - 1)
        return moved.map_partitions(lambda own: [list(map(itemgetter(1), own))], releases_gil=True)


def totals_of(ranks: dryas.Query[Ranks]) -> Iterator[Doubles]:
    """Of each shard in turn."""
    return (row for rows in map_without_gil(ranks, attrgetter("totals")).collect() for row in rows)


def gathered(ranks: dryas.Query[Ranks]) -> Doubles:
    return np.concatenate(map_without_gil(ranks, attrgetter("ranks")).collect())


def _starts(shards: dryas.Query[Shard]) -> list[int]:
    """The first node of each band, for bands of about equal work."""
    sizes = map_without_gil(shards, lambda shard: (shard.first, shard.nodes + len(shard.sources)))
    firsts, work = np.array(sizes.collect()).T
    bands = (np.cumsum(work) - work) // max(BAND_WORK, -(-work.sum() // _MOST_BANDS))
    starts: list[int] = firsts[np.unique(bands, return_index=True)[1]].tolist()
    return starts


def _band(borders: list[int], shards: Iterable[Shard]) -> list[Band]:
    own = list(shards)
    wanted, _ = runs(frozen(sort_unsigned(np.concatenate([shard.sources for shard in own]))))
    own = [s._replace(sources=wanted.searchsorted(s.sources).astype(np.uint32)) for s in own]
    return [Band(bisect_right(borders, own[0].first) - 1, own, wanted)]


def _requests(
    borders: list[int], bands: Iterable[tuple[Band, Doubles]]
) -> Iterator[tuple[int, Request]]:
    for (number, _, wanted), _ in bands:
        cuts = wanted.searchsorted(borders)
        for owner in np.flatnonzero(np.diff(cuts)).tolist():
            yield owner, (number, wanted[cuts[owner] : cuts[owner + 1]] - np.uint32(borders[owner]))


def _answers(pairs: Iterable[tuple[Ranks, list[Request]]]) -> Iterator[tuple[int, Any]]:
    """A band sends itself its own ranks too, so that all that it needs comes in one inbox."""
    for own, requests in pairs:
        yield own.band, (True, own.ranks)
        yield from ((asker, (False, own.shares.take(nodes))) for asker, nodes in requests)


def _settled(step: Step, inputs: tuple[tuple[Band, Doubles], list[Any]]) -> Ranks:
    (band, portions), inbox = inputs
    (ranks,) = (values.copy() for is_own, values in inbox if is_own)  # a task may run twice
    incoming = np.concatenate([np.empty(0), *(values for is_own, values in inbox if not is_own)])
    shares, totals = np.empty(len(ranks)), []
    for first, nodes, sources, targets, weights in band.shards:
        own = slice(first - band.shards[0].first, first - band.shards[0].first + nodes)
        inflow = pull(nodes, frozen(sources), frozen(targets), frozen(weights), frozen(incoming))
        totals.append(step.settle(first, inflow, portions[own], ranks[own], shares[own]))
    return Ranks(band.number, ranks, shares, np.array(totals))
