"""Methods that put strings together: `+`, `*`, `join`, `replace` and padding."""

from __future__ import annotations

import operator
import sys
from typing import Any

from dryas.compiler.library.numbers import is_below
from dryas.compiler.library.text.growing import extended
from dryas.compiler.library.text.scanning import count_bytes, find_between, find_bytes
from dryas.compiler.library.text.strings import Str, String, Text
from dryas.compiler.library.text.writer import Writer, copy_few
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import (
    copy_bytes,
    each,
    give_up,
    is_known,
    select,
    set_bytes,
    unsupported,
)
from dryas.compiler.lowering.records import is_struct
from dryas.compiler.lowering.traps import BAD_ARGUMENTS, TOO_MUCH_MEMORY
from dryas.compiler.registry import bounded, extension, outlined

_LONGEST = 2**31  # items
_COUNT_HAS_A_NAME = sys.version_info >= (3, 13)


@extension
class _Joining(String):
    def __add__(self, other: String) -> Any:
        if not self.is_like(other):
            return NotImplemented
        if isinstance(self, Str) and isinstance(other, Text) and not is_known(self):
            return extended(self, other)
        return self.join_all((self, other))

    def __mul__(self, count: int) -> Any:
        count = _checked(count)
        size = self.size * count
        return self.made(_repeated(self.data, self.size, size), size, self.length * count)

    __rmul__ = __mul__

    @bounded
    def join(self, parts: Any, /) -> Any:
        is_bare = is_known(self.size) and self.size == 0
        if is_bare and isinstance(parts, tuple) and is_struct(parts):
            return self.join_all(each(self.alike, parts))
        # A generator might change a `bytearray` that it has given.
        return _joined(self, parts if isinstance(self, Text) else list(parts), is_bare)

    def replaced(self, old: Any, new: Any, /, count: int = -1) -> Any:
        old, new = self.alike(old), self.alike(new)
        if not old.size:
            (unsupported if is_known(old) else give_up)("it replaces the empty string")
        if old.size == 1 and new.size == 1 and count < 0:
            data = _with_byte_replaced(self.data, self.size, old.data[0], new.data[0])
            return self.made(data, self.size, self.length)
        found = count_bytes(self.data, self.size, old.data, old.size)
        count = select(is_below(count, found), count, found)
        if not count:
            return self.whole()
        size = self.size + count * (new.size - old.size)
        data = allocate("u1", size)
        _put_replaced(data, self.data, self.size, old.data, old.size, new.data, new.size, count)
        return self.made(data, size, self.length + count * (new.length - old.length))

    def replace(self, *arguments: Any, **named: Any) -> Any:
        if named and not (_COUNT_HAS_A_NAME and isinstance(self, Text)):
            give_up(BAD_ARGUMENTS)
        return self.replaced(*arguments, **named)

    def ljust(self, width: int, fill: Any = NotImplemented, /) -> Any:
        return self.padded(0, self.lacking(width), fill)

    def rjust(self, width: int, fill: Any = NotImplemented, /) -> Any:
        return self.padded(self.lacking(width), 0, fill)

    @bounded
    def center(self, width: int, fill: Any = NotImplemented, /) -> Any:
        count = self.lacking(width)
        before = (count >> 1) + (count & width & 1)
        return self.padded(before, count - before, fill)

    def zfill(self, width: int, /) -> Any:
        count = self.lacking(width)
        made = self.padded(count, 0, "0" if isinstance(self, Text) else b"0")
        if count and self.size and (self.data[0] == ord("+") or self.data[0] == ord("-")):
            made.data[0], made.data[count] = self.data[0], ord("0")
        return made

    @bounded
    def lacking(self, width: int) -> int:
        return _checked(select(width > self.length, width - self.length, 0))

    @bounded
    def padded(self, before: int, after: int, fill: Any) -> Any:
        if fill is NotImplemented:
            fill = " " if isinstance(self, Text) else b" "
        if self.alike(fill).length != 1:
            raise TypeError
        size = self.size + (before + after) * fill.size
        data = allocate("u1", size)
        _fill(data, fill.data, fill.size, before * fill.size)
        end = self.put_at(data + before * fill.size)
        _fill(end, fill.data, fill.size, after * fill.size)
        return self.made(data, size, self.length + before + after)

    def expandtabs(self, tabsize: int = 8) -> Any:
        if not -_LONGEST <= tabsize < _LONGEST:
            raise OverflowError
        return _expanded(self.view(), tabsize).like(self)


def _checked(count: int) -> int:
    """Of copies. A negative one is none."""
    if count >= _LONGEST:
        give_up(TOO_MUCH_MEMORY)
    return select(count < 0, 0, count)


def _joined(separator: String, parts: Any, is_bare: bool) -> Any:
    writer, is_later = Writer(256), False
    for part in parts:
        if not is_bare and is_later:
            writer.add(separator)
        writer.add(separator.alike(part))
        is_later = True
    return writer.like(separator)


def _repeated(unit: Any, unit_size: int, size: int) -> Any:
    data = allocate("u1", size)
    _fill(data, unit, unit_size, size)
    return data


@bounded
def _fill(data: Any, unit: Any, unit_size: int, size: int) -> None:
    """With whole copies of the unit. Each step doubles them."""
    if unit_size == 1:
        set_bytes(data, unit[0], size)
    elif size:
        copy_bytes(data, unit, done := unit_size)
        while done < size:
            copy_bytes(data + done, data, min(done, size - done))
            done *= 2


@outlined
@bounded
def _with_byte_replaced(source: Any, size: int, old: int, new: int) -> Any:
    data, at, old = allocate("u1", size), 0, old & 255
    while at < size:
        data[at], at = select(source[at] == old, new, source[at]), at + 1
    return data


@outlined
@bounded
def _put_replaced(
    end: Any, data: Any, size: int, old: Any, old_size: int, new: Any, new_size: int, count: int
) -> None:
    while count:
        found = find_bytes(data, size, old, old_size)
        copy_bytes(end, data, found)
        copy_few(end + found, new, new_size)
        end, data = end + (found + new_size), data + (found + old_size)
        size, count = size - found - old_size, count - 1
    copy_bytes(end, data, size)


@bounded
def _expanded(string: String, tab: int) -> Writer:
    writer, column, start = Writer(string.size), 0, 0
    while (stop := find_between(string.data, start, string.size, ord("\t"), 4)) < string.size:
        byte = string.data[stop]
        part, start = string.piece(start, stop + (byte != ord("\t"))), stop + 1
        writer.add(part)
        column = 0 if byte == ord("\n") or byte == ord("\r") else column + part.length
        if byte == ord("\t") and tab > 0:
            writer.add(operator.mul(" ", tab - column % tab))
            column = 0
    writer.add(string.piece(start, string.size))
    return writer
