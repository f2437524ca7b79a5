"""Methods that cut a string into pieces, or trim its ends.

A routine finds the offsets at which pieces start and stop, and then `pieces` makes the list.
"""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.lists import List
from dryas.compiler.library.numbers import count_ones, is_below, trailing_zeros
from dryas.compiler.library.text.bytearrays import ByteArray
from dryas.compiler.library.text.characters import (
    is_between,
    is_line_break,
    is_plain_space,
    is_space,
)
from dryas.compiler.library.text.scanning import (
    BLOCK,
    count_between,
    count_bytes,
    find_between,
    find_bytes,
    find_last_bytes,
    marks,
)
from dryas.compiler.library.text.strings import Char, Str, String, Text
from dryas.compiler.library.text.utf8 import decoded
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import (
    copy_bytes,
    instruction,
    is_known,
    select,
    unsupported,
)
from dryas.compiler.registry import bounded, extension, outlined

_ALL = 2**60  # splits
# LLVM would be slow to make vectors of the loop, and they would be slow to run.
_cut_at = instruction(int, "load volatile i64, ptr {0}")


@extension
class _Splitting(String):
    def split(self, sep: String | None = None, maxsplit: int = -1) -> Any:
        most = select(is_below(maxsplit, _ALL), maxsplit, _ALL)
        if sep is None:
            cuts, count = self.words(most)
            if count > most:
                cuts[2 * most + 1], count = self.size, most + 1
        elif self.separator(sep).size == 1:
            cuts, count = _cuts_at_byte(self.data, self.size, sep.data[0], most)
        else:
            cuts, count = _cuts_at(self.data, self.size, sep.data, sep.size, most)
        return self.pieces(cuts, count)

    def rsplit(self, sep: String | None = None, maxsplit: int = -1) -> Any:
        most = select(is_below(maxsplit, _ALL), maxsplit, _ALL)
        if sep is None:
            cuts, count = self.words(_ALL)
            if count > most:
                cuts, count = cuts + 2 * (count - most - 1), most + 1
                cuts[0] = 0
        else:
            size = self.separator(sep).size
            cuts, count = _last_cuts_at(self.data, self.size, sep.data, size, most)
        return self.pieces(cuts, count)

    def splitlines(self, keepends: int = 0) -> Any:
        cuts, count = _lines(self.view(), keepends != 0)
        return self.pieces(cuts, count)

    def separator(self, sep: Any) -> Any:
        if not self.alike(sep).size:
            raise ValueError
        return sep

    def words(self, most: int) -> tuple[Any, int]:
        """It may stop once it has more than `most`."""
        data = self.data if self.is_bytewise else _with_plain_spaces(self.view())
        return _words(data, self.size, most, 28 if isinstance(self, Text) else 32)

    @bounded
    def pieces(self, cuts: Any, count: int) -> Any:
        made, text, at = List(count), self.whole() if isinstance(self, Char) else self, 0
        while at < count:
            made.push(text.piece(_cut_at(cuts + 2 * at), cuts[2 * at + 1]))
            at += 1
        return made

    def middle(self, sep: Any) -> Any:
        """Python would put this very object among the three parts."""
        if type(sep) is not type(self) and not isinstance(self, ByteArray):
            unsupported("the separator is of another class")
        return self.separator(sep)

    def partition(self, sep: Any, /) -> Any:
        size = self.middle(sep).size
        found = find_bytes(self.data, self.size, sep.data, size)
        return self.in_three(self.size, 0) if found < 0 else self.in_three(found, size)

    def rpartition(self, sep: Any, /) -> Any:
        size = self.middle(sep).size
        found = find_last_bytes(self.data, self.size, sep.data, size)
        return self.in_three(0, 0) if found < 0 else self.in_three(found, size)

    @bounded
    def in_three(self, at: int, size: int) -> Any:
        return self.piece(0, at), self.piece(at, at + size), self.piece(at + size, self.size)

    def strip(self, chars: String | None = None, /) -> Any:
        return self.stripped(chars, True, True)

    def lstrip(self, chars: String | None = None, /) -> Any:
        return self.stripped(chars, True, False)

    def rstrip(self, chars: String | None = None, /) -> Any:
        return self.stripped(chars, False, True)

    @bounded
    def stripped(self, chars: Any, at_start: bool, at_end: bool) -> Any:
        if chars is None and self.size:
            first, last = self.data[0], self.data[self.size - 1]
            if is_between(first, 33, 127) & is_between(last, 33, 127):  # which saves a call
                return self.whole()
        if chars is not None and not (isinstance(self.alike(chars), Char) and is_known(chars)):
            chars = chars.view()
        start, stop, dropped = _kept(self.view(), chars, at_start, at_end)
        size = stop - start
        length = size if self.is_bytewise else self.length - dropped
        return self.sharing(self.data + start, size, length)


@outlined
@bounded
def _kept(string: String, chars: Any, at_start: bool, at_end: bool) -> tuple[int, int, int]:
    """Two offsets, and how many items lie outside them."""
    start, stop, dropped = 0, string.size, 0
    while at_start and start < stop:
        code, size = string.code_at(start)
        if not _is_dropped(string, code, chars):
            break
        start, dropped = start + size, dropped + 1
    while at_end and start < stop:
        code, size = string.code_before(stop)
        if not _is_dropped(string, code, chars):
            break
        stop, dropped = stop - size, dropped + 1
    return start, stop, dropped


