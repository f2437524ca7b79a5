"""The methods of sets. Each takes the same steps as CPython's, since the order depends on them."""

from __future__ import annotations

import sys
from functools import partial
from itertools import repeat
from typing import Any

from dryas.columns.kinds import Built
from dryas.compiler.library.iteration import ABSENT
from dryas.compiler.library.lists import as_lists
from dryas.compiler.library.sets.members import ORDER_SHOWS, Members
from dryas.compiler.library.sorting import in_any_order
from dryas.compiler.library.tables import GONE
from dryas.compiler.lowering.calls import spreads
from dryas.compiler.lowering.findings import is_declared
from dryas.compiler.lowering.memory import is_input
from dryas.compiler.lowering.primitives import accumulated, each
from dryas.compiler.lowering.records import count_of
from dryas.compiler.registry import bounded, implements, stands_for, travels

_READS_ALL_FOR_A_SUBSET = sys.version_info < (3, 12)


class AnySet(Members):
    def new(self) -> Any:
        return Set() if isinstance(self, Set) else FrozenSet()

    def copied(self) -> Any:
        (made := self.new()).fill_from(self)
        return made

    def copy(self) -> Any:
        return self.copied() if isinstance(self, Set) else self

    def union(self, *others: Any) -> Any:
        made = self.copied()
        each(lambda other: other is self or made.insert_all(other), others)
        return made

    def intersection(self, *others: Any) -> Any:
        return accumulated(_common, self, others) if count_of(others) else self.copied()

    def difference(self, *others: Any) -> Any:
        if not count_of(others):
            return self.copied()
        made = _without(self, others[0])
        each(made.delete_all, others[1:])
        return made

    def symmetric_difference(self, other: Any, /) -> Any:
        (made := self.new()).insert_all(other)
        made.toggle_all(self)
        return made

    def delete_all(self, items: Any) -> None:
        if items is self:
            self.empty()
            return
        if isinstance(items, AnySet) and items.length >> 3 > self.length:
            for key in [key for key in self.unordered() if key in items]:
                self.delete(key)
        else:
            for item in in_any_order(items):
                self.delete(item)
        self.tidy()

    def toggle_all(self, items: Any) -> None:
        if items is self:
            self.empty()
            return
        is_dict = type(items) is dict
        for key, hashed in zip(items, repeat(None)) if is_dict else _as_set(items).keys_for(self):
            if not self.delete(key, hashed):
                self.insert(key, hashed)

    def isdisjoint(self, other: Any, /) -> bool:
        if isinstance(other, AnySet) and other.length > self.length:
            return not _has_any(other, self.unordered())
        return not _has_any(self, in_any_order(other))

    def issubset(self, other: Any, /) -> bool:
        if isinstance(other, AnySet) or _READS_ALL_FOR_A_SUBSET:
            return self <= _as_set(other)
        return self.length == _common(self, other).length

    def issuperset(self, other: Any, /) -> bool:
        for item in in_any_order(other):
            if item not in self:
                return False
        return True

    def __or__(self, other: AnySet) -> Any:
        return self.union(other)

    def __and__(self, other: AnySet) -> Any:
        return _common(self, other)

    def __sub__(self, other: AnySet) -> Any:
        return _without(self, other)

    def __xor__(self, other: AnySet) -> Any:
        return self.symmetric_difference(other)

    def __eq__(self, other: AnySet) -> bool:
        return self.length == other.length and other.issuperset(self)

    def __le__(self, other: AnySet) -> bool:
        return self.length <= other.length and other.issuperset(self)

    def __lt__(self, other: AnySet) -> bool:
        return self.length < other.length and other.issuperset(self)

    def __ge__(self, other: AnySet) -> bool:
        return other <= self

    def __gt__(self, other: AnySet) -> bool:
        return other < self


def _as_set(items: Any) -> Any:
    return items if isinstance(items, AnySet) else new_set(items)


def _has_any(members: Any, items: Any) -> bool:
    for item in items:
        if item in members:
            return True
    return False


