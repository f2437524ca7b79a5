"""Delimited text as Arrow batches, with one type for the whole of each column."""

import datetime as dt
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from dryas.errors import InputError, warn
from dryas.formats import csv_blocks
from dryas.formats.csv_layout import DRESSED_NUMBER, NUMBER_NULLS, Hints, Layout, sniff, total_row
from dryas.formats.files import Piece, size_of
from dryas.formats.surveys import Survey
from dryas.formats.table import SCALAR_TYPES, RecordClass, TableReader, arrow_type
from dryas.formats.text import blocks_at_once

_INFERRED = (int, float, bool)  # in the order that they are tried
_DIGITS = re.compile(r"^([+-]?)[1-9]\d{0,17}(?!\d)|(?<=[.,])\d+", re.ASCII)
_CODE = {int: r"^[+-]?0.", float: r"^[+-]?(0\d|\d{19,}$)"}
_DAY_OR_MONTH_FIRST = re.compile(r"\s*\d{1,2}[/-]\d{1,2}[/-]\d{2,4}\b")
_ZONED = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$")
# The spellings of a date that have only one meaning.
_DAYS = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d-%b-%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f")


@dataclass(frozen=True)
class _Converter:
    name: str
    type: type
    nulls: Sequence[str] | None
    declared: bool = False

    def convert(self, cells: Any, layout: Layout) -> Any:
        """Cells of text as this column's type. Raises `pyarrow.ArrowInvalid` if one is not."""
        if self.type is not str:
            cells = pc.ascii_trim_whitespace(cells)
        default = ("",) if self.type is str else NUMBER_NULLS
        nulls = pa.array(default if self.nulls is None else self.nulls, pa.string())
        if pc.any(missing := pc.is_in(cells, nulls)).as_py():
            cells = pc.if_else(missing, None, cells)
        if self.type is str:
            return cells
        if issubclass(self.type, dt.date):
            return _as_dates(cells.combine_chunks(), self.type)
        if self.type is bool:
            if not self.declared:
                _refuse(pc.invert(pc.match_substring_regex(cells, "(?i)^(true|false)$")))
            return cells.cast(pa.bool_())
        if not self.declared:  # 007 is a code, and a float would lose the end of a long one
            _refuse(pc.match_substring_regex(cells, _CODE[self.type]))
        if self.type is int:
            return pc.ascii_ltrim(cells, "+").cast(pa.int64())
        if layout.decimal == ",":
            _refuse(pc.match_substring(cells, "."))
            cells = pc.replace_substring(cells, ",", ".")
        return cells.cast(pa.float64())

    def misfit(self, cell: str, layout: Layout) -> str:
        """What to say of a cell that `convert` has refused."""
        if issubclass(self.type, dt.date) and _DAY_OR_MONTH_FIRST.match(cell):
            return (
                f"{cell[:80]!r} in {self.name!r} is spelt with the day first in some countries "
                "and the month first in others; save dates as 2024-12-31"
            )
        if issubclass(self.type, dt.date) and _ZONED.search(cell):
            return (
                f"{cell[:80]!r} in {self.name!r} has a time zone, which would be lost; read the "
                "column as str, and use datetime.fromisoformat"
            )
        is_float = self.type is int and not cell.isdigit() and layout.is_number(cell)
        widen = f"pass types={{{self.name!r}: {'float' if is_float else 'str'}}}"
        return (
            f"{cell[:80]!r} does not fit the {self.type.__name__} column {self.name!r}; "
            f"correct it, or {'remove the row' if self.declared else widen}"
        )


def _as_dates(cells: Any, cls: type) -> Any:
    """Raises `pyarrow.ArrowInvalid` if a cell is not a `date`, or a `datetime` without a zone."""
    with suppress(pa.ArrowInvalid):
        return cells.cast(arrow_type(cls))
    spellings = cells.dictionary_encode()
    values = [_parse_date(text, cls) for text in spellings.dictionary.to_pylist()]
    return pa.array(values, arrow_type(cls)).take(spellings.indices)


def _parse_date(text: str, cls: type) -> dt.date:
    for spelling in (day + time for time in _TIMES for day in _DAYS):
        with suppress(ValueError):
            moment = dt.datetime.strptime(text, spelling)
            if cls is dt.datetime or moment.time() == dt.time():
                return moment if cls is dt.datetime else moment.date()
    raise pa.ArrowInvalid(f"{text!r} is not a {cls.__name__}")


