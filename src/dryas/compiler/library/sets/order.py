"""Where CPython's own table would hold each key of a set, and so the order in which it gives them.

The order follows from the hashes and from all that was ever done to the set. Only a function that
can see some set's order keeps track of it.
"""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.equality import same
from dryas.compiler.library.hashes import NO_HASH, pythons_hash
from dryas.compiler.library.numbers import leading_zeros, shifted_right
from dryas.compiler.lowering.memory import allocate, resized
from dryas.compiler.registry import bounded, outlined

_NEIGHBOURS = 9  # slots that are tried after each jump


class Order:
    """A slot with no key has `NO_HASH`. One that has ever had a key is marked, and is `filled`."""

    def __init__(self, like: Any) -> None:
        self.keys, self.is_known = like, True
        self.start(8)

    def start(self, size: int) -> None:
        self.mask, self.filled, self.length = size - 1, 0, 0
        self.keys = resized(self.keys, 0, size)
        self.hashes, self.marks = _empty_slots(size)

    @bounded
    def place(self, key: Any, hashed: int) -> None:
        slot = _slot_for(self.hashes, self.marks, self.mask, hashed)
        self.keys[slot] = key
        self.filled, self.length = self.filled + 1 - self.marks[slot], self.length + 1
        self.hashes[slot], self.marks[slot] = hashed, 1

    @outlined
    @bounded
    def add(self, key: Any) -> None:
        """One that it does not have."""
        if (hashed := pythons_hash(key)) == NO_HASH:
            self.is_known = False
            return
        filled = self.filled
        self.place(key, hashed)
        if self.filled > filled and 5 * self.filled >= 3 * self.mask:
            self.rebuild(self.ample())

    @outlined
    @bounded
    def remove(self, key: Any) -> None:
        """One that it has."""
        if (hashed := pythons_hash(key)) == NO_HASH:
            self.is_known = False
            return
        probe = _first_probe(hashed, self.mask)
        while self.hashes[probe[0]] != hashed or not same(self.keys[probe[0]], key):
            if not self.marks[probe[0]]:  # its hash has changed
                self.is_known = False
                return
            probe = _next_probe(probe, self.mask)
        self.hashes[probe[0]], self.length = NO_HASH, self.length - 1

    @bounded
    def expect(self, count: int) -> None:
        """Before a whole set or dict is added."""
        if self.is_known and 5 * (self.filled + count) >= 3 * self.mask:
            self.rebuild(2 * (self.length + count))

    @bounded
    def tidy(self) -> None:
        """After many keys are removed."""
        if self.is_known and self.filled - self.length > self.mask >> 2:
            self.rebuild(self.ample())

    @bounded
    def ample(self) -> int:
        return self.length * (2 if self.length > 50_000 else 4)

    @outlined
    @bounded
    def rebuild(self, beyond: int) -> None:
        keys, hashes, last, slot = self.keys, self.hashes, self.mask, 0
        self.start(1 << 64 - leading_zeros(beyond | 7))
        while slot <= last:
            if hashes[slot] != NO_HASH:
                self.place(keys[slot], hashes[slot])
            slot += 1

    @outlined
    @bounded
    def copy(self, source: Order) -> None:
        """Into one with no keys."""
        is_alike = not self.filled and self.mask == source.mask and source.filled == source.length
        slot = 0
        while slot <= source.mask:
            if (hashed := source.hashes[slot]) != NO_HASH and is_alike:
                self.keys[slot], self.hashes[slot], self.marks[slot] = source.keys[slot], hashed, 1
                self.filled = self.length = self.length + 1
            elif hashed != NO_HASH:
                self.place(source.keys[slot], hashed)
            slot += 1


@outlined
@bounded
def _empty_slots(size: int) -> Any:
    hashes, marks, slot = allocate("i8", size), allocate("u1", size), 0
    while slot < size:
        hashes[slot], marks[slot], slot = NO_HASH, 0, slot + 1
    return hashes, marks


@outlined
@bounded
def _slot_for(hashes: Any, marks: Any, mask: int, hashed: int) -> int:
    """The last vacated one on the way to one that was never used, or else that."""
    probe, vacated = _first_probe(hashed, mask), -1
    while marks[probe[0]]:
        if hashes[probe[0]] == NO_HASH:
            vacated = probe[0]
        probe = _next_probe(probe, mask)
    return probe[0] if vacated < 0 else vacated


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
