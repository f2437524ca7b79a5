"""`str`: a view of UTF-8, or for one character its code point. And what it shares with `bytes`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from dryas.compiler.library.numbers import is_below, usually
from dryas.compiler.library.sequences import Indexed, position
from dryas.compiler.library.text.offsets import offset_of
from dryas.compiler.library.text.scanning import compare_bytes, hash_bytes, same_bytes
from dryas.compiler.library.text.utf8 import (
    decoded,
    encoded,
    is_continuation,
    length_of,
    put_code,
    size_of,
)
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import accumulated, copy_bytes, give_up, is_known, select
from dryas.compiler.registry import Immutable, bounded, implements, intrinsic, outlined, stands_for
from dryas.compiler.types import BOOL, Value

_ASCII: Any = np.arange(128, dtype=np.uint8).data


@intrinsic()
def _are_equal(b: Builder, x: Value, y: Value) -> Value:
    """It is constant where the two ints are one operand, so no code is made for other text."""
    if x.operand == y.operand or "%" not in x.operand + y.operand:
        return b.constant(x.operand == y.operand)
    return b.emit(BOOL, f"icmp eq i64 {x.operand}, {y.operand}")


class String:
    """Text or bytes. Each has `data`, its `size` in bytes, and its `length`.

    Methods make their results with `made` and `piece`, and check their arguments with `alike`.
    """

    data: Any
    size: Any
    length: Any

    if TYPE_CHECKING:  # for the extensions

        def __getattr__(self, name: str) -> Any: ...

    @property
    def is_bytewise(self) -> bool:
        """Whether positions are offsets."""
        size = self.size
        return isinstance(self, Text) is False or usually(_are_equal(size, self.length))

    def offset_of(self, index: int) -> int:
        """In bytes, of the item at a position from 0 to the length."""
        return index if self.is_bytewise else offset_of(self.data, self.size, self.length, index)

    def length_between(self, start: int, stop: int) -> int:
        """Two offsets."""
        return stop - start if self.is_bytewise else length_of(self.data + start, stop - start)

    @bounded
    def piece(self, start: int, stop: int) -> Any:
        """Between two offsets."""
        size = stop - start
        length = size if self.is_bytewise else length_of(self.data + start, size)
        return self.sharing(self.data + start, size, length)

    def whole(self) -> Any:
        return self.sharing(self.data, self.size, self.length)

    def sharing(self, data: Any, size: int, length: int) -> Any:
        """A string of the same class, for some of this one's bytes."""
        return self.made(data, size, length)

    def __len__(self) -> Any:
        return self.length

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.sliced(index)
        return self.at(position(index, self.length))

    def equals(self, other: String) -> Any:
        size = self.size if is_known(self.size) else other.size
        return self.size == other.size and same_bytes(self.data, other.data, size)

    @bounded
    def order(self, other: Any) -> Any:
        """Below, at or above zero. UTF-8 sorts as its code points do."""
        if isinstance(self, Char) and isinstance(other, Char):
            return self.code - other.code
        shorter = select(self.size < other.size, self.size, other.size)
        return compare_bytes(self.data, other.data, shorter) or self.size - other.size

    def is_like(self, other: Any) -> bool:
        return isinstance(other, String) and isinstance(other, Text) is isinstance(self, Text)

    def __lt__(self, other: String) -> Any:
        return self.order(other) < 0 if self.is_like(other) else NotImplemented

    def __le__(self, other: String) -> Any:
        return self.order(other) <= 0 if self.is_like(other) else NotImplemented

    def __gt__(self, other: String) -> Any:
        return self.order(other) > 0 if self.is_like(other) else NotImplemented

    def __ge__(self, other: String) -> Any:
        return self.order(other) >= 0 if self.is_like(other) else NotImplemented

    @bounded
    def put_at(self, end: Any) -> Any:
        """Copies it there, and returns the new end."""
        copy_bytes(end, self.data, self.size)
        return end + self.size

    @bounded
    def join_all(self, parts: Any) -> Any:
        """Of a tuple in registers, with nothing between them."""
        size, length = accumulated(_with_extent, (0, 0), parts)
        data = allocate("u1", size)
        accumulated(lambda end, part: part.put_at(end), data, parts)
        return self.made(data, size, length)


@bounded
def _with_extent(sums: Any, part: String) -> Any:
    return sums[0] + part.size, sums[1] + part.length


class Text(String):
    """What `Str` and `Char` share."""

    __family__ = str
    is_ascii = String.is_bytewise

    def made(self, data: Any, size: int, length: int) -> Str:
        return Str(data, size, length)

    def alike(self, other: Text) -> Text:
        return other

    def widened(self) -> Str:
        return Str(self.data, self.size, self.length)

    view = widened  # of one class, so that one routine serves

    def code_at(self, offset: int) -> tuple[int, int]:
        """And its size."""
        return decoded(self.data + offset)

    @bounded
    def code_before(self, offset: int) -> tuple[int, int]:
        offset -= 1
        while is_continuation(self.data[offset]):
            offset -= 1
        return decoded(self.data + offset)

    def at(self, index: int) -> Char:
        if isinstance(self, Char):
            return self
        if self.is_ascii:
            return _Ascii(self.data, self.size).at(index)
        return Char(_code_at(self.widened(), index))

    def __iter__(self) -> Any:
        if is_known(self.is_ascii) and self.is_ascii:
            return iter(_Ascii(self.data, self.size))
        return Characters(self.data, self.size)

    def __reversed__(self) -> Any:
        if is_known(self.is_ascii) and self.is_ascii:
            return reversed(_Ascii(self.data, self.size))
        return LastCharacters(self.widened())

    def __eq__(self, other: Text) -> Any:
        if isinstance(other, Char):
            return self.code == other.code if isinstance(self, Char) else other == self
        if not isinstance(self, Char):
            return self.equals(other)
        if self.code < 128:
            return other.size == 1 and other.data[0] == self.code
        return other.length == 1 and decoded(other.data)[0] == self.code

    def __hash__(self) -> Any:
        if isinstance(self, Char):
            return self.code
        return decoded(self.data)[0] if self.length == 1 else hash_bytes(self.data, self.size)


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
        return size_of(self.code)

    @property
    def data(self) -> Any:
        return _ASCII + self.code if usually(self.code < 128) else encoded(self.code)

    def put_at(self, end: Any) -> Any:
        return end + put_code(end, self.code)


class _Ascii(Immutable, Indexed):
    data: Any
    length: int

    def at(self, index: int) -> Char:
        return Char(self.data[index] & 127)  # which tells LLVM its range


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


class LastCharacters:
    def __init__(self, text: Str) -> None:
        self.text, self.end = text, text.size

    @bounded
    def __next__(self) -> Char:
        text, end = self.text, self.end
        if end <= 0:
            raise StopIteration
        code, size = text.code_before(end)
        self.end = end - size
        return Char(code)


def text_at(data: Any, size: int, is_ascii: bool) -> Str:
    """`is_ascii` may be False where that is only not known."""
    return Str(data, size, size if is_ascii else length_of(data, size))


@outlined
def _code_at(text: Str, index: int) -> int:
    return decoded(text.data + offset_of(text.data, text.size, text.length, index))[0]


@implements(ord)
def code_of(character: String, /) -> Any:
    if character.length != 1:
        raise TypeError
    return character.code if isinstance(character, Char) else character.code_at(0)[0]


@implements(chr)
def character_of(code: int, /) -> Char:
    if not is_below(code, 0xD800) and not 0xE000 <= code < 0x110000:
        give_up("a code point is a surrogate, or out of range")
    return Char(code)
