"""Adds up an amount for each node: in the driver, or for a large graph in the workers first."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

import dryas
from dryas.columns.large import frozen
from dryas.kernels.graphs import Doubles, add_at

# For each kind: some nodes, ascending, and their amounts.
Tallies: TypeAlias = list[tuple[Any, Any]]

_MOST_WHOLE = 1 << 25  # nodes, of which a number for each takes 256 MB
_TALLY_BITS = 22  # of the nodes that one task adds up


def is_large(nodes: int) -> bool:
    """Then the workers add up what there is for each node, and none of them has all the ranks."""
    return nodes > _MOST_WHOLE


def added_up(parts: dryas.Query[Tallies], kinds: int, span: int) -> Doubles:
    """For each kind of tally, each node's amounts, added in order."""
    if is_large(span):
        blocks = parts.map_partitions(_by_block, releases_gil=True)
        moved = blocks.partition_by(itemgetter(0), (span >> _TALLY_BITS) + 1)
        parts = moved.map_partitions(partial(_of_one_block, kinds), releases_gil=True)
    return _totals(parts, kinds, span)


def _totals(parts: Iterable[Tallies], kinds: int, span: int, first: int = 0) -> Doubles:
    totals = np.zeros((kinds, span))
    for tallies in parts:
        for total, (nodes, amounts) in zip(totals, tallies, strict=True):
            add_at(total, frozen(nodes - np.uint32(first) if first else nodes), frozen(amounts))
    return totals


def _by_block(parts: Iterable[Tallies]) -> Iterator[tuple[int, Tallies]]:
    for tallies in parts:
        for block in np.unique(np.concatenate([nodes >> _TALLY_BITS for nodes, _ in tallies])):
            ends = np.array([block, block + 1]) << _TALLY_BITS
            spans = (slice(*nodes.searchsorted(ends)) for nodes, _ in tallies)
            yield int(block), [(n[own], a[own]) for (n, a), own in zip(tallies, spans, strict=True)]


def _of_one_block(kinds: int, pieces: Iterable[tuple[int, Tallies]]) -> Iterator[Tallies]:
    for block, own in groupby(pieces, itemgetter(0)):
        first = block << _TALLY_BITS
        totals = _totals(map(itemgetter(1), own), kinds, 1 << _TALLY_BITS, first)
        yield [((each.nonzero()[0] + first).astype(np.uint32), each[each != 0]) for each in totals]
