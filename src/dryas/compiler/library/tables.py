"""The hash table behind dicts and sets."""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.equality import hash_of, same, scrambled
from dryas.compiler.library.numbers import GREATEST, leading_zeros, shifted_right
from dryas.compiler.library.sorting import has_many_types
from dryas.compiler.library.text import Char, Str
from dryas.compiler.library.text.scanning import same_few_bytes
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.findings import declare, is_declared
from dryas.compiler.lowering.memory import allocate, buffer, fields_of, resized
from dryas.compiler.lowering.primitives import copy_bytes, give_up, pointer, select
from dryas.compiler.registry import Immutable, bounded, intrinsic, outlined
from dryas.compiler.state import WORD
from dryas.compiler.types import NEVER, Value, pointer_to

GONE = -1  # in place of the hash of an entry that has been removed
CHANGED = "a dict or a set changes while it is gone through"
_REMOVES = "it removes a key"
_SMALL = 1 << 12  # entries


@intrinsic()
def _tally(b: Builder) -> Value:
    """A pointer to a word that belongs to this place in the code, and outlives the record."""
    offset = WORD * b.compilation.slot((Table, b.site), 1)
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

    def find(self, key: Any, hashed: int | None = None) -> Any:
        """Its entry, or -1; and then what `add_entry` needs. Another table may know its hash."""
        is_simple = not has_many_types(key) and isinstance(key, (int, float, Char))
        search = _search if is_simple else _search_apart
        keys = self.entry_keys if search is _search else _without_origin(self.entry_keys)
        return search(self.hashes, self.slots, self.shift, keys, key, hashed)

    def add_new(self, key: Any, value: Any, hashed: int) -> None:
        self.add_entry(key, value, _slot_for(self.slots, self.shift, hashed), hashed)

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
        declare(_REMOVES)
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
        self.add_new(key, value, hashed)

    @bounded
    def copy_entries(self, source: Table) -> None:
        """Into an empty table."""
        entry = source.first
        while entry < source.used:
            if (hashed := source.hashes[entry]) != GONE:
                self.add_new(key_at(source, entry), value_at(source, entry), hashed)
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


class _Texts(Immutable):
    """A buffer of strings, as its words. One routine can then search every table of strings."""

    words: Any

    @bounded
    def __getitem__(self, entry: int) -> Str:
        words = self.words + 3 * entry
        return Str(pointer("u1", words[0]), words[1], words[2])


@intrinsic()
def _without_origin(b: Builder, keys: Value) -> Value:
    if fields_of(keys).get("item", NEVER).cls is not Str:
        return keys
    return b.apply(_Texts, Value(pointer_to("i8"), keys.parts))


@bounded
def _search(hashes: Any, slots: Any, shift: int, keys: Any, key: Any, hashed: Any) -> Any:
    if hashed is None:
        hashed = shifted_right(scrambled(hash_of(key)), 1)
    slot = hashed >> shift
    while (entry := slots[slot] - 1) >= 0:
        if hashes[entry] == hashed and _is_key(keys[entry], key):
            break
        slot = (slot + 1) & _last_slot(shift)
    return entry, slot, hashed


def _is_key(known: Any, key: Any) -> bool:
    if isinstance(known, Str) and isinstance(key, Str):
        return known.size == key.size and same_few_bytes(known.data, key.data, key.size)
    return same(known, key)


@outlined
def _search_apart(hashes: Any, slots: Any, shift: int, keys: Any, key: Any, hashed: Any) -> Any:
    """It only reads, so LLVM makes one call of the two in `counts[key] += 1`."""
    return _search(hashes, slots, shift, keys, key, hashed)


@bounded
def _slot_for(slots: Any, shift: int, hashed: int) -> int:
    """Of a key that the table does not have."""
    slot = hashed >> shift
    while slots[slot]:
        slot = (slot + 1) & _last_slot(shift)
    return slot


def _last_slot(shift: int) -> int:
    return shifted_right(GREATEST, shift)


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
    mask, hole = _last_slot(shift), hashes[entry] >> shift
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
    keys, values, hashes = table.entry_keys, table.entry_values, table.hashes
    if is_declared(_REMOVES):
        _close_gaps(table)
        if 2 * table.length <= table.capacity:
            _empty(table.slots, table.capacity)
            _fill(hashes, table.slots, table.shift, table.used)
            return
    table.set_capacity(table.capacity << (table.capacity < _SMALL))
    used, count = table.used, table.capacity
    table.entry_keys, table.entry_values = resized(keys, used, count), resized(values, used, count)
    table.hashes, table.slots = _index_for(count)
    copy_bytes(table.hashes, hashes, 8 * used)
    _fill(table.hashes, table.slots, table.shift, used)


@bounded
def _close_gaps(table: Table) -> None:
    keys, values, hashes, entry, kept = table.entry_keys, table.entry_values, table.hashes, 0, 0
    while entry < table.used:
        if hashes[entry] != GONE:
            keys[kept], values[kept], hashes[kept] = keys[entry], values[entry], hashes[entry]
            kept += 1
        entry += 1
    table.first, table.used = 0, kept


@outlined
@bounded
def _fill(hashes: Any, slots: Any, shift: int, count: int) -> None:
    entry = 0
    while entry < count:
        slots[_slot_for(slots, shift, hashes[entry])], entry = entry + 1, entry + 1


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
        while is_declared(_REMOVES) and table.hashes[entry] == GONE:
            entry += self.step
        self.next, self.left = entry + self.step, self.left - 1
        return self.part(table, entry)


def key_at(table: Table, entry: int) -> Any:
    return table.entry_keys[entry]


def value_at(table: Table, entry: int) -> Any:
    return table.entry_values[entry]


def item_at(table: Table, entry: int) -> Any:
    return table.entry_keys[entry], table.entry_values[entry]
