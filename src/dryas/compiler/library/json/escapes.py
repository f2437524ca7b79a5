"""The escapes in a JSON string, read and written."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.json.tape import (
    STRING,
    entry_of,
    give_back,
    in_whole_words,
    offset_in,
    size_in,
)
from dryas.compiler.library.text import Str
from dryas.compiler.library.text.utf8 import decoded, put_code
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import give_up, pointer
from dryas.compiler.lowering.units import linked
from dryas.compiler.registry import bounded, outlined

BACKSLASH, _U, _QUOTE = b'\\u"'


def _table(keys: bytes, values: Any) -> Any:
    table = np.full(256, -1, np.int8)
    table[list(keys)] = list(values)
    return table.data


_MEANINGS = _table(b'"\\/bfnrt', b'"\\/\b\f\n\r\t')
_LETTERS = _table(b'"\\\b\f\n\r\t', b'"\\bfnrt')
_HEX = _table(bytes(range(16)), b"0123456789abcdef")
_DIGITS = _table(b"0123456789abcdefABCDEF", [*range(16), *range(10, 16)])


@bounded
def _code_unit(escape: Any) -> int:
    """Of a `\\uXXXX`. It is negative if one of those is no digit."""
    high = _DIGITS[escape[2]] << 12 | _DIGITS[escape[3]] << 8
    return high | _DIGITS[escape[4]] << 4 | _DIGITS[escape[5]]


def size_of_escape(escape: Any) -> int:
    """Or 0, if it is not valid."""
    if escape[1] == _U:
        return 6 if _code_unit(escape) >= 0 else 0
    return 2 if _MEANINGS[escape[1]] >= 0 else 0


@outlined
@bounded
def unescaped(text: Any, entry: int) -> int:
    """An ESCAPED entry points to room for its value, which starts with the offset of its text."""
    room = text + offset_in(entry)
    source = text + pointer("u4", room)[0]
    at = size = 0
    while at < size_in(entry):
        if source[at] != BACKSLASH:
            room[size], size, at = source[at], size + 1, at + 1
        elif source[at + 1] != _U:
            room[size], size, at = _MEANINGS[source[at + 1]], size + 1, at + 2
        else:
            code, at = _code_unit(source + at), at + 6
            if code & 0xF800 == 0xD800:
                is_followed = source[at] == BACKSLASH and source[at + 1] == _U
                low = _code_unit(source + at) if is_followed else 0
                if code >= 0xDC00 or low & 0xFC00 != 0xDC00:
                    give_up("a string has a lone surrogate")
                code, at = 0x10000 + ((code & 0x3FF) << 10 | low & 0x3FF), at + 6
            size += put_code(room + size, code)
    return entry_of(offset_in(entry), size, STRING)


@linked
@bounded
def quoted(text: Str, is_ascii: bool) -> Str:
    """As JSON. A byte needs at most six, and the room that is not needed is given back."""
    source, room = text.data, allocate("u1", 6 * text.size + 2)
    room[0], at, size = _QUOTE, 0, 1
    while at < text.size:
        byte = source[at]
        if (letter := _LETTERS[byte]) >= 0:
            room[size], room[size + 1], size, at = BACKSLASH, letter, size + 2, at + 1
        elif byte >= 32 and (byte < 127 or not is_ascii):
            room[size], size, at = byte, size + 1, at + 1
        else:
            code, width = decoded(source + at)
            if code > 0xFFFF:
                _put_code_unit(room + size, 0xD800 | code - 0x10000 >> 10)
                code, size = 0xDC00 | code & 0x3FF, size + 6
            _put_code_unit(room + size, code)
            size, at = size + 6, at + width
    room[size], size = _QUOTE, size + 1
    give_back(room + in_whole_words(size))
    return Str(room, size, size if is_ascii else size - text.size + text.length)


@bounded
def _put_code_unit(to: Any, code: int) -> None:
    to[0], to[1], to[2], to[3] = BACKSLASH, _U, _HEX[code >> 12], _HEX[code >> 8 & 15]
    to[4], to[5] = _HEX[code >> 4 & 15], _HEX[code & 15]
