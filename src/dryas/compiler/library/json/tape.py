"""The form of a scanned document: a copy of its text, and then a block for each array and object.

A block has a header, and then an entry for each item, or two for each member. An entry is one word,
with an offset from the start of the text, a size in bytes, and a kind.
"""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.numbers import leading_zeros
from dryas.compiler.lowering.memory import set_state
from dryas.compiler.lowering.primitives import address, pointer
from dryas.compiler.registry import bounded
from dryas.compiler.state import State

# A STRING has no escapes, and may not yet be known to be ASCII.
ASCII, STRING, ESCAPED, INTEGER, REAL, OBJECT, ARRAY, NULL, FALSE, TRUE = range(10)

# A header's fields. The first two are offsets of blocks, and the next two are of the text.
OWN, PREVIOUS, START, STOP, COUNT, FLAGS = range(6)
HEADER = 24  # bytes
IS_INDEXED, IS_WRITTEN, ONE_SEARCH = 1, 2, 4  # the rest of the flags count the searches


@bounded
def entry_of(offset: int, size: int, kind: int) -> int:
    return offset << 32 | size << 4 | kind


@bounded
def offset_in(entry: int) -> int:
    return entry >> 32


@bounded
def size_in(entry: int) -> int:
    return entry >> 4 & 0xFFFFFFF


def kind_of(entry: int) -> int:
    return entry & 15


@bounded
def text_of(block: Any) -> Any:
    return pointer("u1", block) + (0 - block[OWN])


def entries_of(block: Any) -> Any:
    return pointer("i8", pointer("u1", block) + HEADER)


@bounded
def slots_for(count: int) -> int:
    """An object's block ends with room for a hash table of so many slots, of four bytes each."""
    return 2 << 64 - leading_zeros(count)


@bounded
def in_whole_words(size: int) -> int:
    return size + 7 & -8


def give_back(end: Any) -> None:
    """The rest of what was allocated last, from the start of a word."""
    set_state(State.TOP, address(end))
