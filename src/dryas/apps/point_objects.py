"""Points that are in memory: in an array, a sparse matrix, a data frame or an Arrow table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.apps.foreign import (
    column_labels,
    dense,
    fields_as_table,
    has_row_labels,
    is_distance_matrix,
    is_table,
    table_of,
    unmasked,
)
from dryas.apps.point_columns import Choice, Columns, choose_columns, choose_fields
from dryas.apps.point_files import as_points, coordinate_type
from dryas.apps.point_tables import Field, fields_of, names_rows, table_as_points, text_as_numbers
from dryas.columns.arrow import pa
from dryas.errors import InputError, warn
from dryas.formats.csv_cells import mostly_numeric
from dryas.formats.names import listed

_WHERE = "the input"


class Held(NamedTuple):
    points: NDArray[Any]  # (n, d) floats, with NaN where a value is missing
    columns: Columns
    labels: Any = None  # of the rows


def held_points(source: Any, choice: Choice) -> Held:
    source = fields_as_table(unmasked(source))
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
    is_plain = hasattr(source, "iloc") and np.asarray(source.head(1)).dtype.kind in "biuf"
    held = (_of_table if is_table(source) and not is_plain else _of_array)(source, choice)
    return held._replace(labels=source.index) if has_row_labels(source) else held


def _of_array(source: Any, choice: Choice) -> Held:
    source = dense(source)
    try:
        array = np.asarray(source)
    except ValueError:
        raise InputError("the points' rows differ in length; give each the same") from None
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
