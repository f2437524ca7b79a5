"""The hash table behind dicts and sets."""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.equality import hash_of, same, scrambled
from dryas.compiler.library.numbers import leading_zeros, shifted_right
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.memory import WORD, allocate, buffer, resized
from dryas.compiler.lowering.primitives import give_up, pointer, select
from dryas.compiler.registry import bounded, intrinsic, outlined
from dryas.compiler.types import Value, pointer_to

GONE = -1  # in place of the hash of an entry that has been removed
CHANGED = "a dict or a set changes while it is gone through"
_SMALL = 1 << 12  # entries


@intrinsic()
def _tally(b: Builder) -> Value:
    """A pointer to a word that belongs to this place in the code, and outlives the record."""
    offset = WORD * b.slot((Table, b.site), 1)
    return Value(pointer_to("i8"), (b.code.offset("%state", offset),))


class Table:
    """Keys in order of arrival, each with a value. `slots` has an entry's number plus one, or 0.

    It starts with room for as many as came to the last table that was made at the same place.
    """

    def __init__(self) -> None:
        self.length = self.version = 0
        self.first = self.used = 0  # the entries lie between these, with gaps
        self.arrivals = _tally()
        self.set_capacity(select(self.arrivals[0] < _SMALL, self.arrivals[0], _SMALL - 1))
        self.arrivals[0] = 0
        self.entry_keys, self.entry_values = buffer(self.capacity), buffer(self.capacity)
        self.hashes, self.slots = _index_for(self.capacity)

    @bounded
    def set_capacity(self, below: int) -> None:
        zeros = leading_zeros(below | 7)
        # A hash has 63 bits, and picks one of 4 * capacity slots.
        self.capacity, self.shift = 1 << 64 - zeros, zeros - 3

    @bounded
    def find(self, key: Any) -> tuple[int, int, int]:
        """Its entry, or -1; and then what `add_entry` needs."""
        hashed = shifted_right(scrambled(hash_of(key)), 1)
        slot = hashed >> self.shift
        while (entry := self.slots[slot] - 1) >= 0:
            if self.hashes[entry] == hashed and same(self.entry_keys[entry], key):
                break
            slot = (slot + 1) & (4 * self.capacity - 1)
        return entry, slot, hashed

    @bounded
    def add_entry(self, key: Any, value: Any, slot: int, hashed: int) -> None:
        entry = self.used
        self.entry_keys[entry], self.entry_values[entry] = key, value
        self.used, self.length, self.version = entry + 1, self.length + 1, self.version + 1
        self.hashes[entry], self.slots[slot] = hashed, entry + 1
        self.arrivals[0] += 1
        if entry + 1 == self.capacity:
            _make_room(self)

    @bounded
    def remove_entry(self, entry: int) -> None:
        """Its key and value can still be read, until another is added."""
        self.length, self.version = self.length - 1, self.version + 1
        _free_slot(self.hashes, self.slots, self.shift, entry)
        self.hashes[entry] = GONE
        if not self.length:
            self.first = self.used = 0
            return
        while self.hashes[self.first] == GONE:
            self.first += 1
        while self.hashes[self.used - 1] == GONE:
            self.used -= 1

    def move_to_the_end(self, entry: int) -> None:
        key, value = item_at(self, entry)
        hashed = self.hashes[entry]
        self.remove_entry(entry)
        self.add_entry(key, value, self.free_slot_for(hashed), hashed)

    @bounded
    def free_slot_for(self, hashed: int) -> int:
        slot = hashed >> self.shift
        while self.slots[slot]:
            slot = (slot + 1) & (4 * self.capacity - 1)
        return slot

    @bounded
    def copy_entries(self, source: Table) -> None:
        """Into an empty table."""
        entry = source.first
        while entry < source.used:
            if (hashed := source.hashes[entry]) != GONE:
                key, value = item_at(source, entry)
                self.add_entry(key, value, self.free_slot_for(hashed), hashed)
            entry += 1

    @bounded
    def clear(self) -> None:
        if 16 * self.used < self.capacity:
            self.set_capacity(0)
        self.length, self.first, self.used, self.version = 0, 0, 0, self.version + 1
        _empty(self.slots, self.capacity)

    def __len__(self) -> int:
        return self.length

    def __contains__(self, key: Any) -> bool:
        return self.find(key)[0] >= 0


@outlined
@bounded
def _index_for(capacity: int) -> Any:
    hashes = allocate("i8", 3 * capacity)
    slots = pointer("i4", hashes + capacity)
    _empty(slots, capacity)
    return hashes, slots


@bounded
def _empty(slots: Any, capacity: int) -> None:
    at = 0
    while at < 4 * capacity:
        slots[at], at = 0, at + 1


@outlined
@bounded
def _free_slot(hashes: Any, slots: Any, shift: int, entry: int) -> None:
    """Later entries move back into the hole, if they had passed over it."""
    mask, hole = (1 << 63 - shift) - 1, hashes[entry] >> shift
    while slots[hole] != entry + 1:
        hole = (hole + 1) & mask
    slot = (hole + 1) & mask
    while later := slots[slot]:
        if (slot - (hashes[later - 1] >> shift)) & mask >= (slot - hole) & mask:
            slots[hole], hole = later, slot
        slot = (slot + 1) & mask
    slots[hole] = 0


@outlined
@bounded
def _make_room(table: Table) -> None:
    """Closes the gaps, and grows unless those were many."""
    keys, values, hashes, entry, kept = table.entry_keys, table.entry_values, table.hashes, 0, 0
    if 2 * table.length > table.capacity:
        table.set_capacity(table.capacity << (table.capacity < _SMALL))
        count = table.capacity
        table.entry_keys, table.entry_values = resized(keys, 0, count), resized(values, 0, count)
        table.hashes, table.slots = _index_for(count)
    else:
        _empty(table.slots, table.capacity)
    while entry < table.used:
        if (hashed := hashes[entry]) != GONE:
            table.entry_keys[kept], table.entry_values[kept] = keys[entry], values[entry]
            table.hashes[kept], table.slots[table.free_slot_for(hashed)] = hashed, kept + 1
            kept += 1
        entry += 1
    table.first, table.used = 0, kept


class Entries:
    """Gives `part(table, entry)` for each entry, with a step of 1 or -1."""

    def __init__(self, table: Table, part: Any, step: int) -> None:
        self.table, self.part, self.version, self.step = table, part, table.version, step
        self.next, self.left = table.first if step > 0 else table.used - 1, table.length

    @bounded
    def __next__(self) -> Any:
        table, entry = self.table, self.next
        if table.version != self.version:
            give_up(CHANGED)
        if not self.left:
            raise StopIteration
        while table.hashes[entry] == GONE:
            entry += self.step
        self.next, self.left = entry + self.step, self.left - 1
        return self.part(table, entry)


def key_at(table: Table, entry: int) -> Any:
    return table.entry_keys[entry]


def value_at(table: Table, entry: int) -> Any:
    return table.entry_values[entry]


def item_at(table: Table, entry: int) -> Any:
    return table.entry_keys[entry], table.entry_values[entry]
