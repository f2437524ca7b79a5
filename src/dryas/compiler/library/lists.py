"""`list`."""

from __future__ import annotations

import operator
from itertools import chain
from typing import Any

import numpy as np

from dryas.columns.kinds import Column, Lists, Objects, offsets_of
from dryas.compiler.library.sequences import (
    Indexed,
    are_equal,
    clamped,
    compared,
    position,
    stretch,
)
from dryas.compiler.library.sorting import (
    Boxed,
    as_rank,
    has_many_types,
    in_any_order,
    is_long_text,
    reverse_items,
    sort_items,
)
from dryas.compiler.lowering.memory import buffer, move_items, resized
from dryas.compiler.lowering.operators import has_method
from dryas.compiler.lowering.primitives import each, give_up
from dryas.compiler.lowering.records import count_of, is_struct
from dryas.compiler.lowering.traps import TOO_MUCH_MEMORY
from dryas.compiler.registry import Immutable, bounded, implements, outlined, stands_for

_LONGEST = 2**40


@stands_for(list)
class List(Indexed):
    def __init__(self, capacity: int) -> None:
        self.length, self.capacity, self.items = 0, capacity, buffer(capacity)

    def at(self, index: int) -> Any:
        return self.items[index]

    @bounded
    def push(self, item: Any) -> None:
        """Appends, where there is known to be room."""
        self.items[self.length] = item
        self.length += 1

    @bounded
    def reserve(self, count: int) -> None:
        """Makes room for so many more."""
        if self.length + count > self.capacity:
            self.capacity = 2 * self.length + count + 7
            self.items = _grown(self.items, self.length, self.capacity)

    def __getitem__(self, index: Any) -> Any:
        return (
            self.sliced(index)
            if isinstance(index, slice)
            else self.items[position(index, self.length)]
        )

    @bounded
    def sliced(self, span: slice) -> List:
        at, step, count = stretch(span, self.length)
        made = List(count)
        while made.length < count:
            made.push(self.items[at])
            at += step
        return made

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, slice):
            self.set_slice(index, new_list(value))
        else:
            self.items[position(index, self.length)] = value

    def set_slice(self, span: slice, values: List) -> None:
        start, step, count = stretch(span, self.length)
        if step == 1:
            self.open_gap(start, count, values.length)
        elif count != values.length:
            raise ValueError
        for value in values:
            self.items[start] = value
            start += step

    def open_gap(self, start: int, removed: int, added: int) -> None:
        self.reserve(added - removed)
        move_items(self.items, start + added, start + removed, self.length - start - removed)
        self.length += added - removed

    def __delitem__(self, index: Any) -> None:
        if not isinstance(index, slice):
            self.pop(index)
            return
        start, step, count = stretch(index, self.length)
        if step == 1:
            self.open_gap(start, count, 0)
        elif count:
            self.drop_spaced(min(start, start + (count - 1) * step), abs(step), count)

    def drop_spaced(self, start: int, step: int, count: int) -> None:
        kept = dropped = start
        for at in range(start, self.length):
            if count and at == dropped:
                dropped, count = dropped + step, count - 1
            else:
                self.items[kept], kept = self.items[at], kept + 1
        self.length = kept

    def append(self, item: Any, /) -> None:
        self.reserve(1)
        self.push(item)

    def extend(self, items: Any, /) -> None:
        if isinstance(items, List):
            at, count = 0, items.length  # it may be this very list
            self.reserve(count)
            while at < count:
                self.push(items.items[at])
                at += 1
        elif is_struct(items) and isinstance(items, tuple):
            self.reserve(count_of(items))
            each(self.push, items)
        else:
            for item in items:
                self.append(item)

    def insert(self, index: int, item: Any, /) -> None:
        at = clamped(index, self.length, 0)
        self.open_gap(at, 0, 1)
        self.items[at] = item

    def pop(self, index: int = -1, /) -> Any:
        at = position(index, self.length)
        item = self.items[at]
        self.length -= 1
        if index != -1:
            move_items(self.items, at, at + 1, self.length - at)
        return item

    def remove(self, item: Any, /) -> None:
        self.pop(self.index(item))

    def clear(self) -> None:
        self.length = 0

    def copy(self) -> Any:
        return new_list(self)

    def reverse(self) -> None:
        reverse_items(self.items, 0, self.length)

    def sort(self, *, key: Any = None, reverse: int = 0) -> None:
        items, count, capacity = self.items, self.length, self.capacity
        self.length = self.capacity = 0  # as `key` sees it in CPython
        try:
            _sort(items, count, key, reverse != 0)
        except Exception:
            give_up("it raises an exception while it sorts")
        if self.capacity:
            give_up("a list changes while it is sorted")
        self.length, self.capacity = count, capacity

    def __add__(self, other: Indexed) -> Any:
        if not isinstance(other, list):
            return NotImplemented
        made = List(self.length + other.length)
        made.extend(self)
        made.extend(other)
        return made

    def __iadd__(self, other: Any) -> Any:  # type: ignore[misc]
        if has_method(other, "__array__"):  # NumPy's `+` goes first
            return NotImplemented
        self.extend(other)
        return self

    @bounded
    def __mul__(self, count: int) -> List:
        if (count > _LONGEST >> 20 and self.length > 1 << 10) or count > _LONGEST:
            give_up(TOO_MUCH_MEMORY)
        made = List(self.length * count if count > 0 else 0)
        if self.length == 1:
            item = self.items[0]
            while made.length < count:
                made.push(item)
        while made.length < made.capacity:
            made.extend(self)
        return made

    __rmul__ = __mul__

    def __imul__(self, count: int) -> List:
        self[:] = self * count
        return self

    def __eq__(self, other: List) -> bool:
        return are_equal(self, other)

    def __lt__(self, other: List) -> Any:
        return compared(operator.lt, self, other)

    def __le__(self, other: List) -> Any:
        return compared(operator.le, self, other)

    def __gt__(self, other: List) -> Any:
        return compared(operator.gt, self, other)

    def __ge__(self, other: List) -> Any:
        return compared(operator.ge, self, other)


