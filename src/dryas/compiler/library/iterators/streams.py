"""The parts of `itertools` that go once through what they are given.

Each calls `iter` at once, and takes an item just when CPython's would.
"""

from __future__ import annotations

import itertools
import sys
from typing import Any

from dryas.compiler.library.equality import same
from dryas.compiler.library.iteration import ABSENT, Filter, Map
from dryas.compiler.library.lists import List
from dryas.compiler.library.tuples import positions
from dryas.compiler.lowering.calls import spreads
from dryas.compiler.lowering.operators import advance
from dryas.compiler.lowering.primitives import each, is_known, unsupported
from dryas.compiler.lowering.records import count_of
from dryas.compiler.registry import implements, stands_for

_ENDLESS = 2**62


@implements(itertools.count)
@stands_for(itertools.count)
class Count:
    def __init__(self, start: Any = 0, step: Any = 1) -> None:
        if not (isinstance(start, (int, float)) and isinstance(step, (int, float))):
            unsupported("")
        is_quick = isinstance(start, int) and isinstance(step, int) and step == 1
        self.next, self.step = +start if is_quick else start, step

    def __next__(self) -> Any:
        number = self.next
        self.next = number + self.step
        return number


@implements(itertools.repeat)
@stands_for(itertools.repeat)
class Repeat:
    def __init__(self, object: Any, times: int = _ENDLESS) -> None:
        self.item, self.left = object, times

    def __next__(self) -> Any:
        if self.left <= 0:
            raise StopIteration
        self.left -= 1
        return self.item


@implements(itertools.cycle)
def cycle(iterable: Any, /) -> Any:
    return _cycle(iter(iterable))


def _cycle(items: Any) -> Any:
    seen = []
    for item in items:
        seen.append(item)
        yield item
    while seen:
        yield from seen


@implements(itertools.chain)
def chain(*iterables: Any) -> Any:
    if count_of(iterables) == 2:
        return _one_then_the_other(iterables[0], iterables[1])
    return chain_all(iterables)


def _one_then_the_other(first: Any, second: Any) -> Any:
    yield from first
    yield from second


@implements(itertools.chain.from_iterable)
def chain_all(iterables: Any, /) -> Any:
    return (item for items in iterables for item in items)


@spreads(itertools.chain)
def _chain_spread(iterables: Any) -> Any:
    return chain_all(list(iterables))


@implements(itertools.islice)
def islice(iterable: Any, first: Any, stop: Any = ABSENT, step: Any = None, /) -> Any:
    if stop is ABSENT:
        return Slice(iterable, 0, _or(first, _ENDLESS), 1)
    return Slice(iterable, _or(first, 0), _or(stop, _ENDLESS), _or(step, 1))


def _or(number: int | None, default: int) -> int:
    return default if number is None else number


@stands_for(itertools.islice)
class Slice:
    def __init__(self, iterable: Any, start: int, stop: int, step: int) -> None:
        if start < 0 or stop < 0 or step < 1:
            raise ValueError
        self.items, self.taken, self.next, self.stop = iter(iterable), 0, start, stop
        self.step = step

    def __next__(self) -> Any:
        taken, wanted, stop = self.taken, self.next, self.stop
        self.next = self.stop = 0  # it is spent, if what it reads raises
        while taken < wanted or taken < stop:
            item = advance(self.items)
            if (taken := taken + 1) > wanted:
                self.taken, self.next, self.stop = taken, min(wanted + self.step, stop), stop
                return item
        raise StopIteration


@implements(itertools.accumulate)
def accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    return _totals(iter(iterable), func, initial)


def _totals(items: Any, combine: Any, total: Any) -> Any:
    if total is None and (total := next(items, ABSENT)) is ABSENT:
        return
    yield total
    for item in items:
        total = total + item if combine is None else combine(total, item)
        yield total


@implements(itertools.pairwise)
def pairwise(iterable: Any, /) -> Any:
    return _pairs(iter(iterable))


