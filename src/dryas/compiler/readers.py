"""How compiled code reads a column: a tree of readers, with arrays at its leaves."""

from __future__ import annotations

import re
from typing import Any

from dryas.columns.records import Shape
from dryas.columns.row import Row, row_type
from dryas.compiler.library.lists import List
from dryas.compiler.library.text import Char, Str, text_at
from dryas.compiler.lowering.attributes import Opaque
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.primitives import each, first, give_up
from dryas.compiler.lowering.traps import NEVER_SET
from dryas.compiler.registry import Immutable, bounded, intrinsic
from dryas.compiler.types import BOOL, INT, Static, Struct, Type, Value, pointer_to, struct


class Fixed:
    """A part of a reader that is compiled into the code."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self._key = (
            value if isinstance(value, Shape) or type(value) in (int, re.Pattern) else id(value)
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


class NumberReader(Immutable):
    numbers: Any

    def read(self, row: int) -> Any:
        return self.numbers[row]


class RowNumbers(Immutable):
    def read(self, row: int) -> int:
        return row


class TextReader(Immutable):
    offsets: Any
    data: Any
    is_ascii: bool
    gap: int  # bytes after each string

    @bounded
    def read(self, row: int) -> Str:
        start = self.offsets[row]
        return text_at(self.data + start, self.offsets[row + 1] - start - self.gap, self.is_ascii)


class TextReaderOfAscii(Immutable):
    """What reads from it needs no code for other characters."""

    offsets: Any
    data: Any
    gap: int

    @bounded
    def read(self, row: int) -> Str:
        start = self.offsets[row]
        return text_at(self.data + start, self.offsets[row + 1] - start - self.gap, True)


class CharReader(Immutable):
    codes: Any

    def read(self, row: int) -> Char:
        return Char(self.codes[row])


class ListReader(Immutable):
    offsets: Any
    items: Any

    @bounded
    def read(self, row: int) -> Any:
        at, stop = self.offsets[row], self.offsets[row + 1]
        made = List(stop - at)
        while at < stop:
            made.push(self.items.read(at))
            at += 1
        return made


class RecordReader(Immutable):
    shape: Any
    fields: Any

    def read(self, row: int) -> Any:
        return record_of(self.shape, each(lambda field: field.read(row), self.fields))


class MixedReader(Immutable):
    choices: Any
    within: Any  # each row's place in its part
    numbers: Any
    parts: Any

    def read(self, row: int) -> Any:
        choice, at = self.choices[row], self.within[row]
        found = first(
            lambda number, part: (part.read(at),) if choice == number else None,
            self.numbers,
            self.parts,
        )
        return found[0] if found else give_up(NEVER_SET)


class CodedReader(Immutable):
    codes: Any
    values: Any

    def read(self, row: int) -> Any:
        return self.values.read(self.codes[row])


class RepeatedReader(Immutable):
    values: Any

    def read(self, row: int) -> Any:
        return self.values.read(0)


class ConstantReader(Immutable):
    value: Any

    def read(self, row: int) -> Any:
        return self.value


class CodecReader(Immutable):
    cls: Any
    plain: Any

    def read(self, row: int) -> Any:
        return self.cls.of_plain(self.plain.read(row))


class OpaqueReader(Immutable):
    cls: Any
    column: int

    def read(self, row: int) -> Opaque:
        return Opaque(self.cls, self.column, row)


class EmptyReader(Immutable):
    def read(self, row: int) -> Any:
        give_up(NEVER_SET)


@intrinsic(splits=False)
def record_of(b: Builder, shape: Value, fields: Value) -> Value:
    known = b.known(shape)
    if known.cls is list:
        return b.apply(list, fields)
    cls = row_type(known.names) if known.cls is Row else known.cls
    return struct(cls, fields.items, known.names)


def type_of(signature: Any) -> Type:
    if isinstance(signature, Fixed):
        return Static(signature.value)
    if isinstance(signature, tuple):
        cls, items = signature
        return Struct(cls, getattr(cls, "__fields__", ()), map(type_of, items))
    return (
        pointer_to(signature) if isinstance(signature, str) else BOOL if signature is bool else INT
    )
