"""`bytearray`, and the making of it and of `bytes` from other values."""

from __future__ import annotations

import operator
from typing import Any

from dryas.columns.kinds import Built, Column, Objects
from dryas.compiler.library.iteration import ABSENT
from dryas.compiler.library.sequences import clamped, position, stretch
from dryas.compiler.library.text.binary import Binary, Bytes, as_byte, column_of_bytes
from dryas.compiler.library.text.strings import Text
from dryas.compiler.library.text.writer import Writer
from dryas.compiler.lowering.memory import allocate, is_input
from dryas.compiler.lowering.operators import has_method
from dryas.compiler.lowering.primitives import copy_bytes, give_up, unsupported
from dryas.compiler.registry import bounded, implements, stands_for, travels


def _as_column(text: Column) -> Column:
    return Built(bytearray, bytearray, column_of_bytes(text))


@travels(lambda column: Objects(list(map(bytes, column))), _as_column)
@stands_for(bytearray)
class ByteArray(Binary, Writer):
    """No other string shares its bytes."""

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, data: Any, size: int) -> None:
        self.data, self.surplus = data, 0
        self.size = self.capacity = size

    @staticmethod
    def of_plain(plain: Bytes) -> ByteArray:
        return ByteArray(plain.data, plain.size)

    def made(self, data: Any, size: int, length: int) -> ByteArray:
        return ByteArray(data, size)

    def sharing(self, data: Any, size: int, length: int) -> ByteArray:
        return ByteArray(_copied(data, size), size)

    def copy(self) -> Any:
        return self.whole()

    def changing(self) -> Any:
        """Its data. Only the setting of a field finds out whether it may be changed."""
        if is_input(self):
            self.size = self.size
        return self.data

    @bounded
    def __setitem__(self, index: Any, value: Any) -> None:
        if not isinstance(index, slice):
            byte = as_byte(value)
            self.changing()[position(index, self.size)] = byte
            return
        if isinstance(value, int | str):
            raise TypeError
        new = new_bytes(value)
        at, step, count = stretch(index, self.size)
        if step == 1:
            self.open_gap(at, count, new.size)
            copy_bytes(self.data + at, new.data, new.size)
            return
        if not new.size and count:
            give_up("the slice has a step")
        if count != new.size:
            raise ValueError
        data, done = self.changing(), 0
        while done < count:
            data[at], at, done = new.data[done], at + step, done + 1

    @bounded
    def open_gap(self, start: int, removed: int, added: int) -> None:
        if start == 0 and added == 0:  # so that it can serve as a queue
            self.data, self.capacity = self.data + removed, self.capacity - removed
        elif added != removed:
            self.changing()
            self.reserve(added - removed)
            rest = self.data + (start + removed)
            copy_bytes(self.data + (start + added), rest, self.size - start - removed)
        self.size += added - removed

    def __delitem__(self, index: Any) -> None:
        if isinstance(index, slice):
            self[index] = b""
        else:
            self.pop(index)

    def append(self, item: int, /) -> None:
        self.changing()
        self.add_byte(as_byte(item))

    def extend(self, items: Any, /) -> None:
        new = items.view() if isinstance(items, Binary) else bytes_of_ints(items)
        self.changing()
        self.add(new)

    def __iadd__(self, other: Binary) -> ByteArray:
        if other is self:
            give_up("a bytearray is added to itself")
        self.extend(other)
        return self

    def __imul__(self, count: int) -> ByteArray:
        self[:] = operator.mul(self, count)
        return self

    def insert(self, index: int, item: int, /) -> None:
        at, byte = clamped(index, self.size, 0), as_byte(item)
        self.open_gap(at, 0, 1)
        self.data[at] = byte

    def pop(self, index: int = -1, /) -> int:
        at = position(index, self.size)
        byte = self.data[at]
        self.open_gap(at, 1, 0)
        return byte

    def remove(self, item: int, /) -> None:
        self.pop(self.index(item))

    def clear(self) -> None:
        self.size = 0

    def reverse(self) -> None:
        self[:] = self.view()[::-1]


def _copied(source: Any, size: int) -> Any:
    data = allocate("u1", size)
    copy_bytes(data, source, size)
    return data


def bytes_of_ints(items: Any) -> Bytes:
    """Not of an array, say, whose memory Python would copy."""
    is_plain = has_method(items, "__next__") or type(items) in (list, tuple, range)
    if not is_plain or has_method(items, "__bytes__"):
        unsupported("bytes are made of a rare kind of value")
    writer = Writer()
    for item in items:
        writer.add_byte(as_byte(item))
    return Bytes(writer.data, writer.size)


@implements(bytes)
def new_bytes(source: Any = b"", encoding: Any = ABSENT, errors: Any = ABSENT) -> Any:
    if isinstance(source, Text) and encoding is not ABSENT:
        return source.encode(encoding, "strict" if errors is ABSENT else errors)
    if encoding is not ABSENT or errors is not ABSENT:
        raise TypeError
    if isinstance(source, Bytes):
        return source
    if isinstance(source, ByteArray):
        return Bytes(_copied(source.data, source.size), source.size)
    if not isinstance(source, int):
        return bytes_of_ints(source)
    if source < 0:
        raise ValueError
    return b"\0" * source


@implements(bytearray)
def new_bytearray(*arguments: Any, **named: Any) -> ByteArray:
    made = new_bytes(*arguments, **named)
    return ByteArray(_copied(made.data, made.size), made.size)
