"""`dict`. One whose keys are constant strings, and which never changes, lives in registers."""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.equality import hash_of, same, scrambled
from dryas.compiler.library.lists import Listed
from dryas.compiler.library.numbers import shifted_right
from dryas.compiler.library.tuples import picked
from dryas.compiler.lowering.memory import allocate, buffer, resized
from dryas.compiler.lowering.primitives import accumulated, give_up, pointer, select
from dryas.compiler.lowering.records import count_of, field_of, make_mutable, names_of, values_of
from dryas.compiler.registry import (
    Immutable,
    bounded,
    implements,
    methods_of,
    outlined,
    stands_for,
    travels_by_value,
)

_GONE = -1  # in place of the hash of an entry that has been removed


class Table:
    """Keys in order of arrival, each with a value. `slots` has an entry's number plus one, or 0."""

    def __init__(self) -> None:
        self.length = self.used = self.version = 0  # `used` counts removed entries too
        self.capacity, self.shift = 8, 59  # a hash, shifted, is one of 4 * capacity slots
        self.hashes, self.slots = allocate("i8", 8), _zeros(32)
        self.entry_keys, self.entry_values = buffer(8), buffer(8)

    @bounded
    def find(self, key: Any) -> tuple[int, int, int]:
        """Its entry, or -1; and then what `add_entry` needs."""
        hashed = shifted_right(scrambled(hash_of(key)), 1)
        slot = hashed >> (self.shift - 1)
        while (entry := self.slots[slot] - 1) >= 0:
            if self.hashes[entry] == hashed and same(self.entry_keys[entry], key):
                break
            slot = (slot + 1) & (4 * self.capacity - 1)
        return entry, slot, hashed

    @bounded
    def add_entry(self, key: Any, value: Any, slot: int, hashed: int) -> None:
        entry = self.used
        self.entry_keys[entry], self.entry_values[entry] = key, value
        self.hashes[entry], self.slots[slot] = hashed, entry + 1
        self.used, self.length, self.version = entry + 1, self.length + 1, self.version + 1
        if self.used == self.capacity:
            _make_room(self)

    @bounded
    def remove_entry(self, entry: int) -> None:
        self.length, self.version = self.length - 1, self.version + 1
        self.hashes[entry] = _GONE

    def __len__(self) -> int:
        return self.length

    def __contains__(self, key: Any) -> bool:
        return self.find(key)[0] >= 0


@bounded
def _zeros(count: int) -> Any:
    words, at = allocate("i8", count >> 1), 0
    while at < count >> 1:
        words[at], at = 0, at + 1
    return pointer("i4", words)


@outlined
@bounded
def _make_room(table: Table) -> None:
    """Drops the removed entries, and grows unless those were many."""
    keys, values, hashes, entry, kept = table.entry_keys, table.entry_values, table.hashes, 0, 0
    if 2 * table.length > table.capacity:
        growth = 2 if table.capacity < 1 << 12 else 1
        table.capacity, table.shift = table.capacity << growth, table.shift - growth
    count = table.capacity
    table.entry_keys, table.entry_values = resized(keys, 0, count), resized(values, 0, count)
    table.hashes, table.slots = allocate("i8", count), _zeros(4 * count)
    while entry < table.used:
        if (hashed := hashes[entry]) != _GONE:
            slot = hashed >> (table.shift - 1)
            while table.slots[slot]:
                slot = (slot + 1) & (4 * count - 1)
            table.entry_keys[kept], table.entry_values[kept] = keys[entry], values[entry]
            table.hashes[kept], table.slots[slot] = hashed, kept + 1
            kept += 1
        entry += 1
    table.used = kept


class Entries:
    """Gives `part(table, entry)` for each entry."""

    def __init__(self, table: Table, part: Any) -> None:
        self.table, self.part, self.next, self.version = table, part, 0, table.version

    @bounded
    def __next__(self) -> Any:
        table, entry = self.table, self.next
        if table.version != self.version:
            give_up("a dict or a set changes while it is gone through")
        while entry < table.used:
            if table.hashes[entry] != _GONE:
                self.next = entry + 1
                return self.part(table, entry)
            entry += 1
        raise StopIteration