class Listed(Immutable):
    """Any iterable, as a result that is to be a list."""

    source: Any

    def __iter__(self) -> Any:
        return iter(self.source)


def as_lists(containers: Column) -> Lists:
    """It runs as Python, on a column of any containers."""
    listed = list(containers)
    lengths = np.fromiter(map(len, listed), np.int64, len(listed))
    return Lists(offsets_of(lengths), Objects(list(chain.from_iterable(listed))))


@implements(list)
def new_list(items: Any = (), /) -> List:
    if is_struct(items) and isinstance(items, tuple):
        made = List(count_of(items))
        each(made.push, items)
    else:
        made = List(items.length if isinstance(items, Indexed) else 0)
        made.extend(items)
    return made


@implements(sorted)
def sorted_list(items: Any, /, *, key: Any = None, reverse: int = 0) -> List:
    made = new_list(in_any_order(items) if key is None else items)
    _sort(made.items, made.length, key, reverse != 0)
    return made


def _sort(items: Any, count: int, key: Any, is_reversed: bool) -> None:
    if key is None and count < 2:
        return
    if key is None and not has_many_types(items[0]) and not is_long_text(items[0]):
        sort_items(items, count, _itself, is_reversed)
        return
    pairs, at = buffer(count), 0
    while at < count:
        item = items[at]
        rank = as_rank(item if key is None else key(item))
        pairs[at], at = (rank, Boxed(item) if has_many_types(item) else item), at + 1
    if count > 1:
        sort_items(pairs, count, first_of, is_reversed)
        while at:
            at -= 1
            item = pairs[at][1]
            items[at] = item.value if isinstance(item, Boxed) else item


def _itself(item: Any) -> Any:
    return item


def first_of(pair: Any) -> Any:
    return pair[0]


@outlined
def _grown(items: Any, used: int, capacity: int) -> Any:
    return resized(items, used, capacity)
