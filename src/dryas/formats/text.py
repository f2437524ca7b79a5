"""Text files, read in blocks of whole lines."""

import codecs
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any, TextIO

from dryas.columns.batches import Zipped
from dryas.columns.kinds import Repeated
from dryas.columns.lines import Lines
from dryas.errors import InputError
from dryas.formats.compression import refuse_packed
from dryas.formats.files import ByteSplit, Piece, open_bytes
from dryas.formats.signatures import BINARY, format_name, refuse_other_formats

LONGEST_LINE = 1 << 30  # characters; a whole chromosome or corpus may be on one
_BLOCK = 4 << 20  # characters
_SMALL_BLOCK = 1 << 16


class _LongLineError(Exception):
    """With the limit. `open_text` adds the file and the line."""


def split(
    files: Sequence[str], encoding: str, partitions: int | None, smallest: int = 64
) -> list[list[Piece]]:
    return ByteSplit(files, partitions, smallest, can_cut=can_be_cut(encoding)).parts()


def codec_name(encoding: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)  # which also refuses codecs such as hex
        return codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}; try utf-8 or cp1252") from None


def can_be_cut(encoding: str) -> bool:
    """Whether a byte 10 always ends a line, and nothing carries over from the line before."""
    name = codec_name(encoding)
    return name in ("utf-8", "utf-8-sig", "ascii") or name.startswith(("iso8859", "cp125"))


def read_lines(pieces: list[Piece], encoding: str) -> Iterator[Lines]:
    for piece in pieces:
        yield from map(Lines, read_blocks(piece, encoding, _BLOCK, LONGEST_LINE))


def read_with_paths(pieces: list[Piece], encoding: str) -> Iterator[Zipped]:
    for piece in pieces:
        for lines in read_lines([piece], encoding):
            yield Zipped(Repeated(str(piece.path), len(lines)), lines)


def blocks_at_once(columns: int) -> int:
    """Each column of a block has a fixed cost, so a wide table is parsed in longer ones."""
    return min(max(columns >> 10, 1), 8)


def read_blocks(piece: Piece, encoding: str, size: int, longest: int) -> Iterator[str]:
    with open_text(piece, encoding, newline=None) as file:
        while block := read_block(file, size, longest):
            yield block


def read_block(file: TextIO, size: int, longest: int) -> str:
    """So many characters and the rest of their last line, from a file that `open_text` gave."""
    parts = [start := file.read(size)]
    end = start.rfind("\n")
    length = len(start) - 1 - max(end, start.rfind("\r", end + 1))
    while part := file.readline(_BLOCK):  # in parts, so that a refusal holds the line only once
        parts.append(part)
        if (length := length + len(part.rstrip("\r\n"))) > longest:
            raise _LongLineError(longest)
        if part.endswith(("\n", "\r")):
            break
    return "".join(parts)


@contextmanager
def open_lines(piece: Piece, encoding: str, longest: int) -> Iterator[Iterator[str]]:
    """The lines, without their ends."""
    with open_text(piece, encoding, newline=None) as file:
        blocks = iter(partial(read_block, file, _SMALL_BLOCK, longest), "")
        yield chain.from_iterable(block.removesuffix("\n").split("\n") for block in blocks)


def long_line(path: str, encoding: str, longest: int) -> InputError:
    number, length = 1, 0
    with open_bytes(path) as file:
        text = io.TextIOWrapper(file, encoding, "replace")
        while length <= longest and (block := text.read(min(_BLOCK, longest))):
            first, end, _ = block.partition("\n")
            if (length := length + len(first)) <= longest and end:
                number, length = number + block.count("\n"), len(block) - 1 - block.rfind("\n")
    where = f"{path}, line {number}" if length > longest else path
    return InputError(
        f"{where}: a line is past the limit of {longest:,} characters; check that the file is "
        "text, with a line end after each record"
    )


@contextmanager
def open_piece(piece: Piece) -> Iterator[Any]:
    """The bytes of its lines."""
    with open_bytes(piece.path) as file:
        if not piece.start:
            refuse_packed(piece.path, file)
        if piece.stop is not None:
            stop, start = line_start(file, piece.stop), line_start(file, piece.start)
            file = io.BufferedReader(_Window(file, stop - start))
        yield file


@contextmanager
def open_text(piece: Piece, encoding: str, *, newline: str | None) -> Iterator[TextIO]:
    with open_piece(piece) as file:
        if codec_name(encoding).startswith("utf-8"):
            encoding = "utf-8" if piece.start else "utf-8-sig"
        try:
            yield io.TextIOWrapper(file, encoding, newline=newline)
        except _LongLineError as error:
            raise long_line(piece.path, encoding, *error.args) from None
        except UnicodeError:
            if format_name(piece.path) in BINARY:
                refuse_other_formats(piece.path, "text")
            line = _first_undecodable_line(piece.path, encoding)
            raise InputError(
                f"{piece.path}, line {line}: this is not {encoding.removesuffix('-sig')} text; "
                "save it as UTF-8, or give its encoding, such as cp1252 or utf-16"
            ) from None


def line_start(file: Any, offset: int) -> int:
    """Seek to the first line that begins at or after `offset`."""
    file.seek(max(offset - 1, 0))
    while offset and (skipped := file.readline(_BLOCK)) and not skipped.endswith(b"\n"):
        pass
    return int(file.tell())


class _Window(io.RawIOBase):
    """The next `length` bytes of a file."""

    def __init__(self, file: Any, length: int) -> None:
        self._file = file
        self._left = length

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._file.readinto(memoryview(buffer)[: self._left])
        self._left -= count
        return count


def _first_undecodable_line(path: str, encoding: str) -> int:
    number = 1
    with open_bytes(path) as file, suppress(UnicodeError):
        for text in codecs.iterdecode(iter(partial(file.readline, _BLOCK), b""), encoding):
            number += text.count("\n")
    return number
