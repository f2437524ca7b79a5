"""Cuts JSON files into the text of their values, one to a line, for `json.loads` to parse.

The line breaks inside a value become carriage returns. JSON treats the two alike, and an error can
still count them.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, TextIO

import numpy as np

from dryas.columns.lines import Lines
from dryas.errors import InputError
from dryas.formats import text
from dryas.formats.files import ByteSplit, Piece, suffix_of

Layout = Literal["lines", "array", "documents"]

_BLOCK = 1 << 20  # characters
_SPACE = " \t\r\n"
_BLANK_LINES = re.compile(r"\n[ \t\r\n]*\n")
_STEPS = bytes((byte in b"[{") - (byte in b"]}") & 0xFF for byte in range(256))  # as int8
_MARKS = bytes(byte in b'[]{}",\n' for byte in range(256))


class JsonFiles:
    """With `lines`, each line is a value, even one that is a file's only line and an array."""

    def __init__(self, encoding: str, lines: bool) -> None:
        self._encoding, self._lines = encoding, lines

    def split(
        self, files: Sequence[str], partitions: int | None, smallest: int
    ) -> list[list[Piece]]:
        split = ByteSplit(files, partitions, smallest, can_cut=text.can_be_cut(self._encoding))
        return split.parts(c if self._layout(path) == "lines" else None for path, c in split.cuts)

    def __call__(self, pieces: list[Piece]) -> Iterator[Lines]:
        for piece in pieces:
            layout = self._layout(piece.path) if piece.stop is None else "lines"
            for block in self._blocks(piece, layout):
                lines = Lines(block)
                # In an array, a blank is a missing item.
                if layout == "array" or lines.data[lines.offsets[:-1]].min() > ord(" "):
                    yield lines
                elif rest := _BLANK_LINES.sub("\n", f"\n{block}")[1:]:
                    yield Lines(rest)

    def blame(self, files: Iterable[str], value: str, error: Exception) -> InputError:
        """Finds the text that could not be parsed, since a record does not carry its place."""
        reason, position = getattr(error, "msg", error), getattr(error, "pos", 0)
        complaint = f"this is not valid JSON ({reason}); correct it"
        for path in files:
            layout, line = self._layout(path), 1
            for block in self._blocks(Piece(path), layout):
                start = f"\n{block}".find(f"\n{value}\n")
                before = block if start < 0 else block[: start + position]
                line += before.count("\r") + (0 if layout == "array" else before.count("\n"))
                if start >= 0:
                    return InputError(f"{path}, line {line}: {complaint}")
        return InputError(complaint)

    def _layout(self, path: str) -> Layout:
        if self._lines:
            return "lines"
        with text.open_text(Piece(path), self._encoding, newline=None) as file:
            start = ""
            while not start and (block := file.read(_BLOCK)):
                start = block.lstrip(_SPACE)
            first, _, rest = (start + file.read(1 << 12)).partition("\n")
        is_named = suffix_of(path) in (".jsonl", ".ndjson")
        is_short = len(first) < _BLOCK
        if is_short and rest.strip(_SPACE):
            with suppress(ValueError, RecursionError):
                json.loads(first)
                return "lines"
        elif is_named or (is_short and not first.startswith("[")):
            return "lines"
        return "array" if first.startswith("[") else "documents"

    def _blocks(self, piece: Piece, layout: Layout) -> Iterator[str]:
        """Each ends with a line break."""
        with text.open_text(piece, self._encoding, newline=None) as file:
            if layout == "lines":
                while block := text.read_block(file, 4 * _BLOCK, text.LONGEST_LINE):
                    yield block.removesuffix("\n") + "\n"
            else:
                yield from _values(piece.path, file, is_array=layout == "array")


def _values(path: str, file: TextIO, *, is_array: bool) -> Iterator[str]:
    """The items of an array end at commas of depth 1, and documents at line breaks of depth 0."""
    pending, depth, in_string, is_first = bytearray(), 0, False, True
    while block := file.read(_BLOCK):
        while block.endswith("\\") and (more := file.read(1)):
            block += more
        data = block.encode()
        places, marks, depths, in_string = structure(data, depth, in_string)
        is_end = (marks == ord("," if is_array else "\n")) & (depths <= is_array)
        folded = np.frombuffer(bytearray(data.replace(b"\n", b"\r")), np.uint8)
        folded[places[is_end]] = ord("\n")
        if is_array:
            folded[places[(marks == ord("[")) & (depths == 1)]] = ord(" ")
            if len(closers := places[(marks != ord("\n")) & (depths <= 0)]):
                rest = data[closers[0] :].decode()
                _require_the_end(path, rest, file)
                pending += folded[: closers[0]].data
                if not is_first or pending.strip(b" \t\r"):
                    yield pending.decode() + "\n"
                return
        depth = int(depths[-1]) if len(depths) else depth
        pending += folded.data
        if is_end.any():
            yield pending[: (end := pending.rfind(b"\n") + 1)].decode()
            pending, is_first = pending[end:], False
        if len(pending) > text.LONGEST_LINE:
            raise InputError(
                f"{path} has a JSON value past the limit of {text.LONGEST_LINE:,} bytes; check "
                "its brackets, or save its parts as an array or as lines"
            )
    if is_array:
        raise InputError(f"{path} ends inside its JSON array; check its brackets, or copy it again")
    yield pending.decode() + "\n"


def structure(data: bytes, depth: int, in_string: bool) -> tuple[Any, Any, Any, bool]:
    """Where the punctuation outside strings is, what it is, and the depth after each mark."""
    plain = data.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in data else data
    places = np.flatnonzero(np.frombuffer(plain.translate(_MARKS), bool))
    marks = np.frombuffer(plain, np.uint8)[places]
    is_quote = marks == ord('"')
    is_outside = (np.logical_xor.accumulate(is_quote) == in_string) & ~is_quote
    places, marks = places[is_outside], marks[is_outside]
    depths = depth + np.frombuffer(_STEPS, np.int8)[marks].cumsum(dtype=np.int64)
    return places, marks, depths, in_string != bool(is_quote.sum() % 2)


def _require_the_end(path: str, rest: str, file: TextIO) -> None:
    later = iter(lambda: file.read(_BLOCK), "")
    if rest.rstrip(_SPACE) != "]" or any(block.strip(_SPACE) for block in later):
        raise InputError(
            f"{path} is not one whole JSON array; check its brackets, or if each line is a value, "
            "pass lines=True"
        )
