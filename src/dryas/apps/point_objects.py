"""Points that are in memory: in an array, a sparse matrix, a data frame or an Arrow table."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.apps.point_columns import Choice, Columns, choose_columns, choose_fields
from dryas.apps.point_files import as_points, coordinate_type
from dryas.apps.point_tables import Field, fields_of, names_rows, table_as_points, text_as_numbers
from dryas.columns.arrow import pa
from dryas.errors import InputError, warn
from dryas.formats.csv_cells import mostly_numeric
from dryas.formats.names import each_once, listed

_WHERE = "the input"
_MOST_FROM_SPARSE = 1 << 28  # values, once the zeros are filled in


class Held(NamedTuple):
    points: NDArray[Any]  # (n, d) floats, with NaN where a value is missing
    columns: Columns
    labels: Any = None  # of the rows


def column_labels(table: Any) -> list[Any]:
    """Of pandas, Polars or Arrow."""
    return list(table.column_names if hasattr(type(table), "column_names") else table.columns)


def is_table(source: Any) -> bool:
    return hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns")


def is_distance_matrix(source: Any) -> bool:
    """Whether its class says so: that of `align`, scikit-bio or Biopython."""
    marks = "redundant_form", "format_phylip"
    return hasattr(source, "against_ids") or any(hasattr(type(source), mark) for mark in marks)


def held_points(source: Any, choice: Choice) -> Held:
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
        held = held_points(source.to_frame(name="values"), choice)
        return held._replace(columns=replace(held.columns, named=False))
    is_plain = is_pandas and np.asarray(source.head(1)).dtype.kind in "biuf"
    held = (
        _of_table(source, choice)
        if is_table(source) and not is_plain
        else _of_array(source, choice)
    )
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


def _of_array(source: Any, choice: Choice) -> Held:
    source = dense(source)
    try:
        array = np.asarray(source)
    except ValueError:
        raise InputError("the points' rows differ in length; give each the same") from None
    if array.dtype.names and array.ndim == 1:
        return _of_table(pa.table({name: source[name] for name in array.dtype.names}), choice)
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
        columns = _without_labels(list(map(str, names)), choice)
        labels = source[names[0]] if names_rows(0, str(names[0])) else None
    else:
        first = source[0] if isinstance(source, list | tuple) else None
        columns = of_record(first, array[0].size, choice)
    return Held(as_points(array, columns.chosen, dtype), columns, labels)


def of_record(first: Any, width: int, choice: Choice) -> Columns:
    """The columns of points that are plain rows, or named tuples that may start with an id."""
    names = list(first._asdict()) if hasattr(first, "_asdict") else []
    if names and names_rows(0, names[0]):
        return _without_labels(names, choice)
    return choose_columns(_WHERE, None, [True] * width, choice)


def _without_labels(names: list[str], choice: Choice) -> Columns:
    usual = [not names_rows(position, name) for position, name in enumerate(names)]
    return choose_columns(_WHERE, names, usual, choice)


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


def _of_table(source: Any, choice: Choice) -> Held:
    if not len(given := table_of(source)):
        raise InputError("the table has no rows; give one with a point in each")
    notes = source.schema.metadata if isinstance(source, pa.Table) else None  # of pandas' index
    table = _as_in_a_csv(given, fields_of(pa.schema(given.schema, notes)), choice)
    fields = fields_of(pa.schema(table.schema, notes))
    batches = list(filter(len, table.to_batches()))
    columns = choose_fields(_WHERE, fields, choice, lambda: batches[0])
    if flags := [name for name in columns.left_out if given[name].type == "bool"]:
        warn(f"columns of True and False are left out, unless columns= names them: {listed(flags)}")
    is_single = all(fields[position].dtype is np.float32 for position in columns.chosen)
    dtype = np.float32 if is_single else np.float64
    parts = [table_as_points(batch, columns.chosen, dtype, columns.lengths) for batch in batches]
    labels = (given[field.name] for field in fields if field.is_label or not field.dtype)
    return Held(np.concatenate(parts), columns, next(labels, None))


def _as_in_a_csv(table: Any, fields: list[Field], choice: Choice) -> Any:
    """With numbers wherever a column shows numbers, though it holds them as text or categories."""
    names = table.column_names
    wanted = {*choose_columns(_WHERE, names, [], choice).chosen} if choice.wanted else set()
    spared = choice.spared(_WHERE, names)
    for position, (field, column) in enumerate(zip(fields, table.columns, strict=True)):
        if position not in wanted and (wanted or field.is_label or position in spared):
            continue
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if column.type == "bool" and wanted:
            column = column.cast(pa.uint8())
        if column.type in ("string", "large_string") and mostly_numeric(
            cell.strip() for cell in column[:300].drop_null().to_pylist()
        ):
            try:
                column = text_as_numbers(column)
            except pa.ArrowInvalid as error:
                raise InputError(
                    f"{field.name!r} has a value that is not a number ({error}); correct it, or "
                    "choose columns="
                ) from None
        table = table.set_column(position, field.name, column)
    return table
