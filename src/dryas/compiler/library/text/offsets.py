"""Finds a character by its position, in text beyond ASCII.

At first it counts. Once the counting in one string has cost as much as a table would, it makes one.
"""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.numbers import count_ones, trailing_zeros
from dryas.compiler.library.text.scanning import BLOCK, marks
from dryas.compiler.library.text.utf8 import is_continuation
from dryas.compiler.lowering.memory import allocate, set_state, state
from dryas.compiler.lowering.primitives import address, give_up, pointer, select
from dryas.compiler.registry import bounded, outlined
from dryas.compiler.state import State

_NEAR = 16  # characters
_FARTHEST = 1 << 15  # a captured string would be counted through again for every record
_REMEMBERED = 8  # strings
_DATA, _SIZE, _COST, _TABLE, _EARLIER = range(5)  # the words of a note about a string


@outlined
@bounded
def offset_of(data: Any, size: int, length: int, index: int) -> int:
    """For a position from 0 to the length."""
    if length - index <= _NEAR:
        return moved_by(data, size, index - length)
    if index > _NEAR:
        note = _note_about(data, size)
        if not note[_TABLE] and note[_COST] > size:
            note[_TABLE] = address(_table_of(data, size, length))
        if note[_TABLE]:
            return pointer("i8", note[_TABLE])[index]
        if index > _FARTHEST:
            give_up("it indexes far into text that is not ASCII")
        note[_COST] += 32 + (index >> 3)
    return _counted(data, size, index)


@bounded
def moved_by(data: Any, offset: int, count: int) -> int:
    """The offset of another character, so many ahead or behind."""
    step = select(count < 0, -1, 1)
    while count:
        offset += step
        count -= select(is_continuation(data[offset]), 0, step)
    return offset


@bounded
def _counted(data: Any, size: int, index: int) -> int:
    at = 0
    while True:
        starts = marks(data + at, size - at, 0x80, 0x3F) ^ (1 << BLOCK) - 1
        if index < count_ones(starts):
            break
        at, index = at + BLOCK, index - count_ones(starts)
    while index:
        starts, index = starts & starts - 1, index - 1
    return at + trailing_zeros(starts)


@bounded
def _note_about(data: Any, size: int) -> Any:
    earlier, count = state(State.INDEXED), 0
    while earlier and count < _REMEMBERED:
        note = pointer("i8", earlier)
        if note[_DATA] == address(data) and note[_SIZE] == size:
            return note
        earlier, count = note[_EARLIER], count + 1
    note = allocate("i8", _EARLIER + 1)
    note[_DATA], note[_SIZE], note[_COST], note[_TABLE] = address(data), size, 0, 0
    note[_EARLIER] = state(State.INDEXED)
    set_state(State.INDEXED, address(note))
    return note


@bounded
def _table_of(data: Any, size: int, length: int) -> Any:
    table, count, at = allocate("i8", length + 1), 0, 0
    while at < size:
        table[count] = at
        count, at = count + (not is_continuation(data[at])), at + 1
    return table
