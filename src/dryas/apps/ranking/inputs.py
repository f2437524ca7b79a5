"""Makes files, a matrix, a table or pairs into a query whose records are `Edges`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

import dryas
from dryas.apps.ranking.readers.edges import NO_WEIGHTS, Edges, as_weights, from_columns, narrowed
from dryas.apps.ranking.readers.layout import GraphFile, Reading, sniff_graph
from dryas.apps.ranking.readers.lines import BLOCK_BYTES, read_edges
from dryas.apps.ranking.tables import read_table, table_edges
from dryas.columns.arrow import pa
from dryas.errors import InputError
from dryas.formats.files import ByteSplit, Piece, find_files, is_paths, open_bytes, size_of
from dryas.formats.stamps import stamped_now
from dryas.formats.text import can_be_cut

MOST_NODES = 2**30
_EDGES_AT_A_TIME = 1 << 20


class Input(NamedTuple):
    edges: dryas.Query[Edges]
    description: str
    matrix: GraphFile | None = None


def read_graph(source: Any, how: Reading) -> Input:
    if is_paths(source):
        return _from_files(stamped_now(find_files(source)), how)
    if hasattr(source, "tocoo"):
        return Input(_from_matrix(source, weighted=how.weighted), "a matrix")
    if hasattr(source, "__arrow_c_stream__"):
        source = dryas.from_arrow(source, partitions=_partitions(len(source)))
    elif isinstance(source, np.ndarray) and source.dtype.kind in "iuf":
        source = dryas.from_numpy(source, partitions=_partitions(len(source)))
    elif not isinstance(source, dryas.Query):
        if not isinstance(source, Iterable):
            raise InputError(f"a graph is paths, a SciPy matrix, a table or pairs, not {source!r}")
        pairs = list(source)
        source = dryas.from_iterable(pairs, partitions=_partitions(len(pairs)))
    first = next(iter(source.take(1)), None)
    if isinstance(first, dryas.Row | dict):
        return Input(*table_edges(source, "the table", how))
    if isinstance(first, np.ndarray) and first.dtype.kind in "iuf":
        edges = source.map_batches(partial(_from_array, how.weighted), releases_gil=True)
    else:
        edges = source.map_partitions(partial(_from_pairs, how.weighted))
    return Input(edges, "pairs")


def _partitions(edges: int) -> int:
    return max(min(edges >> 16, 16), edges // _EDGES_AT_A_TIME, 1)


def _from_files(paths: Sequence[str], how: Reading) -> Input:
    if _is_parquet(paths[0]):
        return Input(*table_edges(dryas.read_parquet(paths), paths[0], how))
    files = sniff_graph(paths, how)
    if not files:
        raise InputError(f"{paths[0]} holds no edges; check the file")
    if how.columns and files[0].format != "edges":
        raise InputError(f"{paths[0]} is not a table of edges; leave --columns out")
    inputs = [Input(*read_table(file, how)) for file in files if file.is_table or how.columns]
    if plain := {file.path: file for file in files if not (file.is_table or how.columns)}:
        inputs.append(_from_lines(plain, how))
    first, *others = inputs
    return first._replace(edges=first.edges.concat(*(o.edges for o in others))) if others else first


def _is_parquet(path: str) -> bool:
    with open_bytes(path) as file:
        return bool(file.read(5) == b"PAR1\x15" or path.lower().endswith(".parquet"))


def _from_lines(files: dict[str, GraphFile], how: Reading) -> Input:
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


def _from_matrix(matrix: Any, *, weighted: bool) -> dryas.Query[Edges]:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.shape[0] > MOST_NODES:
        raise InputError(f"a graph's matrix is square, not of shape {matrix.shape}")
    entries = matrix.tocoo()
    if weighted and np.iscomplexobj(entries.data):
        raise InputError("a complex matrix holds no weights; pass abs(matrix)")
    ends = np.column_stack([entries.row, entries.col])
    weights = as_weights(pa.array(entries.data)) if weighted else NO_WEIGHTS
    parts = [
        Edges(narrowed(ends[at : at + _EDGES_AT_A_TIME]), weights[at : at + _EDGES_AT_A_TIME])
        for at in range(0, len(ends) + 1, _EDGES_AT_A_TIME)
    ]
    parts[0] = parts[0]._replace(lone=np.arange(matrix.shape[0], dtype=np.int32))
    return dryas.from_iterable(parts)


def _from_array(weighted: bool, rows: Any) -> list[Edges]:
    if rows.ndim != 2 or rows.shape[1] not in (2, 3):
        raise InputError(
            f"an array of edges has rows of source, target and perhaps weight, not of shape "
            f"{rows.shape[1:]}; for an adjacency matrix, pass scipy.sparse.csr_array(matrix)"
        )
    return [from_columns(*map(pa.array, rows.T[: 2 + weighted]))]


def _from_pairs(weighted: bool, records: Iterator[Any]) -> Iterator[Edges]:
    while chunk := list(islice(records, _EDGES_AT_A_TIME)):
        numbers: dict[Any, int] = {}
        ends = [numbers.setdefault(end, len(numbers)) for edge in chunk for end in _ends(edge)]
        names = [int(name) if isinstance(name, Integral) else name for name in numbers]
        for name in names:
            if not isinstance(name, int | str):
                raise InputError(f"a node's id is an integer or a string, not {name!r}")
        weights = NO_WEIGHTS
        if weighted:
            thirds = [str(edge[2]) if len(edge) > 2 else "1" for edge in chunk]
            weights = as_weights(pa.array(thirds))
        edges = Edges(np.array(ends, np.int32).reshape(-1, 2), weights, names=names)
        if all(isinstance(name, int) for name in names):
            with suppress(OverflowError):
                edges = Edges(narrowed(np.array(names, np.int64)[edges.ends]), weights)
        yield edges


def _ends(edge: Any) -> Any:
    if not isinstance(edge, tuple | list | np.ndarray) or len(edge) not in (2, 3):
        raise InputError(f"an edge is (source, target) or (source, target, weight), not {edge!r}")
    return edge[:2]
