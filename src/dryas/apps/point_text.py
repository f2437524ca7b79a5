"""Points in delimited text: which columns hold numbers, and their values."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import isfinite
from typing import Any

import numpy as np

from dryas.apps.point_tables import MISSING, REMOVE_THE_ROW, names_rows, table_as_points
from dryas.columns.arrow import pa
from dryas.errors import InputError, warn
from dryas.formats.csv_cells import (
    DRESSED_NUMBER,
    NUMBER_NULLS,
    as_float,
    count_up,
    mostly_numeric,
    resemble_numbers,
)
from dryas.formats.csv_dialect import Line
from dryas.formats.csv_layout import Hints, Layout, sniff, total_row
from dryas.formats.files import Piece
from dryas.formats.signatures import refuse_other_formats

COMMENT = "# "  # without the space it may be a label, such as #7


def describe(path: str, hints: Hints, *, are_chosen: bool) -> tuple[Layout, list[bool]]:
    """With whether each column holds numbers. Doubts pass if the user has chosen the columns."""
    refuse_other_formats(path, "CSV, .parquet or .npy, with a point in each row")
    layout, sample = sniff(path, hints._replace(comment=COMMENT))
    if layout is None or not sample:
        raise InputError(f"{path} has no rows of data; give a file with a point on each line")
    columns = list(zip(*(cells for _, cells in sample if len(cells) == layout.width), strict=True))
    numeric = [
        not names_rows(position, name) and mostly_numeric(cells)
        for position, (name, cells) in enumerate(zip(layout.names, columns, strict=False))
    ]
    if not are_chosen:
        _raise_doubts(layout, sample, numeric)
    return layout, numeric


def _raise_doubts(layout: Layout, sample: list[Line], numeric: list[bool]) -> None:
    path = layout.path
    if last := total_row(layout, sample):
        raise InputError(
            f"{path}: its last line looks like totals, not a point ({last[:40]!r}); "
            "remove it, or keep it by choosing --columns"
        )
    firsts = [cells[0] for _, cells in sample]
    ids = [int(cell) for cell in firsts if cell.isdecimal() and len(cell) < 20]
    are_ids = count_up(firsts) or (len(ids) == len(firsts) > 100 and ids == sorted(set(ids)))
    if sum(numeric) > 2 and numeric[0] and len(firsts) > 4 and are_ids:
        warn(f"{path}: {_column(layout, 0)} counts the rows, but is a coordinate; choose --columns")
    for position, name in enumerate(layout.names):
        if numeric[position] or names_rows(position, name):
            continue
        cells = {n: row[position] for n, row in sample if len(row) == layout.width}
        present = {number: cell for number, cell in cells.items() if cell not in NUMBER_NULLS}
        odd = next((item for item in present.items() if not layout.is_number(item[1])), None)
        if odd and all(map(DRESSED_NUMBER.fullmatch, present.values())):
            raise InputError(f"{path}, line {odd[0]}: {_complaint(layout, position, odd[1])}")
        if resemble_numbers(list(present.values())) or (name and layout.has_header and not present):
            cause = f"{odd[1][:40]!r} on line {odd[0]} is not a number" if odd else "it is blank"
            warn(
                f"{path}: {_column(layout, position)} is left out, since {cause}; correct it, or "
                "choose --columns"
            )


def load(pieces: list[tuple[Layout, Piece]], by_path: dict[str, Any], gaps: bool) -> Iterator[Any]:
    from dryas.formats import csv_blocks

    nulls = [*MISSING, *(f" {cell}" for cell in MISSING)] if gaps else []
    for layout, piece in pieces:
        positions = by_path[piece.path]
        types = dict.fromkeys(positions, pa.float64())
        with csv_blocks.locating_faults(layout, partial(_first_complaint, layout, positions, gaps)):
            for table in csv_blocks.parse(layout, piece, types, nulls=nulls):
                for batch in table.to_batches():
                    points = table_as_points(batch, range(len(positions)), np.float64)
                    if not (gaps or np.isfinite(points).all()):
                        raise pa.ArrowInvalid("a number is not finite")
                    yield points


def _first_complaint(
    layout: Layout, positions: Sequence[int], gaps: bool, cells: list[str]
) -> str | None:
    for position in positions:
        is_number = layout.is_number(cell := cells[position])
        if not (is_number or cell in MISSING if gaps else is_number and isfinite(as_float(cell))):
            return _complaint(layout, position, cell)
    return None


def _column(layout: Layout, position: int) -> str:
    return f"column {layout.names[position]!r}" if layout.has_header else f"column {position + 1}"


def _complaint(layout: Layout, position: int, cell: str) -> str:
    column = _column(layout, position)
    if cell in MISSING or layout.is_number(cell):
        return f"{column} is {cell or 'empty'}; fill in a finite number, or {REMOVE_THE_ROW}"
    if DRESSED_NUMBER.fullmatch(cell):
        return (
            f"{cell!r} in {column} is not a plain number; save numbers with one kind of decimal "
            "mark, and without units or thousands separators, or choose --columns"
        )
    return f"{cell[:80]!r} in {column} is not a number; correct it, or choose --columns"
