"""A stable merge sort. Under a total order it gives what CPython's does, and it allows no other."""

from __future__ import annotations

import dataclasses
from fractions import Fraction
from typing import Any

from dryas.compiler.library.equality import Bottomless, compared_fields
from dryas.compiler.library.numbers import LEAST
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.memory import allocate, resized
from dryas.compiler.lowering.operators import has_method
from dryas.compiler.lowering.primitives import each, folded, give_up, is_known, select, unsupported
from dryas.compiler.lowering.records import is_struct, values_of
from dryas.compiler.registry import Immutable, bounded, intrinsic, outlined
from dryas.compiler.types import Value, members_of

_SHORTEST_RUN = 12
_MOST_TYPES = 4
_is_a_dataclass = folded(dataclasses.is_dataclass)


@folded
def _orders_itself(cls: Any) -> bool:
    """Whether `<` runs code of the user's, which may be anything."""
    codes = (getattr(getattr(cls, name), "__code__", None) for name in ("__lt__", "__gt__"))
    is_written = any(code and not code.co_qualname.startswith("__create_fn__") for code in codes)
    return is_written and cls is not Fraction


class Prefixed(Immutable):
    """A string with its first eight bytes as a number, which settles most comparisons."""

    prefix: int
    text: Any

    def __lt__(self, other: Prefixed) -> Any:
        return self.prefix < other.prefix if self.prefix != other.prefix else self.text < other.text


@intrinsic(splits=False)
def has_many_types(b: Builder, value: Value) -> Value:
    """It is, or it has as an item, a union so wide that each move or comparison is much code."""
    kinds = (value.type, *getattr(value.type, "items", ()))
    return b.constant(any(len(members_of(each)) > _MOST_TYPES for each in kinds))


class Boxed:
    """Such a value, behind a pointer."""

    def __init__(self, value: Any) -> None:
        self.value = value

    @outlined
    def __lt__(self, other: Boxed) -> bool:
        return bool(self.value < other.value)


@bounded
def as_rank(value: Any) -> Any:
    if has_many_types(value):
        require_total_order(value)
        return Boxed(value)
    if not is_long_text(value):
        return value
    prefix = at = 0
    while at < value.size and at < 8:
        prefix, at = prefix | value.data[at] << 56 - 8 * at, at + 1
    return Prefixed(prefix ^ LEAST, value)


def is_long_text(value: Any) -> bool:
    """Whether it is a string, and is not held as one character."""
    return type(value) is str and not is_known(len(value))


def _is_quick(rank: Any) -> bool:
    return isinstance(rank, (int, float)) or (type(rank) is str and is_known(len(rank)))


def require_total_order(value: Any) -> None:
    """Values that have no order at all may pass: any sort comes to compare two of those."""
    if isinstance(value, (int, str, bytes, Prefixed, Boxed, Bottomless)) or value is None:
        return
    if is_set(value) or _orders_itself(type(value)):
        unsupported("what it sorts may be only partly ordered")
    if isinstance(value, dict):
        return
    if _is_a_dataclass(type(value)):
        if has_method(value, "__lt__"):
            each(require_total_order, compared_fields(value, "__lt__"))
    elif isinstance(value, tuple) and is_struct(value):
        each(require_total_order, values_of(value))
    elif isinstance(value, (tuple, list)):
        for item in value:
            require_total_order(item)
    elif has_method(value, "__float__") and value != value:
        give_up("it sorts a NaN")


def is_set(value: Any) -> bool:
    return isinstance(value, (set, frozenset))


def in_any_order(items: Any) -> Any:
    """For a use that cannot tell in which order a set gives its items."""
    return items.unordered() if is_set(items) else items


@outlined
@bounded
def reverse_items(items: Any, start: int, stop: int) -> None:
    while start < (stop := stop - 1):
        items[start], items[stop] = items[stop], items[start]
        start += 1


def sort_items(items: Any, count: int, rank: Any, is_reversed: bool) -> None:
    """Of a buffer, by `rank(item)`. Equal items keep their order, even in reverse."""
    if is_reversed:
        reverse_items(items, 0, count)
    _sort_rising(items, count, rank)
    if is_reversed:
        reverse_items(items, 0, count)


@outlined
@bounded
def _sort_rising(items: Any, count: int, rank: Any) -> None:
    ends, runs, at = allocate("i8", (count >> 3) + 2 if count > _SHORTEST_RUN else 0), 0, 0
    while at < count:
        require_total_order(rank(items[at]))
        at += 1
    at = 0
    while (at := _sorted_run(items, at, count, rank)) < count or runs:
        ends[runs], runs = at, runs + 1
        if at == count:
            _merge_runs(items, count, ends, runs, rank)
            break


@bounded
def _sorted_run(items: Any, start: int, count: int, rank: Any) -> int:
    """Sorts a few items from `start` on, or all that are in order already, and gives their end."""
    stop, falls = start + 1, False
    while stop < count:
        is_lower = bool(rank(items[stop]) < rank(items[stop - 1]))
        if stop > start + 1 and is_lower != falls:
            break
        stop, falls = stop + 1, is_lower
    if falls:
        reverse_items(items, start, stop)
    while stop < count and stop < start + _SHORTEST_RUN:
        item, at = items[stop], stop
        if _is_quick(rank(item)):  # all the way down, with no branch to mispredict
            while at > start:
                is_lower, below = bool(rank(item) < rank(items[at - 1])), items[at - 1]
                items[at], item = select(is_lower, below, item), select(is_lower, item, below)
                at -= 1
        else:
            while at > start and rank(item) < rank(items[at - 1]):
                items[at], at = items[at - 1], at - 1
        items[at], stop = item, stop + 1
    return stop


@bounded
def _merge_runs(items: Any, count: int, ends: Any, runs: int, rank: Any) -> None:
    source, target, is_in_place = items, resized(items, 0, count), True
    while runs > 1 or not is_in_place:
        start = run = 0
        while run < runs:
            middle, stop = ends[run], ends[run + (run + 1 < runs)]
            _merge(source, target, start, middle, stop, rank)
            ends[run >> 1], start, run = stop, stop, run + 2
        source, target, is_in_place, runs = target, source, not is_in_place, run >> 1


@bounded
def _merge(source: Any, target: Any, start: int, middle: int, stop: int, rank: Any) -> None:
    left, right, to = start, middle, start
    while (left < middle) & (right < stop):
        is_right = bool(rank(source[right]) < rank(source[left]))
        target[to] = source[select(is_right, right, left)]
        left, right, to = left + 1 - is_right, right + is_right, to + 1
    rest = select(left < middle, left, right)
    while to < stop:
        target[to], rest, to = source[rest], rest + 1, to + 1
