"""Points from files of any format: batches of rows of finite floats."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, zip_longest
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps import point_tables, point_text
from dryas.apps.point_tables import Field, table_as_points
from dryas.columns.arrow import pa
from dryas.errors import InputError, warn
from dryas.formats import npy
from dryas.formats.csv_cells import resemble_numbers
from dryas.formats.csv_layout import Hints, Layout
from dryas.formats.files import Piece, suffix_of
from dryas.formats.names import listed, numbered

Loader: TypeAlias = Callable[[], Iterator[NDArray[Any]]]
Partitions: TypeAlias = Callable[[int, int], int]

_PIECE_BYTES = 4 << 20
_FEW_PIECES = 8  # whose cuts the driver places itself


@dataclass(frozen=True)
class Columns:
    """Which of a table's columns are the coordinates."""

    names: tuple[str, ...]  # of all the columns
    named: bool  # or else they are column1, column2, …
    chosen: tuple[int, ...]
    left_out: tuple[str, ...] = ()  # not asked for and not numeric
    lengths: tuple[int | None, ...] = ()  # of each chosen column's lists, if any holds lists

    @property
    def chosen_names(self) -> tuple[str, ...]:
        """One for each coordinate."""
        names: list[str] = []
        for position, length in zip_longest(self.chosen, self.lengths):
            name = self.names[position]
            names += [name] if length is None else (f"{name}[{at}]" for at in range(length))
        return tuple(names)


class _Table(NamedTuple):
    path: str
    names: tuple[str, ...]
    named: bool
    dtypes: Sequence[type | None]  # of each column as a coordinate; None if it is not numeric
    layout: Layout | None = None  # of text
    length: int = 0  # of a .npy file
    fields: Sequence[Field] = ()  # of Parquet


def plan(
    files: Sequence[str], wanted: Sequence[str] | None, hints: Hints, partitions: Partitions
) -> tuple[Columns, type, list[Loader], int]:
    """The coordinates, their type, a loader for each partition, and the number of title rows.

    `partitions(points, dimensions)` splits a .npy file, which can be cut anywhere.
    """
    tables = [_describe(path, hints, wanted) for path in files]
    first = tables[0]
    if first.fields:
        columns = choose_fields(first.path, first.fields, wanted, partial(_first_rows, files))
    else:
        numeric = [dtype is not None for dtype in first.dtypes]
        columns = choose_columns(first.path, first.names if first.named else None, numeric, wanted)
    positions = {table.path: _positions(table, columns, first.path) for table in tables}
    single = all(t.dtypes[i] is np.float32 for t in tables for i in positions[t.path])
    dtype = np.float32 if single else np.float64
    titles = sum(table.layout.titles for table in tables if table.layout)
    loaders = _loaders(tables, positions, dtype, columns.lengths, partitions)
    return columns, dtype, list(loaders), titles


def row_labels(path: str, hints: Hints, wanted: Sequence[str] | None) -> list[str | None]:
    """One for each point: the text in the first column that is not numeric, if there is one."""
    table = _describe(path, hints, wanted)
    if not table.names:
        return [None] * table.length
    from dryas.formats import csv_blocks, parquet

    labels = [f.is_label or not f.dtype for f in table.fields] or [not t for t in table.dtypes]
    at = labels.index(True) if any(labels) else 0
    if table.layout is None:
        parts, read, _ = parquet.plan([path], None)
        batches = (batch for part in parts for batch in read.only([table.names[at]])(part))
    else:
        batches = csv_blocks.parse(table.layout, Piece(path), {at: pa.string()})
    if not any(labels):
        return [None] * sum(map(len, batches))
    return [str(label).strip() for batch in batches for label in batch.column(0).to_pylist()]


def choose_columns(
    where: str, names: Sequence[str] | None, numeric: Sequence[bool], wanted: Sequence[str] | None
) -> Columns:
    """The wanted columns, by name or by position from 1; by default, all the numeric ones."""
    all_names = tuple(names or numbered(len(numeric)))
    if wanted is not None:
        chosen = tuple(_find_column(where, all_names, name) for name in wanted)
        if not chosen or len(set(chosen)) < len(chosen):
            raise InputError(f"columns must name one or more columns, each once: {list(wanted)}")
        return Columns(all_names, names is not None, chosen)
    chosen = tuple(position for position, is_numeric in enumerate(numeric) if is_numeric)
    if not chosen:
        raise InputError(f"{where} has no column of numbers; check its separators and its header")
    left_out = tuple(name for name, kept in zip(all_names, numeric, strict=True) if not kept)
    return Columns(all_names, names is not None, chosen, left_out)


