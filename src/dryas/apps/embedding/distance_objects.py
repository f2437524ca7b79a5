"""Matrices of distances that are in memory: arrays, data frames and other libraries' objects."""

from collections.abc import Sized
from math import isqrt
from typing import Any

import numpy as np

from dryas.apps.embedding.distance_files import Matrix, looks_like_distances
from dryas.apps.foreign import column_labels, is_distance_matrix, unmasked
from dryas.errors import InputError, warn


def holds_distances(source: Any) -> bool:
    if is_distance_matrix(source):
        return True
    shape: Any
    if isinstance(source, list | tuple) and source:
        shape = (len(source), len(source[0])) if isinstance(source[0], Sized) else (len(source),)
    else:
        shape = getattr(source, "shape", ())
    if len(shape) == 1 and _items_with_pairs(shape[0]) > 2 and _are_lengths(np.asarray(source)):
        warn(
            f"{shape[0]:,} numbers could be the distances among {_items_with_pairs(shape[0]):,} "
            "items, as from pdist, but are read as points on a line; settle it with kind="
        )
    if len(shape) != 2 or shape[1] - shape[0] not in (0, 1):  # one column may hold labels
        return False
    if shape[0] < 3 and not isinstance(source, np.ndarray):  # two points may look so by chance
        return False
    if hasattr(source, "toarray"):
        return looks_like_distances(source.tocsr()[:64, :64].toarray())
    try:
        return looks_like_distances(as_matrix(source).values)
    except ValueError:  # it is ragged, or not of numbers
        return False


def as_matrix(source: Any) -> Matrix:
    if hasattr(source, "against_ids"):
        return Matrix(source.values, source.ids, source.against_ids)
    if hasattr(type(source), "redundant_form"):  # scikit-bio
        return Matrix(source.redundant_form(), list(map(str, source.ids)))
    if hasattr(type(source), "format_phylip"):  # Biopython
        return Matrix(np.array(list(source)), list(source.names))
    if hasattr(source, "toarray"):
        raise InputError(
            "a sparse matrix leaves distances out, and a map needs all; give its toarray() if "
            "they are 0, or pass kind='points'"
        )
    if hasattr(source, "columns"):
        return _of_table(source)
    values = np.asarray(unmasked(source))
    if values.ndim == 1 and (count := _items_with_pairs(len(values))) and _are_lengths(values):
        upper = np.zeros((count, count), values.dtype)
        upper[np.triu(np.ones_like(upper, bool), 1)] = values
        values = upper + upper.T
    return Matrix(values)


def _of_table(table: Any) -> Matrix:
    """Its rows' labels are pandas' index, or a first column, or else those of its columns."""
    names = column_labels(table)
    is_pandas = hasattr(table, "iloc")
    columns = [own for _, own in table.items()] if is_pandas else [table[name] for name in names]
    first, labels = np.asarray(columns[0]), names
    if first.dtype.kind not in "iuf" or list(map(str, first)) == list(map(str, names[1:])):
        labels, names, columns = first.tolist(), names[1:], columns[1:]
    elif is_pandas and table.index.tolist() != list(range(len(names))):
        labels = table.index
    ids, column_ids = list(map(str, labels)), list(map(str, names))
    values = np.column_stack(list(map(np.asarray, columns)))
    if sorted(ids) == sorted(column_ids):
        order = np.argsort(column_ids, kind="stable")[np.argsort(np.argsort(ids, kind="stable"))]
        values = values[:, order]
    return Matrix(values, ids, None if len(ids) == len(column_ids) else column_ids)


def _items_with_pairs(pairs: int) -> int:
    """0 if no number of items has so many."""
    count = isqrt(2 * pairs) + 1
    return count if count * (count - 1) == 2 * pairs else 0


def _are_lengths(values: Any) -> bool:
    return values.dtype.kind in "iuf" and not (values < 0).any()
