"""Other libraries' tables and matrices, known by their attributes so that none is imported."""

import math
from typing import Any

import numpy as np

from dryas.columns.arrow import pa
from dryas.errors import InputError
from dryas.formats.names import each_once
from dryas.system.imported import is_masked_array

_MOST_FROM_SPARSE = 1 << 28  # values, once the zeros are filled in


def is_table(source: Any) -> bool:
    return hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns")


def is_distance_matrix(source: Any) -> bool:
    """Whether its class says so: that of `align`, scikit-bio or Biopython."""
    marks = "redundant_form", "format_phylip"
    return hasattr(source, "against_ids") or any(hasattr(type(source), mark) for mark in marks)


def column_labels(table: Any) -> list[Any]:
    """Of pandas, Polars or Arrow."""
    return list(table.column_names if hasattr(type(table), "column_names") else table.columns)


def has_row_labels(source: Any) -> bool:
    """Whether it is of pandas, with an index that does more than number the rows."""
    index = source.index if hasattr(source, "iloc") else None
    return index is not None and bool(index.name or index.dtype.kind not in "iu")


def unmasked(array: Any) -> Any:
    """A masked array of numbers with NaN in its gaps; anything else as it is."""
    has_gaps = is_masked_array(array) and array.dtype.kind in "biuf" and array.mask.any()
    return array.astype(float).filled(np.nan) if has_gaps else array


def fields_as_table(source: Any) -> Any:
    """A structured array as an Arrow table; anything else as it is."""
    if isinstance(source, np.ndarray) and source.dtype.names and source.ndim == 1:
        return pa.table({name: source[name] for name in source.dtype.names})
    return source


def dense(source: Any) -> Any:
    """A sparse matrix with its zeros filled in; anything else as it is."""
    if not hasattr(source, "toarray"):
        return source
    if math.prod(source.shape) > _MOST_FROM_SPARSE:
        raise InputError(
            f"a sparse matrix of shape {source.shape} is too large to fill in unasked; give its "
            "toarray(), or reduce its dimensions first"
        )
    return source.toarray()


def table_of(source: Any) -> Any:
    """A data frame as an Arrow table, without pandas' row labels."""
    from dryas.formats.arrow_memory import as_table

    if hasattr(source, "iloc"):
        from pandas.api.types import infer_dtype

        source = source.set_axis(each_once(list(map(str, source))), axis=1).reset_index(drop=True)
        for name, column in source.items():
            if hasattr(column, "sparse"):
                source[name] = column.sparse.to_dense()
            elif "mixed" in infer_dtype(column) and str in set(map(type, column)):
                source[name] = column.map(str, na_action="ignore")  # as a CSV has them
    return as_table(source)
