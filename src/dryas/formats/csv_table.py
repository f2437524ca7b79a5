"""Delimited text as Arrow batches, with one type for the whole of each column."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dryas.errors import InputError
from dryas.formats import csv_blocks
from dryas.formats.csv_layout import NUMBER_NULLS, Hints, Layout, sniff
from dryas.formats.files import Piece

_TYPES = (int, float, bool, str)  # in the order that they are tried
_DIGITS = re.compile(r"^([+-]?)[1-9]\d{0,17}(?!\d)|(?<=[.,])\d+", re.ASCII)
_CODE = {int: r"^[+-]?0.", float: r"^[+-]?(0\d|\d{19,}$)"}


@dataclass(frozen=True)
class _Column:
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


def plan(
    files: Sequence[str],
    hints: Hints,
    types: Mapping[str, type],
    nulls: Sequence[str] | None,
    partitions: int | None,
) -> tuple[list[csv_blocks.Part], Callable[[csv_blocks.Part], Iterator[Any]]]:
    """Each partition's pieces, and the function that reads them."""
    layouts = [layout for path in files if (layout := sniff(path, hints)[0]) is not None]
    if not layouts:
        return [[] for _ in range(partitions or 1)], partial(_read, columns=[])
    first = layouts[0]
    for layout in layouts:
        if sorted(layout.names) != sorted(first.names):
            raise InputError(
                f"{layout.path} has the columns {list(layout.names)}, but {first.path} has "
                f"{list(first.names)}; read them separately"
            )
    for name, declared in types.items():
        if name not in first.names:
            raise InputError(f"types= names {name!r}, but {first.path} has {list(first.names)}")
        if declared not in _TYPES:
            raise InputError(f"the type of {name!r} must be int, float, bool or str: {declared!r}")
    samples = _first_blocks(layouts)
    columns = [
        _Column(name, types[name], nulls, True) if name in types else _infer(name, nulls, samples)
        for name in first.names
    ]
    return csv_blocks.split(layouts, partitions), partial(_read, columns=columns)


def _first_blocks(layouts: list[Layout]) -> list[tuple[Layout, Any]]:
    """The start of each of the first few files, as text. Faults are left for the tasks to find."""
    samples, budget = [], 4 << 20
    for layout in layouts[:16]:
        blocks = csv_blocks.parse(layout, Piece(layout.path), _all_text(layout))
        with closing(blocks), suppress(pa.ArrowInvalid, StopIteration):
            samples.append((layout, next(blocks)))
        if (budget := budget - os.path.getsize(layout.path)) <= 0:
            break
    return samples


def _infer(name: str, nulls: Sequence[str] | None, samples: list[tuple[Layout, Any]]) -> _Column:
    for candidate in _TYPES[:-1]:
        column = _Column(name, candidate, nulls)
        with suppress(pa.ArrowInvalid):
            converted = [
                column.convert(table.column(layout.names.index(name)), layout)
                for layout, table in samples
            ]
            if any(values.null_count < len(values) for values in converted):
                return column
    return _Column(name, str, nulls)


def _read(part: csv_blocks.Part, columns: list[_Column]) -> Iterator[Any]:
    for layout, piece in part:
        positions = [layout.names.index(column.name) for column in columns]
        try:
            for table in csv_blocks.parse(layout, piece, _all_text(layout)):
                converted = {
                    column.name: column.convert(table.column(position), layout)
                    for column, position in zip(columns, positions, strict=True)
                }
                yield from pa.table(converted).to_batches()
        except pa.ArrowInvalid as error:
            complain = partial(_complain, layout, list(zip(columns, positions, strict=True)), set())
            raise csv_blocks.locate_fault(layout, complain, error) from None


def _complain(
    layout: Layout, columns: list[tuple[_Column, int]], good: set[Any], cells: list[str]
) -> str | None:
    for column, position in columns:
        cell = cells[position]
        shape = (
            position,
            _DIGITS.sub(r"\g<1>1", cell),
        )  # asking Arrow is slow; like cells fare alike
        if column.type is not str and shape not in good:
            try:
                column.convert(pa.array([cell]), layout)
            except pa.ArrowInvalid:
                wider = (
                    "float"
                    if column.type is int and not cell.isdigit() and layout.is_number(cell)
                    else "str"
                )
                return (
                    f"{cell[:80]!r} does not fit the {column.type.__name__} column "
                    f"{column.name!r}; correct it, or pass types={{{column.name!r}: {wider}}}"
                )
            good.add(shape)
    return None


def _all_text(layout: Layout) -> dict[int, Any]:
    return dict.fromkeys(range(len(layout.names)), pa.string())


def _refuse(matches: Any) -> None:
    if pc.any(matches).as_py():
        raise pa.ArrowInvalid("a value does not fit its column")
