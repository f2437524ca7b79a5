"""What a set holds. It gives its keys in CPython's order, or else gives up: its own never shows."""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.hashes import NO_HASH, pythons_hash
from dryas.compiler.library.lists import Listed
from dryas.compiler.library.sets.order import Order, new_order
from dryas.compiler.library.tables import CHANGED, Entries, Table, key_at
from dryas.compiler.lowering.findings import declare, is_declared
from dryas.compiler.lowering.primitives import give_up
from dryas.compiler.registry import bounded, outlined

ORDER_SHOWS = "the order of a set shows"
_ONLY_PYTHON_KNOWS = "it depends on an order of a set that only Python knows"


class Members(Table):
    def __init__(self) -> None:
        Table.__init__(self)
        self.is_listed = False  # it came from Python, and its entries are in Python's order
        self.is_replayable = True  # adding its entries to an empty set would make just this one
        self.finger = 0  # the slot at which `pop` starts to look
        self.has_track = True
        if is_declared(ORDER_SHOWS):
            self.order = new_order()

    def is_tracked(self) -> bool:
        return is_declared(ORDER_SHOWS) and self.has_track

    def lose_track(self) -> None:
        self.is_replayable = self.has_track = False

    def insert(self, key: Any, hashed: int | None = None) -> None:
        entry, slot, hashed = self.find(key, hashed)
        if entry < 0:
            self.track(key)
            self.add_entry(key, None, slot, hashed)

    def insert_new(self, key: Any, hashed: int) -> None:
        self.track(key)
        self.add_new(key, None, hashed)

    @bounded
    def track(self, key: Any) -> None:
        """One that is about to be added."""
        if self.is_tracked():
            self.has_track = _has_followed(self.order, self.extent(), _hash_apart(key))

    def extent(self) -> Any:
        return self.hashes, self.used, self.capacity

    def delete(self, key: Any, hashed: int | None = None) -> bool:
        """Whether it was there."""
        if (entry := self.find(key, hashed)[0]) < 0:
            return False
        self.remove_entry(entry)
        self.is_replayable = False
        if self.is_tracked():
            self.order.remove(entry, _hash_apart(self.entry_keys[entry]))
        return True

    def insert_all(self, items: Any) -> None:
        if isinstance(items, Members):
            if items.length and items is not self:
                self.merge(items)
            return
        if type(items) is dict:
            self.expect(len(items))
        for item in items:
            self.insert(item)

    def merge(self, other: Members) -> None:
        if is_declared(ORDER_SHOWS) and not self.length:
            self.fill_from(other)
            return
        self.expect(other.length)
        for key, hashed in other.keys_for(self):
            self.insert(key, hashed)

    def fill_from(self, other: Members) -> None:
        """While it is empty."""
        if not other.length:
            return
        self.expect(other.length)
        self.copy_entries(other)
        if self.is_tracked() and other.is_tracked():
            self.order.copy(other.order)
            if other.length < other.used:
                self.order.close_gaps(other.hashes, other.used)
        else:
            self.lose_track()

    def expect(self, count: int) -> None:
        self.is_replayable, self.version = False, self.version + 1
        if self.is_tracked():
            self.order.expect(count)

    def tidy(self) -> None:
        self.version += 1
        if self.is_tracked():
            self.order.tidy()

    def empty(self) -> None:
        Table.clear(self)
        self.is_replayable, self.has_track = not self.finger, True
        if is_declared(ORDER_SHOWS):
            self.order.start(8)

    @bounded
    def next_to_pop(self) -> Any:
        """Of a set that has some."""
        declare(ORDER_SHOWS)
        if not self.is_tracked():
            give_up(_ONLY_PYTHON_KNOWS)
        order = self.order
        slot = self.finger & order.mask
        while order.entries[slot] < 0:
            slot = (slot + 1) & order.mask
        self.finger = slot + 1
        return self.entry_keys[order.entries[slot]]

    def unordered(self) -> Any:
        return Entries(self, key_at, 1)

    def has_order(self) -> bool:
        return self.is_tracked() or self.is_listed or self.length < 2

    def keys_for(self, other: Members) -> Any:
        """Each with its hash, for a set whose order will depend on theirs."""
        if not is_declared(ORDER_SHOWS):
            return Entries(self, _with_hash, 1)
        if not self.has_order():
            other.lose_track()
        return _InOrder(self, _with_hash)

    def __iter__(self) -> Any:
        declare(ORDER_SHOWS)
        if not self.has_order():
            give_up(_ONLY_PYTHON_KNOWS)
        return _InOrder(self, key_at)

    def plain(self) -> Listed:
        declare(ORDER_SHOWS)  # since it may have been filled from another set
        if not self.is_replayable and self.length > 1:
            give_up("its result is a set whose order Python could not make again")
        return Listed(self.unordered())

    def filled_from_python(self, keys: Any) -> Any:
        self.lose_track()
        self.is_listed = True
        for key in keys:
            _, slot, hashed = self.find(key)
            self.add_entry(key, None, slot, hashed)
        return self


def _with_hash(members: Members, entry: int) -> Any:
    return members.entry_keys[entry], members.hashes[entry]


@outlined
def _hash_apart(key: Any) -> int:
    return pythons_hash(key)


@outlined
@bounded
def _has_followed(order: Order, extent: Any, hashed: int) -> bool:
    """A table closes its gaps when a key fills it."""
    hashes, used, capacity = extent
    if hashed == NO_HASH:
        return False
    if used + 1 == capacity and order.length < used:
        order.close_gaps(hashes, used)
        used = order.length
    order.add(used, hashed)
    return True


class _InOrder:
    """Gives `part(members, entry)` for each entry."""

    def __init__(self, members: Members, part: Any) -> None:
        self.members, self.version, self.left = members, members.version, members.length
        self.part, self.next, self.is_by_slot = part, 0, members.is_tracked()

    @bounded
    def __next__(self) -> Any:
        members, at = self.members, self.next
        if members.version != self.version:
            give_up(CHANGED)
        if not self.left:
            raise StopIteration
        marks = members.order.entries if self.is_by_slot else members.hashes
        while marks[at] < 0:
            at += 1
        self.next, self.left = at + 1, self.left - 1
        return self.part(members, marks[at] if self.is_by_slot else at)
