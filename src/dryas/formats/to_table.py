"""Records of any shape as the columns of a table."""

import dataclasses
import datetime as dt
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from dryas.columns.arrow import Arrow, pa, to_arrow
from dryas.columns.batches import Batch, is_arrow, records_in
from dryas.columns.concat import spread
from dryas.columns.exact_arrays import exact_array
from dryas.columns.kinds import Column, Mixed, Numbers, NumPyRows, Objects
from dryas.columns.maps import Pairs
from dryas.columns.records import Records
from dryas.errors import InputError
from dryas.formats.names import numbered

_BARE = "value"  # the column of records that have no fields


def columns_of(batch: Batch) -> dict[str, Column]:
    """Fields keep their names. Those of a plain tuple, list or array become column1, column2, …"""
    if is_arrow(batch) and hasattr(batch, "num_columns"):
        batch = Records.of_table(batch)
    elif isinstance(batch, NumPyRows):
        batch = batch.array
    if isinstance(batch, Records) and (batch.shape.is_sequence or batch.shape.cls is dict):
        return dict(zip(batch.shape.names or numbered(batch.width), batch.fields, strict=True))
    if isinstance(batch, np.ndarray) and batch.dtype.names:
        return {name: NumPyRows(batch[name]) for name in batch.dtype.names}
    if isinstance(batch, np.ndarray) and batch.ndim == 2:
        return dict(zip(numbered(batch.shape[1]), map(NumPyRows, batch.T), strict=True))
    if isinstance(batch, Numbers):
        return {_BARE: batch}
    rows = list(records_in(batch))
    are_tuples = len(set(map(type, rows))) == 1 and isinstance(rows[0], tuple)
    if are_tuples and len(set(map(len, rows))) == 1:
        return dict(zip(_fields(rows[0]), map(Objects, zip(*rows, strict=True)), strict=True))
    rows = list(map(_fields, rows))
    names = dict.fromkeys(name for row in rows for name in row)
    return {str(name): Objects([row.get(name) for row in rows]) for name in names}


def named_fields(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, tuple) and hasattr(value, "_asdict"):  # a Row, or a named tuple
        return dict(value._asdict())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    return value if isinstance(value, Mapping) else None


def plain(value: Any) -> Any:
    """With dicts in place of rows and dataclasses, at any depth."""
    if type(value) is Pairs:
        return value
    if (fields := named_fields(value)) is not None:
        return {name: plain(each) for name, each in fields.items()}
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


def arrow_table(batches: Iterable[Batch], schema: Any) -> Any:
    """With a `schema`, the records are known to be rows of such a table."""
    return joined((_table(batch, schema) for batch in batches), schema)


def joined(pieces: Iterable[Any], schema: Any) -> Any:
    tables = list(filter(len, pieces))
    if schema is None:
        schema = common_schema(table.schema for table in tables)
    return pa.concat_tables([conformed(t, schema) for t in tables] or [schema.empty_table()])


def common_schema(schemas: Iterable[Any]) -> Any:
    zones: dict[str, str] = {}

    def in_first_zone(field: Any) -> Any:  # as Arrow treats the values of one partition
        if not getattr(field.type, "tz", None):
            return field
        return field.with_type(
            pa.timestamp(field.type.unit, zones.setdefault(field.name, field.type.tz))
        )

    schemas = [
        pa.schema(map(in_first_zone, each), each.metadata) for each in dict.fromkeys(schemas)
    ]
    try:
        return pa.unify_schemas([pa.schema([]), *schemas], promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(
            f"a column has values of two types ({error}); give it one type with map"
        ) from None


def conformed(table: Any, schema: Any) -> Any:
    if table.schema == schema:
        return table
    absent, own = pa.nulls(len(table)), set(table.column_names)
    columns = [table[name] if name in own else absent for name in schema.names]
    try:
        return pa.table(columns, names=schema.names).cast(schema)
    except pa.ArrowException as error:
        raise InputError(
            f"a column has values of two types ({error}); give it one type with map"
        ) from None


def _fields(record: Any) -> Mapping[Any, Any]:
    if (fields := named_fields(record)) is not None:
        return fields
    if (
        hasattr(type(record), "iloc")
        and record.ndim == 1
        and record.index.inferred_type == "string"
    ):
        return dict(record.items())  # a row of a data frame
    if isinstance(record, np.void) and record.dtype.names:
        return {name: record[name] for name in record.dtype.names}
    if isinstance(record, tuple | list) or getattr(record, "ndim", 0) == 1:
        return dict(zip(numbered(len(record)), record, strict=True))
    return {_BARE: record}


def _table(batch: Batch, schema: Any) -> Any:
    if is_arrow(batch) and hasattr(batch, "num_columns"):
        return pa.Table.from_batches([batch])
    if schema is not None and isinstance(batch, Records):
        arrays = [each.array for each in batch.stored if isinstance(each, Arrow)]
        if len(arrays) == len(schema):
            return pa.table(arrays, names=schema.names)
    columns = columns_of(batch)
    kinds = schema.types if schema is not None and columns else [None] * len(columns)
    return pa.table(list(map(_array, columns, columns.values(), kinds)), names=list(columns))


def _array(name: str, column: Column, kind: Any) -> Any:
    """Its type is what Arrow finds for the Python values, however they were computed."""
    column = spread(column)
    if isinstance(column, Numbers):
        return to_arrow(column.array)
    if isinstance(column, Arrow) and column.kind in (str, dt.date, dt.datetime):
        return column.array.cast(pa.string()) if column.kind is str else column.array
    values = (
        column.array if isinstance(column, NumPyRows) and column.array.ndim == 1 else list(column)
    )
    if isinstance(column, Objects | Mixed | Records) and kind is None:
        types = set(map(type, values))
        zones = {v.tzinfo is None for v in values if isinstance(v, dt.datetime)}
        if (bool in types and types & {int, float}) or len(zones) + (dt.date in types) > 1:
            raise InputError(  # Arrow would quietly make them alike
                f"the column {name!r} mixes bools with numbers, dates with times, or times with "
                "and without a zone; give it one type"
            )
        if any(
            issubclass(each, tuple | list | dict) or dataclasses.is_dataclass(each)
            for each in types
        ):
            values = list(map(plain, values))
    try:
        return exact_array(values, kind)
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise InputError(
            f"the column {name!r} does not fit an Arrow type ({error}); convert it"
        ) from None
