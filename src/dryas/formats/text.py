"""Text files, read in blocks of whole lines."""

import codecs
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from dryas.columns.lifting import Lines
from dryas.errors import InputError
from dryas.formats.files import Piece, open_bytes, split_bytes

_BLOCK = 4 << 20  # characters


def split(
    files: Sequence[str], encoding: str, partitions: int | None, smallest: int = 64
) -> list[list[Piece]]:
    cuttable = can_be_cut(encoding)
    return split_bytes(files, partitions, smallest, lambda path, cuts: cuts if cuttable else None)


def can_be_cut(encoding: str) -> bool:
    """Whether a byte 10 always ends a line, and nothing carries over from the line before."""
    try:
        name = codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}; try utf-8 or cp1252") from None
    return name in ("utf-8", "utf-8-sig", "ascii") or name.startswith(("iso8859", "cp125"))


def read_lines(pieces: list[Piece], encoding: str) -> Iterator[Lines]:
    for piece in pieces:
        with open_text(piece, encoding, newline=None) as file:
            while block := file.read(_BLOCK) + file.readline():
                yield Lines(block)


@contextmanager
def open_text(piece: Piece, encoding: str, *, newline: str | None) -> Iterator[TextIO]:
    with open_bytes(piece.path) as file:
        if piece.stop is not None:
            stop, start = line_start(file, piece.stop), line_start(file, piece.start)
            file = io.BufferedReader(_Window(file, stop - start))
        if codecs.lookup(encoding).name.startswith("utf-8"):
            encoding = "utf-8" if piece.start else "utf-8-sig"
        try:
            yield io.TextIOWrapper(file, encoding, newline=newline)
        except UnicodeError:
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
    with open_bytes(path) as file:
        try:
            for text in codecs.iterdecode(file, encoding):
                number += text.count("\n")
        except UnicodeError:
            pass
    return number
