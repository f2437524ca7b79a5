"""Edges from a query of pairs, triples or rows, and the `Input` that every form becomes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

import dryas
from dryas.apps.ranking.readers.description import GraphFile, GraphHints
from dryas.apps.ranking.readers.edges import (
    NO_WEIGHTS,
    Edges,
    as_column,
    as_weights,
    from_columns,
    narrowed,
)
from dryas.apps.ranking.tables import table_edges
from dryas.columns.arrow import encoded
from dryas.errors import InputError

EDGES_AT_A_TIME = 1 << 20


class Input(NamedTuple):
    edges: dryas.Query[Edges]
    description: str
    matrix: GraphFile | None = None
    is_text: bool = True  # its ids have no types of their own
    is_undirected: bool = False
    ids: Any = None  # of each number in the edges, where the nodes are other objects


def partitions_for(edges: int) -> int:
    return max(min(edges >> 16, 16), edges // EDGES_AT_A_TIME, 1)


def from_query(source: dryas.Query[Any], how: GraphHints) -> Input:
    first = next(iter(source.take(1)), None)
    if isinstance(first, dryas.Row | dict):
        return Input(*table_edges(source, "the table", how))
    if isinstance(first, np.ndarray) and first.dtype.kind in "iuf":
        edges = source.map_batches(partial(_from_array, how.weighted), releases_gil=True)
    else:
        edges = source.map_partitions(partial(_from_pairs, how.weighted))
    return Input(edges, "pairs", is_text=False)


def with_nodes(edges: list[Any], nodes: Sequence[Any], description: str, how: GraphHints) -> Input:
    pairs = dryas.from_iterable(edges, partitions=partitions_for(len(edges)))
    query = pairs.map_partitions(partial(_from_pairs, how.weighted))
    lone = _as_edges(np.empty((0, 2), np.int32), NO_WEIGHTS, nodes, np.arange(len(nodes)))
    return Input(query.concat(dryas.from_iterable([lone])), description, is_text=False)


def _from_array(weighted: bool, rows: Any) -> list[Edges]:
    if rows.ndim != 2 or rows.shape[1] not in (2, 3):
        raise InputError(
            f"an array of edges has rows of source, target and perhaps weight, not of shape "
            f"{rows.shape[1:]}, and an adjacency matrix is square"
        )
    return [from_columns(*map(as_column, rows.T[: 2 + weighted]))]


def _from_pairs(weighted: bool, records: Iterator[Any]) -> Iterator[Edges]:
    while chunk := list(islice(records, EDGES_AT_A_TIME)):
        numbers: dict[Any, int] = {}
        ends = [numbers.setdefault(end, len(numbers)) for edge in chunk for end in _ends(edge)]
        weights = as_weights(encoded(list(map(_weight, chunk)))) if weighted else NO_WEIGHTS
        yield _as_edges(np.array(ends, np.int32).reshape(-1, 2), weights, numbers, np.arange(0))


def _as_edges(ends: Any, weights: Any, nodes: Iterable[Any], lone: Any) -> Edges:
    """`ends` and `lone` are positions among the nodes."""
    names = [int(name) if isinstance(name, Integral) else name for name in nodes]
    for name in names:
        if not isinstance(name, int | str):
            raise InputError(f"a node's id is an integer or a string, not {name!r}")
    if all(isinstance(name, int) for name in names):
        with suppress(OverflowError):
            ids = np.array(names, np.int64)
            return Edges(narrowed(ids[ends]), weights, narrowed(ids[lone]))
    return Edges(ends, weights, lone, names)


def _weight(edge: Any) -> str:
    """NetworkX has it in a dict."""
    given = edge[2] if len(edge) > 2 else 1
    if isinstance(given, Mapping) and any(isinstance(each, Mapping) for each in given.values()):
        raise InputError(f"{edge!r} holds several edges; give the multigraph itself")
    return str(given.get("weight", 1) if isinstance(given, Mapping) else given)


def _ends(edge: Any) -> Any:
    if not isinstance(edge, tuple | list | np.ndarray) or len(edge) not in (2, 3):
        raise InputError(f"an edge is (source, target) or (source, target, weight), not {edge!r}")
    return edge[:2]
