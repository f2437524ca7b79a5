"""Checks a JSON text and writes its tape. Zeros follow the text, so no step looks for its end."""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.json.escapes import BACKSLASH, size_of_escape, unescaped
from dryas.compiler.library.json.tape import (
    ARRAY,
    COUNT,
    ESCAPED,
    FALSE,
    FLAGS,
    HEADER,
    INTEGER,
    NULL,
    OBJECT,
    OWN,
    PREVIOUS,
    REAL,
    START,
    STOP,
    STRING,
    TRUE,
    entries_of,
    entry_of,
    in_whole_words,
    kind_of,
    slots_for,
)
from dryas.compiler.library.numbers import is_below, shifted_right, trailing_zeros, usually
from dryas.compiler.library.text.scanning import BLOCK, marks_in_block
from dryas.compiler.lowering.primitives import copy_bytes, give_up, pointer, select
from dryas.compiler.lowering.units import linked
from dryas.compiler.registry import bounded, outlined

LONGEST = 1 << 24  # bytes, for which every offset fits its field
_DEEPEST = 100
_MOST_DIGITS = 640  # that `sys.set_int_max_str_digits` cannot refuse
_SPACES = sum(1 << byte for byte in b" \t\n\r")
_QUOTE, _COMMA, _COLON, _MINUS, _PLUS, _POINT, _ZERO, _E, _OPENS, _CLOSES = b'",:-+.0e{}'
_NULL, _TRUE, _ALSE, _NAN, _INFINITY = (
    int.from_bytes(word, "little") for word in (b"null", b"true", b"alse", b"NaN", b"Infinity")
)


@bounded
def _end_of_the_tape(size: int) -> int:
    """Nested empty arrays need the most tape: a header and an entry for each two bytes."""
    return in_whole_words(17 * size) + 4 * BLOCK


@bounded
def _size_of_a_map(size: int) -> int:
    return in_whole_words(size >> 3) + 16


@bounded
def room_for(size: int) -> int:
    """In bytes: for the text, the tape, two maps, and a stack of the entries of what is open."""
    return _end_of_the_tape(size) + 2 * _size_of_a_map(size) + 4 * size + 8 * _DEEPEST + 32


@linked
@bounded
def scan(source: Any, size: int, text: Any) -> int:
    """Fills the room at `text`. It gives the offset of the tape's last word, the root; or 0."""
    stops = text + _end_of_the_tape(size)
    non_digits = stops + _size_of_a_map(size)
    stack, free = pointer("i8", non_digits + _size_of_a_map(size)), in_whole_words(size) + BLOCK
    _copy_and_mark(source, size, text, stops, non_digits)
    at = top = depth = previous = 0
    first = closer = 0  # of the innermost container: where its entries start, and its last byte
    while True:
        if closer == _CLOSES:
            at, byte = _token(text, at)
            if byte != _QUOTE:
                return 0
            at, entry, free = _string(text, stops, at + 1, free)
            if not at:
                return 0
            stack[top] = entry if usually(kind_of(entry) == STRING) else unescaped(text, entry)
            at, byte = _token(text, at)
            if byte != _COLON:
                return 0
            at, top = at + 1, top + 1
        at, byte = _token(text, at)
        if byte | 32 == _OPENS:
            if depth == _DEEPEST:
                give_up("its JSON nests very deeply")
            stack[top], top, depth = at << 32 | first << 8 | closer, top + 1, depth + 1
            first, closer = top, byte + 2
            at, byte = _token(text, at + 1)
            if byte != closer:
                continue
        else:
            if byte == _QUOTE:
                at, entry, free = _string(text, stops, at + 1, free)
            else:
                at, entry = _number_or_name(text, non_digits, at)
            if not at:
                return 0
            stack[top], top = entry, top + 1
            at, byte = _token(text, at)
        while byte != _COMMA or not depth:
            if not depth:
                pointer("i8", text + free)[0] = stack[0]
                return free if at == size else 0
            if byte != closer:
                return 0
            outer, block, is_object = stack[first - 1], pointer("u4", text + free), byte == _CLOSES
            count = top - first >> is_object
            block[OWN], block[PREVIOUS], block[COUNT], block[FLAGS] = free, previous, count, 0
            block[START], block[STOP] = outer >> 32, at + 1
            copy_bytes(entries_of(block), stack + first, 8 * (top - first))
            stack[first - 1], previous = entry_of(free, 0, select(is_object, OBJECT, ARRAY)), free
            free += (
                HEADER
                + 8 * (top - first)
                + select(is_object & (count > 0), 4 * slots_for(count), 0)
            )
            top, first, closer, depth = first, outer >> 8 & 0xFFFFFF, outer & 0xFF, depth - 1
            at, byte = _token(text, at + 1)
        at += 1


