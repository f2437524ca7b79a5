"""Puts the matrix, or a list of pairs, in a mapped file, and writes that as text."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dryas.apps.alignment.tables import (
    VALUES_AT_A_TIME,
    as_text,
    cells,
    print_columns,
    print_header,
    print_rows,
)
from dryas.columns.arrow import encoded, pc, scalar, to_arrow
from dryas.formats import npy
from dryas.formats.names import as_plain_text, each_once

Rows: TypeAlias = Iterable[tuple[int, NDArray[Any]]]  # with their positions, in any order

FORMATS = {
    ".npy": "npy",
    ".tsv": "tsv",
    ".csv": "csv",
    ".phy": "phylip",
    ".phylip": "phylip",
    ".b6": "blast",
}
PAIR = np.dtype([("a", "<i4"), ("b", "<i4"), ("distance", "<f4")])
NO_HIT = -1  # in place of b
ID_FILES = ".ids.txt", ".against.ids.txt"  # beside a .npy file, one for each set of sequences
TEXT_BYTES = 11  # of a value, about

_SEPARATORS = {"tsv": "\t", "csv": ",", "phylip": " "}


class Values(NamedTuple):
    array: NDArray[Any]
    undefined: int
    short_overlap: tuple[int, int] | None  # a pair whose value rests on one
    pairs: int
    aligned: int
    cigars: list[str]


def store_matrix(file: IO[bytes], rows: Rows, shape: tuple[int, int], dtype: type) -> NDArray[Any]:
    """Written with plain calls, so that a full disk is an error and not a crash."""
    start = npy.write_header(file, np.dtype(dtype), shape)
    for position, values in rows:
        file.seek(start + position * values.nbytes)
        file.write(values.astype(dtype, copy=False).data)
    return npy.mapped(file, start, np.dtype(dtype), shape)


def store_pairs(
    file: IO[bytes], runs: Rows, dtype: np.dtype[Any], folder: Path | None
) -> NDArray[Any]:
    """The runs end to end, in the order of their positions."""
    spans = {}
    with tempfile.TemporaryFile(dir=folder) as unordered:
        for position, pairs in runs:
            spans[position] = unordered.tell(), unordered.write(pairs.tobytes())
        shape = (unordered.tell() // dtype.itemsize,)
        start = npy.write_header(file, dtype, shape)
        for _, (offset, size) in sorted(spans.items()):
            unordered.seek(offset)
            file.write(unordered.read(size))
    return npy.mapped(file, start, dtype, shape)


def print_matrix(
    file: IO[bytes], values: NDArray[Any], ids: list[str], column_ids: list[str], kind: str
) -> None:
    separator = _SEPARATORS[kind]
    if kind == "phylip":
        # Strict readers take ten characters for the name, and others up to a space.
        labels = [name.ljust(10) for name in each_once([name.replace(" ", "_") for name in ids])]
        header = [str(len(ids))]
    else:
        labels = cells(_unique(ids), separator)
        header = ["", *cells(_unique(column_ids), separator)]
    print_header(file, header, separator)
    print_rows(file, [encoded(labels)], values, separator)


def print_pairs(
    file: IO[bytes],
    pairs: NDArray[Any],
    ids: Sequence[list[str]],
    cigars: Sequence[str] | None,
    kind: str,
) -> None:
    """All but `a` is empty in the row of a query without a hit."""
    separator, names = _SEPARATORS[kind], pairs.dtype.names or ()
    firsts, seconds = (encoded(cells(_unique(each), separator)) for each in ids)
    print_header(file, names if cigars is None else [*names, "cigar"], separator)
    for start in range(0, len(pairs), VALUES_AT_A_TIME):
        some = pairs[start : start + VALUES_AT_A_TIME]
        columns = [
            seconds.take(to_arrow(some["b"].clip(0))),
            *(as_text(some[n]) for n in names[2:]),
        ]
        if (lacks_hit := some["b"] == NO_HIT).any():
            columns = [pc.if_else(to_arrow(lacks_hit), scalar(""), each) for each in columns]
        if cigars is not None:
            columns.append(encoded(cigars[start : start + len(some)]))
        print_columns(file, [firsts.take(to_arrow(some["a"])), *columns], separator)


def print_blast(file: IO[bytes], pairs: NDArray[Any], ids: Sequence[list[str]]) -> None:
    """The twelve columns of `-outfmt 6`. There is no E-value, and the score is the raw one."""
    firsts, seconds = (encoded(_unique(each)) for each in ids)
    for start in range(0, len(pairs), VALUES_AT_A_TIME):
        some = pairs[start : start + VALUES_AT_A_TIME]
        some = some[some["columns"] > 0]
        is_reverse = "strand" in (some.dtype.names or ()) and some["strand"] == "-"
        ends = np.array([some["b_start"], some["b_end"]])
        numbers = [
            (100 * some["matches"] / some["columns"]).round(3),
            *(some[name] for name in ("columns", "mismatches", "gap_opens", "a_start", "a_end")),
            *np.where(is_reverse, ends[::-1], ends),
            *(np.full(len(some), -1), some["score"]),
        ]
        names = firsts.take(to_arrow(some["a"])), seconds.take(to_arrow(some["b"]))
        print_columns(file, [*names, *map(as_text, numbers)], "\t")


def _unique(ids: list[str]) -> list[str]:
    return each_once(list(map(as_plain_text, ids)))
