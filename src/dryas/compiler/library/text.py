"""`str`: a view of UTF-8, or for one character its code point. And `bytes`."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.equality import scrambled
from dryas.compiler.library.numbers import is_below
from dryas.compiler.library.sequences import position, stretch
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import (
    accumulated,
    copy_bytes,
    external,
    give_up,
    pointer,
    select,
)
from dryas.compiler.registry import (
    Immutable,
    bounded,
    implements,
    outlined,
    rarely,
    stands_for,
    travels_by_value,
)

_FARTHEST = 256  # characters that are counted through to find one, in text beyond ASCII
_ASCII: Any = memoryview(np.arange(128, dtype=np.uint8))

compare_bytes = external("i32 memcmp(ptr, ptr, i64)")


class Text:
    """What `Str` and `Char` share. Each has `data`, its `size` in bytes, and its `length`."""

    __family__ = str
    data: Any
    size: Any
    length: Any

    @property
    def is_ascii(self) -> bool:
        return bool(self.size == self.length)

    def piece(self, start: int, stop: int) -> Str:
        """Between two offsets in bytes."""
        return text_at(self.data + start, stop - start, self.is_ascii)

    def offset_of(self, index: int) -> int:
        """In bytes, of the character at a position from 0 to the length."""
        return index if self.is_ascii else _offset_of(self.data, self.size, self.length, index)

    def __len__(self) -> Any:
        return self.length

    def __iter__(self) -> Characters:
        return Characters(self.data, self.size)

    @bounded
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.sliced(index)
        at = position(index, self.length)
        if self.is_ascii:
            return Char(self.data[at] & 127)
        return Char(decoded(self.data + _offset_of(self.data, self.size, self.length, at))[0])

    @bounded
    def sliced(self, span: slice) -> Str:
        start, step, count = stretch(span, self.length)
        if step != 1:
            return _stepped(self.widened(), start, step, count)
        if self.is_ascii:
            return Str(self.data + start, count, count)
        offset = _offset_of(self.data, self.size, self.length, start)
        return Str(
            self.data + offset,
            _offset_of(self.data, self.size, self.length, start + count) - offset,
            count,
        )

    def widened(self) -> Str:
        return Str(self.data, self.size, self.length)

    def __eq__(self, other: Text) -> Any:
        if isinstance(other, Char):
            return self.code == other.code if isinstance(self, Char) else other == self
        if isinstance(self, Char):
            return other.length == 1 and decoded(other.data)[0] == self.code
        return self.size == other.size and compare_bytes(self.data, other.data, other.size) == 0

    def order(self, other: Text) -> Any:
        """Below, at or above zero. UTF-8 sorts as its code points do."""
        if isinstance(self, Char) and isinstance(other, Char):
            return self.code - other.code
        shorter = select(self.size < other.size, self.size, other.size)
        return compare_bytes(self.data, other.data, shorter) or self.size - other.size

    def __lt__(self, other: Text) -> Any:
        return self.order(other) < 0

    def __le__(self, other: Text) -> Any:
        return self.order(other) <= 0

    def __gt__(self, other: Text) -> Any:
        return self.order(other) > 0

    def __ge__(self, other: Text) -> Any:
        return self.order(other) >= 0

    def __hash__(self) -> Any:
        if isinstance(self, Char):
            return self.code
        return decoded(self.data)[0] if self.length == 1 else hash_bytes(self.data, self.size)

    def __add__(self, other: Text) -> Str:
        return self.join_all((self.widened(), other.widened()))

    @staticmethod
    @bounded
    def join_all(parts: Any) -> Str:
        size, length = accumulated(
            lambda sums, part: (sums[0] + part.size, sums[1] + part.length), (0, 0), parts
        )
        data = allocate("u1", size)
        accumulated(_appended, data, parts)
        return Str(data, size, length)


def _appended(end: Any, part: Text) -> Any:
    copy_bytes(end, part.data, part.size)
    return end + part.size


@stands_for(str)
class Str(Immutable, Text):
    data: Any
    size: int
    length: int


@stands_for(str)
class Char(Immutable, Text):
    """Where it meets a `Str`, it is `widened` to one."""

    __is_special_case__ = True
    code: int
    length = 1

    @property
    def size(self) -> Any:
        return 1 + (self.code > 0x7F) + (self.code > 0x7FF) + (self.code > 0xFFFF)

    @property
    def data(self) -> Any:
        return _ASCII + self.code if is_below(self.code, 128) else _encoded(self.code)


class Characters:
    def __init__(self, data: Any, size: int) -> None:
        self.data, self.size, self.next = data, size, 0

    @bounded
    def __next__(self) -> Char:
        at = self.next
        if at >= self.size:
            raise StopIteration
        code, size = decoded(self.data + at)
        self.next = at + size
        return Char(code)


@bounded
def text_at(data: Any, size: int, is_ascii: bool) -> Str:
    """`is_ascii` may be False where that is only not known."""
    return Str(data, size, size if is_ascii else _length_of(data, size))


def decoded(data: Any) -> tuple[int, int]:
    """The code point that starts here, and its size."""
    return (data[0], 1) if data[0] < 128 else _decoded_beyond_ascii(data)


@rarely
@bounded
def _decoded_beyond_ascii(data: Any) -> tuple[int, int]:
    size = 2 + (data[0] >= 0xE0) + (data[0] >= 0xF0)
    code, at = data[0] & (0x7F >> size), 1
    while at < size:
        code, at = code << 6 | data[at] & 0x3F, at + 1
    return code, size


@rarely
@bounded
def _encoded(code: int) -> Any:
    data, at = allocate("u1", 4), Char(code).size - 1
    lead = 0xFF80 >> at
    while at:
        data[at], code, at = 0x80 | code & 0x3F, code >> 6, at - 1
    data[0] = lead | code
    return data


@outlined
@bounded
def _length_of(data: Any, size: int) -> int:
    length = at = 0
    while at < size:
        length, at = length + (data[at] & 0xC0 != 0x80), at + 1
    return length


@outlined
@bounded
def _offset_of(data: Any, size: int, length: int, index: int) -> int:
    """It counts from the nearer end."""
    if index > _FARTHEST and length - index > _FARTHEST:
        give_up("it indexes far into text that is not ASCII")
    offset, step, count = (0, 1, index) if 2 * index < length else (size, -1, length - index)
    while count:
        offset += step
        count -= data[offset] & 0xC0 != 0x80
    return offset


@outlined
@bounded
def _stepped(text: Str, at: int, step: int, count: int) -> Str:
    data, size = allocate("u1", count if text.is_ascii else 4 * count), 0
    for _ in range(count):
        if text.is_ascii:
            data[size], size = text.data[at], size + 1
        else:
            character = text[at]
            _appended(data + size, character)
            size += character.size
        at += step
    return Str(data, size, count)


@bounded
def hash_bytes(data: Any, size: int) -> Any:
    """It reads no byte past the end."""
    if size < 4:
        return size and data[0] << 16 | data[size >> 1] << 8 | data[size - 1] | size << 24
    if size <= 8:
        return (pointer("u4", data)[0] << 32 | pointer("u4", data + (size - 4))[0]) + size
    total, at = size, 0
    while at < size - 8:
        total = scrambled(total ^ pointer("i8", data + at)[0])
        total, at = total ^ total >> 29, at + 8
    return total + pointer("i8", data + (size - 8))[0]


@implements(ord)
def code_of(character: Text, /) -> Any:
    if character.length != 1:
        raise TypeError
    return character.code if isinstance(character, Char) else decoded(character.data)[0]


@implements(chr)
def character_of(code: int, /) -> Char:
    if not is_below(code, 0xD800) and not 0xE000 <= code < 0x110000:
        give_up("a code point is a surrogate, or out of range")
    return Char(code)


@travels_by_value(list, bytes)
@stands_for(bytes)
class Bytes(Immutable):
    data: Any
    size: int