@dataclass(frozen=True, kw_only=True)
class CsvReader(TableReader):
    converters: dict[str, _Converter]

    def only(self, names: Sequence[str]) -> Self:
        return super().only(names) if names else self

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
    files: Sequence[str],
    hints: Hints,
    types: Mapping[str, type],
    nulls: Sequence[str] | None,
    record: type | None,
    survey: Survey,
) -> tuple[list[Layout], CsvReader]:
    """The layouts of the files that are not empty, and the reader of their pieces."""
    found = survey("read_csv: find layouts", partial(_layout, hints), files, in_python=True)
    layouts = list(filter(None, found))
    if not layouts:
        return [], CsvReader(schema=pa.schema([]), converters={})
    first = layouts[0]
    for layout in layouts:
        if sorted(layout.names) != sorted(first.names):
            raise InputError(
                f"{layout.path} has the columns {list(layout.names)}, but {first.path} has "
                f"{list(first.names)}; read them separately"
            )
    if record is not None:
        types = {**RecordClass.matching(record, first.names, first.path).types, **types}
    known = set(first.names)
    for name, declared in types.items():
        if name not in known:
            raise InputError(f"types= names {name!r}, but {first.path} has {list(first.names)}")
        if declared not in SCALAR_TYPES:
            raise InputError(
                f"the type of {name!r} must be int, float, bool, str, date or datetime, "
                f"not {declared!r}"
            )
    samples = _first_blocks(layouts)
    columns = {
        name: _Converter(name, types[name], nulls, True)
        if name in types
        else _infer(name, nulls, samples)
        for name in first.names
    }
    schema = pa.schema((name, arrow_type(column.type)) for name, column in columns.items())
    return layouts, CsvReader(schema=schema, converters=columns).typed(record, first.path)


def _positions(layout: Layout) -> dict[str, int]:
    return {name: position for position, name in enumerate(layout.names)}


def _layout(hints: Hints, path: str) -> Layout | None:
    layout, sample = sniff(path, hints)
    if layout and sample and (last := total_row(layout, sample)):
        warn(
            f"{path}: its last line looks like totals ({last[:40]!r}), and is read as a row; "
            "remove it if it is not one"
        )
    return layout


def _first_blocks(layouts: list[Layout]) -> list[tuple[Layout, Any]]:
    """The start of each of the first few files, as text. Faults are left for the tasks to find."""
    samples, budget = [], 4 << 20
    for layout in layouts[:16]:
        as_text = dict.fromkeys(range(len(layout.names)), pa.string())
        blocks = csv_blocks.parse(layout, Piece(layout.path), as_text)
        with closing(blocks), suppress(pa.ArrowInvalid, StopIteration):
            samples.append((layout, next(blocks).rename_columns(list(layout.names))))
        if (budget := budget - size_of(layout.path)) <= 0:
            break
    return samples


def _infer(name: str, nulls: Sequence[str] | None, samples: list[tuple[Layout, Any]]) -> _Converter:
    columns = [(table.column(name), layout) for layout, table in samples]
    for candidate in _INFERRED:
        converter = _Converter(name, candidate, nulls)
        with suppress(pa.ArrowInvalid):
            converted = [converter.convert(cells, layout) for cells, layout in columns]
            if any(values.null_count < len(values) for values in converted):
                return converter
    for cells, layout in columns[:1]:
        _warn_if_nearly_numbers(name, cells, layout)
        if pc.all(pc.starts_with(cells, " ")).as_py():
            warn(
                f"{layout.path}: the values of {name!r} start with a space, which is kept; strip "
                f"them, or pass types={{{name!r}: str}}"
            )
    return _Converter(name, str, nulls)


def _warn_if_nearly_numbers(name: str, cells: Any, layout: Layout) -> None:
    start = [cell.strip() for cell in cells[:100].to_pylist() if cell.strip() not in NUMBER_NULLS]
    if not start or 3 * sum(map(bool, map(DRESSED_NUMBER.fullmatch, start))) < 2 * len(start):
        return
    rest = (cell.strip() for cell in cells.to_pylist())
    if odd := next((c for c in rest if c not in NUMBER_NULLS and not layout.is_number(c)), None):
        warn(
            f"{layout.path}: the column {name!r} is read as text, since {odd[:40]!r} is not a "
            f"plain number; correct it, add it to nulls=, or pass types={{{name!r}: str}}"
        )


def _complain(
    layout: Layout, columns: list[tuple[_Converter, int]], good: set[Any], cells: list[str]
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


def _refuse(matches: Any) -> None:
    if pc.any(matches).as_py():
        raise pa.ArrowInvalid("a value does not fit its column")
