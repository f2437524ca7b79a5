"""Lays a graph out for PageRank: resident blocks of nodes, each with the edges that point into it.

Nodes are numbered by falling out-degree. The few ranks that most edges read then share the cache.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps.ranking.numbering import Numbered
from dryas.columns.large import frozen
from dryas.columns.ordering import stable_argsort
from dryas.formats.graphs.edges import NO_WEIGHTS, Edges
from dryas.kernels.graphs import Doubles, Packed, pack_by_block, unpack

_BLOCK_WORK = 1 << 19  # edges: about a millisecond of a round
_NODE_WORK = 4  # a node costs as much as this many edges
_MOST_BLOCKS = 4096


class Block(NamedTuple):
    first: int  # of its nodes
    degrees: NDArray[np.uint32]  # each node's count of incoming edges
    sources: NDArray[np.uint32]  # of those edges, node by node
    weights: Doubles  # empty where all are 1


class Graph(NamedTuple):
    blocks: dryas.Query[Block]  # cached
    ids: NDArray[Any]  # ascending
    numbers: NDArray[Any]  # of each id
    outflow: Doubles  # by number: the total weight of the node's outgoing edges
    edges: int


def build_graph(numbered: Numbered, *, weighted: bool) -> Graph:
    present, numbers, borders = _arrange(numbered)
    count = len(borders) - 1
    places = np.zeros(numbered.span, np.uint64)
    homes = np.repeat(np.arange(count), np.diff(borders))
    places[present] = homes.take(numbers) << 32 | numbers

    shares = numbered.edges.map_partitions(
        partial(_split, places, count), releases_gil=True
    ).cache()
    shares.count()  # so that the edges as they were read can go before the blocks come
    numbered.edges.uncache()
    gathered = shares.partition_by(itemgetter(0), count)
    blocks = gathered.map_partitions(partial(_block, borders, weighted), releases_gil=True).cache()
    edges = sum(blocks.map_partitions(_count_edges, releases_gil=True).collect())
    shares.uncache()

    outflow = np.zeros(len(present))
    for sources, totals in blocks.map_partitions(partial(map, _outflow), releases_gil=True):
        np.add.at(outflow, sources, totals)
    return Graph(blocks, present if numbered.ids is None else numbered.ids, numbers, outflow, edges)


def _arrange(numbered: Numbered) -> tuple[Any, Any, list[int]]:
    """The nodes that occur; the new number of each; and borders between blocks of equal work."""
    degrees, is_present = np.zeros((2, numbered.span), np.int64), np.zeros(numbered.span, bool)
    for *tallies, lone in numbered.edges.map_partitions(partial(map, _degrees), releases_gil=True):
        is_present[lone] = True
        for total, (nodes, counts) in zip(degrees, tallies, strict=True):
            np.add.at(total, nodes, counts)
    present = np.flatnonzero(is_present | degrees.any(axis=0))
    outgoing, incoming = degrees.take(present, axis=1)
    # With like in-degrees side by side, the processor foresees where each node's loop ends.
    rank = (outgoing.max() - outgoing) << 8 | np.minimum(incoming, 255)
    order = stable_argsort(rank.view(np.uint64))
    numbers = np.empty_like(order)
    numbers[order] = np.arange(len(order))
    work = np.cumsum(incoming.take(order) + _NODE_WORK)
    count = min(max(work[-1] // _BLOCK_WORK, min(work[-1] >> 16, 8), 1), _MOST_BLOCKS)
    cuts = work.searchsorted(np.arange(1, count) * work[-1] // count)
    return present, numbers, sorted({0, *cuts.tolist(), len(order)})


def _degrees(edges: Edges) -> tuple[Any, Any, Any]:
    return _tally(edges.ends[:, 0]), _tally(edges.ends[:, 1]), edges.lone


def _tally(nodes: NDArray[Any]) -> tuple[Any, Any]:
    return np.unique(nodes, return_counts=True)


def _split(places: Packed, count: int, runs: Iterable[Edges]) -> Iterator[tuple[int, Any, Any]]:
    """(block, packed edges, weights). Each block gets at least an empty share."""
    for edges in runs:
        packed, weights, starts = pack_by_block(
            frozen(edges.ends), frozen(edges.weights), frozen(places), count
        )
        for block in range(count):
            span = slice(starts[block], starts[block + 1])
            yield block, packed[span], weights[span]


def _block(
    borders: list[int], weighted: bool, shares: Iterable[tuple[int, Any, Any]]
) -> list[Block]:
    (block, *_), runs, weights_of_runs = zip(*shares, strict=True)
    packed, weights = np.concatenate(runs), NO_WEIGHTS
    if any(map(len, weights_of_runs)):
        pairs = zip(runs, weights_of_runs, strict=True)
        order = stable_argsort(packed)
        weights = np.concatenate([own if len(own) else np.ones(len(run)) for run, own in pairs])
        packed, weights = packed.take(order), weights.take(order)
    else:
        packed.sort()
    first, stop = borders[block : block + 2]
    return [Block(first, *unpack(packed, first, stop - first, weighted), weights)]


def _count_edges(blocks: Iterable[Block]) -> list[int]:
    return [len(block.sources) for block in blocks]


def _outflow(block: Block) -> tuple[Any, Doubles]:
    if not len(block.weights):
        sources, counts = _tally(block.sources)
        return sources, counts.astype(np.float64)
    sources, positions = np.unique(block.sources, return_inverse=True)
    return sources, np.bincount(positions, block.weights)  # type: ignore[return-value]
