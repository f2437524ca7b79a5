"""`collections.deque`."""

from __future__ import annotations

import collections
from functools import partial
from typing import Any

from dryas.columns.kinds import Built, Column, Objects
from dryas.columns.records import Records
from dryas.compiler.library.iteration import ABSENT
from dryas.compiler.library.lists import Listed, as_lists
from dryas.compiler.library.sequences import Indexed, are_equal, position
from dryas.compiler.lowering.memory import buffer, resized
from dryas.compiler.lowering.primitives import give_up
from dryas.compiler.registry import bounded, implements, outlined, stands_for, travels

_UNLIMITED = -1


def _with_limits(deques: Column) -> Column:
    listed = Objects(list(deques))
    limits = [_UNLIMITED if each.maxlen is None else each.maxlen for each in listed]
    return Records.of_tuples(as_lists(listed), Objects(limits))


def _deque_of(parts: Any) -> Any:
    return collections.deque(parts[0], None if parts[1] == _UNLIMITED else parts[1])


@travels(_with_limits, partial(Built, collections.deque, _deque_of))
@stands_for(collections.deque)
class Deque(Indexed):
    """A ring, which always has a free place. `head` is the place of its first item."""

    def __init__(self, limit: int) -> None:
        self.length, self.head, self.version, self.limit = 0, 0, 0, limit
        self.mask, self.items = 15, buffer(16)

    @property
    def maxlen(self) -> int | None:
        return None if self.limit == _UNLIMITED else self.limit

    @bounded
    def place(self, index: int) -> int:
        return (self.head + index) & self.mask

    def at(self, index: int) -> Any:
        return self.items[self.place(index)]

    def __getitem__(self, index: int) -> Any:
        return self.at(position(index, self.length))

    def __setitem__(self, index: int, item: Any) -> None:
        self.items[self.place(position(index, self.length))] = item

    @bounded
    def append(self, item: Any, /) -> None:
        self.items[self.place(self.length)] = item
        if self.length == self.limit:
            self.head, self.version = self.place(1), self.version + 1
        else:
            self.lengthen()

    @bounded
    def appendleft(self, item: Any, /) -> None:
        self.head = self.place(-1)
        self.items[self.head] = item
        if self.length == self.limit:
            self.version += 1
        else:
            self.lengthen()

    @bounded
    def lengthen(self) -> None:
        self.length, self.version = self.length + 1, self.version + 1
        if self.length > self.mask:
            self.items = _unrolled(self.items, self.head, self.length)
            self.head, self.mask = 0, 2 * self.length - 1

    @bounded
    def pop(self) -> Any:
        if not self.length:
            raise IndexError
        self.length, self.version = self.length - 1, self.version + 1
        return self.at(self.length)

    @bounded
    def popleft(self) -> Any:
        if not self.length:
            raise IndexError
        self.head, self.length, self.version = self.place(1), self.length - 1, self.version + 1
        return self.at(-1)

    def extend(self, items: Any, /) -> None:
        for item in items:
            self.append(item)

    def extendleft(self, items: Any, /) -> None:
        for item in items:
            self.appendleft(item)

    def __iadd__(self, items: Any) -> Any:
        self.extend(items)
        return self

    def rotate(self, steps: int = 1, /) -> None:
        if self.length < 2:
            return
        steps, self.version = steps % self.length, self.version + 1
        if 2 * steps <= self.length:
            for _ in range(steps):
                self.appendleft(self.pop())
        else:
            for _ in range(self.length - steps):
                self.append(self.popleft())

    def __delitem__(self, index: int) -> None:
        index = position(index, self.length)
        self.rotate(-index)
        self.popleft()
        self.rotate(index)

    def remove(self, item: Any, /) -> None:
        del self[self.index(item)]

    def reverse(self) -> None:
        self.version += 1
        for at in range(self.length // 2):
            self[at], self[~at] = self[~at], self[at]

    def clear(self) -> None:
        self.length, self.version = 0, self.version + 1

    def copy(self) -> Any:
        return new_deque(self, self.maxlen)

    def __eq__(self, other: Deque) -> bool:
        return are_equal(self, other)

    def __iter__(self) -> Any:
        return _Along(self, 0, 1)

    def __reversed__(self) -> Any:
        return _Along(self, self.length - 1, -1)

    def plain(self) -> Any:
        return Listed(self), self.limit

    @staticmethod
    def of_plain(parts: Any) -> Any:
        (made := Deque(parts[1])).extend(parts[0])
        return made


@outlined
@bounded
def _unrolled(items: Any, head: int, count: int) -> Any:
    grown, at = resized(items, 0, 2 * count), 0
    while at < count:
        grown[at], at = items[(head + at) & (count - 1)], at + 1
    return grown


class _Along:
    def __init__(self, deque: Deque, start: int, step: int) -> None:
        self.deque, self.version, self.left = deque, deque.version, deque.length
        self.next, self.step = start, step

    @bounded
    def __next__(self) -> Any:
        if self.deque.version != self.version:
            give_up("a deque changes while it is gone through")
        if not self.left:
            raise StopIteration
        at = self.next
        self.next, self.left = at + self.step, self.left - 1
        return self.deque.at(at)


@implements(collections.deque)
def new_deque(iterable: Any = ABSENT, maxlen: int | None = None) -> Deque:
    if maxlen is not None and maxlen < 0:
        raise ValueError
    made = Deque(_UNLIMITED if maxlen is None else maxlen)
    if iterable is not ABSENT:
        made.extend(iterable)
    return made
