"""The loops over UTF-8 that matchers share. Offsets are in bytes, and the text stops at `end`."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from dryas.compiler.library.numbers import trailing_zeros
from dryas.compiler.library.regex.analysis import Parsed, Place, first, prefix_of
from dryas.compiler.library.regex.characters import (
    ANYTHING,
    ASCII,
    BEYOND_ASCII,
    FAR,
    HIGH_BYTES,
    bitmap_of,
    ranges_of,
    single_bytes,
    table_of,
)
from dryas.compiler.library.text import compare_bytes, decoded
from dryas.compiler.library.text.characters import is_alpha
from dryas.compiler.library.text.utf8 import is_continuation, length_of
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.primitives import external, select
from dryas.compiler.registry import bounded, intrinsic, outlined
from dryas.compiler.types import INT, Pointer, Value

_LANES = 16
_BYTES, _FLAGS = f"<{_LANES} x i8>", f"<{_LANES} x i1>"
_ALL_BYTES = ASCII | HIGH_BYTES
_IGNORECASE, _ASCII_ONLY = int(re.IGNORECASE), int(re.ASCII)

_lowercase = external("i32 _PyUnicode_ToLowercase(i32)")


class Sieve:
    """Passes the offsets at which each of a few bytes in a row is in its own set."""

    def __init__(self, places: tuple[Place, ...]) -> None:
        self.places, self.reach = places, _LANES + len(places) - 1
        self.table = _constant(table_of(places[0].byte_set))


class Alphabet:
    """A set of characters, as the tables that running code needs."""

    def __init__(self, characters: int) -> None:
        wide = characters & BEYOND_ASCII
        self.is_wide, self.is_mixed = wide != 0, wide not in (0, BEYOND_ASCII)
        self.bitmap = _constant(bitmap_of(characters))
        self.table = _constant(table_of(single_bytes(characters)))
        passed = single_bytes(characters) | (HIGH_BYTES if wide == BEYOND_ASCII else 0)
        self.stops = Sieve((Place(passed ^ _ALL_BYTES, may_be_wide=False),))


class Opening:
    """How the matches of a pattern start."""

    def __init__(self, parsed: Parsed) -> None:
        self.sieve = Sieve(places := prefix_of(parsed))
        others = BEYOND_ASCII & ~first(parsed.nodes, ANYTHING)  # which the sieve cannot tell apart
        is_needed = others and others != BEYOND_ASCII and places[0].may_be_wide
        self.others = _constant(bitmap_of(others)) if is_needed else None


def _constant(content: bytes) -> Any:
    return np.frombuffer(content, np.uint8).data


@intrinsic()
def _passed(b: Builder, sieve: Value, data: Value) -> Value:
    """A bit for each of the offsets from here that a vector holds."""
    emit, later = b.code.emit, ""
    for offset, place in reversed(list(enumerate(b.known(sieve).places))):
        at = b.code.offset(data.operand, offset)
        lanes = emit(f"load {_BYTES}, ptr {at}, align 1, {b.module.region(Pointer)}")
        if later and place.may_be_wide:
            later = emit(f"or {_FLAGS} {later}, {_among(b, lanes, HIGH_BYTES)}")
        own = _among(b, lanes, place.byte_set)
        later = emit(f"and {_FLAGS} {own}, {later}") if later else own
    return b.emit(INT, f"zext i{_LANES} {emit(f'bitcast {_FLAGS} {later} to i{_LANES}')} to i64")


def _among(b: Builder, lanes: str, byte_set: int) -> str:
    emit, ranges = b.code.emit, ranges_of(byte_set)
    if len(others := ranges_of(byte_set ^ _ALL_BYTES)) < len(ranges):
        found, ranges, test, join = _splat("i1", 1), others, "ugt", "and"
    else:
        found, test, join = _splat("i1", 0), "ule", "or"
    for each in ranges:
        above = emit(f"sub {_BYTES} {lanes}, {_splat('i8', each.start)}")
        verdict = emit(f"icmp {test} {_BYTES} {above}, {_splat('i8', len(each) - 1)}")
        found = emit(f"{join} {_FLAGS} {found}, {verdict}")
    return found


def _splat(llvm: str, number: int) -> str:
    return f"<{', '.join([f'{llvm} {number}'] * _LANES)}>"


@bounded
def sifted(sieve: Any, data: Any, at: int, end: int) -> int:
    """The next offset that may pass, or else `end`."""
    last = end - sieve.reach
    if last < 0:
        while at < end and not sieve.table[data[at]]:
            at += 1
        return at
    while True:
        start = select(at < last, at, last)  # the last vector overlaps the one before
        if passed := _passed(sieve, data + start) >> at - start:
            return at + trailing_zeros(passed)
        if at >= last:
            return end
        at += _LANES


@outlined
@bounded
def end_of_run(alphabet: Any, data: Any, at: int, end: int) -> int:
    while True:
        stop = sifted(alphabet.stops, data, at, end)
        if not alphabet.is_mixed or stop == end or data[stop] < 128:
            return stop
        if (at := end_of_wide_run(alphabet.bitmap, data, stop, end)) == stop:
            return stop


@outlined
@bounded
def end_of_counted_run(alphabet: Any, data: Any, at: int, end: int, most: int) -> tuple[int, int]:
    """And by how many characters it falls short. A round takes a byte for each one wanted."""
    while most and at < end:
        limit = select(most < end - at, at + most, end)
        while alphabet.is_wide and limit < end and is_continuation(data[limit]):
            limit += 1
        stop = end_of_run(alphabet, data, at, limit)
        most -= length_of(data + at, stop - at) if alphabet.is_wide else stop - at
        at = stop
        if stop < limit:
            break
    return at, most


@bounded
def next_start(opening: Any, data: Any, at: int, end: int) -> int:
    """The next offset at which a match may start, or else `end`."""
    while True:
        stop = sifted(opening.sieve, data, at, end)
        if opening.others is None or stop == end or data[stop] < 128:
            return stop
        if (at := end_of_wide_run(opening.others, data, stop, end)) == stop:
            return stop


@outlined
@bounded
def end_of_wide_run(bitmap: Any, data: Any, at: int, limit: int) -> int:
    """Of characters beyond ASCII, none of which starts at or after `limit`."""
    while at < limit and data[at] > 127 and (size := _size_if_among(bitmap, data + at)):
        at += size
    return at


@bounded
def _size_if_among(bitmap: Any, data: Any) -> int:
    code, size = decoded(data)
    if code >= FAR:
        code = FAR + is_alpha(code)
    return size if bitmap[code >> 3] >> (code & 7) & 1 else 0


@outlined
@bounded
def stepped_back(data: Any, at: int, count: int) -> int:
    """By so many characters. Negative if there are fewer."""
    while count and at:
        at -= 1
        count -= not is_continuation(data[at])
    return -1 if count else at


@outlined
@bounded
def is_boundary(word: Any, data: Any, at: int, end: int) -> bool:
    before, after = data[at - 1] if at else 0, data[at] if at < end else 0
    if before | after < 128 or not word.is_mixed:
        return bool(word.table[before] != word.table[after])
    return _is_wide_boundary(word, data, at, before, after)


@outlined
@bounded
def _is_wide_boundary(word: Any, data: Any, at: int, before: int, after: int) -> bool:
    ends_one, starts_one = word.table[before], word.table[after]
    if before > 127:
        start = stepped_back(data, at, 1)
        ends_one = end_of_wide_run(word.bitmap, data, start, at) - start
    if after > 127:
        starts_one = end_of_wide_run(word.bitmap, data, at, at + 1) - at
    return bool((ends_one == 0) != (starts_one == 0))


@bounded
def end_of_copy(flags: int, data: Any, at: int, end: int, start: int, stop: int) -> int:
    """Of what lies from `start` to `stop`. Negative if there is none here."""
    if flags & _IGNORECASE:
        return _end_of_copy_in_any_case(flags & _ASCII_ONLY != 0, data, at, end, start, stop)
    size = stop - start
    return (
        at + size if size <= end - at and not compare_bytes(data + start, data + at, size) else -1
    )


@outlined
@bounded
def _end_of_copy_in_any_case(
    is_ascii_only: bool, data: Any, at: int, end: int, start: int, stop: int
) -> int:
    while start < stop:
        if at == end:
            return -1
        (wanted, wanted_size), (found, size) = decoded(data + start), decoded(data + at)
        if wanted != found and (
            (is_ascii_only and wanted | found > 127) or _lowercase(wanted) != _lowercase(found)
        ):
            return -1
        start, at = start + wanted_size, at + size
    return at
