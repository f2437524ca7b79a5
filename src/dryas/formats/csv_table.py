"""Delimited text as Arrow batches, with one type for the whole of each column."""

import datetime as dt
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import compress, islice
from typing import Any, NamedTuple, Self, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from dryas.errors import InputError, warn
from dryas.formats import csv_blocks
from dryas.formats.csv_cells import DRESSED_NUMBER, NUMBER_NULLS, looks_numeric
from dryas.formats.csv_layout import Hints, Layout, sniff, total_row
from dryas.formats.csv_types import Converter
from dryas.formats.files import Piece, size_of
from dryas.formats.signatures import BY_SUFFIX, TEXT, refuse_other_formats
from dryas.formats.surveys import Survey
from dryas.formats.table import SCALAR_TYPES, RecordClass, TableReader, columns_in
from dryas.formats.text import blocks_at_once
from dryas.formats.times import has_zone

Cells: TypeAlias = list[tuple[Any, Layout]]  # of one column, as text, from one file or more

_INFERRED = (int, float, bool)  # in the order that they are tried
_DIGITS = re.compile(r"^([+-]?)[1-9]\d{0,17}(?!\d)|(?<=[.,])\d+", re.ASCII)
_MOST_BLOCKS = 8  # of 4 MB, in which a blank column's first value is looked for


class _File(NamedTuple):
    layout: Layout
    blank: frozenset[str]  # the columns without a value in its first rows


@dataclass(frozen=True, kw_only=True)
class CsvReader(TableReader):
    converters: dict[str, Converter]

    def only(self, names: Sequence[str]) -> Self:
        return super().only(names or self.readable)  # so that even a count checks the values

    def batches(self, part: csv_blocks.Pieces) -> Iterator[Any]:
        for layout, piece in part:
            positions = _positions(layout)
            columns = [(self.converters[n], positions[n]) for n in self.schema.names]
            as_text = {position: pa.string() for _, position in columns}
            with csv_blocks.locating_faults(layout, partial(_complain, layout, columns, set())):
                for table in csv_blocks.parse(layout, piece, as_text, blocks_at_once(len(columns))):
                    converted = [c.convert(table.column(str(at)), layout) for c, at in columns]
                    yield from pa.table(converted, schema=self.schema).to_batches()


def plan(
    paths: Sequence[str],
    hints: Hints,
    types: Mapping[str, type],
    nulls: Sequence[str] | None,
    record: type | None,
    survey: Survey,
) -> tuple[list[Layout], CsvReader]:
    """The layouts of the files that are not empty, and the reader of their pieces."""
    found = survey("read_csv: find layouts", partial(_look_at, hints), paths, in_python=True)
    if not (files := list(filter(None, found))):
        return [], CsvReader(schema=pa.schema([]), converters={})
    layouts, first = [file.layout for file in files], files[0].layout
    names, unreadable = columns_in((layout.path, layout.names) for layout in layouts)
    if len(unreadable) == len(names):
        other = next(layout for layout in layouts if {*layout.names} != {*first.names})
        raise InputError(
            f"{other.path} has the columns {list(other.names)}, but {first.path} has "
            f"{list(first.names)}; read them separately, or pass header=False if they have none"
        )
    if unreadable and not first.has_header:  # positions would match columns by chance
        raise InputError(
            f"{next(iter(unreadable.values())).partition(';')[0]}; read them separately"
        )
    if record is not None:
        types = {**RecordClass.matching(record, names, first.path).types, **types}
    _check_types(types, names, first.path)
    unknown = [name for name in names if types.get(name, dt.datetime) is dt.datetime]
    samples = _samples(files, [name for name in unknown if name not in unreadable])
    converters = {name: _converter(name, types.get(name), nulls, samples[name]) for name in names}
    schema = pa.schema((name, each.arrow_type) for name, each in converters.items())
    reader = CsvReader(schema=schema, converters=converters, unreadable=unreadable)
    return layouts, reader.typed(record, first.path)


def _positions(layout: Layout) -> dict[str, int]:
    return {name: position for position, name in enumerate(layout.names)}


def _look_at(hints: Hints, path: str) -> _File | None:
    is_meant = hints.delimiter or hints.comment or hints.skip
    refuse_other_formats(path, "CSV", [*TEXT, *BY_SUFFIX.values()] if is_meant else ())
    layout, sample = sniff(path, hints)
    if layout is None:
        return None
    if sample and (last := total_row(layout, sample)):
        warn(
            f"{path}: its last line looks like totals ({last[:40]!r}), and is read as a row; "
            "remove it if it is not one"
        )
    columns = zip(*(cells for _, cells in sample), strict=False)
    filled = compress(layout.names, (not set(each).issubset(NUMBER_NULLS) for each in columns))
    return _File(layout, frozenset(layout.names).difference(filled))


