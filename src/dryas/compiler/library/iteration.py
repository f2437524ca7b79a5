"""The builtins that go through iterables."""

from __future__ import annotations

import operator
from typing import Any

from dryas.compiler.library.equality import hash_of, same
from dryas.compiler.library.sorting import is_set, require_total_order
from dryas.compiler.literals import Few
from dryas.compiler.lowering.operators import advance, call_method, has_method
from dryas.compiler.lowering.primitives import accumulated, each, first, folded, select
from dryas.compiler.lowering.records import count_of, joined
from dryas.compiler.registry import implements, stands_for

ABSENT: Any = object()  # in place of an argument that was not given
_NO_DEFAULT: Any = object()  # so that the library can write `next(items, ABSENT)`
_in_order = folded(lambda members: tuple(sorted(members)))


@implements(next)
def next_item(iterator: Any, default: Any = _NO_DEFAULT, /) -> Any:
    if default is _NO_DEFAULT:
        return advance(iterator)
    try:
        return advance(iterator)
    except StopIteration:
        return default


@implements(operator.contains)
def contains(container: Any, wanted: Any, /) -> bool:
    if isinstance(container, Few):
        hash_of(wanted)  # which must be possible
        return wanted in _in_order(container)
    if has_method(container, "__contains__"):
        return bool(call_method(container, "__contains__", wanted))
    return any(same(item, wanted) for item in container)


@implements(reversed)
def backward(sequence: Any, /) -> Any:
    return call_method(sequence, "__reversed__")


@implements(enumerate)
@stands_for(enumerate)
class Enumerate:
    __follows__ = ("items",)

    def __init__(self, iterable: Any, start: int = 0) -> None:
        self.items, self.number = iter(iterable), start

    def __next__(self) -> Any:
        pair = self.number, advance(self.items)
        self.number += 1
        return pair


@implements(zip)
@stands_for(zip)
class Zip:
    __follows__ = "first", "others"

    def __init__(self, first: Any, /, *others: Any, strict: bool = False) -> None:
        self.first, self.others, self.strict = iter(first), each(iter, others), strict

    def __next__(self) -> Any:
        try:
            item = advance(self.first)
        except StopIteration:
            if self.strict and first(_if_unspent, self.others):
                raise ValueError from None
            raise StopIteration from None
        try:
            return joined((item,), each(advance, self.others))
        except StopIteration:
            if self.strict:
                raise ValueError from None
            raise StopIteration from None


def _if_unspent(iterator: Any) -> bool | None:
    return None if next(iterator, ABSENT) is ABSENT else True


@implements(map)
@stands_for(map)
class Map:
    __follows__ = ("iterators",)

    def __init__(self, function: Any, first: Any, /, *others: Any) -> None:
        self.function, self.iterators = function, each(iter, joined((first,), others))

    def __next__(self) -> Any:
        return self.function(*each(advance, self.iterators))


@implements(filter)
@stands_for(filter)
class Filter:
    def __init__(self, keep: Any, iterable: Any, /) -> None:
        self.keep, self.items = keep, iter(iterable)

    def __next__(self) -> Any:
        while True:
            item = advance(self.items)
            if item if self.keep is None else self.keep(item):
                return item


@implements(any)
def any_of(iterable: Any, /) -> bool:
    for item in iterable:
        if item:
            return True
    return False


@implements(all)
def all_of(iterable: Any, /) -> bool:
    for item in iterable:
        if not item:
            return False
    return True


@implements(min)
def least(*arguments: Any, key: Any = None, default: Any = ABSENT) -> Any:
    return _extreme(operator.lt, arguments, key, default)


@implements(max)
def greatest(*arguments: Any, key: Any = None, default: Any = ABSENT) -> Any:
    return _extreme(operator.gt, arguments, key, default)


def _extreme(beats: Any, arguments: Any, key: Any, default: Any) -> Any:
    if count_of(arguments) > 1 and default is ABSENT:
        if key is None:
            return accumulated(_better, (beats, arguments[0]), arguments[1:])[1]
        return _extreme(beats, (arguments,), key, default)
    if count_of(arguments) != 1:
        raise TypeError
    items = iter(arguments[0] if key is not None else _unless_order_shows(arguments[0]))
    if (best := next(items, ABSENT)) is ABSENT:
        if default is ABSENT:
            raise ValueError
        return default
    top = best if key is None else key(best)
    for item in items:
        if beats(rank := item if key is None else key(item), top):
            best, top = item, rank
    return best


def _unless_order_shows(items: Any) -> Any:
    if not is_set(items):
        return items
    return map(_ranked, items.unordered())


def _ranked(item: Any) -> Any:
    require_total_order(item)
    return item


def _better(so_far: Any, item: Any) -> Any:
    beats, best = so_far
    return beats, select(bool(beats(item, best)), item, best)
