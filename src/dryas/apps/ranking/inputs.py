"""Makes files, or a graph in memory, into a query whose records are `Edges`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

import dryas
from dryas.apps.ranking.objects import from_object
from dryas.apps.ranking.pairs import Input
from dryas.apps.ranking.readers.description import GraphFile, GraphHints
from dryas.apps.ranking.readers.edges import MOST_NODES, Edges
from dryas.apps.ranking.readers.layout import sniff_graph
from dryas.apps.ranking.readers.lines import BLOCK_BYTES, read_edges
from dryas.apps.ranking.tables import read_table, table_edges
from dryas.errors import InputError
from dryas.formats.files import (
    ByteSplit,
    Piece,
    find_files,
    is_paths,
    size_of,
    suffix_of,
)
from dryas.formats.signatures import format_name
from dryas.formats.stamps import stamped_now
from dryas.formats.text import can_be_cut


def read_graph(source: Any, how: GraphHints) -> Input:
    if is_paths(source):
        return _from_files(stamped_now(find_files(source)), how)
    return from_object(source, how)


def _from_files(paths: Sequence[str], how: GraphHints) -> Input:
    if suffix_of(paths[0]) == ".parquet" or format_name(paths[0]) == "Parquet":
        return Input(*table_edges(dryas.read_parquet(paths), paths[0], how))
    files = sniff_graph(paths, how)
    if not files:
        raise InputError(f"{paths[0]} holds no edges; check the file")
    if how.columns and not all(file.table for file in files):
        raise InputError(f"{paths[0]} is not a table of edges; leave --columns out")
    inputs = [Input(*read_table(file, how)) for file in files if file.table]
    if plain := {file.path: file for file in files if not file.table}:
        inputs.append(_from_lines(plain, how))
    first, *others = inputs
    return first._replace(edges=first.edges.concat(*(o.edges for o in others))) if others else first


def _from_lines(files: dict[str, GraphFile], how: GraphHints) -> Input:
    file = next(iter(files.values()))
    if file.nodes > MOST_NODES:
        raise InputError(f"{file.path} has {file.nodes:,} nodes; the limit is {MOST_NODES:,}")
    smallest = min(max(sum(map(size_of, files)) // 16, 2 << 20), BLOCK_BYTES * 3 // 4)
    split = ByteSplit(list(files), None, smallest, can_cut=can_be_cut(how.encoding))
    # The lines to skip must all lie in the first piece.
    parts = split.parts(
        cuts if not files[path].skip or cuts[0] > 1 << 20 else None for path, cuts in split.cuts
    )
    pieces = dryas.from_partitions([(files[piece.path], piece) for piece in part] for part in parts)
    edges = pieces.map_partitions(partial(_read_pieces, how.weighted), releases_gil=True)
    description = {"edges": "edges", "adjacency": "adjacency lists", "mtx": "a matrix"}
    return Input(edges, description[file.format], file if file.format == "mtx" else None)


def _read_pieces(weighted: bool, pieces: Iterable[tuple[GraphFile, Piece]]) -> Iterator[Edges]:
    for file, piece in pieces:
        if file.nodes and not piece.start:
            nodes = np.arange(1, file.nodes + 1, dtype=np.int32)
            yield Edges(np.empty((0, 2), np.int32), lone=nodes)
        yield from read_edges(file, piece, weighted=weighted)
