"""`translate` and `maketrans`."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.numbers import is_below
from dryas.compiler.library.text.binary import Binary, Bytes
from dryas.compiler.library.text.strings import Str, Text, character_of, code_of
from dryas.compiler.library.text.writer import Writer
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import copy_bytes, is_known, scratch, unsupported
from dryas.compiler.lowering.records import is_struct
from dryas.compiler.registry import bounded, extension, implements, outlined, rarely

# In a table for ASCII, beside the codes themselves.
_DROPPED, _OTHER = 0x100, 0x200
_SAME_BYTES: Any = np.arange(256, dtype=np.uint8).data
_SAME_WORDS: Any = np.arange(256, dtype=np.uint16).data


@extension
class _OfText(Text):
    def translate(self, table: Any, /) -> Any:
        if type(table) is not dict:
            unsupported("the table is not a dict")
        if is_struct(table):  # whose keys are strings, and so match nothing
            return self
        if self.is_ascii and len(table) <= 4 * self.size + 8:
            plain = scratch("u2", 128)
            copy_bytes(plain, _SAME_WORDS, 256)
            for key, value in table.items():
                _enter(plain, key, value)
            data, size = _through(self.data, self.size, plain)
            if size >= 0:
                return Str(data, size, size)
        is_unlikely = is_known(self.is_ascii) and self.is_ascii
        return (_looked_up_rarely if is_unlikely else _looked_up_often)(self.view(), table)


def _enter(plain: Any, key: Text | int, value: Any) -> None:
    if isinstance(key, int) and is_below(key, 128):
        plain[key] = _entry(value)


def _entry(value: Text | int | None) -> int:
    if value is None:
        return _DROPPED
    if isinstance(value, int):
        return value if is_below(value, 128) else _OTHER
    return value.data[0] if value.size == 1 else _OTHER if value.size else _DROPPED


@outlined
@bounded
def _through(source: Any, count: int, table: Any) -> tuple[Any, int]:
    """The size is -1 if the table does not serve."""
    data, size, at, seen = allocate("u1", count), 0, 0, 0
    while at < count:
        entry = table[source[at]]
        data[size] = entry
        size, at, seen = size + (entry < _DROPPED), at + 1, seen | entry
    return data, -1 if seen & _OTHER else size


def _looked_up(text: Str, table: Any) -> Str:
    writer = Writer(text.size + 4)
    for character in text:
        _add_entry(writer, table.get(character.code, character.code))
    return writer.text()


_looked_up_often: Any = outlined(lambda text, table: _looked_up(text, table))
_looked_up_rarely: Any = rarely(lambda text, table: _looked_up(text, table))


def _add_entry(writer: Writer, value: Text | int | None) -> None:
    if value is not None:
        writer.add(character_of(value) if isinstance(value, int) else value)


@implements(str.maketrans)
def text_table(old: Any, new: Any = NotImplemented, dropped: Any = "", /) -> Any:
    """Constant strings never get here, since the compiler makes their table."""
    table: dict[int, Any] = {}
    alike = dropped.widened().alike
    if new is NotImplemented:
        if type(old) is not dict:
            unsupported("the table is not a dict")
        for key, value in old.items():
            table[_code_of_key(key)] = value
        return table
    for before, after in zip(alike(old), alike(new), strict=True):
        table[ord(before)] = ord(after)
    for before in dropped:
        table[ord(before)] = None
    return table


def _code_of_key(key: Text | int | bool) -> Any:
    if isinstance(key, int):
        return key
    if key.length != 1:
        raise ValueError
    return code_of(key)


@extension
class _OfBytes(Binary):
    @bounded
    def translate(self, table: Binary | None, /, delete: Any = b"") -> Any:
        if table is not None and table.size != 256:
            raise ValueError
        entries = _SAME_BYTES if table is None else table.data
        if not self.alike(delete).size:
            return self.made(_mapped(self.data, self.size, entries), self.size, self.size)
        plain, at = scratch("u2", 256), 0
        while at < 256:
            plain[at], at = entries[at], at + 1
        for byte in delete:
            plain[byte] = _DROPPED
        data, size = _through(self.data, self.size, plain)
        return self.made(data, size, size)


@outlined
@bounded
def _mapped(source: Any, size: int, table: Any) -> Any:
    data, at = allocate("u1", size), 0
    while at < size:
        data[at], at = table[source[at]], at + 1
    return data


@implements(bytes.maketrans, bytearray.maketrans)
def bytes_table(old: Binary, new: Binary, /) -> Bytes:
    table = allocate("u1", 256)
    copy_bytes(table, _SAME_BYTES, 256)
    if old.size != new.size:
        raise ValueError
    for at in range(old.size):
        table[old.data[at]] = new.data[at]
    return Bytes(table, 256)