def _common(members: Any, other: Any) -> Any:
    made = members.new()
    if not isinstance(other, AnySet):
        for item in other:
            if item in members:
                made.insert(item)
                if made.length == members.length:
                    break
    elif other.length > members.length:
        _sift(members, other, True, made)
    else:
        _sift(other, members, True, made)
        # CPython copies a set that meets itself. Two inputs may be one object there.
        if made.length == members.length and (
            other is members or (is_input(other) and is_input(members))
        ):
            made.lose_track()
    return made


def _sift(members: Any, other: Any, are_in_it: bool, made: Any) -> None:
    for key, hashed in members.keys_for(made):
        is_in_it = other.find(key, hashed)[0] >= 0 if isinstance(other, AnySet) else key in other
        if is_in_it == are_in_it:
            made.insert_new(key, hashed)


def _without(members: Any, other: Any) -> Any:
    made, can_be_searched = members.new(), isinstance(other, AnySet) or type(other) is dict
    if can_be_searched and not (is_declared(ORDER_SHOWS) and members.length >> 2 > len(other)):
        _sift(members, other, False, made)
    else:
        made.fill_from(members)
        made.delete_all(other)
    return made


@travels(as_lists, partial(Built, set, set))
@stands_for(set)
class Set(AnySet):
    clear = Members.empty

    def add(self, key: Any, /) -> None:
        self.insert(key)

    def discard(self, key: Any, /) -> None:
        self.delete(key)

    def remove(self, key: Any, /) -> None:
        if not self.delete(key):
            raise KeyError

    def pop(self) -> Any:
        if not self.length:
            raise KeyError
        self.delete(key := self.next_to_pop())
        return key

    def update(self, *others: Any) -> None:
        each(self.insert_all, others)

    def difference_update(self, *others: Any) -> None:
        each(self.delete_all, others)

    def symmetric_difference_update(self, other: Any, /) -> None:
        self.toggle_all(other)

    def intersection_update(self, *others: Any) -> None:
        kept = self.intersection(*others)
        self.empty()
        if not kept.is_replayable:
            self.lose_track()
        for key in kept.unordered():
            self.insert(key)

    def __ior__(self, other: AnySet) -> Any:
        self.insert_all(other)
        return self

    def __iand__(self, other: AnySet) -> Any:
        self.intersection_update(other)
        return self

    def __isub__(self, other: AnySet) -> Any:
        self.delete_all(other)
        return self

    def __ixor__(self, other: AnySet) -> Any:
        self.toggle_all(other)
        return self

    @staticmethod
    def of_plain(keys: Any) -> Any:
        return Set().filled_from_python(keys)


@travels(as_lists, partial(Built, frozenset, frozenset))
@stands_for(frozenset)
class FrozenSet(AnySet):
    @bounded
    def __hash__(self) -> int:
        total = 0
        for entry in range(self.first, self.used):
            if (hashed := self.hashes[entry]) != GONE:
                total += hashed ^ hashed >> 29
        return total

    @staticmethod
    def of_plain(keys: Any) -> Any:
        return FrozenSet().filled_from_python(keys)


@implements(set)
def new_set(items: Any = ABSENT, /) -> Set:
    made = Set()
    if items is not ABSENT:
        made.insert_all(items)
    return made


@implements(frozenset)
def new_frozenset(items: Any = (), /) -> FrozenSet:
    if isinstance(items, FrozenSet):
        return items
    (made := FrozenSet()).insert_all(items)
    return made


@spreads(AnySet.union)
def _union_with_all(first: Any, others: Any) -> Any:
    listed, made = list(others), first.copied()
    for other in listed:
        if other is not first:
            made.insert_all(other)
    return made


@spreads(AnySet.intersection)
def _common_with_all(made: Any, others: Any) -> Any:
    for other in (listed := list(others)):
        made = _common(made, other)
    return made if listed else made.copied()


@spreads(set.union)
def _union_of_all(sets: Any) -> Any:
    return _union_with_all(*_first_and_rest(sets))


@spreads(set.intersection)
def _common_to_all(sets: Any) -> Any:
    return _common_with_all(*_first_and_rest(sets))


def _first_and_rest(sets: Any) -> Any:
    if type(first := next(rest := iter(sets), None)) is not set:
        raise TypeError
    return first, rest
