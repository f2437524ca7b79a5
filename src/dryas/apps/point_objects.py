"""Points that are in memory: in an array, a sparse matrix, a data frame or an Arrow table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.apps.point_files import (
    Columns,
    as_points,
    choose_columns,
    choose_fields,
    coordinate_type,
)
from dryas.apps.point_tables import fields_of, names_rows, table_as_points
from dryas.columns.arrow import pa
from dryas.errors import InputError
from dryas.formats.names import each_once

_WHERE = "the input"
_MOST_FROM_SPARSE = 1 << 28  # values, once the zeros are filled in


class Held(NamedTuple):
    points: NDArray[Any]  # (n, d) floats, with NaN where a value is missing
    columns: Columns
    labels: Any = None  # of the rows


def column_labels(table: Any) -> list[Any]:
    """Of pandas, Polars or Arrow."""
    return list(table.column_names if hasattr(type(table), "column_names") else table.columns)


def is_distance_matrix(source: Any) -> bool:
    """Whether its class says so: that of `align`, scikit-bio or Biopython."""
    marks = "redundant_form", "format_phylip"
    return hasattr(source, "against_ids") or any(hasattr(type(source), mark) for mark in marks)


def held_points(source: Any, wanted: Sequence[str] | None) -> Held:
    is_pandas = hasattr(source, "iloc")
    if is_distance_matrix(source):
        raise InputError(
            f"this {type(source).__name__} holds distances, not points; map it with embed first"
        )
    if isinstance(source, Mapping):
        raise InputError(
            f"a {type(source).__name__} may hold columns or points; make it a data frame, or give "
            "a list of the points"
        )
    if hasattr(type(source), "to_frame") and len(source.shape) == 1:  # a series
        held = held_points(source.to_frame(name="values"), wanted)
        return held._replace(columns=replace(held.columns, named=False))
    is_plain = is_pandas and np.asarray(source.head(1)).dtype.kind in "biuf"
    is_table = hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns")
    held = _of_table(source, wanted) if is_table and not is_plain else _of_array(source, wanted)
    if is_pandas and (source.index.name or source.index.dtype.kind not in "iu"):
        return held._replace(labels=source.index)
    return held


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


def _of_array(source: Any, wanted: Sequence[str] | None) -> Held:
    source = dense(source)
    try:
        array = np.asarray(source)
    except ValueError:
        raise InputError("the points' rows differ in length; give each the same") from None
    if array.dtype.names and array.ndim == 1:
        return _of_table(pa.table({name: source[name] for name in array.dtype.names}), wanted)
    if np.ma.is_masked(source) and coordinate_type(array.dtype):
        array = source.astype(float).filled(np.nan)
    if array.ndim not in (1, 2) or not array.size or not (dtype := coordinate_type(array.dtype)):
        what = (
            f"{array.dtype} of shape {array.shape}" if array.ndim else f"a {type(source).__name__}"
        )
        raise InputError(f"the points are {what}; give numbers, a row a point")
    labels = None
    if hasattr(source, "columns"):
        names = column_labels(source)
        columns = _without_labels(list(map(str, names)), wanted)
        labels = source[names[0]] if names_rows(0, str(names[0])) else None
    else:
        first = source[0] if isinstance(source, list | tuple) else None
        columns = of_record(first, array[0].size, wanted)
    return Held(as_points(array, columns.chosen, dtype), columns, labels)


def of_record(first: Any, width: int, wanted: Sequence[str] | None) -> Columns:
    """The columns of points that are plain rows, or named tuples that may start with an id."""
    names = list(first._asdict()) if hasattr(first, "_asdict") else []
    if names and names_rows(0, names[0]):
        return _without_labels(names, wanted)
    return choose_columns(_WHERE, None, [True] * width, wanted)


def _without_labels(names: list[str], wanted: Sequence[str] | None) -> Columns:
    usual = [not names_rows(position, name) for position, name in enumerate(names)]
    return choose_columns(_WHERE, names, usual, wanted)


def _of_table(source: Any, wanted: Sequence[str] | None) -> Held:
    from dryas.formats.arrow_memory import as_table

    if hasattr(source, "iloc"):
        source = source.set_axis(each_once(list(map(str, source))), axis=1).reset_index(drop=True)
    if not len(table := as_table(source)):
        raise InputError("the table has no rows; give one with a point in each")
    flags = [
        field.with_type(pa.uint8()) if field.type == "bool" else field for field in table.schema
    ]
    notes = source.schema.metadata if isinstance(source, pa.Table) else None  # of pandas' index
    fields = fields_of(pa.schema(flags, notes))
    batches = list(filter(len, table.to_batches()))
    columns = choose_fields(_WHERE, fields, wanted, lambda: batches[0])
    is_single = all(fields[position].dtype is np.float32 for position in columns.chosen)
    dtype = np.float32 if is_single else np.float64
    parts = [table_as_points(batch, columns.chosen, dtype, columns.lengths) for batch in batches]
    labels = (table[field.name] for field in fields if field.is_label or not field.dtype)
    return Held(np.concatenate(parts), columns, next(labels, None))
