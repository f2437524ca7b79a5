"""Where CPython's own table would hold each key of a set, and so the order in which it gives them.

The order follows from the hashes and from all that was ever done to the set. Only a function that
can see some set's order keeps track of it.
"""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.numbers import leading_zeros, shifted_right
from dryas.compiler.library.tables import GONE
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import give_up
from dryas.compiler.registry import bounded, outlined

_NEIGHBOURS = 9  # slots that are tried after each jump
_UNUSED, _VACATED = -1, -2


class Order:
    """Each slot has the number of an entry in the set's own table, and Python's hash of its key."""

    def __init__(self) -> None:
        self.start(8)

    @outlined
    @bounded
    def start(self, size: int) -> None:
        self.mask, self.length, self.filled = size - 1, 0, 0  # vacated slots count as filled
        self.hashes, self.entries = allocate("i8", size), allocate("i8", size)
        while (size := size - 1) >= 0:
            self.entries[size] = _UNUSED

    @outlined
    @bounded
    def place(self, entry: int, hashed: int) -> None:
        """In the last vacated slot on the way to an unused one, or else in that."""
        probe, slot = _first_probe(hashed, self.mask), -1
        while (held := self.entries[probe[0]]) != _UNUSED:
            if held == _VACATED:
                slot = probe[0]
            probe = _next_probe(probe, self.mask)
        if slot < 0:
            slot, self.filled = probe[0], self.filled + 1
        self.entries[slot], self.hashes[slot], self.length = entry, hashed, self.length + 1

    @outlined
    @bounded
    def add(self, entry: int, hashed: int) -> None:
        filled = self.filled
        self.place(entry, hashed)
        if self.filled > filled and 5 * self.filled >= 3 * self.mask:
            self.rebuild(self.ample())

    @outlined
    @bounded
    def remove(self, entry: int, hashed: int) -> None:
        probe = _first_probe(hashed, self.mask)
        while (held := self.entries[probe[0]]) != entry:
            if held == _UNUSED:
                give_up("the hash of a key has changed")
            probe = _next_probe(probe, self.mask)
        self.entries[probe[0]], self.length = _VACATED, self.length - 1

    @bounded
    def expect(self, count: int) -> None:
        """Before a whole set or dict is added."""
        if 5 * (self.filled + count) >= 3 * self.mask:
            self.rebuild(2 * (self.length + count))

    @bounded
    def tidy(self) -> None:
        """After many keys are removed."""
        if self.filled - self.length > self.mask >> 2:
            self.rebuild(self.ample())

    @bounded
    def ample(self) -> int:
        return self.length * (2 if self.length > 50_000 else 4)

    @outlined
    @bounded
    def rebuild(self, beyond: int) -> None:
        entries, hashes, last, slot = self.entries, self.hashes, self.mask, 0
        self.start(1 << 64 - leading_zeros(beyond | 7))
        while slot <= last:
            if entries[slot] >= 0:
                self.place(entries[slot], hashes[slot])
            slot += 1

    @outlined
    @bounded
    def copy(self, source: Order) -> None:
        """Into one with no keys."""
        is_alike = not self.filled and self.mask == source.mask and source.filled == source.length
        slot = 0
        while slot <= source.mask:
            if (entry := source.entries[slot]) >= 0 and is_alike:
                self.entries[slot], self.hashes[slot] = entry, source.hashes[slot]
                self.filled = self.length = self.length + 1
            elif entry >= 0:
                self.place(entry, source.hashes[slot])
            slot += 1

    @outlined
    @bounded
    def close_gaps(self, table_hashes: Any, used: int) -> None:
        """Numbers the entries as they will be once those that are gone have been dropped."""
        numbers, kept, at = allocate("i8", used), 0, 0
        while at < used:
            numbers[at], kept, at = kept, kept + (table_hashes[at] != GONE), at + 1
        for slot in range(self.mask + 1):
            if self.entries[slot] >= 0:
                self.entries[slot] = numbers[self.entries[slot]]


@outlined
def new_order() -> Order:
    """All are made here, and so have one type, for which each method is compiled once."""
    return Order()


def _first_probe(hashed: int, mask: int) -> Any:
    """A slot, the slot to which it last jumped, and the bits that steer the jumps."""
    return hashed & mask, hashed & mask, hashed


@bounded
def _next_probe(probe: Any, mask: int) -> Any:
    slot, landing, bits = probe
    if slot < landing + _NEIGHBOURS <= mask:
        return slot + 1, landing, bits
    bits = shifted_right(bits, 5)
    landing = (5 * landing + 1 + bits) & mask
    return landing, landing, bits
