"""Tells apart the graphs that are in memory, and reads dicts and other libraries' graphs."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from itertools import repeat
from numbers import Integral
from typing import Any

import numpy as np

import dryas
from dryas.apps.ranking.matrices import (
    from_dense,
    from_frame,
    from_sparse,
    is_square_of_numbers,
    reads_as_matrix,
)
from dryas.apps.ranking.pairs import Input, from_query, partitions_for, with_nodes
from dryas.apps.ranking.readers.description import (
    GraphHints,
    name_both_ends,
    warn_of_unused_weights,
)
from dryas.errors import InputError
from dryas.system.imported import is_masked_array


def from_object(source: Any, how: GraphHints) -> Input:
    if hasattr(source, "tocoo"):
        return from_sparse(source, how)
    if hasattr(type(source), "is_directed"):
        return _from_graph(source, how)
    if isinstance(source, Mapping):
        return _from_mapping(source, how)
    if hasattr(source, "__arrow_c_stream__"):
        return from_frame(source, how) or from_query(
            dryas.from_arrow(source, partitions=partitions_for(len(source))), how
        )
    if isinstance(source, dryas.Query):
        return from_query(source, how)
    if is_masked_array(source) and np.ma.is_masked(source):
        raise InputError("the graph's array has masked values; fill them in first")
    if not isinstance(source, Iterable):
        raise InputError(
            f"a graph is paths, a matrix, a table, a dict or pairs, not a {type(source).__name__}"
        )
    rows: Any = np.asarray(source) if isinstance(source, np.ndarray) else list(source)
    if is_square_of_numbers(rows) and reads_as_matrix(np.asarray(rows), how):
        return from_dense(np.asarray(rows), how)
    is_numeric = isinstance(rows, np.ndarray) and rows.dtype.kind in "iuf"
    split = dryas.from_numpy if is_numeric else dryas.from_iterable
    return from_query(split(rows, partitions=partitions_for(len(rows))), how)


def _from_graph(graph: Any, how: GraphHints) -> Input:
    nodes: Sequence[Any]
    if hasattr(graph, "adj"):
        kind, nodes, edges = "NetworkX", list(graph), list(graph.edges(data="weight", default=1))
    elif hasattr(graph, "vs"):
        kind, nodes = "igraph", graph.vs["name"] if graph.is_named() else range(graph.vcount())
        if len(set(nodes)) < len(nodes):
            raise InputError("the graph's vertices share names; give each its own, or delete them")
        weights = graph.es["weight"] if graph.is_weighted() else [1] * graph.ecount()
        pairs = zip(graph.get_edgelist(), weights, strict=True)
        edges = [(nodes[i], nodes[j], weight) for (i, j), weight in pairs]
    else:
        raise InputError(
            f"this {type(graph).__name__} is not of NetworkX or igraph; give its edges"
        )
    if not how.weighted and any(weight != 1 for _, _, weight in edges):
        warn_of_unused_weights("the edges' attribute 'weight'")
    ids = None
    if not all(isinstance(node, str | Integral) for node in nodes):  # such as a grid's pairs
        ids, numbers = np.fromiter(nodes, object), {node: at for at, node in enumerate(nodes)}
        nodes, edges = range(len(ids)), [(numbers[u], numbers[v], weight) for u, v, weight in edges]
    found = with_nodes(edges, nodes, f"a graph of {kind}", how)
    return found._replace(is_undirected=not graph.is_directed(), ids=ids)


def _from_mapping(source: Mapping[Any, Any], how: GraphHints) -> Input:
    """From each edge to its weight, or from each node to its neighbours."""
    if all(isinstance(key, tuple) for key in source) and not any(
        map(_holds_tuples, source.values())
    ):
        # A multigraph's view of its edges has a third part in each key.
        edges = [(*(k[:2] if isinstance(v, Mapping) else k), v) for k, v in source.items()]
        return with_nodes(edges, (), "pairs", how)
    for node, others in source.items():
        if isinstance(others, str) or not isinstance(others, Collection):
            raise InputError(
                f"a dict gives each node's neighbours, but for {node!r} has {others!r}"
            )
    if how.format != "adjacency" and _could_be_columns(source):
        if not (how.format or how.columns or name_both_ends(source)):
            raise InputError(
                "this dict could hold the columns of a table of edges, or each node's neighbours; "
                "pass format='edges' or format='adjacency'"
            )
        columns = (each.values() if isinstance(each, Mapping) else each for each in source.values())
        rows = [dict(zip(source, row, strict=True)) for row in zip(*columns, strict=True)]
        return from_object(rows, how)
    edges = [
        (node, other, weight)
        for node, others in source.items()
        for other, weight in (
            others.items() if isinstance(others, Mapping) else zip(others, repeat(1))
        )
    ]
    return with_nodes(edges, list(source), "adjacency lists", how)


def _holds_tuples(value: Any) -> bool:
    """Then the keys are no edges but nodes, as of a grid."""
    return isinstance(value, Collection) and any(isinstance(each, tuple) for each in value)


def _could_be_columns(source: Mapping[Any, Any]) -> bool:
    """Lists of one length, under names that occur in none of them."""
    lists = source.values()
    if (
        len({*map(len, lists)}) > 1
        or len(source) < 2
        or not all(isinstance(k, str) for k in source)
    ):
        return False
    if any(isinstance(each, Set) or not len(each) for each in lists):
        return False
    if any(isinstance(each, Mapping) and not isinstance(next(iter(each)), int) for each in lists):
        return False  # pandas' to_dict numbers the rows
    return not any(isinstance(node, str) and node in source for each in lists for node in each)