def _check_types(types: Mapping[str, type], names: list[str], path: str) -> None:
    known = set(names)
    for name, declared in types.items():
        if name not in known:
            raise InputError(f"types= names {name!r}, but {path} has {names}")
        if declared not in SCALAR_TYPES:
            raise InputError(
                f"the type of {name!r} must be int, float, bool, str, date or datetime, "
                f"not {declared!r}"
            )


def _samples(files: list[_File], names: list[str]) -> dict[str, Cells]:
    """The start of each of the first few files, and more for the columns that are blank there."""
    samples: dict[str, Cells] = defaultdict(list)
    if not names:
        return samples

    def add(layout: Layout, wanted: list[str], blocks: int) -> None:
        positions = _positions(layout)
        tables = csv_blocks.parse(
            layout, Piece(layout.path), {positions[n]: pa.string() for n in wanted}
        )
        with closing(tables), suppress(pa.ArrowInvalid):  # faults are left for the tasks to find
            for table in islice(tables, blocks):
                for name, cells in zip(wanted, table.columns, strict=True):
                    samples[name].append((cells, layout))

    for layout in _first_few(file.layout for file in files):
        add(layout, names, 1)
    blank = [n for n in names if n and n in files[0].blank and _first_value(samples[n]) is None]
    holders = defaultdict(list)
    for name in blank:
        for layout in _first_few(file.layout for file in files if name not in file.blank):
            holders[layout].append(name)
    for layout, wanted in holders.items():
        add(layout, wanted, 1)
    if blank := [name for name in blank if _first_value(samples[name]) is None]:
        add(files[0].layout, blank, _MOST_BLOCKS)
    return samples


def _first_few(layouts: Iterable[Layout]) -> Iterator[Layout]:
    budget = 4 << 20
    for layout in islice(layouts, 16):
        yield layout
        if (budget := budget - size_of(layout.path)) <= 0:
            return


def _first_value(sample: Cells) -> str | None:
    values = (cell.strip() for cells, _ in sample for cell in cells.unique()[:20].to_pylist())
    return next((value for value in values if value not in NUMBER_NULLS), None)


def _converter(
    name: str, declared: type | None, nulls: Sequence[str] | None, sample: Cells
) -> Converter:
    if declared is not None:
        is_zoned = declared is dt.datetime and has_zone(_first_value(sample))
        return Converter(name, declared, nulls, True, is_zoned)
    for candidate in _INFERRED:
        converter = Converter(name, candidate, nulls)
        with suppress(pa.ArrowInvalid):
            converted = [converter.convert(cells, layout) for cells, layout in sample]
            if any(values.null_count < len(values) for values in converted):
                return converter
            return Converter(name, str, nulls, was_blank=bool(sample))
    _warn_if_nearly_numbers(name, sample)
    if pc.all(pc.starts_with(sample[0][0], " ")).as_py():
        warn(
            f"{sample[0][1].path}: the values of {name!r} start with a space, which is kept; strip "
            f"them, or pass types={{{name!r}: str}}"
        )
    return Converter(name, str, nulls)


def _warn_if_nearly_numbers(name: str, sample: Cells) -> None:
    def present() -> Iterator[tuple[str, Layout]]:
        for cells, layout in sample:
            for start in range(0, len(cells), 100):
                values = (cell.strip() for cell in cells[start : start + 100].to_pylist())
                yield from ((value, layout) for value in values if value not in NUMBER_NULLS)

    start = [cell for cell, _ in islice(present(), 100)]
    numbers = [cell for cell in start if looks_numeric(cell) or DRESSED_NUMBER.fullmatch(cell)]
    if 3 * len(numbers) < 2 * len(start):
        return
    for cell, layout in present():
        if not layout.is_number(cell):
            or_skip = ", or skip= if that is the header" if cell == start[0] else ""
            warn(
                f"{layout.path}: the column {name!r} is read as text, since {cell[:40]!r} is not "
                f"a plain number; correct it, add it to nulls=, or pass types={{{name!r}: str}}"
                + or_skip
            )
            return


def _complain(
    layout: Layout, columns: list[tuple[Converter, int]], good: set[Any], cells: list[str]
) -> str | None:
    for column, position in columns:
        cell = cells[position]
        # Asking Arrow is slow, and like numbers fare alike.
        shape = position, cell if issubclass(column.type, dt.date) else _DIGITS.sub(r"\g<1>1", cell)
        if column.type is not str and shape not in good:
            try:
                column.convert(pa.chunked_array([[cell]]), layout)
            except pa.ArrowInvalid:
                return column.misfit(cell, layout)
            good.add(shape)
    return None
