"""Slices of a string. One with no step shares its bytes."""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.sequences import stretch
from dryas.compiler.library.text.offsets import moved_by, offset_of
from dryas.compiler.library.text.strings import Str, String
from dryas.compiler.library.text.utf8 import is_continuation
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import is_known, select
from dryas.compiler.registry import bounded, extension, outlined


@extension
class _Slicing(String):
    @bounded
    def sliced(self, span: slice) -> Any:
        start, step, count = stretch(span, self.length)
        if step != 1:
            if self.is_bytewise:
                return self.made(_stepped(self.data, start, step, count), count, count)
            if is_known(step) and step == -1:
                start, size = _span_of(self.view(), select(count > 0, start - count + 1, 0), count)
                return self.made(_reversed_characters(self.data + start, size), size, count)
            data, size = _stepped_characters(self.view(), start, step, count)
            return self.made(data, size, count)
        size = count
        if not self.is_bytewise:
            start, size = _span_of(self.view(), start, count)
        return self.sharing(self.data + start, size, count)


@outlined
@bounded
def _span_of(text: Str, start: int, count: int) -> tuple[int, int]:
    """The offset and the size of some characters."""
    first = offset_of(text.data, text.size, text.length, start)
    return first, offset_of(text.data, text.size, text.length, start + count) - first


def _stepped(data: Any, start: int, step: int, count: int) -> Any:
    if is_known(step) and step == -1:
        return _reversed(data + start, count)
    return _gathered(data + start, step, count)


@outlined
@bounded
def _reversed(last: Any, count: int) -> Any:
    data, at = allocate("u1", count), 0
    while at < count:
        data[at], at = last[0 - at], at + 1
    return data


@outlined
@bounded
def _reversed_characters(source: Any, size: int) -> Any:
    data, at, to = allocate("u1", size), 0, 0
    while at < size:
        byte = source[at]
        width = 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)
        to = select(is_continuation(byte), to + 1, size - at - width)
        data[to], at = byte, at + 1
    return data


@outlined
@bounded
def _gathered(first: Any, step: int, count: int) -> Any:
    data, at = allocate("u1", count), 0
    while at < count:
        data[at], at = first[at * step], at + 1
    return data


@outlined
@bounded
def _stepped_characters(text: Str, at: int, step: int, count: int) -> tuple[Any, int]:
    data, size = allocate("u1", min(text.size, 4 * count)), 0
    offset = count and text.offset_of(at)
    while count:
        data[size], size, ahead = text.data[offset], size + 1, offset + 1
        while ahead < text.size and is_continuation(text.data[ahead]):
            data[size], size, ahead = text.data[ahead], size + 1, ahead + 1
        if count := count - 1:
            offset = moved_by(text.data, offset, step)
    return data, size
