"""Points from files of any format: batches of rows of finite floats."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, zip_longest
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps import point_tables, point_text
from dryas.apps.point_columns import Choice, Columns, choose_columns, choose_fields
from dryas.apps.point_tables import REMOVE_THE_ROW, Field, table_as_points
from dryas.columns.arrow import pa
from dryas.errors import InputError
from dryas.formats import npy
from dryas.formats.csv_layout import Hints, Layout
from dryas.formats.files import Piece, suffix_of
from dryas.formats.names import find_column

Loader: TypeAlias = Callable[[], Iterator[NDArray[Any]]]
Partitions: TypeAlias = Callable[[int, int], int]

_PIECE_BYTES = 4 << 20
_FEW_PIECES = 8  # whose cuts the driver places itself


class _Table(NamedTuple):
    path: str
    names: tuple[str, ...]
    named: bool
    dtypes: Sequence[type | None]  # of each column as a coordinate; None if it is not numeric
    layout: Layout | None = None  # of text
    length: int = 0  # of a .npy file
    fields: Sequence[Field] = ()  # of Parquet


def plan(
    files: Sequence[str], choice: Choice, hints: Hints, partitions: Partitions, gaps: bool
) -> tuple[Columns, type, list[Loader], int]:
    """The coordinates, their type, a loader for each partition, and the number of title rows.

    `partitions(points, dimensions)` splits a .npy file, which can be cut anywhere. With `gaps`,
    a missing value is NaN, and no fault.
    """
    tables = [_describe(path, hints, choice.wanted) for path in files]
    first = tables[0]
    if first.fields:
        columns = choose_fields(first.path, first.fields, choice, partial(_first_rows, files))
    else:
        numeric = [dtype is not None for dtype in first.dtypes]
        columns = choose_columns(first.path, first.names if first.named else None, numeric, choice)
    positions = {table.path: _positions(table, columns, first.path) for table in tables}
    single = all(t.dtypes[i] is np.float32 for t in tables for i in positions[t.path])
    dtype = np.float32 if single else np.float64
    titles = sum(table.layout.titles for table in tables if table.layout)
    loaders = _loaders(tables, positions, dtype, columns.lengths, partitions, gaps)
    return columns, dtype, list(loaders), titles


def row_labels(path: str, hints: Hints, wanted: Sequence[str] | None) -> list[str | None]:
    """One for each point: the text in the first column that is not numeric, if there is one."""
    table = _describe(path, hints, wanted)
    if not table.names:
        return [None] * table.length
    from dryas.formats import csv_blocks

    labels = [f.is_label or not f.dtype for f in table.fields] or [not t for t in table.dtypes]
    at = labels.index(True) if any(labels) else 0
    if table.layout is None:
        from dryas.formats import parquet

        parts, read, _ = parquet.plan([path], None)
        batches = (batch for part in parts for batch in read.only([table.names[at]])(part))
    else:
        batches = csv_blocks.parse(table.layout, Piece(path), {at: pa.string()})
    if not any(labels):
        return [None] * sum(map(len, batches))
    return [str(label).strip() for batch in batches for label in batch.column(0).to_pylist()]


def _first_rows(files: Sequence[str]) -> Any:
    from dryas.formats import parquet

    for path in files:
        parts, read, _ = parquet.plan([path], None)
        for batch in filter(len, chain.from_iterable(map(read, parts))):
            return batch
    raise InputError(f"{files[0]} has no rows; give a file with a point in each")


def coordinate_type(dtype: np.dtype[Any]) -> type | None:
    if dtype.kind not in "biuf":
        return None
    return np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64


def as_points(rows: NDArray[Any], positions: Sequence[int], dtype: type) -> NDArray[Any]:
    """These columns as an aligned (n, d) array in C order; a copy only where that needs one."""
    rows = rows.reshape(len(rows), -1)
    if list(positions) != list(range(rows.shape[1])):
        rows = rows[:, list(positions)]
    return np.require(rows, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])


def refuse_non_finite(points: NDArray[Any], where: str, first_row: int) -> NDArray[Any]:
    if not np.isfinite(points).all():
        row, column = np.argwhere(~np.isfinite(points))[0]
        value = "infinite" if np.isinf(points[row, column]) else "NaN or missing"
        raise InputError(
            f"{where}, row {first_row + row} (counting from 0): a coordinate is {value}; "
            f"fill it in, or {REMOVE_THE_ROW}"
        )
    return points


def format_of(path: str) -> str:
    return {".npy": "npy", ".parquet": "parquet", ".pq": "parquet"}.get(suffix_of(path), "text")


def _describe(path: str, hints: Hints, wanted: Sequence[str] | None) -> _Table:
    if format_of(path) == "npy":
        shape, _, dtype, _ = npy.read_header(path)
        if len(shape) > 2 or not all(shape) or coordinate_type(dtype) is None:
            raise InputError(f"{path} holds {dtype} of shape {shape}; save numbers, a row a point")
        return _Table(path, (), False, [coordinate_type(dtype)] * (*shape, 1)[1], length=shape[0])
    if format_of(path) == "parquet":
        from dryas.formats.parquet import read_schema

        fields = point_tables.fields_of(schema := read_schema(path))
        return _Table(path, tuple(schema.names), True, [f.dtype for f in fields], fields=fields)
    layout, numeric = point_text.describe(path, hints, are_chosen=wanted is not None)
    dtypes = [np.float64 if is_numeric else None for is_numeric in numeric]
    return _Table(path, layout.names, layout.has_header, dtypes, layout)


def _positions(table: _Table, columns: Columns, first_path: str) -> tuple[int, ...]:
    """Files with headers are matched by name, and the others by position."""
    if table.named and columns.named:
        names = (columns.names[position] for position in columns.chosen)
        positions = tuple(find_column(table.path, table.names, name) for name in names)
    elif len(table.dtypes) == len(columns.names):
        positions = columns.chosen
    else:
        raise InputError(
            f"{table.path} has {len(table.dtypes)} columns, but {first_path} has "
            f"{len(columns.names)}; give files with the same columns"
        )
    for position, length in zip_longest(positions, columns.lengths):
        is_list = bool(table.fields) and table.fields[position].is_list
        if (table.dtypes[position] is None and table.layout is None) or is_list != bool(length):
            held = "lists of numbers" if length else "numbers"
            name = table.names[position] if table.names else position + 1
            raise InputError(f"{table.path}: {name!r} is not a column of {held}")
    return positions


def _loaders(
    tables: list[_Table],
    positions: dict[str, Any],
    dtype: type,
    lengths: Sequence[int | None],
    partitions: Partitions,
    gaps: bool,
) -> Iterator[Loader]:
    for kind, run in groupby(tables, lambda table: format_of(table.path)):
        if kind == "text":
            from dryas.formats.csv_cuts import between_rows, byte_split

            layouts = [table.layout for table in run if table.layout]
            split = byte_split(layouts, None, _PIECE_BYTES)
            survey = _in_tasks if split.count > _FEW_PIECES else None
            for pieces in between_rows(layouts, split, survey):
                yield partial(point_text.load, pieces, positions, gaps)
        elif kind == "parquet":
            from dryas.formats import parquet

            for table in run:
                parts, read, _ = parquet.plan([table.path], None)
                for groups in parts:
                    yield partial(
                        _load_parquet, groups, read, positions[table.path], dtype, lengths, gaps
                    )
        else:
            for path, rows in ((table.path, table.length) for table in run):
                count = partitions(rows, len(positions[path]))
                spans = [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]
                for part in chain.from_iterable(npy.split([path], [rows], spans)):
                    yield partial(_load_npy, part, positions[path], dtype, gaps)


def _in_tasks(
    name: str, look: Callable[[Any], Any], items: Sequence[Any], in_python: bool = False
) -> Iterator[Any]:
    query = dryas.from_iterable(items)
    return iter(query.map_partitions(partial(map, look), releases_gil=not in_python).collect())


def _load_npy(
    part: npy.Slice, positions: Sequence[int], dtype: type, gaps: bool
) -> Iterator[NDArray[Any]]:
    for rows in npy.read_slices([part]):
        points = as_points(rows, positions, dtype)
        yield points if gaps else refuse_non_finite(points, part.path, part.start)


def _load_parquet(
    groups: list[Any],
    read: Any,
    positions: Sequence[int],
    dtype: type,
    lengths: Sequence[int | None],
    gaps: bool,
) -> Iterator[NDArray[Any]]:
    for group in groups:
        row = group.first_row
        for batch in read([group]):
            points = table_as_points(batch, positions, dtype, lengths, group.path)
            yield points if gaps else refuse_non_finite(points, group.path, row)
            row += len(batch)
