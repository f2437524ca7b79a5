"""Cuts delimited text between rows, and parses it with Arrow a block at a time.

Arrow does not know the line of a fault. When one turns up, Python's own reader goes over the file
again to find it.
"""

import csv
import io
import re
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import suppress
from itertools import dropwhile
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from dryas.errors import InputError
from dryas.formats.csv_layout import WHITESPACE, Layout, split_rows
from dryas.formats.files import Piece, open_bytes, split_bytes
from dryas.formats.text import can_be_cut, line_start, open_text

Part: TypeAlias = list[tuple[Layout, Piece]]

_BLOCK = 4 << 20  # characters
_SMALLEST_PIECE = 16 << 10  # bytes


def split(
    layouts: list[Layout], partitions: int | None, smallest: int = _SMALLEST_PIECE
) -> list[Part]:
    by_path = {layout.path: layout for layout in layouts}
    parts = split_bytes(
        [layout.path for layout in layouts],
        partitions,
        smallest,
        lambda path, cuts: _cuts_between_rows(by_path[path], cuts),
    )
    return [[(by_path[piece.path], piece) for piece in part] for part in parts]


def parse(layout: Layout, piece: Piece, types: Mapping[int, Any]) -> Generator[Any, None, None]:
    """Tables of the columns at the given positions. A fault raises `pyarrow.ArrowInvalid`."""
    names = [str(position) for position in range(len(layout.names))]
    convert = arrow_csv.ConvertOptions(
        column_types={str(position): each for position, each in types.items()},
        include_columns=[str(position) for position in types],
        null_values=[],
        decimal_point=layout.decimal,
    )
    syntax = arrow_csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=True)
    for block in _blocks(layout, piece):
        data = _without_blank_rows(block, layout).encode()
        if layout.delimiter == WHITESPACE:
            data = _single_spaced(data)
        if data and not data.isspace():
            read = arrow_csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(data) + 1
            )
            yield arrow_csv.read_csv(pa.BufferReader(data), read, syntax, convert)


def locate_fault(
    layout: Layout, complain: Callable[[list[str]], str | None], fallback: object
) -> InputError:
    """The error for the file's first row that is ragged, or that `complain` objects to."""
    with open_text(Piece(layout.path), layout.encoding, newline="") as file, suppress(csv.Error):
        rows = split_rows(file, layout.delimiter, layout.comment)
        for number, cells in dropwhile(lambda row: row.number <= layout.skip, rows):
            if complaint := layout.ragged(cells) or complain(cells):
                return InputError(f"{layout.path}, line {number}: {complaint}")
    return InputError(f"{layout.path}: {str(fallback).splitlines()[0][:200]}; correct the file")


def _cuts_between_rows(layout: Layout, cuts: list[int]) -> list[int] | None:
    """A line that begins after an odd number of quotes is the rest of a quoted value."""
    if not can_be_cut(layout.encoding):
        return None
    placed = []
    with open_bytes(layout.path) as file:
        for _ in range(layout.skip):
            file.readline()
        position = file.tell()
        for cut in cuts:
            target = max(position, line_start(file, cut))
            file.seek(position)
            quotes = 0
            while chunk := file.read(min(_BLOCK, target - file.tell())):
                quotes += chunk.count(b'"') if b'"' in chunk else 0
            while quotes % 2 and (line := file.readline()):
                quotes += line.count(b'"')
            position = file.tell()
            placed.append(position)
    return placed


def _blocks(layout: Layout, piece: Piece) -> Iterator[str]:
    with open_text(piece, layout.encoding, newline="") as file:
        for _ in range(0 if piece.start else layout.skip):
            file.readline()
        while (lines := [file.read(_BLOCK) + file.readline()])[0]:
            quotes = lines[0].count('"') if '"' in lines[0] else 0
            while quotes % 2 and (line := file.readline()):
                lines.append(line)
                quotes += line.count('"')
            block = "".join(lines)
            if quotes % 2:
                _refuse_open_quote(block, layout)
            yield block


def _refuse_open_quote(block: str, layout: Layout) -> None:
    """An odd quote may be inches in a bare cell; but Arrow lets an open one swallow the rest."""
    lines = io.StringIO(_without_blank_rows(block, layout), newline="")
    try:
        for _ in csv.reader(lines, delimiter=layout.delimiter, strict=True):
            pass
    except csv.Error:
        with open_text(Piece(layout.path), layout.encoding, newline="") as file:
            odd = [number for number, line in enumerate(file, 1) if line.count('"') % 2]
        raise InputError(
            f"{layout.path}, line {odd[-1]}: a quote is never closed; close it, or remove it"
        ) from None


def _without_blank_rows(block: str, layout: Layout) -> str:
    """Drops comments, and rows of only spaces and delimiters. Arrow skips the empty ones."""
    unwanted = rf"[ \t{re.escape(layout.delimiter)}]+(?=[\r\n]|\Z)"
    if layout.comment:
        unwanted += rf"|{re.escape(layout.comment)}[^\r\n]*"
    line_break = "\n" if "\n" in block else "\r"
    if not re.match(unwanted, block) and not re.search(f"{line_break}(?:{unwanted})", block):
        return block
    return re.sub(rf'(?<![^\r\n])(?:{unwanted})|("[^"]*")', r"\1", block)


def _single_spaced(data: bytes) -> bytes:
    """One space between fields, and none at either end of a line."""
    text = np.frombuffer(b"\n" + data.replace(b"\t", b" ") + b"\n", np.uint8)
    text = text[:-1][(text[:-1] != ord(" ")) | (text[1:] > ord(" "))]
    text = text[1:][(text[1:] != ord(" ")) | (text[:-1] > ord(" "))]
    return bytes(text)
