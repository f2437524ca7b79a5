"""Builds a string of a size that is not known in advance."""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.numbers import usually
from dryas.compiler.library.text.strings import Char, Str, String
from dryas.compiler.library.text.utf8 import is_continuation, put_code
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import copy_bytes, is_known, pointer
from dryas.compiler.registry import bounded, outlined


class Writer:
    """Each `add` makes its own room. `surplus` counts the bytes that do not start a character."""

    def __init__(self, capacity: int = 64) -> None:
        self.data, self.capacity = allocate("u1", capacity), capacity
        self.size = self.surplus = 0

    @bounded
    def reserve(self, count: int) -> None:
        """Makes room for so many more bytes."""
        if not usually(count <= self.capacity - self.size):
            self.capacity = 2 * self.size + count + 32
            self.data = _moved(self.data, self.size, self.capacity)

    @bounded
    def add(self, part: String) -> None:
        if isinstance(part, Char):
            self.reserve(4)
            size = put_code(self.data + self.size, part.code)
        else:
            self.reserve(size := part.size)
            copy_few(self.data + self.size, part.data, size)
        self.size += size
        self.surplus += size - part.length

    @bounded
    def add_byte(self, byte: int) -> None:
        self.reserve(1)
        self.data[self.size] = byte
        self.size += 1
        self.surplus += is_continuation(byte)

    def text(self) -> Str:
        return Str(self.data, self.size, self.size - self.surplus)

    def like(self, model: String) -> Any:
        """What has been written, in the model's class."""
        return model.made(self.data, self.size, self.size - self.surplus)


@bounded
def copy_few(to: Any, source: Any, size: int) -> None:
    """It saves a call for the shortest spans, which must not overlap."""
    if is_known(size) or size > 4:
        copy_bytes(to, source, size)
    elif size > 1:
        pointer("u2", to)[0] = pointer("u2", source)[0]
        pointer("u2", to + (size - 2))[0] = pointer("u2", source + (size - 2))[0]
    elif size:
        to[0] = source[0]


@outlined
def _moved(data: Any, size: int, capacity: int) -> Any:
    moved = allocate("u1", capacity)
    copy_bytes(moved, data, size)
    return moved
