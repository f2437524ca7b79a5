"""Between text and bytes: UTF-8, ASCII, Latin-1 and hexadecimal."""

from __future__ import annotations

import codecs
from typing import Any

from dryas.compiler.library.text.binary import Binary, Bytes
from dryas.compiler.library.text.characters import is_between, is_plain_space
from dryas.compiler.library.text.scanning import count_between, find_between
from dryas.compiler.library.text.strings import Str, Text
from dryas.compiler.library.text.utf8 import is_continuation, put_code, size_of
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import bare_error, folded, give_up
from dryas.compiler.registry import bounded, extension, implements, outlined

_UNICODE = 0x110000
_LIMITS = {"utf-8": _UNICODE, "ascii": 128, "iso8859-1": 256}
_STRICT, _IGNORE, _REPLACE, _OTHER = range(4)


@folded
def _limit_of(encoding: str) -> int:
    """The first code point that it lacks."""
    if (name := codecs.lookup(encoding).name) not in _LIMITS:
        raise NotImplementedError(f"the encoding is {encoding}")
    return _LIMITS[name]


@folded
def _policy_of(errors: str) -> int:
    codecs.lookup_error(errors)
    return {"strict": _STRICT, "ignore": _IGNORE, "replace": _REPLACE}.get(errors, _OTHER)


@extension
class _Encoding(Text):
    def encode(self, encoding: Any = "utf-8", errors: Any = "strict") -> Bytes:
        limit, policy = _limit_of(encoding), _policy_of(errors)
        if limit == _UNICODE or self.is_ascii:
            return Bytes(self.data, self.size)
        return _narrowed(self.view(), limit, policy)


@outlined
@bounded
def _narrowed(text: Str, limit: int, policy: int) -> Bytes:
    data, size = allocate("u1", text.length), 0
    for character in text:
        if character.code < limit or policy == _REPLACE:
            data[size], size = character.code if character.code < limit else ord("?"), size + 1
        elif policy == _STRICT:
            raise bare_error(UnicodeEncodeError)
        elif policy == _OTHER:
            give_up("the encoding lacks a character")
    return Bytes(data, size)


@extension
class _Decoding(Binary):
    @bounded
    def decode(self, encoding: Any = "utf-8", errors: Any = "strict") -> Str:
        limit, policy = _limit_of(encoding), _policy_of(errors)
        whole = self.whole()  # of which a `bytearray` makes a copy
        data, size = whole.data, whole.size
        if not (high := count_between(data, size, 128, 127)):
            return Str(data, size, size)
        if limit == 256:
            return Str(_from_latin(data, size, size + high), size + high, size)
        if limit == _UNICODE and (length := _length_if_valid(data, size)) >= 0:
            return Str(data, size, length)
        if policy != _STRICT:
            give_up("the bytes are not valid in their encoding")
        raise bare_error(UnicodeDecodeError)

    @bounded
    def hex(self) -> Str:
        data, at = allocate("u1", 2 * self.size), 0
        while at < self.size:
            byte = self.data[at]
            data[2 * at], data[2 * at + 1], at = _digit(byte >> 4), _digit(byte & 15), at + 1
        return Str(data, 2 * at, 2 * at)


@outlined
@bounded
def _from_latin(source: Any, count: int, size: int) -> Any:
    data, at, end = allocate("u1", size), 0, 0
    while at < count:
        at, end = at + 1, end + put_code(data + end, source[at])
    return data


@outlined
@bounded
def _length_if_valid(data: Any, size: int) -> int:
    """Or -1. No code point may be a surrogate, or take more bytes than it needs."""
    at, length = 0, size
    while at < size:
        if data[at] < 128:
            at = find_between(data, at, size, 128, 127)
            continue
        lead, start = data[at], at
        width = 2 + (lead >= 0xE0) + (lead >= 0xF0)
        if not is_between(lead, 0xC2, 0xF4) or start + width > size:
            return -1
        code, at = lead & 0x7F >> width, at + 1
        while at < start + width:
            if not is_continuation(data[at]):
                return -1
            code, at = code << 6 | data[at] & 0x3F, at + 1
        if size_of(code) != width or is_between(code, 0xD800, 0xDFFF) or code >= _UNICODE:
            return -1
        length -= width - 1
    return length


@bounded
def _digit(number: int) -> int:
    return number + (ord("0") if number < 10 else ord("a") - 10)


@bounded
def _value_of(digit: int) -> int:
    if not (is_between(digit, ord("0"), ord("9")) or is_between(digit | 32, ord("a"), ord("f"))):
        raise ValueError
    return (digit & 15) + 9 * (digit >> 6)


@implements(bytes.fromhex)
@bounded
def from_hex(text: Text, /) -> Bytes:
    digits, data, at, size = text.data, allocate("u1", text.size >> 1), 0, 0
    while at < text.size:
        if is_plain_space(digits[at]):
            at += 1
        elif at + 1 == text.size:
            raise ValueError
        else:
            data[size] = _value_of(digits[at]) << 4 | _value_of(digits[at + 1])
            at, size = at + 2, size + 1
    return Bytes(data, size)
