"""The values on a tape. Its objects and arrays stand for dicts and lists that nothing changes."""

from __future__ import annotations

import json
from typing import Any

from dryas.columns.kinds import Column, Objects
from dryas.compiler.library.dicts import Mapping, have_equal_items
from dryas.compiler.library.equality import Bottomless
from dryas.compiler.library.json.escapes import unescaped
from dryas.compiler.library.json.members import distinct_count, position_of_value
from dryas.compiler.library.json.tape import (
    ARRAY,
    ASCII,
    COUNT,
    ESCAPED,
    FLAGS,
    INTEGER,
    IS_WRITTEN,
    NULL,
    OBJECT,
    PREVIOUS,
    REAL,
    START,
    STOP,
    TRUE,
    entries_of,
    entry_of,
    kind_of,
    offset_in,
    size_in,
    text_of,
)
from dryas.compiler.library.lists import List
from dryas.compiler.library.numbers import is_below
from dryas.compiler.library.sequences import Indexed, are_equal, position, stretch
from dryas.compiler.library.text import Str, Text
from dryas.compiler.library.text.scanning import same_bytes
from dryas.compiler.library.text.utf8 import length_of
from dryas.compiler.lowering.primitives import give_up, pointer, select, unsupported
from dryas.compiler.lowering.traps import OVERFLOW
from dryas.compiler.lowering.units import linked
from dryas.compiler.registry import Immutable, bounded, leaves_as, stands_for


@linked
@bounded
def value_at(text: Any, place: Any) -> Any:
    """Of the entry to which `place` points."""
    entry = place[0]
    kind, data, size = kind_of(entry), text + offset_in(entry), size_in(entry)
    if kind <= ESCAPED:
        return _string_at(text, place)
    if kind == INTEGER:
        return _integer(data, size)
    if kind == REAL:
        return Str(data, size, size).parsed_as_float()
    if kind == OBJECT:
        return ObjectView(pointer("u4", data))
    if kind == ARRAY:
        return ArrayView(pointer("u4", data))
    return None if kind == NULL else kind == TRUE


@bounded
def _string_at(text: Any, place: Any) -> Str:
    """The entry keeps what is found out, for the next use."""
    entry = place[0]
    if kind_of(entry) == ESCAPED:
        place[0] = entry = unescaped(text, entry)
    data, size = text + offset_in(entry), size_in(entry)
    length = size if kind_of(entry) == ASCII else length_of(data, size)
    if length == size:
        place[0] = entry_of(offset_in(entry), size, ASCII)
    return Str(data, size, length)


_key_at = linked(_string_at)


@bounded
def _integer(data: Any, size: int) -> int:
    is_negative = data[0] == ord("-")
    at, number = 0 + is_negative, 0
    while at < size:
        at, number = at + 1, 10 * number + (data[at] & 15)
    if size - is_negative > 19 or number < 0:
        give_up(OVERFLOW)
    return select(is_negative, 0 - number, number)


def view_of(block: Any) -> Any:
    return ObjectView(block) if text_of(block)[block[START]] == ord("{") else ArrayView(block)


def _parsed(texts: Column) -> Column:
    """It runs as Python. One call for them all is quicker than one for each."""
    return Objects(json.loads(f"[{','.join(texts)}]"))


class View(Immutable, Bottomless):
    block: Any

    def value(self, position: int) -> Any:
        return value_at(text_of(self.block), entries_of(self.block) + position)

    def __bool__(self) -> bool:
        return self.block[COUNT] != 0

    def plain(self) -> Str:
        return _text_for_a_result(self.block)


@linked
@bounded
def _text_for_a_result(block: Any) -> Str:
    """It marks its own block and those inside it, which come just before it on the tape."""
    text, inner, size = text_of(block), block, block[STOP] - block[START]
    while inner[START] >= block[START]:
        if inner[FLAGS] & IS_WRITTEN:
            give_up("its result holds one container twice")
        inner[FLAGS] |= IS_WRITTEN
        if not inner[PREVIOUS]:
            break
        inner = pointer("u4", text + inner[PREVIOUS])
    return Str(text + block[START], size, size)


@linked
@bounded
def _are_equal(a: Any, b: Any) -> bool:
    """Of two blocks of one kind, where that is plain to see. A NaN in one is always one object."""
    if not a[COUNT] or not b[COUNT]:
        return a[COUNT] == b[COUNT]
    size = a[STOP] - a[START]
    if size != b[STOP] - b[START] or not same_bytes(
        text_of(a) + a[START], text_of(b) + b[START], size
    ):
        give_up("it compares two containers from JSON")
    return True


@leaves_as(_parsed)
@stands_for(list)
class ArrayView(View, Indexed):
    @property
    def length(self) -> Any:
        return self.block[COUNT]

    at = View.value

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return _sliced(self, *stretch(index, self.length))
        return self.value(position(index, self.length))

    def copy(self) -> Any:
        return _sliced(self, 0, 1, self.length)

    def __add__(self, other: List) -> Any:
        return self.copy() + other

    def __eq__(self, other: Any) -> Any:
        if isinstance(other, ArrayView):
            return _are_equal(self.block, other.block)
        return are_equal(self, other) if isinstance(other, list) else NotImplemented


@bounded
def _sliced(items: ArrayView, at: int, step: int, count: int) -> List:
    made = List(count)
    while made.length < count:
        made.push(items.value(at))
        at += step
    return made


@leaves_as(_parsed)
@stands_for(dict)
class ObjectView(View, Mapping):
    def position_of(self, key: Any) -> Any:
        """Of its value; or -1."""
        if isinstance(key, Text):
            return position_of_value(self.block, key.data, key.size)
        if type(key) is int or type(key) is float or type(key) is bool or key is None:
            return -1
        return unsupported("a key of a dict from JSON is no string")

    def __getitem__(self, key: Any) -> Any:
        if (at := self.position_of(key)) < 0:
            raise KeyError
        return self.value(at)

    def get(self, key: Any, default: Any = None, /) -> Any:
        return default if (at := self.position_of(key)) < 0 else self.value(at)

    def __contains__(self, key: Any) -> Any:
        return self.position_of(key) >= 0

    def __len__(self) -> int:
        return distinct_count(self.block)

    def __eq__(self, other: Any) -> Any:
        if isinstance(other, ObjectView):
            return _are_equal(self.block, other.block)
        return have_equal_items(other, self) if isinstance(other, dict) else NotImplemented

    def each_key(self, step: int) -> _Members:
        return _Members(self, _key, step)

    def each_value(self, step: int) -> _Members:
        return _Members(self, _value, step)

    def each_item(self, step: int) -> _Members:
        return _Members(self, _item, step)


class _Members:
    @bounded
    def __init__(self, source: ObjectView, read: Any, step: int) -> None:
        self.source, self.read, self.step, self.count = source, read, step, len(source)
        self.next = 0 if step > 0 else self.count - 1

    @bounded
    def __next__(self) -> Any:
        at = self.next
        if not is_below(at, self.count):
            raise StopIteration
        self.next = at + self.step
        return self.read(self.source, 2 * at)


def _key(source: ObjectView, at: int) -> Str:
    return _key_at(text_of(source.block), entries_of(source.block) + at)


@bounded
def _value(source: ObjectView, at: int) -> Any:
    return source.value(at + 1)


def _item(source: ObjectView, at: int) -> Any:
    return _key(source, at), _value(source, at)
