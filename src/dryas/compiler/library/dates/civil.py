"""The Gregorian calendar and the clock, on plain ints.

A day is its ordinal, as in `date.toordinal`. An instant is the microseconds since day 0, which is
never negative. The conversions are Neri and Schneider's, whose year starts in March.
"""

from __future__ import annotations

from datetime import date

from dryas.compiler.library.numbers import is_below, unsigned_quotient, unsigned_remainder
from dryas.compiler.lowering.primitives import give_up, select
from dryas.compiler.registry import bounded

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
LAST_DAY = date.max.toordinal()
EPOCH_DAY = date(1970, 1, 1).toordinal()
EPOCH = EPOCH_DAY * DAY

_BEFORE_DAY_ZERO = 305  # days, since 1 March of the year 0


@bounded
def year_month_day(ordinal: int) -> tuple[int, int, int]:
    quarters = 4 * (ordinal + _BEFORE_DAY_ZERO) + 3
    century = unsigned_quotient(quarters, 146_097)
    quarters = (quarters - 146_097 * century) | 3
    year = unsigned_quotient(quarters, 1461)
    since_march = (quarters - 1461 * year) >> 2
    months, is_early = 2141 * since_march + 197_913, since_march >= 306
    day = unsigned_quotient(months & 0xFFFF, 2141) + 1
    return 100 * century + year + is_early, (months >> 16) - 12 * is_early, day


@bounded
def ordinal_of(year: int, month: int, day: int) -> int:
    is_early = month < 3
    year, month = year - is_early, month + 12 * is_early
    century = unsigned_quotient(year, 100)
    in_years = (1461 * year >> 2) - century + (century >> 2)
    return in_years + ((979 * month - 2919) >> 5) + day - (_BEFORE_DAY_ZERO + 1)


@bounded
def days_in_month(year: int, month: int) -> int:
    is_leap = (year & select(unsigned_remainder(year, 25) == 0, 15, 3)) == 0
    return select(month == 2, 28 + is_leap, 30 + ((month ^ month >> 3) & 1))


@bounded
def checked_ordinal(year: int, month: int, day: int) -> int:
    is_month = is_below(year - 1, 9999) & is_below(month - 1, 12)
    if not is_month & is_below(day - 1, days_in_month(year, month)):
        require_small(year | month | day)
        raise ValueError
    return ordinal_of(year, month, day)


@bounded
def checked_clock(hour: int, minute: int, second: int, microsecond: int) -> int:
    """The microseconds since midnight."""
    is_minute = is_below(hour, 24) & is_below(minute, 60)
    if not is_minute & is_below(second, 60) & is_below(microsecond, SECOND):
        require_small(hour | minute | second | microsecond)
        raise ValueError
    return hour * HOUR + minute * MINUTE + second * SECOND + microsecond


def require_small(bits: int) -> None:
    """What does not fit C's int raises OverflowError, before any ValueError."""
    if not is_below(bits, 2**31):
        give_up("a part of a date is negative or huge")


@bounded
def is_day(ordinal: int) -> bool:
    return is_below(ordinal - 1, LAST_DAY)


@bounded
def is_instant(micros: int) -> bool:
    return is_below(micros - DAY, LAST_DAY * DAY)


@bounded
def weekday_of(ordinal: int) -> int:
    """Monday is 0."""
    return unsigned_remainder(ordinal + 6, 7)


@bounded
def day_of_year(ordinal: int, year: int) -> int:
    return ordinal - ordinal_of(year, 1, 0)


@bounded
def iso_year_and_week(ordinal: int) -> tuple[int, int]:
    """A week belongs to the year of its Thursday."""
    thursday = ordinal - weekday_of(ordinal) + 3
    year = year_month_day(thursday)[0]
    return year, unsigned_quotient(day_of_year(thursday, year) + 6, 7)


@bounded
def hour_minute_second(clock: int) -> tuple[int, int, int]:
    seconds = unsigned_quotient(clock, SECOND)
    minutes = unsigned_quotient(seconds, 60)
    hours = unsigned_quotient(minutes, 60)
    return hours, minutes - 60 * hours, seconds - 60 * minutes
