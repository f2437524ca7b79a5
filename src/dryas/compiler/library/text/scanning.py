"""Searches, counts and comparisons in spans of bytes, a block at a time."""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.equality import scrambled
from dryas.compiler.library.numbers import count_ones, leading_zeros, shifted_right, trailing_zeros
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.primitives import (
    address,
    external,
    instruction,
    is_known,
    pointer,
    select,
)
from dryas.compiler.registry import bounded, intrinsic, outlined
from dryas.compiler.types import INT, Value

BLOCK = 32  # bytes
_PAGE = 4096  # or a multiple of this
_LONG_NEEDLE = 64

compare_bytes = external("i32 memcmp(ptr, ptr, i64)")
_memchr = external("ptr memchr(ptr, i32, i64)")
_memmem = external("ptr memmem(ptr, i64, ptr, i64)")
_word_at = instruction(int, "load volatile i64, ptr {0}, align 1")


@intrinsic()
def marks_in_block(b: Builder, data: Value, low: Value, span: Value) -> Value:
    """The load is volatile so that LLVM draws no conclusion where it passes the end of a string."""
    emit, lanes = b.code.emit, f"<{BLOCK} x i8>"

    def in_each_lane(byte: Value) -> str:
        narrow = emit(f"trunc i64 {byte.operand} to i8")
        first = emit(f"insertelement {lanes} poison, i8 {narrow}, i64 0")
        return emit(
            f"shufflevector {lanes} {first}, {lanes} poison, <{BLOCK} x i32> zeroinitializer"
        )

    block = emit(f"load volatile {lanes}, ptr {data.operand}, align 1")
    above = emit(f"sub {lanes} {block}, {in_each_lane(low)}")
    flags = emit(f"icmp ule {lanes} {above}, {in_each_lane(span)}")
    bits = emit(f"bitcast <{BLOCK} x i1> {flags} to i{BLOCK}")
    return b.emit(INT, f"zext i{BLOCK} {bits} to i64")


@bounded
def marks(data: Any, size: int, low: int, span: int = 0) -> int:
    """A bit for each byte in the first block that is from `low` to `low + span`.

    The size is positive. A short block is read along with its neighbours on the same page.
    """
    if size >= BLOCK:
        return marks_in_block(data, low, span)
    back = select(address(data) & (_PAGE - 1) > _PAGE - BLOCK, BLOCK - size, 0)
    return marks_in_block(data + (0 - back), low, span) >> back & (1 << size) - 1


@bounded
def short_word(data: Any, size: int) -> int:
    """From one to eight bytes, the first of them lowest. They too are read with neighbours."""
    spare = 8 - size
    back = select(address(data) & (_PAGE - 1) > _PAGE - 8, spare, 0)
    return shifted_right(_word_at(data + (0 - back)) << 8 * (spare - back), 8 * spare)


@outlined
@bounded
def find_byte(data: Any, size: int, byte: int) -> int:
    """Its offset, or -1."""
    if size > BLOCK:
        found = address(_memchr(data, byte, size))
        return select(found == 0, -1, found - address(data))
    found = size and marks(data, size, byte)
    return trailing_zeros(found) if found else -1


@bounded
def find_between(data: Any, at: int, size: int, low: int, span: int) -> int:
    """The offset of the next byte from `low` to `low + span`, or the size."""
    while at < size:
        if found := marks(data + at, size - at, low, span):
            return at + trailing_zeros(found)
        at += BLOCK
    return size


def find_bytes(data: Any, size: int, needle: Any, needle_size: int) -> int:
    if is_known(needle_size) and needle_size == 1:
        return find_byte(data, size, needle[0])
    return _find_bytes(data, size, needle, needle_size)


@outlined
@bounded
def _find_bytes(data: Any, size: int, needle: Any, needle_size: int) -> int:
    if needle_size > _LONG_NEEDLE:  # for which the search below could take quadratic time
        found = address(_memmem(data, size, needle, needle_size))
        return select(found == 0, -1, found - address(data))
    if not needle_size:
        return 0
    at, places = 0, size - needle_size + 1
    while at < places:
        left = _candidates(data + at, places - at, needle, needle_size)
        while left:
            found = at + trailing_zeros(left)
            if needle_size <= 3 or compare_bytes(data + found, needle, needle_size) == 0:
                return found
            left &= left - 1
        at += BLOCK
    return -1


