"""Finds an object's members. A repeated key has its last value, and its first place."""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.equality import scrambled
from dryas.compiler.library.json.tape import (
    COUNT,
    FLAGS,
    IS_INDEXED,
    ONE_SEARCH,
    entries_of,
    offset_in,
    size_in,
    slots_for,
    text_of,
)
from dryas.compiler.library.numbers import leading_zeros, shifted_right
from dryas.compiler.library.text.scanning import hash_bytes, same_bytes
from dryas.compiler.lowering.primitives import pointer
from dryas.compiler.lowering.units import linked
from dryas.compiler.registry import bounded, outlined

_FEW = 16  # members, among which a hash table finds one no sooner
_MANY_SEARCHES = 8 * ONE_SEARCH  # which take as long as making one


@linked
@bounded
def position_of_value(block: Any, key: Any, size: int) -> int:
    """Among the entries; or -1."""
    if block[COUNT] > _FEW:
        if block[FLAGS] >= _MANY_SEARCHES:
            count = distinct_count(block)
            return 2 * _slot_of(block, count, key, size)[0] - 1
        block[FLAGS] += ONE_SEARCH
    text, entries, at = text_of(block), entries_of(block), 2 * block[COUNT] - 2
    while at >= 0 and not _is_key(text, entries[at], key, size):
        at -= 2
    return at + 1


def distinct_count(block: Any) -> int:
    """After this, no two members have one key."""
    if block[COUNT] and not block[FLAGS] & IS_INDEXED:
        _index(block)
    return block[COUNT]


def _is_key(text: Any, entry: int, key: Any, size: int) -> bool:
    return size_in(entry) == size and same_bytes(text + offset_in(entry), key, size)


@outlined
@bounded
def _slot_of(block: Any, count: int, key: Any, size: int) -> Any:
    """A pointer to its member's number from 1, or to 0. The table follows `count` members."""
    text, entries, last = text_of(block), entries_of(block), slots_for(count) - 1
    slots = pointer("u4", entries + 2 * count)
    slot = shifted_right(scrambled(hash_bytes(key, size)), leading_zeros(last))
    while slots[slot] and not _is_key(text, entries[2 * slots[slot] - 2], key, size):
        slot = slot + 1 & last
    return slots + slot


@linked
@bounded
def _index(block: Any) -> None:
    """If it drops any members it starts again, since the table's place depends on their number."""
    text, entries, count, kept = text_of(block), entries_of(block), 0, block[COUNT]
    while kept != count:
        count, kept, at = kept, 0, 0
        while 2 * at < slots_for(count):
            entries[2 * count + at], at = 0, at + 1
        at = 0
        while at < 2 * count:
            key, value, at = entries[at], entries[at + 1], at + 2
            slot = _slot_of(block, count, text + offset_in(key), size_in(key))
            if not slot[0]:
                entries[2 * kept], slot[0], kept = key, kept + 1, kept + 1
            entries[2 * slot[0] - 1] = value
    block[COUNT], block[FLAGS] = count, block[FLAGS] | IS_INDEXED
