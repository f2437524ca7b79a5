"""Points in typed tables, where a coordinate is a column of numbers, or a place in a list."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import encoded, nulled, pa, pc, to_numpy
from dryas.errors import InputError, warn
from dryas.formats.csv_cells import FORTRAN_TO_E, NUMBER_NULLS
from dryas.formats.names import listed

MISSING = (*NUMBER_NULLS, "?", ".", "-", "na", "None")  # no number is meant, so they may be dropped
REMOVE_THE_ROW = "remove the row, as kmeans does with --drop-missing"


class Field(NamedTuple):
    name: str
    dtype: type | None  # as a coordinate; None if it holds no numbers
    is_whole: bool = False
    is_list: bool = False
    is_label: bool = False


def names_rows(position: int, name: str) -> bool:
    """pandas and R write row labels without a name, and pandas reads them back as `Unnamed: 0`."""
    return position == 0 and name.lower() in ("", "id", "unnamed: 0")


def fields_of(schema: Any) -> list[Field]:
    index = (schema.pandas_metadata or {}).get("index_columns", ())
    fields = []
    for position, (name, kind) in enumerate(zip(schema.names, schema.types, strict=True)):
        if _is_spark_vector(kind):
            kind = kind.field("values").type
        kind = getattr(kind, "storage_type", kind)  # of a tensor
        if is_list := pa.types.is_nested(kind) and hasattr(kind, "value_type"):
            kind = kind.value_type
        is_whole = pa.types.is_integer(kind)
        is_number = is_whole or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
        dtype = np.float32 if kind in (pa.float16(), pa.float32()) else np.float64
        is_label = names_rows(position, name) or name in index or name.startswith("__index_level_")
        fields.append(Field(name, dtype if is_number else None, is_whole, is_list, is_label))
    return fields


def usual_choice(where: str, fields: Sequence[Field]) -> list[bool]:
    """Whether each column holds coordinates. Beside a list of floats, whole numbers seldom do."""
    numeric = [field for field in fields if field.dtype and not field.is_label]
    lists = [field for field in numeric if field.is_list]
    chosen = [field for field in numeric if not field.is_list]
    vectors = [field for field in lists if not field.is_whole] or ([] if chosen else lists)
    if vectors and all(field.is_whole for field in chosen):
        chosen = vectors
    if chosen is vectors and len(vectors) > 1:
        raise InputError(
            f"{where} has several lists of numbers ({_named(vectors)}); choose with --columns"
        )
    taken = set(chosen)
    if others := [field for field in numeric if field not in taken]:
        warn(
            f"{where}: the points are taken from {_named(chosen)}, and not from {_named(others)}; "
            "--columns settles whether a list or other columns are meant"
        )
    return [field in taken for field in fields]


def list_length(batch: Any, name: str, where: str) -> int:
    """That of the column's first list, which all must have."""
    if not (length := len(_lists(batch.column(name), name, where).drop_null()[:1].flatten())):
        raise InputError(f"{where}: the first list in {name!r} is empty; remove the row")
    return length


def table_as_points(
    table: Any,
    positions: Sequence[int | str],
    dtype: type,
    lengths: Sequence[int | None] = (),
    where: str = "the input",
) -> NDArray[Any]:
    """Columns of an Arrow batch as an (n, d) array, with NaN for a null.

    `lengths` has that of each column's lists, or None for a column of plain numbers.
    """
    lengths = lengths or [None] * len(positions)
    points: NDArray[Any] = np.empty((len(table), sum(each or 1 for each in lengths)), dtype)
    at = 0
    for position, length in zip(positions, lengths, strict=True):
        column = table.column(position)
        if length is None:
            points[:, at] = _numbers(column)
        else:
            name = table.schema.field(position).name
            lists = _lists(column, name, where)
            found = to_numpy(pc.list_value_length(lists).drop_null())
            if len(odd := found[found != length]):
                raise InputError(
                    f"{where}: a list in {name!r} has {odd[0]} numbers, but the first has "
                    f"{length}; give each point the same"
                )
            own, rows = points[:, at : at + length], slice(None)
            if lists.null_count:
                own[:], rows = np.nan, np.flatnonzero(to_numpy(lists.is_valid()))  # type: ignore[assignment]
            own[rows] = _numbers(lists.flatten()).reshape(-1, length)
        at += length or 1
    return points


def text_as_numbers(cells: Any) -> Any:
    """An Arrow column as float64. A cell that is no number raises `pyarrow.ArrowInvalid`."""
    cells = pc.replace_substring_regex(pc.utf8_trim_whitespace(cells), *FORTRAN_TO_E)
    return nulled(cells, pc.is_in(cells, encoded(MISSING))).cast(pa.float64())


def _numbers(column: Any) -> Any:
    is_plain = column.type in ("float", "double") or pa.types.is_integer(column.type)
    if is_plain and not column.null_count:
        return np.from_dlpack(column)  # to_numpy would import pandas
    return column.to_numpy(zero_copy_only=False)


def _lists(column: Any, name: str, where: str) -> Any:
    if column.type == "null":  # a query's batch in which all are missing
        return column.cast(pa.list_(pa.float64()))
    if not _is_spark_vector(column.type):
        return getattr(column, "storage", column)
    if column.field("indices").null_count < len(column):
        raise InputError(f"{where}: {name!r} has sparse vectors; apply Spark's vector_to_array")
    return column.field("values")


def _is_spark_vector(kind: Any) -> bool:
    return isinstance(kind, pa.StructType) and kind.names == ["type", "size", "indices", "values"]


def _named(fields: Sequence[Field]) -> str:
    return listed([field.name for field in fields])
