"""Puts the matrix, or its close pairs, in a mapped file, and writes that as text."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import pa, pc
from dryas.formats import npy
from dryas.formats.names import as_cell, as_plain_text, each_once

Rows: TypeAlias = Iterable[tuple[int, NDArray[Any]]]  # with their positions, in any order

FORMATS = {".npy": "npy", ".tsv": "tsv", ".csv": "csv", ".phy": "phylip", ".phylip": "phylip"}
PAIR = np.dtype([("a", "<i4"), ("b", "<i4"), ("distance", "<f4")])
ID_FILES = ".ids.txt", ".against.ids.txt"  # beside a .npy file, one for each set of sequences
TEXT_BYTES = 11  # of a value, about

_SEPARATORS = {"tsv": "\t", "csv": ",", "phylip": " "}
_VALUES_AT_A_TIME = 1 << 18


def store_matrix(file: IO[bytes], rows: Rows, shape: tuple[int, int], dtype: type) -> NDArray[Any]:
    """Written with plain calls, so that a full disk is an error and not a crash."""
    start = npy.write_header(file, np.dtype(dtype), shape)
    for position, values in rows:
        file.seek(start + position * values.nbytes)
        file.write(values.astype(dtype, copy=False).data)
    return npy.mapped(file, start, np.dtype(dtype), shape)


def store_pairs(file: IO[bytes], rows: Rows, folder: Path | None, *, upper: bool) -> NDArray[Any]:
    """The finite values in row order; with `upper`, only those right of the diagonal."""
    spans = {}
    with tempfile.TemporaryFile(dir=folder) as unordered:
        for position, values in rows:
            first = position + 1 if upper else 0
            close = first + np.flatnonzero(np.isfinite(values[first:]))
            pairs = np.empty(len(close), PAIR)
            pairs["a"], pairs["b"], pairs["distance"] = position, close, values[close]
            spans[position] = unordered.tell(), unordered.write(pairs.tobytes())
        shape = (unordered.tell() // PAIR.itemsize,)
        start = npy.write_header(file, PAIR, shape)
        for _, (offset, size) in sorted(spans.items()):
            unordered.seek(offset)
            file.write(unordered.read(size))
    return npy.mapped(file, start, PAIR, shape)


def print_matrix(
    file: IO[bytes], values: NDArray[Any], ids: list[str], column_ids: list[str], kind: str
) -> None:
    separator = _SEPARATORS[kind]
    if kind == "phylip":
        # Strict readers take ten characters for the name, and others up to a space.
        labels = [name.ljust(10) for name in each_once([name.replace(" ", "_") for name in ids])]
        header = str(len(ids))
    else:
        labels = _cells(ids, separator)
        header = separator.join(["", *_cells(column_ids, separator)])
    file.write(f"{header}\n".encode())
    height = max(1, _VALUES_AT_A_TIME // values.shape[1])
    for start in range(0, len(values), height):
        lines = _joined_rows(values[start : start + height], separator)
        _print_columns(file, [labels[start : start + height], lines], separator)


def print_pairs(
    file: IO[bytes], pairs: NDArray[Any], ids: list[str], column_ids: list[str], kind: str
) -> None:
    separator = _SEPARATORS[kind]
    firsts, seconds = (pa.array(_cells(each, separator)) for each in (ids, column_ids))
    file.write(f"{separator.join(PAIR.names or ())}\n".encode())
    for start in range(0, len(pairs), _VALUES_AT_A_TIME):
        some = pairs[start : start + _VALUES_AT_A_TIME]
        names = firsts.take(some["a"]), seconds.take(some["b"])
        _print_columns(file, [*names, pa.array(some["distance"]).cast(pa.string())], separator)


def _cells(ids: list[str], separator: str) -> list[str]:
    return [as_cell(name, separator) for name in each_once([as_plain_text(each) for each in ids])]


def _joined_rows(rows: NDArray[Any], separator: str) -> Any:
    """Arrow writes the shortest digits that read back as the same float32."""
    texts = pa.array(rows.reshape(-1)).cast(pa.string())
    offsets = pa.array(np.arange(len(rows) + 1, dtype=np.int32) * rows.shape[1])
    return pc.binary_join(pa.ListArray.from_arrays(offsets, texts), separator)


def _print_columns(file: IO[bytes], columns: list[Any], separator: str) -> None:
    lines = pc.binary_join_element_wise(*columns, separator).to_pylist()
    file.write(("\n".join(lines) + "\n").encode())
