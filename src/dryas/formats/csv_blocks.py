"""Parses delimited text with Arrow, a block at a time.

Arrow does not know the line of a fault. When one turns up, Python's own reader goes over the file
again to find it.
"""

import csv
import io
import re
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TextIO, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from dryas.errors import InputError, warn
from dryas.formats.csv_cells import FORTRAN_TO_E
from dryas.formats.csv_dialect import OFTEN_UNQUOTED, WHITESPACE, Dialect, Line
from dryas.formats.csv_layout import LONGEST_ROW, Layout
from dryas.formats.csv_reading import ragged
from dryas.formats.files import Piece
from dryas.formats.text import open_text, read_block

Pieces: TypeAlias = list[tuple[Layout, Piece]]

_BLOCK = 4 << 20  # characters
_QUOTING = "pass quote=None if quotes are plain text here, or escape='\\\\' if it escapes them"


def parse(
    layout: Layout,
    piece: Piece,
    types: Mapping[int, Any],
    at_once: int = 1,
    nulls: Sequence[str] = (),
) -> Generator[Any, None, None]:
    """Tables of the columns at the given positions. A fault raises `pyarrow.ArrowInvalid`."""
    dialect, wanted = layout.dialect, [str(position) for position in types]
    trailing = [str(len(layout.names))] * (layout.unnamed == "trailing")
    convert = arrow_csv.ConvertOptions(
        column_types=dict(zip(wanted + trailing, [*types.values(), pa.string()], strict=False)),
        include_columns=wanted + trailing,
        null_values=nulls,
        decimal_point=layout.decimal,
    )
    keeps_empty_lines = layout.keep_blank_rows and layout.width == 1
    syntax = arrow_csv.ParseOptions(
        delimiter=dialect.delimiter,
        quote_char=dialect.quote or False,
        escape_char=dialect.escape or False,
        newlines_in_values=True,
        ignore_empty_lines=not keeps_empty_lines,
    )
    names = [str(position) for position in range(layout.width)]

    def read(data: bytes) -> Any:
        whole = arrow_csv.ReadOptions(
            column_names=names, use_threads=False, block_size=len(data) + 1
        )
        return arrow_csv.read_csv(pa.BufferReader(data), whole, syntax, convert)

    for block in _blocks(layout, piece, at_once * _BLOCK):
        block = _without_blank_rows(dialect.with_escapes_doubled(block), layout)
        data = _single_spaced(block, dialect) if dialect.delimiter == WHITESPACE else block.encode()
        if not data or (data.isspace() and not layout.keep_blank_rows):
            continue
        try:
            table = read(data)
        except pa.ArrowInvalid:
            table = read(re.sub(*FORTRAN_TO_E, data.decode()).encode())
        if trailing and pc.any(pc.match_substring_regex(table[-1], r"\S")).as_py():
            raise pa.ArrowInvalid("a row has a value after the last column")
        yield table.drop_columns(trailing)


@contextmanager
def locating_faults(layout: Layout, complain: Callable[[list[str]], str | None]) -> Iterator[None]:
    """Blames Arrow's fault on the first row that is ragged, or that `complain` objects to."""
    try:
        yield
    except pa.ArrowInvalid as error:
        for number, cells in rows_of(layout):
            surplus = ragged(cells, len(layout.names)) if any(cells[len(layout.names) :]) else None
            if complaint := surplus or ragged(cells, layout.width) or complain(cells):
                raise InputError(f"{layout.path}, line {number}: {complaint}") from None
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"{layout.path}: {cause}; correct the file") from None


def rows_of(layout: Layout) -> Iterator[Line]:
    """Slowly, with their lines."""
    with suppress(csv.Error):
        yield from layout.dialect.rows(_blocks(layout, Piece(layout.path), 1 << 16), layout.skip)


def has_stray_quote(data: bytes, dialect: Dialect, quotes_before: int) -> bool:
    """One that opens no value, such as the inches in 5", and so spoils a count of the others."""
    if dialect.quote is None or dialect.quote.encode() not in data:
        return False
    text = np.frombuffer(b"\n" + data, np.uint8)
    openings = np.flatnonzero(text == ord(dialect.quote))[quotes_before % 2 :: 2]
    return not _are_borders(text[openings - 1], dialect)


def _are_borders(characters: Any, dialect: Dialect) -> bool:
    """Or quotes, since two in a row stand for one."""
    return not characters.tobytes().translate(None, f"{dialect.quote}{dialect.borders}".encode())


def _blocks(layout: Layout, piece: Piece, size: int) -> Iterator[str]:
    """Of whole rows."""
    dialect = layout.dialect
    with open_text(piece, layout.encoding, newline="") as file:
        for _ in range(0 if piece.start else layout.skip):
            file.readline()
        while block := read_block(file, size, LONGEST_ROW):
            while block[-3:].rstrip("\r\n")[-1:] == dialect.escape and (
                line := read_block(file, 0, LONGEST_ROW)
            ):
                block += line
            if not _has_plain_quotes(block, dialect):
                block += (rest := _rest_of_row(file, block, layout))
                if not (rest and _has_plain_quotes(block, dialect)):
                    _check_quotes(block, layout)
            yield block


