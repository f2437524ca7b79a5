"""Matrices of distances in PHYLIP's format: the number of rows, then each row's name and values.

A file does not say how its names end or which part of the matrix it holds. So each way of reading
it is tried, and one is taken only if it accounts for every word.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, product
from math import inf
from operator import itemgetter
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dryas.errors import InputError, warn
from dryas.formats.csv_cells import as_float, looks_numeric
from dryas.formats.csv_layout import LONGEST_ROW, MOST_COLUMNS
from dryas.formats.files import Piece, suffix_of
from dryas.formats.signatures import (
    PHYLIP_ALIGNMENT,
    PHYLIP_MATRIX,
    format_name,
    refuse_other_formats,
)
from dryas.formats.text import open_lines

Naming: TypeAlias = Callable[[str], list[str]]  # cuts a line in two, after its name
Shape: TypeAlias = Callable[[int, int], slice]  # the columns that row i of n holds
Row: TypeAlias = tuple[str, slice, NDArray[np.float32]]

_NAMINGS: tuple[Naming, ...] = (
    lambda line: line.split(maxsplit=1),
    lambda line: line.split("\t", 1),  # Mash and skani keep the spaces in a name
    lambda line: [line[:10], line[10:]],
)
_SHAPES: tuple[Shape, ...] = (
    lambda i, n: slice(0, n),
    lambda i, n: slice(0, i + 1),
    lambda i, n: slice(i, n),
    # Last, since a name that touches a zero on the diagonal could pass for a longer name.
    lambda i, n: slice(0, i),
    lambda i, n: slice(i + 1, n),
)
_SQUARE = _SHAPES[0]
_SIZE = re.compile(r"\s*(-?\d{1,18})\s*")
_MORE_THAN_A_NAME = re.compile(r"\t| \d+(\.\d+| +\d+)( |$)")
_TRIAL_ROWS = 8
_ROUNDING = 1e-3  # of a zero, as a share of the row's greatest value


class _MisfitError(Exception):
    """With the line at which a way of reading fails, and the problem there."""


def is_phylip(path: str, encoding: str) -> bool:
    """By its suffix, or else by its first rows. A column of numbers might fit, but is none."""
    if suffix_of(path) in (".phy", ".phylip") or format_name(path) == PHYLIP_ALIGNMENT:
        return True
    head = [line for _, line in islice(_lines(path, encoding), 3)]
    if len(head) < 3 or not _SIZE.fullmatch(head[0]) or not 1 < int(head[0]) <= MOST_COLUMNS:
        return False
    if all(looks_numeric(line.strip()) for line in head):
        return False
    for shape, naming in product(_SHAPES, _NAMINGS):
        with suppress(_MisfitError):
            rows = list(islice(_rows(path, encoding, naming, shape), _TRIAL_ROWS))
            if 2 * _unlike_themselves(rows) <= len(rows):
                return True
    return False


def read(path: str, encoding: str) -> tuple[NDArray[np.float32], list[str]]:
    """The whole matrix, and the names."""
    refuse_other_formats(path, "FASTA, or as a matrix of distances", [PHYLIP_MATRIX])
    misfits: list[tuple[float, str]] = []
    for shape, naming in product(_SHAPES, _NAMINGS):
        try:
            rows = list(_rows(path, encoding, naming, shape))
        except _MisfitError as misfit:
            line, problem = misfit.args
            misfits.append((line, f", line {line}: {problem}"))
            continue
        # A square is plain without its zeros, and an empty sequence is unlike itself.
        if shape is not _SQUARE and _unlike_themselves(rows):
            misfits.append((inf, ": the diagonal is not 0, so these are not distances"))
            continue
        values = np.zeros((len(rows), len(rows)), np.float32)
        for i, (_, columns, row) in enumerate(rows):
            if shape is not _SQUARE:
                values[columns, i] = row
            values[i, columns] = row
        if (
            70 <= values.min(where=values > 0, initial=inf) <= values.max(initial=0) <= 100
            and shape is not _SQUARE
        ):
            warn(
                f"{path}: all values are from 70 to 100, as identities in percent are, but they "
                "are read as distances; from skani, write the matrix with --distance"
            )
        return values, [name for name, _, _ in rows]
    _, complaint = max(misfits, key=itemgetter(0))  # of the way that came furthest
    raise InputError(f"{path}{complaint}")


def _unlike_themselves(rows: list[Row]) -> int:
    return sum(
        columns.start <= i < columns.stop and row[i - columns.start] > _ROUNDING * row.max()
        for i, (_, columns, row) in enumerate(rows)
    )


def _lines(path: str, encoding: str) -> Iterator[tuple[int, str]]:
    with open_lines(Piece(path), encoding, LONGEST_ROW) as lines:
        yield from ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def _rows(path: str, encoding: str, naming: Naming, shape: Shape) -> Iterator[Row]:
    """Each starts on a new line, and may run on over others."""
    lines = _lines(path, encoding)
    number, count = _size(path, lines)
    for i in range(count):
        number, line = next(lines, (number, ""))
        if not line:
            raise _MisfitError(
                number + 1, f"the matrix ends after {i} of its {count} rows; copy it again"
            )
        name, *rest = map(str.strip, naming(line))
        columns, row = shape(i, count), _numbers(number, "".join(rest))
        wanted = columns.stop - columns.start
        with suppress(StopIteration, _MisfitError):
            while len(row) < wanted:
                row += _numbers(*next(lines))
        if (
            len(row) != wanted
            or not name
            or (f"{name}\t" not in line and _MORE_THAN_A_NAME.search(name))
        ):
            raise _MisfitError(
                number,
                f"row {i + 1} of this PHYLIP matrix should be a name and {wanted} distances; "
                "correct the file",
            )
        yield name, columns, np.array(row, np.float32)
    for number, _ in lines:
        raise _MisfitError(
            number, f"there is more after the matrix's {count} rows; give one matrix"
        )


def _size(path: str, lines: Iterator[tuple[int, str]]) -> tuple[int, int]:
    number, line = next(lines, (1, ""))
    if not _SIZE.fullmatch(line):
        raise InputError(
            f"{path}, line {number}: a PHYLIP matrix starts with its number of rows; add that"
        )
    if not 0 <= (count := int(line)) <= MOST_COLUMNS:
        raise InputError(
            f"{path} gives its size as {count:,}, but the limit is from 0 to {MOST_COLUMNS:,}; "
            "correct its first line"
        )
    return number, count


def _numbers(number: int, text: str) -> list[float]:
    try:
        has_d = "D" in text or "d" in text
        return list(map(as_float if has_d and "," not in text else float, text.split()))
    except ValueError as error:
        word = str(error).partition(": ")[2][:80]
        raise _MisfitError(number, f"{word} is not a distance; correct it") from None