def find_last_bytes(data: Any, size: int, needle: Any, needle_size: int) -> int:
    if needle_size == 1:
        return _find_last_byte(data, size, needle[0])
    return _find_last_bytes(data, size, needle, needle_size)


@outlined
@bounded
def _find_last_byte(data: Any, size: int, byte: int) -> int:
    while size >= BLOCK:
        size -= BLOCK
        if found := marks(data + size, BLOCK, byte):
            return size + 63 - leading_zeros(found)
    return 63 - leading_zeros(size and marks(data, size, byte))


@outlined
@bounded
def _find_last_bytes(data: Any, size: int, needle: Any, needle_size: int) -> int:
    if not needle_size:
        return size
    places = size - needle_size + 1
    while places > 0:
        at = select(places > BLOCK, places - BLOCK, 0)
        left = _candidates(data + at, places - at, needle, needle_size)
        while left:
            last = 63 - leading_zeros(left)
            if needle_size <= 3 or compare_bytes(data + (at + last), needle, needle_size) == 0:
                return at + last
            left ^= 1 << last
        places = at
    return -1


@bounded
def _candidates(data: Any, places: int, needle: Any, needle_size: int) -> int:
    """Marks the places where the needle's first, middle and last bytes are right."""
    middle, last = needle_size >> 1, needle_size - 1
    found = marks(data, places, needle[0]) & marks(data + middle, places, needle[middle])
    return found & marks(data + last, places, needle[last])


@outlined
@bounded
def count_between(data: Any, size: int, low: int, span: int) -> int:
    """Of the bytes from `low` to `low + span`."""
    count = at = 0
    while at < size:
        count, at = count + count_ones(marks(data + at, size - at, low, span)), at + BLOCK
    return count


def count_bytes(data: Any, size: int, needle: Any, needle_size: int) -> int:
    """Of occurrences that do not overlap. The needle is not empty."""
    if needle_size == 1:
        return count_between(data, size, needle[0], 0)
    return _count_bytes(data, size, needle, needle_size)


@outlined
@bounded
def _count_bytes(data: Any, size: int, needle: Any, needle_size: int) -> int:
    count = at = 0
    while (found := _find_bytes(data + at, size - at, needle, needle_size)) >= 0:
        count, at = count + 1, at + found + needle_size
    return count


@bounded
def same_bytes(a: Any, b: Any, size: int) -> bool:
    """A constant size of a few bytes takes two pairs of words, which may overlap."""
    if not is_known(size) or size > 16:
        return compare_bytes(a, b, size) == 0
    if size < 2:
        return size == 0 or a[0] == b[0]
    word, last = (
        ("i8", size - 8) if size >= 8 else ("u4", size - 4) if size >= 4 else ("u2", size - 2)
    )
    ends = pointer(word, a + last)[0] ^ pointer(word, b + last)[0]
    return pointer(word, a)[0] ^ pointer(word, b)[0] | ends == 0


@bounded
def same_few_bytes(a: Any, b: Any, size: int) -> bool:
    """It saves a call for spans that are likely to be short and equal."""
    if size > 8:
        return compare_bytes(a, b, size) == 0
    if size >= 4:
        return same_bytes(a, b, 4) & same_bytes(a + (size - 4), b + (size - 4), 4)
    return hash_bytes(a, size) == hash_bytes(b, size)  # which holds all of three bytes


@bounded
def hash_bytes(data: Any, size: int) -> Any:
    """It reads no byte past the end."""
    if size < 4:
        return size and data[0] << 16 | data[size >> 1] << 8 | data[size - 1] | size << 24
    if size <= 8:
        return (pointer("u4", data)[0] << 32 | pointer("u4", data + (size - 4))[0]) + size
    total, at = size, 0
    while at < size - 8:
        total = scrambled(total ^ pointer("i8", data + at)[0])
        total, at = total ^ total >> 29, at + 8
    return total + pointer("i8", data + (size - 8))[0]
