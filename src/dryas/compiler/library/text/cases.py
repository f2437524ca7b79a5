"""Methods that change the case of letters. Each has a rule for a code, given the one before it."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from dryas.compiler.library.numbers import usually
from dryas.compiler.library.text.binary import Bytes
from dryas.compiler.library.text.characters import is_between, is_lower, is_title, is_upper
from dryas.compiler.library.text.strings import Char, Str, String, Text
from dryas.compiler.library.text.utf8 import put_code
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import folded, give_up
from dryas.compiler.registry import bounded, extension, outlined

_CASED = 0x20000  # no later code point has a case
_PAGE_BITS = 7
_PAGE = 1 << _PAGE_BITS
_SPECIAL = 0xFFFF
_START = -1  # in place of the code before the first


@folded
@cache
def _table(method: str) -> tuple[Any, Any]:
    """The number of each page; and in the pages, the bits that the method flips in each code."""
    convert, size = getattr(str, method), _PAGE
    everything = np.arange(_CASED, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    numbers, flips = np.zeros(_CASED // size, np.uint8), [0] * size
    for number in range(len(numbers)):
        page = everything[number * size : (number + 1) * size]
        if page.upper() != page or page.casefold() != page:
            numbers[number] = len(flips) // size
            for old, new in zip(page, map(convert, page)):
                is_special = len(new) > 1 or (method == "lower" and old == "Σ")
                flips.append(_SPECIAL if is_special else min(ord(old) ^ ord(new), _SPECIAL))
    return numbers.data, np.array(flips, np.uint16).data


@bounded
def _converted(string: String, code: int, method: Any) -> int:
    if not isinstance(string, Text) or usually(code < 128):
        first = ord("A") if _goes_down(method) else ord("a")
        return code ^ is_between(code, first, first + 25) << 5
    if code >= _CASED:
        return code
    numbers, flips = _table(method)
    flip = flips[numbers[code >> _PAGE_BITS] << _PAGE_BITS | code & (_PAGE - 1)]
    if flip == _SPECIAL:
        give_up("a letter has a special rule for its case")
    return code ^ flip


_goes_down = folded(lambda method: method in ("lower", "casefold"))


def _lower(string: String, code: int, previous: int) -> int:
    return _converted(string, code, "lower")


def _upper(string: String, code: int, previous: int) -> int:
    return _converted(string, code, "upper")


def _folded(string: String, code: int, previous: int) -> int:
    return _converted(string, code, "casefold")


def _capitalized(string: String, code: int, previous: int) -> int:
    if previous == _START:
        return _converted(string, code, "title")
    return _converted(string, code, "lower")


def _titled(string: String, code: int, previous: int) -> int:
    if isinstance(string, Text):
        is_in_word = is_lower(previous) or is_upper(previous) or is_title(previous)
    else:
        is_in_word = is_between(previous | 32, ord("a"), ord("z"))
    return _converted(string, code, "lower") if is_in_word else _converted(string, code, "title")


def _swapped(string: String, code: int, previous: int) -> int:
    if not isinstance(string, Text):
        return code ^ 32 * is_between(code | 32, ord("a"), ord("z"))
    if is_upper(code):
        return _converted(string, code, "lower")
    return _converted(string, code, "upper") if is_lower(code) else code


@extension
class _Cases(String):
    def recased(self, rule: Any) -> Any:
        if isinstance(self, Char):
            return Char(rule(self, self.code, _START))
        if self.is_bytewise:
            return self.made(_of_bytes(Bytes(self.data, self.size), rule), self.size, self.size)
        data, size = _of_characters(self.view(), rule)
        return self.made(data, size, self.length)

    def lower(self) -> Any:
        return self.recased(_lower)

    def upper(self) -> Any:
        return self.recased(_upper)

    def casefold(self) -> Any:
        return self.recased(_folded)

    def capitalize(self) -> Any:
        return self.recased(_capitalized)

    def title(self) -> Any:
        return self.recased(_titled)

    def swapcase(self) -> Any:
        return self.recased(_swapped)


@outlined
@bounded
def _of_bytes(string: Bytes, rule: Any) -> Any:
    data, at, previous = allocate("u1", string.size), 0, _START
    while at < string.size:
        byte = string.data[at]
        data[at], at, previous = rule(string, byte, previous), at + 1, byte
    return data


@outlined
@bounded
def _of_characters(text: Str, rule: Any) -> tuple[Any, int]:
    """A letter grows by a byte at most, and only if it has two."""
    data, size, at, previous = allocate("u1", 2 * text.size - text.length), 0, 0, _START
    while at < text.size:
        code, width = text.code_at(at)
        size += put_code(data + size, rule(text, code, previous))
        at, previous = at + width, code
    return data, size