def _has_plain_quotes(block: str, dialect: Dialect) -> bool:
    """Quickly: whether they come in pairs, at the two ends of values."""
    if dialect.quote is None or dialect.quote not in block:
        return True
    if dialect.escape:
        block = block.replace(dialect.escape * 2, "_").replace(dialect.escape + dialect.quote, "_")
    text = np.frombuffer(f"\n{block}\n".encode(), np.uint8)
    quotes = np.flatnonzero(text == ord(dialect.quote))
    if len(quotes) % 2:
        return False
    outside = [text[quotes[::2] - 1], text[quotes[1::2] + 1]]
    if dialect.delimiter in OFTEN_UNQUOTED:  # where a pair may join rows
        ends = np.flatnonzero(text == ord("\n"))
        if (np.searchsorted(quotes, ends) % 2).any():
            return False
    return _are_borders(np.concatenate(outside), dialect)


def _rest_of_row(file: TextIO, block: str, layout: Layout) -> str:
    """If the block ends inside a quoted value, which Arrow would let swallow all that follows."""
    if not (value := layout.dialect.open_value(block)):
        return ""
    rest, quote = io.StringIO(), value[0][0]
    while rest.tell() <= LONGEST_ROW and (line := read_block(file, 0, LONGEST_ROW)):
        rest.write(line)
        if quote in line and not layout.dialect.open_value(quote + line):
            return rest.getvalue()
    raise InputError(
        f"{_place_of(value, layout)}: a quote is never closed, or not within the limit of "
        f"{LONGEST_ROW:,} characters; close it, or {_QUOTING}"
    )


def _check_quotes(block: str, layout: Layout) -> None:
    """Arrow takes any quotes, and would join the rows between two that are plain text."""
    delimiter, has_warned = layout.dialect.delimiter, False
    may_be_unquoted = delimiter in OFTEN_UNQUOTED and layout.width > 1
    for value in layout.dialect.quoted_values(block):
        is_broken, has_lines = value["after"].strip(), "\n" in value[0]
        if is_broken and has_lines:
            place = _place_of(value, layout)
            raise InputError(f"{place}: a quote here would join several rows; {_QUOTING}")
        if has_warned or not (is_broken or (has_lines and may_be_unquoted)):
            continue
        start, end = block.rfind("\n", 0, value.start()), block.find("\n", value.end())
        lines = block[start + 1 : end if end > 0 else None].splitlines()
        if is_broken or all(line.count(delimiter) == layout.width - 1 for line in lines if line):
            has_warned = True
            doubt = (
                "drops its quotes" if is_broken else f"joins {len(lines)} lines that look like rows"
            )
            warn(f"{layout.path}: the value {value[0][:40]!r} {doubt}; {_QUOTING}")


def _place_of(value: re.Match[str], layout: Layout) -> str:
    """A piece does not know its lines, so this finds the first that reads the same."""
    start = max(value.string.rfind(end, 0, value.start()) for end in "\r\n") + 1
    wanted = io.StringIO(value.string[start : value.end()], newline="").readline()
    with open_text(Piece(layout.path), layout.encoding, newline="") as file:
        number = next(n for n, line in enumerate(file, 1) if line.startswith(wanted))
    return f"{layout.path}, line {number}"


def _without_blank_rows(block: str, layout: Layout) -> str:
    """Drops comments, and rows of only spaces and delimiters. Arrow skips the empty ones."""
    dialect, nulls = layout.dialect, layout.dialect.delimiter * (layout.width - 1)
    if layout.keep_blank_rows is None and dialect.delimiter != WHITESPACE:
        _warn_of_row(nulls, block, layout)
    unwanted = rf"[ \t{re.escape(dialect.delimiter)}]+(?=[\r\n]|\Z)"
    if layout.keep_blank_rows and dialect.delimiter != WHITESPACE:
        unwanted = rf"(?!{re.escape(nulls)}(?![^\r\n])){unwanted}"
    if dialect.comment:
        unwanted += rf"|{re.escape(dialect.comment)}[^\r\n]*(?:\r\n?|\n)?"
    line_break = "\n" if "\n" in block else "\r"
    if not re.match(unwanted, block) and not re.search(f"{line_break}(?:{unwanted})", block):
        return block
    return re.sub(rf"(?<![^\r\n])(?:{unwanted})|({dialect.quoted_value})", r"\1", block)


def _warn_of_row(nulls: str, block: str, layout: Layout) -> None:
    """A spreadsheet's spacer and a row of nulls look alike. Those at the end are spacers."""
    row = re.compile(f"\n{re.escape(nulls)}\r?\n")
    body = "\n" + block.rstrip(layout.dialect.borders)
    if row.search(body) and row.search(re.sub(layout.dialect.quoted_value, "_", body)):
        warn(
            f"{layout.path}: rows without any value are skipped; pass keep_blank_rows=True to read "
            "them as rows of None, or False to skip them without a word"
        )


def _single_spaced(block: str, dialect: Dialect) -> bytes:
    """One space between fields, and none at either end of a line."""
    if dialect.quote and dialect.quote in block:  # whose values keep their spaces
        framed = f"\n{block}\n"
        if not any(extra in framed for extra in ("\t", "  ", " \r", " \n", "\r ", "\n ")):
            return block.encode()
        ends = r"(?<![^\r\n])[ \t]+|[ \t]+(?![^\r\n])"
        pattern = rf"({dialect.quoted_value})|{ends}|(?P<between>[ \t]+)"
        return re.sub(pattern, lambda m: " " if m["between"] else m[1] or "", block).encode()
    text = np.frombuffer(b"\n" + block.encode().replace(b"\t", b" ") + b"\n", np.uint8)
    text = text[:-1][(text[:-1] != ord(" ")) | (text[1:] > ord(" "))]
    text = text[1:][(text[1:] != ord(" ")) | (text[:-1] > ord(" "))]
    return bytes(text)