@bounded
def _token(text: Any, at: int) -> tuple[int, int]:
    """The offset of the next byte that is no space, and that byte."""
    while (byte := text[at]) <= 32 and _SPACES >> byte & 1:
        at += 1
    return at, byte


@bounded
def _copy_and_mark(source: Any, size: int, text: Any, stops: Any, non_digits: Any) -> None:
    """The two maps have a bit for each byte, in which a search waits less than in the text.

    A string's plain text stops at a quote, a backslash or a control character.
    """
    copy_bytes(text, source, size)
    padding, block = pointer("i8", text + size), 0
    padding[0] = padding[1] = padding[2] = padding[3] = 0
    while BLOCK * block <= size:
        here = text + BLOCK * block
        found = marks_in_block(here, _QUOTE, 0) | marks_in_block(here, BACKSLASH, 0)
        pointer("u4", stops)[block] = found | marks_in_block(here, 0, 31)
        pointer("u4", non_digits)[block] = marks_in_block(here, _ZERO, 9) ^ -1
        block += 1
    pointer("i8", stops + 4 * block)[0] = pointer("i8", non_digits + 4 * block)[0] = 0


@bounded
def _next_in(marked: Any, at: int) -> int:
    """The offset of the next byte that a map marks."""
    while not (bits := shifted_right(pointer("i8", marked + (at >> 3))[0], at & 7)):
        at += 56
    return at + trailing_zeros(bits)


@bounded
def _string(text: Any, stops: Any, start: int, free: int) -> tuple[int, int, int]:
    """Where it ends, or 0 if it is not valid; its entry; and where the tape ends."""
    stop = _next_in(stops, start)
    if usually(text[stop] == _QUOTE):
        return stop + 1, entry_of(start, stop - start, STRING), free
    if not (stop := _closing_quote(text, stops, stop)):
        return 0, 0, free
    pointer("u4", text + free)[0] = start
    return stop + 1, entry_of(free, stop - start, ESCAPED), free + in_whole_words(stop - start)


@outlined
@bounded
def _closing_quote(text: Any, stops: Any, at: int) -> int:
    while text[at] == BACKSLASH:
        if not (size := size_of_escape(text + at)):
            return 0
        at += size
        if text[at] != BACKSLASH:
            at = _next_in(stops, at)
    return at if text[at] == _QUOTE else 0


@bounded
def _number_or_name(text: Any, non_digits: Any, start: int) -> tuple[int, int]:
    """Where it ends, or 0 if it is neither; and its entry."""
    first = start + (text[start] == _MINUS)
    if not is_below(text[first] - _ZERO, 10):
        return _name(text, start, first)
    at, kind = _next_in(non_digits, first), INTEGER
    if (text[first] == _ZERO) & (at > first + 1):
        return 0, 0
    if text[at] == _POINT:
        first = at + 1
        at, kind = _next_in(non_digits, first), REAL
    if text[at] | 32 == _E and at > first:
        first = at + 1 + ((text[at + 1] == _MINUS) | (text[at + 1] == _PLUS))
        at, kind = _next_in(non_digits, first), REAL
    if at - start > _MOST_DIGITS:
        give_up("a number has very many digits")
    return at if at > first else 0, entry_of(start, at - start, kind)


@bounded
def _name(text: Any, start: int, after_sign: int) -> tuple[int, int]:
    word = pointer("u4", text + start)[0]
    if (word == _NULL) | (word == _TRUE):
        return start + 4, select(word == _NULL, NULL, TRUE)
    if word & 0xFF == ord("f") and pointer("u4", text + (start + 1))[0] == _ALSE:
        return start + 5, FALSE
    if word & 0xFFFFFF == _NAN:
        return start + 3, entry_of(start, 3, REAL)
    if pointer("i8", text + after_sign)[0] == _INFINITY:
        return after_sign + 8, entry_of(start, after_sign + 8 - start, REAL)
    return 0, 0
