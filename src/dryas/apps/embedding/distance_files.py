"""Matrices of distances, as `dryas align` writes them: `.npy` with its ids, PHYLIP, CSV or TSV."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.apps.embedding import phylip
from dryas.apps.point_files import format_of, row_labels
from dryas.apps.point_tables import table_as_points
from dryas.apps.point_text import COMMENT
from dryas.columns.arrow import pa
from dryas.errors import InputError, warn
from dryas.formats import npy
from dryas.formats.csv_cells import as_float, count_up, looks_numeric
from dryas.formats.csv_choice import best_reading
from dryas.formats.csv_dialect import Line
from dryas.formats.csv_layout import LONGEST_ROW, Hints, Layout, first_lines, layout_of, total_row
from dryas.formats.files import Piece, is_compressed, is_url, suffix_of
from dryas.formats.signatures import refuse_other_formats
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
    layout, rows, is_labelled = _layout(path, hints)
    if layout is None or not rows:
        return False
    names, labels = list(layout.names[is_labelled:]), [cells[0] for cells in rows]
    if is_labelled and layout.has_header:
        if labels == names[: len(labels)] and not count_up(names):
            return True  # but pandas numbers the rows and the columns of any array so
        if not layout.names[0] and _columns_have_rows(path, hints, names, rows):
            return True
    if _starts_as_distances(layout, rows, is_labelled):
        return True
    headings = {name for name in layout.names if name and not looks_numeric(name)}
    if any(len(own) > 2 and own <= headings for own in map(set, zip(*rows, strict=False))):
        warn(
            f"{path} has rows named as its columns are, but is read as points; for distances, put "
            "the names first in each row, and for points pass --kind points"
        )
    return False


def _starts_as_distances(layout: Layout, rows: list[list[str]], is_labelled: bool) -> bool:
    names = layout.names[is_labelled:]
    corner = [cells[is_labelled : is_labelled + min(len(rows), 8)] for cells in rows[:8]]
    is_whole = len(rows) <= len(names) and all(len(cells) == layout.width for cells in rows)
    if not is_whole or not all(looks_numeric(cell) for row in corner for cell in row):
        return False
    values = np.array([list(map(as_float, row)) for row in corner])
    return (len(names) > 3 or (is_labelled and layout.has_header)) and looks_like_distances(values)


def _columns_have_rows(path: str, hints: Hints, names: list[str], rows: list[list[str]]) -> bool:
    """As when items are aligned against a sample of themselves. Numbers may match by chance."""
    by_label = {cells[0]: cells[1:] for cells in rows}
    if not all(map(looks_numeric, names)):
        return set(names) <= set(by_label) or set(names) <= set(row_labels(path, hints, names[:1]))
    shared = [at for at, name in enumerate(names) if len(by_label.get(name, ())) == len(names)][:8]
    block = [[by_label[names[i]][j] for j in shared] for i in shared]
    if len(shared) < min(len(names), 8) or not all(map(looks_numeric, chain(*block))):
        return False
    values = np.array([list(map(as_float, row)) for row in block])
    is_hollow = not np.median(values.diagonal()) and np.array_equal(values, values.T)
    is_of_pandas = names[0] == "0" and count_up(names)  # whose points may have a few zeros so
    return is_hollow and (not is_of_pandas or int(np.count_nonzero(values)) > len(values))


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


def _layout(path: str, hints: Hints) -> tuple[Layout | None, list[list[str]], bool]:
    """With the first rows, and whether they have labels. Either kind of name may be a number."""
    refuse_other_formats(path, "CSV, .parquet or .npy")
    sample, hints = first_lines(path, hints._replace(comment=COMMENT))
    reading = best_reading(sample, hints)
    if not reading.below:
        return None, [], False
    first, second = reading.first.cells, reading.below[0]
    has_corner = not looks_numeric(first[0]) and first[1:2] == second[:1]
    has_labels = not first[0] or not looks_numeric(second[0])
    is_labelled = reading.unnamed == "labels" or has_corner or has_labels
    has_header = hints.header
    if has_header is None:
        is_numbered = not is_labelled and count_up(first) and as_float(second[0]) == 0
        has_names = not first[0] or not all(map(looks_numeric, first[1:]))
        has_header = bool(reading.unnamed) or has_corner or has_names or is_numbered
    layout = layout_of(reading, hints, has_header)
    if not any(cells[-1] for _, cells in reading.rows[reading.top :]):
        layout = replace(layout, names=layout.names[: reading.width - 1], unnamed="trailing")
    return layout, [first] * (not has_header) + reading.below, is_labelled


def _table(path: str, hints: Hints) -> Matrix:
    from dryas.formats import csv_blocks

    layout, rows, is_labelled = _layout(path, hints)
    if layout is None:
        raise InputError(f"{path} has no rows; give a matrix of distances")
    last = is_labelled and total_row(layout, [Line(0, cells) for cells in rows])
    if last and not last.startswith(layout.names[-1]):
        raise InputError(f"{path}: its last line looks like totals ({last[:40]!r}); remove it")
    numbers = range(is_labelled, len(layout.names))
    types = {0: pa.string()} | dict.fromkeys(numbers, pa.float64())

    def complain(cells: list[str]) -> str | None:
        odd = (cell for cell in cells[numbers.start : numbers.stop] if not layout.is_number(cell))
        return next((f"{cell!r} is not a distance; correct it" for cell in odd), None)

    ids: list[str] = []
    parts = [np.empty((0, len(numbers)), np.float64)]
    with csv_blocks.locating_faults(layout, complain):
        for table in csv_blocks.parse(layout, Piece(path), types):
            ids += table.column(0).to_pylist() if is_labelled else []
            parts += (table_as_points(each, numbers, np.float64) for each in table.to_batches())
    values, names = np.concatenate(parts), list(layout.names[is_labelled:])
    column_ids = names if layout.has_header else ids
    row_ids = ids if is_labelled or len(names) != len(values) else column_ids
    return Matrix(values, row_ids or None, column_ids or None)
