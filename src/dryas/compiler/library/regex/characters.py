"""Sets of characters, and of bytes, as ints with a bit for each member."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import Any

import numpy as np

# From here on, `re` tells characters apart only by whether they are letters. Two bits serve.
FAR = 0x20000
_COUNT = FAR + 2

ASCII = (1 << 128) - 1
UNICODE = (1 << _COUNT) - 1
BEYOND_ASCII = UNICODE ^ ASCII
BINARY = ASCII | ASCII << _COUNT  # in `bytes`, those from 128 up are characters of their own
END = 1 << _COUNT + 128  # of the text, which may come where a character could
ANYTHING = UNICODE | BINARY | END

HIGH_BYTES = ASCII << 128
_LEADING_BYTES = HIGH_BYTES >> 192 << 192

_re: Any = re
parser, _compiler = _re._parser, _re._compiler


@lru_cache(256)
def members(operation: Any, argument: Any, flags: int, is_text: bool) -> int:
    """Of one of the parser's items that matches a single character.

    `re` itself is asked, so its tables of Unicode and its rules for case hold in every version.
    """
    if operation is parser.LITERAL:  # the opposite is quicker to find
        others = members(parser.NOT_LITERAL, argument, flags, is_text)
        return others ^ (UNICODE if is_text else BINARY)
    state = parser.State()
    state.flags = flags
    item = operation, list(argument) if operation is parser.IN else argument
    rest = parser.MAX_REPEAT, (0, parser.MAXREPEAT, parser.SubPattern(state, [item]))
    found = np.zeros(_COUNT, np.bool_)
    runs = _compiler.compile(parser.SubPattern(state, [item, rest]))
    for run in runs.finditer(_alphabet() if is_text else bytes(range(256))):
        found[run.start() : run.end()] = True
    bits = int.from_bytes(np.packbits(found, bitorder="little").tobytes(), "little")
    return bits if is_text else _binary(bits)


def _binary(byte_set: int) -> int:
    return byte_set & ASCII | byte_set >> 128 << _COUNT


@cache
def _alphabet() -> str:
    codes = np.arange(_COUNT, dtype=np.uint32)
    codes[FAR:] = 0x10FFFF, FAR  # one that is no letter, and one that is
    return str(codes.view(f"U{_COUNT}")[0])


def only(character: str | bytes) -> int:
    """The smallest set that has it."""
    if isinstance(character, bytes):
        return _binary(1 << ord(character))
    return 1 << ord(character) if ord(character) < FAR else 3 << FAR


def single_bytes(characters: int) -> int:
    """Those of them that take one byte."""
    return characters & ASCII | (characters >> _COUNT & ASCII) << 128


def first_bytes(characters: int) -> int:
    """Those with which they may start, in UTF-8."""
    return single_bytes(characters) | (_LEADING_BYTES if characters & BEYOND_ASCII else 0)


def ranges_of(byte_set: int) -> list[range]:
    return [range(*run.span()) for run in re.finditer("1+", f"{byte_set:0256b}"[::-1])]


def table_of(byte_set: int) -> bytes:
    return bytes(byte_set >> byte & 1 for byte in range(256))


def bitmap_of(characters: int) -> bytes:
    return (characters & UNICODE).to_bytes(_COUNT // 8 + 1, "little")
