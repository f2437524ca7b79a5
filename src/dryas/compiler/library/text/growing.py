"""`text + more`, which takes no time for `text` if that has room after it.

Such strings lie in one part of the arena, the nursery. The word after each has the byte 0xFF, which
is never in UTF-8, and then the size of the room. So of the strings that share some bytes, only one
that ends where those end can grow, and any number of strings can grow by turns.
"""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.numbers import is_below, usually
from dryas.compiler.library.text.strings import Char, Str, Text
from dryas.compiler.library.text.writer import copy_few
from dryas.compiler.lowering.memory import allocate, set_state, state
from dryas.compiler.lowering.primitives import address, copy_bytes, pointer
from dryas.compiler.registry import bounded, outlined
from dryas.compiler.state import WORD, State

_MARK = 0xFF
_SMALLEST_NURSERY = 1024


@bounded
def extended(text: Str, more: Text) -> Str:
    data, size, added = text.data, text.size, more.size
    is_in_nursery = is_below(address(data) + size - state(State.NURSERY), state(State.NURSERY_SIZE))
    word = pointer("i8", data + size)[0] if is_in_nursery & (size > 0) else 0
    room = word >> 8
    if not usually((word & 0xFF == _MARK) & (room >= added)):
        data, room = _rehoused(data, size, added), _room_for(size, added)
    if isinstance(more, Char):
        more.put_at(data + size)
    else:
        copy_few(data + size, more.data, added)
    pointer("i8", data + (size + added))[0] = (room - added) << 8 | _MARK
    return Str(data, size + added, text.length + more.length)


@bounded
def _room_for(size: int, added: int) -> int:
    return size + added + 16


@outlined
@bounded
def _rehoused(source: Any, size: int, added: int) -> Any:
    """Each nursery is larger than the last, since the strings left in that must move again."""
    wanted, used = size + _room_for(size, added) + WORD, state(State.NURSERY_USED)
    if used + wanted > (whole := state(State.NURSERY_SIZE)):
        whole, used = whole + (whole >> 2) + wanted + _SMALLEST_NURSERY, 0
        set_state(State.NURSERY, address(allocate("u1", whole)))
        set_state(State.NURSERY_SIZE, whole)
    set_state(State.NURSERY_USED, used + wanted)
    data = pointer("u1", state(State.NURSERY) + used)
    copy_bytes(data, source, size)
    return data
