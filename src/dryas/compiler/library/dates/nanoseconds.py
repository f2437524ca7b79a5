"""Arrow's timestamps in nanoseconds, as pandas writes them.

Python sees a `Timestamp` if pandas is installed, and a `datetime` if not. Here is only what the two
agree on, for whole microseconds.
"""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

from dryas.compiler.library.dates.civil import EPOCH, SECOND
from dryas.compiler.library.dates.deltas import Delta
from dryas.compiler.library.dates.moments import NAIVE, DateTime
from dryas.compiler.lowering.primitives import give_up, unsupported
from dryas.compiler.registry import Immutable, stands_for


class Timestamp(datetime):
    """In place of whichever class it is."""


class Timedelta(timedelta):
    """The same, for a difference."""


class _InNanoseconds:
    """`usual` is the `datetime` or the `timedelta` that it equals."""

    nanos: int
    usual: Any

    @property
    def micros(self) -> int:
        if self.nanos % 1000:
            give_up("a time has nanoseconds")
        return self.nanos // 1000

    def __eq__(self, other: Any) -> Any:
        return other is not None and self.usual == self.alike(other)

    def __lt__(self, other: Any) -> Any:
        return self.usual < self.alike(other)

    def __le__(self, other: Any) -> Any:
        return self.usual <= self.alike(other)

    def __gt__(self, other: Any) -> Any:
        return self.usual > self.alike(other)

    def __ge__(self, other: Any) -> Any:
        return self.usual >= self.alike(other)

    def __hash__(self) -> Any:
        return self.usual.__hash__()

    def alike(self, other: Any) -> Any:
        usual = other.usual if isinstance(other, _InNanoseconds) else other
        is_alike = isinstance(usual, DateTime if isinstance(self, Stamp) else Delta)
        return usual if is_alike else unsupported("")

    def plain(self) -> int:
        return self.nanos


def _as_usual(name: str) -> property:
    return property(lambda self: getattr(self.usual, name))


@stands_for(Timestamp)
class Stamp(Immutable, _InNanoseconds):
    nanos: int

    usual = property(lambda self: DateTime(self.micros + EPOCH, 0, NAIVE))
    year, month, day, date = map(_as_usual, ["year", "month", "day", "date"])
    hour, minute, second, time = map(_as_usual, ["hour", "minute", "second", "time"])
    microsecond, toordinal, strftime = map(_as_usual, ["microsecond", "toordinal", "strftime"])
    weekday, isoweekday, isocalendar = map(_as_usual, ["weekday", "isoweekday", "isocalendar"])
    timetuple, isoformat, tzinfo = map(_as_usual, ["timetuple", "isoformat", "tzinfo"])

    def __str__(self) -> str:
        return str(self.usual)

    def __format__(self, spec: Any) -> str:
        return format(self.usual, spec)

    def __add__(self, other: Delta) -> Stamp:
        return Stamp(1000 * (self.micros + other.micros))

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        if isinstance(other, Delta):
            return self + -other
        return Span(1000 * self.micros - 1000 * (self.alike(other) - _START).micros)

    def __rsub__(self, other: DateTime) -> Span:
        return Span(-(self - other).nanos)


_START = DateTime(EPOCH, 0, NAIVE)


@stands_for(Timedelta)
class Span(Immutable, _InNanoseconds):
    nanos: int

    usual = property(lambda self: Delta(self.micros))
    days, seconds, microseconds = map(_as_usual, ["days", "seconds", "microseconds"])

    def total_seconds(self) -> float:
        if self.micros % SECOND:
            give_up("pandas rounds a part of a second in its own way")
        return float(self.micros // SECOND)

    def __abs__(self) -> Span:
        return Span(abs(self.nanos))