def _pairs(items: Any) -> Any:
    if (previous := next(items, ABSENT)) is not ABSENT:
        for item in items:
            yield previous, item
            previous = item


@implements(itertools.takewhile)
def takewhile(holds: Any, iterable: Any, /) -> Any:
    return _while(holds, iter(iterable))


def _while(holds: Any, items: Any) -> Any:
    for item in items:
        if not holds(item):
            return
        yield item


@implements(itertools.dropwhile)
def dropwhile(holds: Any, iterable: Any, /) -> Any:
    return _after(holds, iter(iterable))


def _after(holds: Any, items: Any) -> Any:
    has_begun = False
    for item in items:
        if has_begun := has_begun or not holds(item):
            yield item


@implements(itertools.filterfalse)
def filterfalse(holds: Any, iterable: Any, /) -> Any:
    return Filter(lambda item: not (item if holds is None else holds(item)), iterable)


@implements(itertools.starmap)
def starmap(function: Any, iterable: Any, /) -> Any:
    return Map(lambda arguments: function(*arguments), iterable)


@implements(itertools.compress)
def compress(data: Any, selectors: Any) -> Any:
    return (item for item, is_kept in zip(data, selectors) if is_kept)


@implements(itertools.zip_longest)
@stands_for(itertools.zip_longest)
class ZipLongest:
    def __init__(self, *iterables: Any, fillvalue: Any = None) -> None:
        self.sources, self.filler = each(_Source, iterables), fillvalue
        self.active = count_of(iterables)

    def __next__(self) -> Any:
        if not self.active:
            raise StopIteration
        return each(self.item_from, self.sources)

    def item_from(self, source: Any) -> Any:
        if not source.is_spent:
            if (item := next(source.items, ABSENT)) is not ABSENT:
                return item
            source.is_spent, self.active = True, self.active - 1
            if not self.active:
                raise StopIteration
        return self.filler


class _Source:
    def __init__(self, iterable: Any) -> None:
        self.items, self.is_spent = iter(iterable), False


@implements(itertools.groupby)
@stands_for(itertools.groupby)
class GroupBy:
    """It holds the item that it has read and not yet given, with that item's key."""

    wanted: Any  # the key of the present group

    def __init__(self, iterable: Any, key: Any = None) -> None:
        self.items, self.key_of, self.groups, self.has_item = iter(iterable), key, 0, False
        self.has_begun = False

    def read(self) -> None:
        item = advance(self.items)
        self.key, self.item = item if self.key_of is None else self.key_of(item), item
        self.has_item = True

    def __next__(self) -> Any:
        self.groups += 1
        while not self.has_item or (self.has_begun and same(self.wanted, self.key)):
            self.read()
        self.wanted, self.has_begun = self.key, True
        return self.key, _Group(self)


class _Group:
    def __init__(self, whole: GroupBy) -> None:
        self.whole, self.number = whole, whole.groups

    def __next__(self) -> Any:
        whole = self.whole
        if whole.groups != self.number:
            raise StopIteration
        if not whole.has_item:
            whole.read()
        if not same(whole.wanted, whole.key):
            raise StopIteration
        whole.has_item = False
        return whole.item


@implements(itertools.tee)
def tee(iterable: Any, count: int = 2, /) -> Any:
    if not is_known(count) or count < 1 or isinstance(iterable, _Branch):
        unsupported("")
    items, seen = iter(iterable), List(0)
    return each(lambda _: _Branch(items, seen), positions(count))


class _Branch:
    def __init__(self, items: Any, seen: Any) -> None:
        self.items, self.seen, self.next = items, seen, 0

    def __next__(self) -> Any:
        if self.next == len(self.seen):
            self.seen.append(advance(self.items))
        self.next += 1
        return self.seen[self.next - 1]


if sys.version_info >= (3, 12):

    @implements(itertools.batched)
    def batched(iterable: Any, n: int) -> Any:
        if n < 1:
            raise ValueError
        return _batches(iter(iterable), n)

    def _batches(items: Any, size: int) -> Any:
        while batch := tuple(Slice(items, 0, size, 1)):
            yield batch
