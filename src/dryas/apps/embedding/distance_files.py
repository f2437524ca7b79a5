"""Matrices of distances, as `dryas align` writes them: `.npy` with its ids, PHYLIP, CSV or TSV."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.apps.embedding import phylip
from dryas.apps.point_files import format_of
from dryas.apps.point_tables import table_as_points
from dryas.columns.arrow import pa
from dryas.errors import InputError
from dryas.formats import npy
from dryas.formats.csv_layout import LONGEST_ROW, Hints, looks_numeric, sniff
from dryas.formats.files import Piece, is_compressed, is_url, suffix_of
from dryas.formats.text import open_lines


class Matrix(NamedTuple):
    values: NDArray[Any]
    ids: list[str] | None = None  # of the rows
    column_ids: list[str] | None = None


def looks_like_distances(values: NDArray[Any]) -> bool:
    """Square, with a zero diagonal, and symmetric in its first rows."""
    if values.ndim != 2 or len(values) != values.shape[1] or values.dtype.kind not in "iuf":
        return False
    corner = values[:64, :64]
    is_hollow = np.abs(corner.diagonal()).max(initial=0) <= 1e-6 * np.nanmax(corner, initial=0)
    return len(values) > 1 and is_hollow and np.allclose(corner, corner.T, 1e-4, 0, equal_nan=True)


def is_matrix_file(path: str, hints: Hints) -> bool:
    if suffix_of(path) == ".npy":
        shape = npy.read_header(path).shape
        is_square = len(shape) == 2 and shape[0] == shape[1]
        return bool(_ids(path, ".ids.txt")) or (is_square and looks_like_distances(_array(path)))
    if format_of(path) == "parquet":
        return False
    if phylip.is_phylip(path, hints.encoding):
        return True
    layout, rows = sniff(path, hints._replace(header=False))
    if layout is None or len(rows) < 2:
        return False
    header, *rest = (row.cells for row in rows)
    if not header[0] and all(row[0] == name for row, name in zip(rest, header[1:], strict=False)):
        # pandas numbers the rows and the columns of any array so.
        return not header[1].isdigit() or all(
            row[i].strip("0.") == "" for i, row in enumerate(rest[: len(header) - 1], 1)
        )
    corner = [row.cells[: min(len(rows), 8)] for row in rows[: min(len(header), 8)]]
    is_numeric = all(looks_numeric(cell) and "," not in cell for row in corner for cell in row)
    is_whole = len(header) > 3 and len({len(row) for row in corner}) == 1
    return is_numeric and is_whole and looks_like_distances(np.array(corner, float))


def read_matrix(path: str, hints: Hints) -> Matrix:
    if suffix_of(path) == ".npy":
        ids = _ids(path, ".ids.txt")
        return Matrix(_array(path), ids, _ids(path, ".against.ids.txt") or ids)
    if phylip.is_phylip(path, hints.encoding):
        values, names = phylip.read(path, hints.encoding)
        return Matrix(values, names, names)
    return _table(path, hints)


def _array(path: str) -> NDArray[Any]:
    length = npy.read_header(path).shape[0]
    if is_url(path) or is_compressed(path):
        return next(npy.read_slices([npy.Slice(path, 0, length)]))
    return np.asarray(np.load(path, mmap_mode="r"))


def _ids(path: str, suffix: str) -> list[str] | None:
    beside = Path(path).with_suffix(suffix)
    if not beside.is_file():
        return None
    with open_lines(Piece(str(beside)), "utf-8", LONGEST_ROW) as lines:
        return list(lines)


def _table(path: str, hints: Hints) -> Matrix:
    from dryas.formats import csv_blocks

    _, rows = sniff(path, hints._replace(header=False))
    is_labelled = bool(rows) and not looks_numeric(rows[0].cells[0])
    layout, _ = sniff(path, hints._replace(header=is_labelled))
    if layout is None:
        raise InputError(f"{path} has no rows; give a matrix of distances")
    numbers = range(is_labelled, len(layout.names))
    types = {0: pa.string()} | dict.fromkeys(numbers, pa.float64())

    def complain(cells: list[str]) -> str | None:
        odd = (cell for cell in cells[is_labelled:] if not layout.is_number(cell))
        return next((f"{cell!r} is not a distance; correct it" for cell in odd), None)

    ids: list[str] = []
    parts = [np.empty((0, len(numbers)), np.float64)]
    with csv_blocks.locating_faults(layout, complain):
        for table in csv_blocks.parse(layout, Piece(path), types):
            ids += table.column(0).to_pylist() if is_labelled else []
            parts += (table_as_points(each, numbers, np.float64) for each in table.to_batches())
    return Matrix(np.concatenate(parts), *([ids, list(layout.names[1:])] if is_labelled else []))