def key_at(table: Table, entry: int) -> Any:
    return table.entry_keys[entry]


def value_at(table: Table, entry: int) -> Any:
    return table.entry_values[entry]


def item_at(table: Table, entry: int) -> Any:
    return table.entry_keys[entry], table.entry_values[entry]


class _Mapping:
    """What both kinds of dict share."""

    def keys(self) -> Keys:
        return Keys(self)

    def values(self) -> Values:
        return Values(self)

    def items(self) -> Items:
        return Items(self)


@travels_by_value(lambda mapping: list(mapping.items()), dict)
@stands_for(dict)
class Dict(Table, _Mapping):
    def __getitem__(self, key: Any) -> Any:
        entry = self.find(key)[0]
        if entry < 0:
            raise KeyError
        return self.entry_values[entry]

    def get(self, key: Any, default: Any = None, /) -> Any:
        entry = self.find(key)[0]
        return default if entry < 0 else self.entry_values[entry]

    def __setitem__(self, key: Any, value: Any) -> None:
        entry, slot, hashed = self.find(key)
        if entry < 0:
            self.add_entry(key, value, slot, hashed)
        else:
            self.entry_values[entry] = value

    def update(self, pairs: Any = (), /) -> None:
        for key, value in pairs.items() if isinstance(pairs, dict) else pairs:
            self[key] = value

    def __iter__(self) -> Entries:
        return Entries(self, key_at)

    def each_value(self) -> Entries:
        return Entries(self, value_at)

    def each_item(self) -> Entries:
        return Entries(self, item_at)

    def plain(self) -> Listed:
        return Listed(self.items())

    @staticmethod
    def of_plain(pairs: Any) -> Any:
        return dict(pairs)


@methods_of(dict)
class Fields(_Mapping):
    def position_of(self, key: Any) -> Any:
        """From 1, or 0. It has no branch to mispredict."""
        hash_of(key)  # which must be possible
        return accumulated(_matched, (0, 1, key), names_of(self))[0]

    def __getitem__(self, key: Any) -> Any:
        if (found := field_of(self, key)) is not NotImplemented:
            return found
        if not (at := self.position_of(key)):
            raise KeyError
        return picked(values_of(self), at - 1)

    def get(self, key: Any, default: Any = None, /) -> Any:
        if (found := field_of(self, key)) is not NotImplemented:
            return found
        return picked(values_of(self), at - 1) if (at := self.position_of(key)) else default

    def __contains__(self, key: Any) -> Any:
        return field_of(self, key) is not NotImplemented or self.position_of(key) > 0

    def __len__(self) -> Any:
        return count_of(self)

    def __iter__(self) -> Any:
        return iter(names_of(self))

    def each_value(self) -> Any:
        return iter(values_of(self))

    def each_item(self) -> Any:
        return zip(names_of(self), values_of(self))

    def change(self, *arguments: Any, **keywords: Any) -> None:
        make_mutable(self)

    __setitem__ = __delitem__ = __ior__ = change
    update = setdefault = pop = popitem = clear = change


def _matched(so_far: Any, name: Any) -> Any:
    found, at, key = so_far
    return select(key == name, at, found), at + 1, key


@stands_for(type({}.keys()))
class Keys(Immutable):
    source: Any

    def __len__(self) -> int:
        return len(self.source)

    def __iter__(self) -> Any:
        return iter(self.source)

    def __contains__(self, key: Any) -> bool:
        return key in self.source


@stands_for(type({}.values()))
class Values(Immutable):
    source: Any

    def __len__(self) -> int:
        return len(self.source)

    def __iter__(self) -> Any:
        return self.source.each_value()


@stands_for(type({}.items()))
class Items(Immutable):
    source: Any

    def __len__(self) -> int:
        return len(self.source)

    def __iter__(self) -> Any:
        return self.source.each_item()


@implements(dict)
def new_dict(pairs: Any = (), /) -> Dict:
    made = Dict()
    made.update(pairs)
    return made