@bounded
def _is_dropped(string: String, code: int, chars: Any) -> bool:
    if chars is None:
        return is_space(code) if isinstance(string, Text) else is_plain_space(code)
    if isinstance(chars, Char):
        return code == chars.code
    if code < 128 or not isinstance(chars, Text):
        return find_between(chars.data, 0, chars.size, code, 0) < chars.size
    for each in chars:
        if each.code == code:
            return True
    return False


@outlined
@bounded
def _cuts_at_byte(data: Any, size: int, byte: int, most: int) -> tuple[Any, int]:
    most = most if most < BLOCK else min(most, count_between(data, size, byte, 0))
    cuts, count, at = allocate("i8", 2 * most + 2), 0, 0
    while at < size and count < most:
        left = marks(data + at, size - at, byte)
        while left and count < most:
            found, count = at + trailing_zeros(left), count + 1
            cuts[2 * count - 1], cuts[2 * count], left = found, found + 1, left & left - 1
        at += BLOCK
    cuts[0], cuts[2 * count + 1] = 0, size
    return cuts, count + 1


@outlined
@bounded
def _cuts_at(data: Any, size: int, sep: Any, sep_size: int, most: int) -> tuple[Any, int]:
    most = most if most < BLOCK else min(most, count_bytes(data, size, sep, sep_size))
    cuts, count, at = allocate("i8", 2 * most + 2), 0, 0
    while count < most and (found := find_bytes(data + at, size - at, sep, sep_size)) >= 0:
        cuts[2 * count], cuts[2 * count + 1] = at, at + found
        count, at = count + 1, at + found + sep_size
    cuts[2 * count], cuts[2 * count + 1] = at, size
    return cuts, count + 1


@outlined
@bounded
def _last_cuts_at(data: Any, size: int, sep: Any, sep_size: int, most: int) -> tuple[Any, int]:
    most = most if most < BLOCK else min(most, count_between(data, size, sep[0], 0))
    cuts, first = allocate("i8", 2 * most + 2), most
    while first and (found := find_last_bytes(data, size, sep, sep_size)) >= 0:
        cuts[2 * first], cuts[2 * first + 1] = found + sep_size, size
        first, size = first - 1, found
    cuts[2 * first], cuts[2 * first + 1] = 0, size
    return cuts + 2 * first, most - first + 1


@outlined
@bounded
def _words(data: Any, size: int, most: int, low: int) -> tuple[Any, int]:
    """Each change between space and not is a cut. The bytes from `low` to 32 are spaces too."""
    capacity = 2 * BLOCK
    cuts, count, at, was_in_word = allocate("i8", capacity), 0, 0, 0
    while at < size and count <= 2 * most:
        rest = min(size - at, BLOCK)
        whole = (1 << rest) - 1
        letters = whole ^ (marks(data + at, rest, 9, 4) | marks(data + at, rest, low, 32 - low))
        changes = (letters ^ (letters << 1 | was_in_word)) & whole
        if count + count_ones(changes) >= capacity:
            old, cuts, capacity = cuts, allocate("i8", 2 * capacity), 2 * capacity
            copy_bytes(cuts, old, 8 * count)
        while changes:
            cuts[count] = at + trailing_zeros(changes)
            count, changes = count + 1, changes & changes - 1
        at, was_in_word = at + BLOCK, letters >> BLOCK - 1
    cuts[count] = size
    return cuts, count + 1 >> 1


@outlined
@bounded
def _with_plain_spaces(text: Str) -> Any:
    """A copy in which each byte of a space beyond ASCII is a plain one."""
    data, at = allocate("u1", text.size), 0
    copy_bytes(data, text.data, text.size)
    while at < text.size:
        leads = marks(text.data + at, text.size - at, 0xC2, 0xE3 - 0xC2)
        while leads:
            start, leads = at + trailing_zeros(leads), leads & leads - 1
            code, size = decoded(text.data + start)
            if is_space(code):
                data[start] = data[start + 1] = data[start + size - 1] = 32
        at += BLOCK
    return data


@outlined
@bounded
def _lines(string: String, keeps_ends: bool) -> tuple[Any, int]:
    data, size = string.data, string.size
    most = count_between(data, size, 10, 20)
    if not string.is_bytewise:
        most += count_between(data, size, 0xC2, 0) + count_between(data, size, 0xE2, 0)
    cuts, count, start, at = allocate("i8", 2 * most + 2), 0, 0, 0
    while at < size:
        suspects = marks(data + at, size - at, 10, 20) | marks(data + at, size - at, 0xC2, 0x20)
        if not suspects:
            at += BLOCK
            continue
        stop = at + trailing_zeros(suspects)
        code, width = string.code_at(stop)
        at = stop + width
        if is_line_break(code) if isinstance(string, Text) else code == 10 or code == 13:
            at += code == 13 and at < size and data[at] == 10
            cuts[2 * count], cuts[2 * count + 1] = start, select(keeps_ends, at, stop)
            count, start = count + 1, at
    cuts[2 * count], cuts[2 * count + 1] = start, size
    return cuts, count + (start < size)