def choose_fields(
    where: str, fields: Sequence[Field], wanted: Sequence[str] | None, head: Callable[[], Any]
) -> Columns:
    """As `choose_columns`, where some may hold lists. `head` gives a batch of the first rows."""
    usual = point_tables.usual_choice(where, fields) if wanted is None else []
    columns = choose_columns(where, [field.name for field in fields], usual, wanted)
    chosen = [fields[position] for position in columns.chosen]
    if odd := [field.name for field in chosen if field.dtype is None]:
        raise InputError(f"{where}: {odd[0]!r} is not a column of numbers")
    if wanted is None and (others := [f.name for f in fields if not (f.dtype or f.is_label)]):
        _warn_of_numbers_as_text(where, others, head())
    if not any(field.is_list for field in chosen):
        return columns
    measure = partial(point_tables.list_length, head(), where=where)
    return replace(columns, lengths=tuple(measure(f.name) if f.is_list else None for f in chosen))


def _warn_of_numbers_as_text(where: str, names: list[str], batch: Any) -> None:
    for name in names:
        if "string" not in str(batch.column(name).type):
            continue
        cells = batch.column(name)[:100].drop_null().to_pylist()
        if resemble_numbers([cell for cell in cells if isinstance(cell, str)]):
            warn(
                f"{where}: {name!r} is left out, since it holds its numbers as text; convert it, "
                "or choose --columns"
            )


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
            "fill it in, or remove the row"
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


def _find_column(where: str, names: Sequence[str], name: str) -> int:
    if not isinstance(name, str):
        raise InputError(f"columns are named by text, such as 'x' or 'column1', not by {name!r}")
    if name in names:
        return names.index(name)
    alike = [i for i, each in enumerate(names) if each.casefold() == name.strip().casefold()]
    if len(alike) == 1:
        return alike[0]
    if name.strip().isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    raise InputError(f"{where} has no column {name!r}; choose from {listed(names, 30)}")


def _positions(table: _Table, columns: Columns, first_path: str) -> tuple[int, ...]:
    """Files with headers are matched by name, and the others by position."""
    if table.named and columns.named:
        names = (columns.names[position] for position in columns.chosen)
        positions = tuple(_find_column(table.path, table.names, name) for name in names)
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
) -> Iterator[Loader]:
    for kind, run in groupby(tables, lambda table: format_of(table.path)):
        if kind == "text":
            from dryas.formats.csv_cuts import between_rows, byte_split

            layouts = [table.layout for table in run if table.layout]
            split = byte_split(layouts, None, _PIECE_BYTES)
            survey = _in_tasks if split.count > _FEW_PIECES else None
            for pieces in between_rows(layouts, split, survey):
                yield partial(point_text.load, pieces, positions)
        elif kind == "parquet":
            from dryas.formats import parquet

            for table in run:
                parts, read, _ = parquet.plan([table.path], None)
                for groups in parts:
                    yield partial(
                        _load_parquet, groups, read, positions[table.path], dtype, lengths
                    )
        else:
            for path, rows in ((table.path, table.length) for table in run):
                count = partitions(rows, len(positions[path]))
                spans = [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]
                for part in chain.from_iterable(npy.split([path], [rows], spans)):
                    yield partial(_load_npy, part, positions[path], dtype)


def _in_tasks(
    name: str, look: Callable[[Any], Any], items: Sequence[Any], in_python: bool = False
) -> Iterator[Any]:
    query = dryas.from_iterable(items)
    return iter(query.map_partitions(partial(map, look), releases_gil=not in_python).collect())


def _load_npy(part: npy.Slice, positions: Sequence[int], dtype: type) -> Iterator[NDArray[Any]]:
    for rows in npy.read_slices([part]):
        yield refuse_non_finite(as_points(rows, positions, dtype), part.path, part.start)


def _load_parquet(
    groups: list[Any],
    read: Any,
    positions: Sequence[int],
    dtype: type,
    lengths: Sequence[int | None],
) -> Iterator[NDArray[Any]]:
    for group in groups:
        row = group.first_row
        for batch in read([group]):
            points = table_as_points(batch, positions, dtype, lengths, group.path)
            yield refuse_non_finite(points, group.path, row)
            row += len(batch)
