"""Edges from an adjacency matrix in memory: dense, sparse, or a data frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps.foreign import column_labels
from dryas.apps.ranking.pairs import EDGES_AT_A_TIME, Input, with_nodes
from dryas.apps.ranking.readers.description import GraphHints, name_both_ends
from dryas.apps.ranking.readers.edges import (
    MOST_NODES,
    NO_WEIGHTS,
    Edges,
    as_column,
    as_weights,
    narrowed,
)
from dryas.errors import InputError, warn

_AS_A_MATRIX = "adjacency", "mtx"


def is_square_of_numbers(rows: Any) -> bool:
    """An array, or a list of lists. Tuples are edges."""
    if isinstance(rows, np.ndarray):
        return rows.shape == (len(rows),) * 2 and rows.dtype.kind in "biuf"
    is_square = all(isinstance(row, list | np.ndarray) and len(row) == len(rows) for row in rows)
    return is_square and np.asarray(rows).ndim == 2 and np.asarray(rows).dtype.kind in "biuf"


def reads_as_matrix(square: NDArray[Any], how: GraphHints) -> bool:
    """With few columns, it could be a list of as many edges."""
    if how.format or how.columns:
        return how.format in _AS_A_MATRIX
    ends = square[:, :2]
    if len(square) == 1 or square.dtype == bool or not np.isfinite(ends).all() or (ends % 1).any():
        return True
    is_hollow_or_flags = not square.diagonal().any() or np.isin(square, (0, 1)).all()
    if len(square) > 8 or (len(square) > 3 and (is_hollow_or_flags or not square.all())):
        return True
    is_matrix = len(square) > 3 or (len(square) == 3 and bool(is_hollow_or_flags))
    warn(
        f"{len(square)} rows of {len(square)} numbers could be edges or an adjacency matrix, and "
        f"are read as {'a matrix' if is_matrix else 'edges'}; settle it with format='edges' or "
        "format='adjacency'"
    )
    return is_matrix


def from_frame(frame: Any, how: GraphHints) -> Input | None:
    """None unless it is an adjacency matrix."""
    if how.columns or how.format == "edges" or not hasattr(frame, "columns"):
        return None
    columns = column_labels(frame)
    names, rows = list(map(str, columns)), None
    is_numbered = names == list(map(str, range(len(names))))
    if len(frame) == len(columns) - 1 > 1 and not is_numbered:  # a column may hold the labels
        first = np.asarray(frame[columns[0]]).tolist()
        if set(map(str, first)) == set(names[1:]):
            rows, columns = first, columns[1:]
    if rows is None and hasattr(frame, "iloc") and _has_labels_of_nodes(frame):
        rows = frame.index.tolist()
    if rows is None and (len(frame) != len(columns) or name_both_ends(names)):
        return None
    try:
        values = np.column_stack([np.asarray(frame[name], float) for name in columns])
    except (TypeError, ValueError):
        return None
    values[np.isnan(values)] = 0  # as a pivot table has it
    if rows is not None:
        as_in_rows = {str(label): label for label in rows}  # read_csv leaves a column's as text
        return from_dense(values, how, rows, [as_in_rows.get(str(c), c) for c in columns])
    if not (is_numbered or how.format):
        if len(names) > 3 or np.isin(values, (0, 1)).all():
            warn(
                "this square table could be an adjacency matrix, but is read as edges; settle it "
                "with format='edges' or format='adjacency'"
            )
        return None
    labels = () if is_numbered else columns
    return from_dense(values, how, labels, labels) if reads_as_matrix(values, how) else None


def _has_labels_of_nodes(frame: Any) -> bool:
    """A table of edges has its rows numbered, and perhaps its first few columns too."""
    if name_both_ends(frame.columns) and len(frame) != len(frame.columns):
        return False
    if frame.index.name and frame.columns.name:  # as from crosstab or pivot
        return True
    if len(frame) > len(frame.columns) and frame.index.dtype.kind in "iu":
        return False
    rows, columns = ({*map(str, labels)} for labels in frame.axes)
    if frame.index.dtype.kind in "iu":
        return rows == columns and not rows <= {"0", "1", "2"}
    return not rows.isdisjoint(columns)


def from_dense(
    values: NDArray[Any], how: GraphHints, rows: Sequence[Any] = (), columns: Sequence[Any] = ()
) -> Input:
    if not np.isfinite(values).all():
        raise InputError("the graph's matrix has NaN or infinity; put 0 where there is no edge")
    sources, targets = values.nonzero()
    weights = values[sources, targets].astype(float)
    if not rows:
        return _numbered(sources, targets, weights, len(values), how)
    pairs = zip(sources.tolist(), targets.tolist(), weights.tolist(), strict=True)
    edges = [(rows[i], columns[j], weight) for i, j, weight in pairs]
    return with_nodes(edges, [*rows, *columns], "a matrix", how)


def from_sparse(matrix: Any, how: GraphHints) -> Input:
    """Repeats add up, and a zero is no edge, whether it is stored or not."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.shape[0] > MOST_NODES:
        raise InputError(f"a graph's matrix is square, not of shape {matrix.shape}")
    if how.weighted and np.iscomplexobj(matrix):
        raise InputError("a complex matrix holds no weights; pass abs(matrix)")
    rows = matrix.tocsr(copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    entries = rows.tocoo(copy=False)
    return _numbered(entries.row, entries.col, entries.data, matrix.shape[0], how)


def _numbered(sources: Any, targets: Any, values: Any, nodes: int, how: GraphHints) -> Input:
    ends = np.column_stack([sources, targets])
    weights = as_weights(as_column(values)) if how.weighted else NO_WEIGHTS
    parts = [
        Edges(narrowed(ends[at : at + EDGES_AT_A_TIME]), weights[at : at + EDGES_AT_A_TIME])
        for at in range(0, len(ends) + 1, EDGES_AT_A_TIME)
    ]
    parts[0] = parts[0]._replace(lone=np.arange(nodes, dtype=np.int32))
    return Input(dryas.from_iterable(parts), "a matrix")
