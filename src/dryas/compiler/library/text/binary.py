"""`bytes`, and what it shares with `bytearray`."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.columns.arrow import Arrow, pa, text_buffers
from dryas.columns.kinds import Column, offsets_of
from dryas.compiler.library.numbers import is_below
from dryas.compiler.library.sequences import Backward, Forward
from dryas.compiler.library.text.scanning import hash_bytes
from dryas.compiler.library.text.strings import Str, String
from dryas.compiler.registry import Immutable, bounded, stands_for, travels


class Binary(String):
    @property
    def length(self) -> Any:
        return self.size

    def alike(self, other: Binary) -> Binary:
        return other

    def view(self) -> Bytes:
        """It lasts only until a `bytearray` is changed."""
        return Bytes(self.data, self.size)

    def at(self, index: int) -> int:
        return self.data[index]

    def code_at(self, offset: int) -> tuple[int, int]:
        return self.data[offset], 1

    def code_before(self, offset: int) -> tuple[int, int]:
        return self.data[offset - 1], 1

    def __iter__(self) -> Forward:
        return Forward(self)

    def __reversed__(self) -> Backward:
        return Backward(self)

    def __eq__(self, other: Binary) -> Any:
        return self.equals(other)

    def plain(self) -> Str:
        """Text is written without a look at its bytes."""
        return Str(self.data, self.size, self.size)


def as_byte(number: int) -> int:
    if not is_below(number, 256):
        raise ValueError
    return number


class BytesReader(Immutable):
    offsets: Any
    data: Any

    @bounded
    def read(self, row: int) -> Bytes:
        start = self.offsets[row]
        return Bytes(self.data + start, self.offsets[row + 1] - start)


def _reader_of(column: Column) -> BytesReader:
    if isinstance(column, Arrow):
        return BytesReader(*text_buffers(column.array.cast(pa.large_binary())))
    values = list(column)
    sizes = np.fromiter(map(len, values), np.int64, len(values))
    return BytesReader(offsets_of(sizes), np.frombuffer(b"".join(values), np.uint8))


def column_of_bytes(text: Any) -> Column:
    """From the column of what `plain` gave."""
    return Arrow(text.array.view(pa.large_binary()))


@travels(_reader_of, column_of_bytes)
@stands_for(bytes)
class Bytes(Immutable, Binary):
    data: Any
    size: int

    def made(self, data: Any, size: int, length: int) -> Bytes:
        return Bytes(data, size)

    def __hash__(self) -> Any:
        return hash_bytes(self.data, self.size)
