"""Parses delimited text with Arrow, a block at a time.

Arrow does not know the line of a fault. When one turns up, Python's own reader goes over the file
again to find it.
"""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TextIO, TypeAlias

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from dryas.errors import InputError
from dryas.formats.csv_layout import LONGEST_ROW, WHITESPACE, Layout, ragged, split_rows
from dryas.formats.files import Piece
from dryas.formats.text import open_lines, open_text, read_block

Pieces: TypeAlias = list[tuple[Layout, Piece]]

_BLOCK = 4 << 20  # characters


def parse(
    layout: Layout, piece: Piece, types: Mapping[int, Any], at_once: int = 1
) -> Generator[Any, None, None]:
    """Tables of the columns at the given positions. A fault raises `pyarrow.ArrowInvalid`."""
    names = [str(position) for position in range(len(layout.names))]
    convert = arrow_csv.ConvertOptions(
        column_types={str(position): each for position, each in types.items()},
        include_columns=[str(position) for position in types],
        null_values=[],
        decimal_point=layout.decimal,
    )
    syntax = arrow_csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=True)
    for block in _blocks(layout, piece, at_once * _BLOCK):
        data = _without_blank_rows(block, layout).encode()
        if layout.delimiter == WHITESPACE:
            data = _single_spaced(data)
        if data and not data.isspace():
            read = arrow_csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(data) + 1
            )
            yield arrow_csv.read_csv(pa.BufferReader(data), read, syntax, convert)


@contextmanager
def locating_faults(layout: Layout, complain: Callable[[list[str]], str | None]) -> Iterator[None]:
    """Blames Arrow's fault on the first row that is ragged, or that `complain` objects to."""
    try:
        yield
    except pa.ArrowInvalid as error:
        path, width = layout.path, len(layout.names)
        with open_lines(Piece(path), layout.encoding, LONGEST_ROW) as lines, suppress(csv.Error):
            rows = split_rows((f"{line}\n" for line in lines), layout.delimiter, layout.comment)
            for number, cells in rows:
                if number > layout.skip and (complaint := ragged(cells, width) or complain(cells)):
                    raise InputError(f"{path}, line {number}: {complaint}") from None
        raise InputError(f"{path}: {str(error).splitlines()[0][:200]}; correct the file") from None


def _blocks(layout: Layout, piece: Piece, size: int) -> Iterator[str]:
    with open_text(piece, layout.encoding, newline="") as file:
        for _ in range(0 if piece.start else layout.skip):
            file.readline()
        while block := read_block(file, size, LONGEST_ROW):
            if _ends_inside_quotes(block, layout):
                block += _rest_of_row(file, layout)
            yield block


def _rest_of_row(file: TextIO, layout: Layout) -> str:
    """From inside a quoted value."""
    rest = io.StringIO()
    while rest.tell() <= LONGEST_ROW and (line := read_block(file, 0, LONGEST_ROW)):
        rest.write(line)
        if '"' in line and not _ends_inside_quotes(f'"{line}', layout):
            return rest.getvalue()
    raise _open_quote(layout)


def has_stray_quote(data: bytes, layout: Layout, quotes_before: int = 0) -> bool:
    """One that opens no value, such as the inches in 5", and so spoils a count of the others."""
    if b'"' not in data:
        return False
    text = np.frombuffer(b"\n" + data, np.uint8)
    before_openings = text[np.flatnonzero(text == ord('"'))[quotes_before % 2 :: 2] - 1]
    is_stray = ~np.isin(before_openings, list(f'"\r\n{layout.delimiter}'.encode()))
    return bool(is_stray.any())


def _quoted_values(layout: Layout) -> str:
    """A pattern, which also matches one that the text ends in."""
    return rf"""(?<![^\r\n{re.escape(layout.delimiter)}])"[^"]*+(?:""[^"]*+)*+(?P<closed>")?"""


def _ends_inside_quotes(block: str, layout: Layout) -> bool:
    if '"' not in block or not has_stray_quote(block.encode(), layout):
        return block.count('"') % 2 == 1
    comments = rf"(?<![^\r\n]){re.escape(layout.comment)}[^\r\n]*|" if layout.comment else ""
    last = deque(re.finditer(comments + _quoted_values(layout), block), 1)
    return any(match[0].startswith('"') and not match["closed"] for match in last)


def _open_quote(layout: Layout) -> InputError:
    """Arrow would let it swallow the rest of the file."""
    with open_lines(Piece(layout.path), layout.encoding, LONGEST_ROW) as lines:
        odd = deque((number for number, line in enumerate(lines, 1) if line.count('"') % 2), 1)
    line = f", line {odd[-1]}" if odd else ""
    return InputError(
        f"{layout.path}{line}: a quote is never closed, or not within the limit of "
        f"{LONGEST_ROW:,} characters; close it, or remove it"
    )


def _without_blank_rows(block: str, layout: Layout) -> str:
    """Drops comments, and rows of only spaces and delimiters. Arrow skips the empty ones."""
    unwanted = rf"[ \t{re.escape(layout.delimiter)}]+(?=[\r\n]|\Z)"
    if layout.comment:
        unwanted += rf"|{re.escape(layout.comment)}[^\r\n]*"
    line_break = "\n" if "\n" in block else "\r"
    if not re.match(unwanted, block) and not re.search(f"{line_break}(?:{unwanted})", block):
        return block
    return re.sub(rf"(?<![^\r\n])(?:{unwanted})|({_quoted_values(layout)})", r"\1", block)


def _single_spaced(data: bytes) -> bytes:
    """One space between fields, and none at either end of a line."""
    text = np.frombuffer(b"\n" + data.replace(b"\t", b" ") + b"\n", np.uint8)
    text = text[:-1][(text[:-1] != ord(" ")) | (text[1:] > ord(" "))]
    text = text[1:][(text[1:] != ord(" ")) | (text[:-1] > ord(" "))]
    return bytes(text)
