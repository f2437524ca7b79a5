"""Replaces ids that are text, negative or far apart with small numbers, which can index a table."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps.ranking.readers.edges import MOST_NODES, Edges
from dryas.apps.ranking.spellings import numbers_if_spelled_twice, warn_of_slips
from dryas.columns.large import frozen
from dryas.errors import InputError


class Extent(NamedTuple):
    edges: int
    least: int
    greatest: int
    has_names: bool
    zeros: int = 0


class Numbered(NamedTuple):
    edges: dryas.Query[Edges]  # cached; all in int32, from 0 to below `span`
    span: int
    ids: NDArray[Any] | None  # of each number, ascending; None where an id is its own number


def map_without_gil(query: dryas.Query[Any], function: Callable[[Any], Any]) -> dryas.Query[Any]:
    """For records that hold arrays, such as `Edges`."""
    return query.map_partitions(partial(map, function), releases_gil=True)


def measure(edges: dryas.Query[Edges]) -> Extent:
    extents = map_without_gil(edges, _extent).collect()
    counts, least, greatest, names, zeros = zip(Extent(0, 0, -1, False), *extents, strict=True)
    return Extent(sum(counts), min(least), max(greatest), any(names), sum(zeros))


def _extent(edges: Edges) -> Extent:
    least = min(edges.ends.min(initial=0), edges.lone.min(initial=0))
    greatest = max(edges.ends.max(initial=-1), edges.lone.max(initial=-1))
    return Extent(len(edges.ends), int(least), int(greatest), edges.names is not None, edges.zeros)


def number_nodes(edges: dryas.Query[Edges], extent: Extent, *, from_text: bool) -> Numbered:
    """In a file where some ids are text, all are."""
    if extent.has_names:
        named = edges.map_partitions(partial(map, partial(_with_names, str if from_text else int)))
        found = {name for names in named.map(lambda each: each.names or ()) for name in names}
        if from_text and (wholes := numbers_if_spelled_twice(found)):
            ids = np.array(sorted({*wholes.values()}), np.int64)
            numbers = dict(zip(wholes, ids.searchsorted([*wholes.values()]).tolist(), strict=True))
            return Numbered(named.map(partial(_by_name, numbers)).cache(), len(ids), ids)
        if from_text:
            warn_of_slips(found)
        ids = np.array(sorted(found, key=lambda name: (isinstance(name, str), name)), object)
        renumber = partial(_by_name, {name: number for number, name in enumerate(ids)})
        return Numbered(named.map(renumber).cache(), len(ids), ids)
    if extent.least >= 0 and extent.greatest < min(extent.edges // 2 + (1 << 16), MOST_NODES):
        return Numbered(edges, extent.greatest + 1, None)

    from dryas.kernels.tallies import hash_table

    ids = _union(map_without_gil(edges, _distinct_ids))
    if len(ids) > MOST_NODES:
        raise InputError(f"the graph has {len(ids):,} nodes; the limit is {MOST_NODES:,}")
    renumber = partial(_by_table, hash_table(frozen(ids)))
    return Numbered(map_without_gil(edges, renumber).cache(), len(ids), ids)


def _with_names(kind: type, edges: Edges) -> Edges:
    if edges.names is not None:
        return edges
    ids = _distinct_ids(edges)
    ends, lone = ids.searchsorted(edges.ends), ids.searchsorted(edges.lone)
    return Edges(ends, edges.weights, lone, list(map(kind, ids.tolist())))


def _by_name(numbers: dict[Any, int], edges: Edges) -> Edges:
    own = np.fromiter(map(numbers.__getitem__, edges.names or ()), np.int32)
    return Edges(own.take(edges.ends), edges.weights, own.take(edges.lone))


def _by_table(table: Any, edges: Edges) -> Edges:
    from dryas.kernels.tallies import look_up

    ends, lone = (
        look_up(frozen(table), frozen(ids.astype(np.int64).ravel())).astype(np.int32)
        for ids in (edges.ends, edges.lone)
    )
    return Edges(ends.reshape(-1, 2), edges.weights, lone)


def _distinct_ids(edges: Edges) -> NDArray[np.int64]:
    return _merged([edges.ends.ravel(), edges.lone])


def _union(parts: Iterable[NDArray[np.int64]]) -> NDArray[np.int64]:
    """It merges as they come, and so holds little more than the result."""
    pending = [np.empty(0, np.int64)]
    for ids in parts:
        pending.append(ids)
        if sum(map(len, pending)) > 3 * len(pending[0]):
            pending = [_merged(pending)]
    return _merged(pending)


def _merged(arrays: list[NDArray[Any]]) -> NDArray[np.int64]:
    ids = np.concatenate(arrays, dtype=np.int64)
    ids.sort()
    return ids[np.r_[True, ids[1:] != ids[:-1]]] if len(ids) else ids
