"""Methods that look for one string in another."""

from __future__ import annotations

import struct
from typing import Any

from dryas.compiler.library.sequences import clamped
from dryas.compiler.library.text.binary import Binary, Bytes, as_byte
from dryas.compiler.library.text.scanning import (
    count_bytes,
    find_byte,
    find_bytes,
    find_last_bytes,
    same_bytes,
)
from dryas.compiler.library.text.strings import Char, String
from dryas.compiler.lowering.primitives import first, folded, is_known, scratch, select
from dryas.compiler.lowering.records import is_struct
from dryas.compiler.registry import bounded, extension


@folded
def _as_bits(text: str) -> tuple[int, int]:
    """Two words, with a bit for each character of ASCII."""
    bits = sum(1 << ord(each) for each in set(text))
    return struct.unpack("<qq", bits.to_bytes(16, "little"))


@bounded
def is_among(code: int, characters: Any) -> bool:
    """Of a constant string of ASCII. It has no branch."""
    low, high = _as_bits(characters)
    return (code < 128) & (select(code < 64, low, high) >> (code & 63) & 1 == 1)


@extension
class _Searching(String):
    def needle(self, wanted: Any) -> Any:
        """In bytes, an int stands for one."""
        if not (isinstance(self, Binary) and isinstance(wanted, int)):
            return self.alike(wanted)
        data = scratch("u1", 1)
        data[0] = as_byte(wanted)
        return Bytes(data, 1)

    def __contains__(self, wanted: Any) -> bool:
        needle = self.needle(wanted)
        if isinstance(needle, Char):
            if isinstance(self, Char):
                return self.code == needle.code
            if is_known(self) and self.is_ascii:
                return is_among(needle.code, self)
            if self.is_ascii:
                return needle.code < 128 and find_byte(self.data, self.size, needle.code) >= 0
        return find_bytes(self.data, self.size, needle.data, needle.size) >= 0

    @bounded
    def window(self, start: int | None, end: int | None) -> tuple[int, int, int]:
        """The first position, its offset, and the size: which is negative if they are crossed."""
        if start is None and end is None:
            return 0, 0, self.size
        low, high = clamped(start, self.length, 0), clamped(end, self.length, self.length)
        if low > high or (start is not None and start > self.length):
            return 0, 0, -1
        offset = 0 if start is None else self.offset_of(low)
        return low, offset, (self.size if end is None else self.offset_of(high)) - offset

    @bounded
    def found_by(self, search: Any, wanted: Any, start: Any, end: Any) -> int:
        needle = self.needle(wanted)
        position, offset, size = self.window(start, end)
        if size < 0 or (found := search(self.data + offset, size, needle.data, needle.size)) < 0:
            return -1
        return position + self.length_between(offset, offset + found)

    def find(self, wanted: Any, start: Any = None, end: Any = None, /) -> int:
        return self.found_by(find_bytes, wanted, start, end)

    def rfind(self, wanted: Any, start: Any = None, end: Any = None, /) -> int:
        return self.found_by(find_last_bytes, wanted, start, end)

    def index(self, wanted: Any, start: Any = None, end: Any = None, /) -> int:
        return _required(self.find(wanted, start, end))

    def rindex(self, wanted: Any, start: Any = None, end: Any = None, /) -> int:
        return _required(self.rfind(wanted, start, end))

    @bounded
    def count(self, wanted: Any, start: Any = None, end: Any = None, /) -> int:
        needle = self.needle(wanted)
        _, offset, size = self.window(start, end)
        if size < 0:
            return 0
        if not needle.size:
            return self.length_between(offset, offset + size) + 1
        return count_bytes(self.data + offset, size, needle.data, needle.size)

    def startswith(self, prefix: Any, start: Any = None, end: Any = None, /) -> bool:
        return self.has_affix(prefix, start, end, False)

    def endswith(self, suffix: Any, start: Any = None, end: Any = None, /) -> bool:
        return self.has_affix(suffix, start, end, True)

    def has_affix(self, affixes: Any, start: Any, end: Any, is_last: bool) -> bool:
        _, offset, size = self.window(start, end)
        data = self.data + offset
        if not isinstance(affixes, tuple):
            return _has_affix(data, size, self.alike(affixes), is_last)
        if is_struct(affixes):
            found = first(
                lambda each: True if _has_affix(data, size, self.alike(each), is_last) else None,
                affixes,
            )
            return found is not None
        for each in affixes:
            if _has_affix(data, size, self.alike(each), is_last):
                return True
        return False

    @bounded
    def removeprefix(self, prefix: String, /) -> Any:
        if not self.startswith(prefix):
            return self.whole()
        return self.sharing(
            self.data + prefix.size, self.size - prefix.size, self.length - prefix.length
        )

    @bounded
    def removesuffix(self, suffix: String, /) -> Any:
        if not self.endswith(suffix):
            return self.whole()
        return self.sharing(self.data, self.size - suffix.size, self.length - suffix.length)


@bounded
def _has_affix(data: Any, size: int, affix: String, is_last: bool) -> bool:
    at = size - affix.size if is_last else 0
    return size >= affix.size and same_bytes(data + at, affix.data, affix.size)


def _required(position: int) -> int:
    if position < 0:
        raise ValueError
    return position
