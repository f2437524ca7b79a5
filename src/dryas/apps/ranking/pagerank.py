"""`pagerank`: checks the request, builds the graph, runs the rounds and writes the ranks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps.options import check_tol, check_whole, column_names
from dryas.apps.outputs import Output, partitions_for_rows, path_of
from dryas.apps.ranking.graph import Graph, build_graph
from dryas.apps.ranking.inputs import read_graph
from dryas.apps.ranking.numbering import map_without_gil, measure, number_nodes
from dryas.apps.ranking.pairs import Input
from dryas.apps.ranking.readers.description import Format, GraphHints
from dryas.apps.ranking.readers.edges import Edges
from dryas.apps.ranking.rounds import power_method
from dryas.apps.ranking.seeds import find_seeds
from dryas.columns.arrow import encoded, pa, to_arrow
from dryas.columns.sort_order import stable_argsort
from dryas.errors import InputError, warn
from dryas.formats.files import find_files, is_paths
from dryas.system.atomic import check_writable

MOST_ROUNDS = 2000  # unless `iterations` asks for more
_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")


@dataclass(frozen=True, eq=False)
class PageRankResult:
    """What `pagerank` returns.

    Attributes:
        nodes: The nodes' ids, by falling rank and then by id. They are int64, or else objects.
        ranks: The rank of each of those nodes.
        rounds: The number of rounds.
        converged: Whether the ranks came to rest.
        node_count: The number of nodes in the whole graph, even with `top`.
        edge_count: The number of edges. Each direction counts, and repeats count only if weighted.
        read_as: How the input was understood, such as "adjacency lists".
        resumed_at: How many rounds came from a checkpoint.
    """

    nodes: NDArray[Any]
    ranks: NDArray[np.float64]
    rounds: int
    converged: bool
    node_count: int
    edge_count: int
    read_as: str
    resumed_at: int


def pagerank(
    graph: Any,
    *,
    format: Format | None = None,
    undirected: bool = False,
    weighted: bool = False,
    seeds: Any = None,
    damping: float = 0.85,
    tol: float = 1e-6,
    iterations: int | None = None,
    top: int | None = None,
    columns: Sequence[str] | str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    output: Output = None,
    checkpoint: Output = None,
) -> PageRankResult:
    """Rank the nodes of a graph by PageRank. The ranks sum to 1.

    Args:
        graph: Paths, pairs, a table, a matrix, a dict, or a graph of NetworkX or igraph.
        format: "edges", "adjacency" or "mtx". By default dryas finds out.
        undirected: Let each edge go both ways.
        weighted: Use the edges' weights, and add up repeats. Otherwise a repeat counts once.
        seeds: Rank by nearness to these nodes, given as a list, a dict of weights, or a file.
            Jumps, and the rank of a sink, then go to them and not evenly to all nodes.
        damping: The chance of following a link, and not jumping.
        tol: Rounds stop when a step is shorter than this times the length of the ranks.
        iterations: Run exactly this many rounds.
        top: Return only so many of the highest nodes. The file `output` still has all.
        columns: The columns of source, target and perhaps weight, as names or positions from 1.
        header: Whether the first row of text has names. By default dryas finds out.
        delimiter: The character between the columns of text. By default dryas finds it.
        encoding: The encoding of text files.
        output: A file for every node's rank: `.csv`, `.tsv` or `.parquet`.
        checkpoint: A folder in which to save the rounds. The same call continues from there.

    >>> result = dryas.apps.pagerank([("a", "b")])
    >>> result.nodes, result.ranks.round(4)
    (array(['b', 'a'], dtype=object), array([0.6491, 0.3509]))
    """
    _check_options(format, damping, tol, iterations, top)
    if path := path_of(output, _SUFFIXES):
        inputs = find_files(graph) if is_paths(graph) else []
        check_writable([path], [*inputs, *[str(seeds)] * isinstance(seeds, str | Path)])

    how = GraphHints(bool(weighted), format, column_names(columns), header, encoding, delimiter)
    source = read_graph(graph, how)
    built = _build(source, undirected=undirected, weighted=how.weighted)
    found = None if seeds is None else find_seeds(seeds, built, encoding)
    least_step, max_rounds = (tol, MOST_ROUNDS) if iterations is None else (0, iterations)
    ranks, loop = power_method(built, float(damping), found, least_step, max_rounds, checkpoint)
    built.shards.uncache()
    if not (converged := loop.state.change < tol):
        warn(
            f"the ranks have not converged after {loop.rounds:,} rounds: the last step was "
            f"{loop.state.change:.2g} of their length; raise iterations or tol"
        )

    ranks = ranks.take(built.numbers)
    order = stable_argsort(~ranks.view(np.uint64))  # floats from 0 up sort as their bits do
    nodes, ranks = built.ids.take(order), ranks.take(order)
    if path:
        _write(path, nodes, ranks)
    figures = loop.rounds, converged, len(nodes), built.edges
    return PageRankResult(nodes[:top], ranks[:top], *figures, source.description, loop.resumed_at)


def _check_options(format: Any, damping: float, tol: float, iterations: Any, top: Any) -> None:
    if format not in (None, *get_args(Format)):
        raise InputError(f"format must be edges, adjacency or mtx, not {format!r}")
    if not 0 <= damping <= 1:
        raise InputError(f"damping must be from 0 to 1, not {damping!r}")
    check_tol(tol)
    for name, value in ("iterations", iterations), ("top", top):
        if value is not None:
            check_whole(name, value, 0)


def _build(source: Input, *, undirected: bool, weighted: bool) -> Graph:
    edges, matrix = source.edges.cache(), source.matrix
    extent = measure(edges)
    if matrix is not None and (entries := extent.edges + extent.zeros) != matrix.entries:
        raise InputError(
            f"{matrix.path}, line {matrix.skip}: this promises {matrix.entries:,} entries, but "
            f"{entries:,} follow; copy the file again, or correct the line"
        )
    if not extent.edges and extent.greatest < 0 and extent.least == 0:
        raise InputError("the graph has no nodes; give it at least one edge")
    numbered = number_nodes(edges, extent, from_text=source.is_text)
    del edges
    if undirected or source.is_undirected or (matrix is not None and matrix.is_symmetric):
        numbered = numbered._replace(edges=map_without_gil(numbered.edges, Edges.both_ways).cache())
    built = build_graph(numbered, weighted=weighted)
    return built if source.ids is None else built._replace(ids=source.ids)


def _write(path: Path, nodes: NDArray[Any], ranks: NDArray[np.float64]) -> None:
    is_named = nodes.dtype == object
    ids = encoded(list(map(str, nodes))).cast("string") if is_named else to_arrow(nodes)
    is_parquet = path.suffix.lower() == ".parquet"
    # Numbers that cannot be null go to CSV on threads, with no processes to start.
    schema = pa.schema([("node", ids.type, is_parquet), ("rank", pa.float64(), is_parquet)])
    table = pa.Table.from_arrays([ids, to_arrow(ranks)], schema=schema)
    rows = dryas.from_arrow(table, partitions=partitions_for_rows(len(table)))
    (rows.write_parquet if is_parquet else rows.write_csv)(path)
