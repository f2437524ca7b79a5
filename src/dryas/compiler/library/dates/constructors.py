"""Dates from numbers, and `calendar`."""

from __future__ import annotations

import calendar
import sys
from datetime import date, datetime, time
from typing import Any

from dryas.compiler.library.dates import civil
from dryas.compiler.library.dates.civil import DAY, EPOCH, SECOND
from dryas.compiler.library.dates.deltas import Zone
from dryas.compiler.library.dates.moments import (
    OUT_OF_RANGE,
    Date,
    DateTime,
    Time,
    in_zone,
    well_within,
)
from dryas.compiler.library.dates.settings import require_local_utc
from dryas.compiler.library.numbers import floor, magnitude, nearest_whole, truncated
from dryas.compiler.lowering.calls import spreads
from dryas.compiler.lowering.primitives import give_up
from dryas.compiler.lowering.traps import BAD_ARGUMENTS
from dryas.compiler.registry import bounded, implements

_WEEKDAYS = tuple(getattr(calendar, "Day", ()))  # an enum, from Python 3.12


@implements(date)
def new_date(year: int, month: int, day: int) -> Date:
    return Date(civil.checked_ordinal(year, month, day))


@implements(time)
def new_time(hour: int = 0, minute: int = 0, second: int = 0, microsecond: int = 0) -> Time:
    return Time(civil.checked_clock(hour, minute, second, microsecond))


@implements(datetime)
@bounded
def new_datetime(
    year: int,
    month: int,
    day: int,
    hour: int = 0,
    minute: int = 0,
    second: int = 0,
    microsecond: int = 0,
    tzinfo: Zone | None = None,
) -> DateTime:
    civil.require_small(year | month | day | hour | minute | second | microsecond)
    midnight = civil.checked_ordinal(year, month, day) * DAY
    return in_zone(midnight + civil.checked_clock(hour, minute, second, microsecond), tzinfo)


@spreads(date)
def date_of_items(items: Any) -> Date:
    """As in `date(*map(int, text.split("-")))`."""
    if len(parts := list(items)) != 3:
        raise TypeError
    return new_date(parts[0], parts[1], parts[2])


@spreads(datetime)
def datetime_of_items(items: Any) -> DateTime:
    if not 3 <= len(parts := list(items)) <= 7:
        give_up(BAD_ARGUMENTS)
    parts += 0, 0, 0, 0
    return new_datetime(parts[0], parts[1], parts[2], parts[3], parts[4], parts[5], parts[6])


@implements(datetime.combine)
@bounded
def combined(date: Date | DateTime, time: Time, tzinfo: Zone | None = None) -> DateTime:
    return in_zone(date.ordinal * DAY + time.clock, tzinfo)


@implements(date.fromordinal)
def date_from_ordinal(ordinal: int, /) -> Date:
    if not civil.is_day(ordinal):
        give_up(OUT_OF_RANGE)
    return Date(ordinal)


@implements(datetime.fromordinal)
def datetime_from_ordinal(ordinal: int, /) -> DateTime:
    return in_zone(date_from_ordinal(ordinal).ordinal * DAY, None)


@implements(date.fromisocalendar)
def date_from_iso_calendar(year: int, week: int, day: int) -> Date:
    civil.require_small(year | week | day)
    fourth = civil.checked_ordinal(year, 1, 4)  # which is always in the first week
    monday = fourth - civil.weekday_of(fourth) + 7 * (week - 1)
    if not (week and 1 <= day <= 7 and monday + 3 <= civil.ordinal_of(year, 12, 31)):
        raise ValueError
    return date_from_ordinal(monday + day - 1)


@implements(datetime.fromisocalendar)
def datetime_from_iso_calendar(year: int, week: int, day: int) -> DateTime:
    return in_zone(date_from_iso_calendar(year, week, day).ordinal * DAY, None)


@implements(datetime.fromtimestamp)
def datetime_from_timestamp(timestamp: int | float, /, tz: Zone | None = None) -> DateTime:
    if tz is None:
        require_local_utc()
        return in_zone(_instant_of(timestamp), None)
    return in_zone(_instant_of(timestamp) + tz.offset, tz)


@implements(date.fromtimestamp)
def date_from_timestamp(timestamp: int | float, /) -> Date:
    require_local_utc()
    return at_whole_second(timestamp).date()


if sys.version_info < (3, 12):  # from which it warns

    @implements(datetime.utcfromtimestamp)
    def datetime_from_utc_timestamp(timestamp: int | float, /) -> DateTime:
        return in_zone(_instant_of(timestamp), None)


def at_whole_second(timestamp: int | float) -> DateTime:
    """In UTC, and naive."""
    return in_zone(_instant_of(floor(timestamp) if type(timestamp) is float else timestamp), None)


def _instant_of(timestamp: Any) -> int:
    if type(timestamp) is int:
        return well_within(timestamp * SECOND + EPOCH)
    if not magnitude(timestamp) < 1e12:
        give_up(OUT_OF_RANGE)
    whole = truncated(timestamp)
    return well_within(whole * SECOND + truncated(nearest_whole((timestamp - whole) * 1e6)) + EPOCH)


@implements(calendar.weekday)
def weekday(year: int, month: int, day: int) -> Any:
    if not 1 <= year <= 9999:
        give_up(OUT_OF_RANGE)
    number = new_date(year, month, day).weekday()
    return _WEEKDAYS[number] if _WEEKDAYS else number


@implements(calendar.monthrange)
def month_range(year: int, month: int) -> tuple[Any, int]:
    if not 1 <= month <= 12:
        give_up("a month is not from 1 to 12")
    return weekday(year, month, 1), civil.days_in_month(year, month)
