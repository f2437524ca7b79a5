"""What all sequences share: indices, slices, comparisons and searches. And `range`."""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.equality import same
from dryas.compiler.library.numbers import is_below, to_index, unsigned_quotient
from dryas.compiler.lowering.primitives import give_up, instruction, select
from dryas.compiler.lowering.traps import OVERFLOW
from dryas.compiler.registry import Immutable, bounded, implements, stands_for, travels_by_value

_HALF = 2**62
_is_small = instruction(bool, f"add i64 {{0}}, {_HALF - 1}", f"icmp ult i64 {{_}}, {2 * _HALF - 1}")


@bounded
def position(index: int, length: int) -> int:
    """Counts a negative index from the end."""
    if not is_below(index, length):
        index += length
        if not is_below(index, length) or index >= length:
            raise IndexError
    return index


@bounded
def clamped(index: int | None, length: int, default: int) -> int:
    """An end of a slice that goes forward."""
    if index is None:
        return default
    index = select(index < 0, index + length, index)
    return int(select(index < 0, 0, select(index > length, length, index)))


@bounded
def stretch(span: slice, length: int) -> tuple[int, int, int]:
    """A slice's first position, its step, and how many items it has."""
    start, stop, step = _ends(span, length)
    distance = stop - start if step > 0 else start - stop
    count = distance if step == 1 else unsigned_quotient(distance - 1, abs(step)) + 1
    return start, step, select(distance > 0, count, 0)


def _ends(span: slice, length: int) -> tuple[int, int, int]:
    step = 1 if span.step is None else to_index(span.step)
    if step == 0:
        raise ValueError
    if step > 0:
        return clamped(span.start, length, 0), clamped(span.stop, length, length), step
    start = _clamped_backward(span.start, length, length - 1)
    return start, _clamped_backward(span.stop, length, -1), step


@bounded
def _clamped_backward(index: int | None, length: int, default: int) -> int:
    if index is None:
        return default
    index = select(index < 0, index + length, index)
    return int(select(index < 0, -1, select(index >= length, length - 1, index)))


class Indexed:
    """A base for sequences that have `length` and `at(position)`."""

    length: Any
    at: Any

    def __len__(self) -> Any:
        return self.length

    def __iter__(self) -> Forward:
        return Forward(self)

    def __reversed__(self) -> Backward:
        return Backward(self)

    def __contains__(self, wanted: Any) -> bool:
        return self.position_of(wanted, 0, self.length) >= 0

    def index(self, wanted: Any, start: int = 0, stop: int = _HALF, /) -> int:
        found = self.position_of(
            wanted, clamped(start, self.length, 0), clamped(stop, self.length, 0)
        )
        if found < 0:
            raise ValueError
        return found

    def count(self, wanted: Any, /) -> int:
        total = 0
        for item in self:
            total += same(item, wanted)
        return total

    def position_of(self, wanted: Any, start: int, stop: int) -> int:
        while start < stop:
            if same(self.at(start), wanted):
                return start
            start += 1
        return -1


class Forward:
    """It sees what a list gains while it is being gone through."""

    __follows__ = ("sequence",)

    def __init__(self, sequence: Any) -> None:
        self.sequence, self.next = sequence, 0

    @bounded
    def __next__(self) -> Any:
        at = self.next
        if at >= self.sequence.length:
            self.next = _HALF  # and so stays spent
            raise StopIteration
        self.next = at + 1
        return self.sequence.at(at)


class Backward:
    __follows__ = ("sequence",)

    def __init__(self, sequence: Any) -> None:
        self.sequence, self.next = sequence, sequence.length - 1

    @bounded
    def __next__(self) -> Any:
        at = self.next
        if not is_below(at, self.sequence.length):
            self.next = -1
            raise StopIteration
        self.next = at - 1
        return self.sequence.at(at)


def are_equal(a: Any, b: Any) -> bool:
    """Of two that are `Indexed`."""
    return bool(a.length == b.length and _first_difference(a, b) == a.length)


def compared(comparison: Any, a: Any, b: Any) -> Any:
    """By the first items that differ, or else by their lengths."""
    at = _first_difference(a, b)
    return (
        comparison(a.at(at), b.at(at))
        if at < a.length and at < b.length
        else comparison(a.length, b.length)
    )


def _first_difference(a: Any, b: Any) -> int:
    at = 0
    while at < a.length and at < b.length and same(a.at(at), b.at(at)):
        at += 1
    return at


def _range_of(parts: tuple[int, int, int]) -> range:
    return range(*parts)


@travels_by_value(lambda span: (span.start, span.stop, span.step), _range_of)
@stands_for(range)
class Range(Immutable):
    """Its numbers are small enough for no sum of two to overflow."""

    start: int
    stop: int
    step: int

    @property
    @bounded
    def length(self) -> int:
        distance = select(self.step > 0, self.stop - self.start, self.start - self.stop)
        return int(select(distance > 0, unsigned_quotient(distance - 1, abs(self.step)) + 1, 0))

    def __len__(self) -> int:
        return self.length

    def __bool__(self) -> bool:
        return self.length > 0

    def __iter__(self) -> Counting:
        return Counting(self.start, self.stop, self.step)

    def __reversed__(self) -> Counting:
        return Counting(
            self.start + (self.length - 1) * self.step,
            self.start - self.step // abs(self.step),
            -self.step,
        )

    def __contains__(self, number: int) -> bool:
        is_within = (
            self.start <= number < self.stop if self.step > 0 else self.stop < number <= self.start
        )
        return is_within and (number - self.start) % self.step == 0

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self.start + position(index, self.length) * self.step
        first, stop, step = _ends(index, self.length)
        start = self.start
        return new_range(start + first * self.step, start + stop * self.step, step * self.step)

    def index(self, number: int, /) -> int:
        if number not in self:
            raise ValueError
        return (number - self.start) // self.step

    def plain(self) -> Any:
        return self.start, self.stop, self.step

    @staticmethod
    def of_plain(parts: Any) -> Range:
        return new_range(*parts)


@implements(range)
def new_range(first: int, stop: Any = NotImplemented, step: int = 1, /) -> Range:
    start, end = (0, first) if stop is NotImplemented else (first, to_index(stop))
    if step == 0:
        raise ValueError
    if not (_is_small(start) & _is_small(end) & _is_small(step)):
        give_up(OVERFLOW)
    return Range(start, end, step)


class Counting:
    def __init__(self, start: int, stop: int, step: int) -> None:
        self.next, self.stop, self.step = start, stop, step

    @bounded
    def __next__(self) -> int:
        number = self.next
        if select(self.step > 0, number >= self.stop, number <= self.stop):
            raise StopIteration
        self.next = number + self.step
        return number
