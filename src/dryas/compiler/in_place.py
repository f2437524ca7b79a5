"""Reads Python's own numbers, strings and tuples where they lie. Nothing can change those.

A sample tells what form the records have. Each is checked as it is read, and falls if it differs.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.columns.paths import Paths, by_field, steps_of_field
from dryas.columns.records import Shape
from dryas.compiler.library.text import Str, text_at
from dryas.compiler.library.tuples import positions
from dryas.compiler.lowering.primitives import each, external, give_up, pointer, scratch
from dryas.compiler.readers import Fixed, record_of
from dryas.compiler.registry import Immutable, bounded

# Words of an object: that with its class, that with its value or length, and a tuple's first item.
_CLASS, _OWN = object.__basicsize__ // 8 - 1, object.__basicsize__ // 8
_ITEMS = tuple.__basicsize__ // 8
_FLAGS = (object.__basicsize__ + 16) // 4  # of a string, in 32 bits
_UNLIKE = "a record is unlike nearly all the others"
_WIDEST, _DEEPEST = 16, 2

# For a string of ASCII, and for an int, these only read, and so need no GIL.
_own_bytes = external("ptr PyUnicode_AsUTF8AndSize(ptr, ptr)", is_pure=False)
_own_value = external("i64 PyLong_AsLongLongAndOverflow(ptr, ptr)", is_pure=False)


def _flags_of(text: str) -> int:
    """Only the first eight bits are ever set; the others hold whatever the memory did."""
    return ctypes.c_uint32.from_address(id(text) + 4 * _FLAGS).value & 0xFF


_ASCII_FLAG = _flags_of("-".join("aa")) & ~_flags_of("-".join("éé"))


class InPlaceReader(Immutable):
    addresses: Any
    form: Any

    def read(self, row: int) -> Any:
        return self.form.at(self.addresses[row])


class _Form(Immutable):
    cls: int  # its address

    def words(self, address: int) -> Any:
        if (words := pointer("i8", address))[_CLASS] != self.cls:
            give_up(_UNLIKE)
        return words


class _Float(_Form):
    def at(self, address: int) -> float:
        return float(pointer("f8", self.words(address))[_OWN])


class _Int(_Form):
    def at(self, address: int) -> int:
        overflow = scratch("i4", 1)
        value = _own_value(self.words(address), overflow)
        return give_up("an integer outgrows 64 bits") if overflow[0] else int(value)


class _Text(_Form):
    @bounded
    def at(self, address: int) -> Str:
        size, words = scratch("i8", 1), self.words(address)
        if not pointer("u4", words)[_FLAGS] & _ASCII_FLAG:
            give_up("a record is not ASCII text, as nearly all are")
        data = _own_bytes(words, size)
        return text_at(data, size[0], True)


class _Unread(Immutable):
    def at(self, address: int) -> None:
        return None


class _Tuple(_Form):
    shape: Any
    forms: Any

    def at(self, address: int) -> Any:
        if (words := self.words(address))[_OWN] != len(self.forms):
            give_up(_UNLIKE)
        places = positions(len(self.forms))
        items = each(lambda at, form: form.at(words[_ITEMS + at]), places, self.forms)
        return record_of(self.shape, items)


def form_of(sample: Sequence[Any], wanted: Paths, shape_of: Any, depth: int = 0) -> Any:
    """None unless they all have one that can be read in place. It runs as Python."""
    if not wanted:
        return _Unread()
    if len(classes := set(map(type, sample))) != 1:
        return None
    (cls,) = classes
    if cls is str:
        is_ascii = _ASCII_FLAG.bit_count() == 1 and all(map(str.isascii, sample))
        return _Text(id(str)) if is_ascii else None
    if cls is float or (cls is int and max(map(abs, sample)) < 2**63):
        return (_Float if cls is float else _Int)(id(cls))
    shape: Shape | None = shape_of(cls) if issubclass(cls, tuple) and depth < _DEEPEST else None
    if shape is None or len(set(map(len, sample))) > 1 or not 0 < len(sample[0]) <= _WIDEST:
        return None
    places = range(len(sample[0]))
    wants = by_field(wanted, [steps_of_field(shape, at) for at in places])
    fields = zip(zip(*sample, strict=True), wants, strict=True)
    forms = tuple(form_of(own, paths, shape_of, depth + 1) for own, paths in fields)
    if any(each is None for each in forms):
        return None
    return _Tuple(id(cls), Fixed(shape), forms)


def addresses_of(held: tuple[Any, ...]) -> NDArray[np.int64]:
    """For as long as the tuple lives."""
    words: Any = (ctypes.c_int64 * len(held)).from_address(id(held) + tuple.__basicsize__)
    return np.frombuffer(words, np.int64)
