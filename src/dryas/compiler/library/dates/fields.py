"""The tuples with named fields that `isocalendar` and `timetuple` give."""

from __future__ import annotations

from datetime import date
from time import struct_time
from typing import Any

from dryas.compiler.library.dates import civil
from dryas.compiler.library.dates.strftime import Parts
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.registry import intrinsic, methods_of
from dryas.compiler.types import Value, struct

_IsoCalendarDate = type(date.min.isocalendar())


@intrinsic()
def _as_a(b: Builder, cls: Value, items: Value) -> Value:
    return struct(b.known(cls), items.items)


def iso_calendar(ordinal: int) -> Any:
    year, week = civil.iso_year_and_week(ordinal)
    return _as_a(_IsoCalendarDate, (year, week, civil.weekday_of(ordinal) + 1))


def time_tuple(t: Parts, is_dst: int) -> Any:
    items = t.year, t.month, t.day, t.hour, t.minute, t.second, t.weekday, t.day_of_year, is_dst
    return _as_a(struct_time, items)


@methods_of(_IsoCalendarDate)
class _IsoCalendar:
    year = property(lambda self: self[0])
    week = property(lambda self: self[1])
    weekday = property(lambda self: self[2])


@methods_of(struct_time)
class _TimeTuple:
    tm_year = property(lambda self: self[0])
    tm_mon = property(lambda self: self[1])
    tm_mday = property(lambda self: self[2])
    tm_hour = property(lambda self: self[3])
    tm_min = property(lambda self: self[4])
    tm_sec = property(lambda self: self[5])
    tm_wday = property(lambda self: self[6])
    tm_yday = property(lambda self: self[7])
    tm_isdst = property(lambda self: self[8])
