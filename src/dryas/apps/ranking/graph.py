"""Lays a graph out for PageRank: resident shards of nodes, each with the edges that point into it.

A shard's edges are sorted by source. A round therefore reads the ranks from front to back, and
adds into sums that stay in the cache, without a branch. Nodes are numbered by falling out-degree,
so the few ranks that most edges read lie side by side.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps.ranking.numbering import Numbered, map_without_gil
from dryas.apps.ranking.readers.edges import NO_WEIGHTS, Edges
from dryas.apps.ranking.tallies import Tallies, added_up
from dryas.columns.large import frozen
from dryas.columns.sort_order import sort_unsigned, stable_argsort
from dryas.kernels.graphs import Doubles, Packed, pack_by_block, runs, unpack

_SHARD_WORK = 1 << 20  # edges: a few milliseconds of a round
_SHARD_NODES = 1 << 15  # whose sums fit in a core's own cache
_MOST_CUTS = 4096
_NO_EDGES = np.empty(0, np.uint64)


class Shard(NamedTuple):
    first: int  # of its nodes
    nodes: int
    sources: NDArray[np.uint32]  # of the edges into them
    targets: NDArray[np.uint16]  # counted from `first`
    weights: Doubles  # empty where all are 1


class Graph(NamedTuple):
    shards: dryas.Query[Shard]  # cached
    ids: NDArray[Any]  # ascending
    numbers: NDArray[Any]  # of each id
    outflow: Doubles  # by number: the total weight of the node's outgoing edges
    edges: int


def build_graph(numbered: Numbered, *, weighted: bool) -> Graph:
    present, numbers, borders = _arrange(numbered)
    count = len(borders) - 1
    places = np.zeros(numbered.span, np.uint64)
    homes = np.repeat(np.arange(count), np.diff(borders)).take(numbers)
    places[present] = homes << 48 | numbers << 16 | numbers - borders.take(homes)

    split = partial(_split, places, count)
    shares = numbered.edges.map_partitions(split, releases_gil=True).cache()
    shares.count()  # so that the edges as they were read can go before the shards come
    numbered.edges.uncache()
    # No shard may be missing, even if no edge points into it.
    nothing = dryas.from_partitions([[(shard, _NO_EDGES, NO_WEIGHTS) for shard in range(count)]])
    gathered = shares.concat(nothing).partition_by(itemgetter(0), count)
    shards = gathered.map_partitions(partial(_shard, borders, weighted), releases_gil=True).cache()
    edges = sum(map_without_gil(shards, lambda shard: len(shard.sources)).collect())
    shares.uncache()

    (outflow,) = added_up(map_without_gil(shards, _outflow), 1, len(present))
    return Graph(shards, present if numbered.ids is None else numbered.ids, numbers, outflow, edges)


def _arrange(numbered: Numbered) -> tuple[Any, Any, Any]:
    """The nodes that occur; the new number of each; and borders between shards of equal work."""
    degrees = added_up(map_without_gil(numbered.edges, _degrees), 3, numbered.span)
    present = np.flatnonzero(degrees.any(axis=0))
    outgoing, incoming = degrees[:2].take(present, axis=1)
    order = stable_argsort((outgoing.max() - outgoing).astype(np.uint64))
    numbers = np.empty_like(order)
    numbers[order] = np.arange(len(order))
    work = np.cumsum(incoming.take(order))
    count = min(max(work[-1] // _SHARD_WORK, min(work[-1] // (1 << 16), 8), 1), _MOST_CUTS)
    cuts = np.unique([0, *work.searchsorted(np.arange(1, count) * work[-1] / count), len(order)])
    starts = [np.arange(start, stop, _SHARD_NODES) for start, stop in pairwise(cuts)]
    return present, numbers, np.concatenate([*starts, cuts[-1:]])


def _degrees(edges: Edges) -> Tallies:
    """How often each node is a source, a target, and named by itself."""
    return [
        runs(frozen(sort_unsigned(nodes.astype(np.uint32))))
        for nodes in (*edges.ends.T, edges.lone)
    ]


def _split(places: Packed, count: int, parts: Iterable[Edges]) -> Iterator[tuple[int, Any, Any]]:
    """(shard, packed edges, weights)."""
    for edges in parts:
        packed, weights, starts = pack_by_block(
            frozen(edges.ends), frozen(edges.weights), frozen(places), count
        )
        for shard in np.flatnonzero(np.diff(starts)).tolist():
            span = slice(starts[shard], starts[shard + 1])
            yield shard, packed[span], weights[span]


def _shard(borders: Any, weighted: bool, shares: Iterable[tuple[int, Any, Any]]) -> list[Shard]:
    (shard, *_), parts, weights_of_parts = zip(*shares, strict=True)
    packed, weights = np.concatenate(parts), NO_WEIGHTS
    if any(map(len, weights_of_parts)):
        pairs = zip(parts, weights_of_parts, strict=True)
        order = stable_argsort(packed)
        weights = np.concatenate([own if len(own) else np.ones(len(part)) for part, own in pairs])
        packed, weights = packed.take(order), weights.take(order)
    else:
        packed = sort_unsigned(packed)
    first, stop = borders[shard : shard + 2].tolist()
    return [Shard(first, stop - first, *unpack(packed, weighted), weights)]


def _outflow(shard: Shard) -> Tallies:
    sources, counts = runs(frozen(shard.sources))
    if not len(shard.weights):
        return [(sources, counts)]
    with np.errstate(over="ignore"):
        return [
            (sources, np.add.reduceat(shard.weights, np.cumsum(counts, dtype=np.intp) - counts))
        ]
