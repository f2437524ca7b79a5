"""`date`, `time` without a zone, and `datetime` without one or at a fixed offset."""

from __future__ import annotations

from datetime import date, datetime, time
from types import EllipsisType
from typing import Any

from dryas.compiler.library.dates import civil, strftime
from dryas.compiler.library.dates.civil import DAY, EPOCH, EPOCH_DAY, SECOND
from dryas.compiler.library.dates.deltas import Counted, Delta, Zone
from dryas.compiler.library.dates.fields import iso_calendar, time_tuple
from dryas.compiler.library.dates.settings import require_local_utc
from dryas.compiler.library.dates.strftime import Parts
from dryas.compiler.library.numbers import unsigned_quotient, unsigned_remainder
from dryas.compiler.library.text import Text
from dryas.compiler.lowering.primitives import give_up
from dryas.compiler.registry import Immutable, bounded, outlined, rarely, stands_for

OUT_OF_RANGE = "a date is near or past the ends of the calendar"

# What a `datetime` has for a zone: none, a `timezone`, or the object that Arrow gives for "UTC".
NAIVE, FIXED, ARROWS_UTC = range(3)

_FIRST_OF_1900 = date(1900, 1, 1).toordinal()  # the day that `strftime` shows for a `time`


class _Shown:
    parts: Any

    def strftime(self, format: Text) -> Any:
        return strftime.formatted(self.parts, format)

    def __format__(self, spec: Text) -> Any:
        return self.strftime(spec) if spec else str(self)


class _OnADay(_Shown):
    ordinal: Any

    year = property(lambda self: civil.year_month_day(self.ordinal)[0])
    month = property(lambda self: civil.year_month_day(self.ordinal)[1])
    day = property(lambda self: civil.year_month_day(self.ordinal)[2])

    def toordinal(self) -> Any:
        return self.ordinal

    def weekday(self) -> int:
        return civil.weekday_of(self.ordinal)

    def isoweekday(self) -> int:
        return civil.weekday_of(self.ordinal) + 1

    def isocalendar(self) -> Any:
        return iso_calendar(self.ordinal)

    def ctime(self) -> Any:
        return strftime.formatted(self.parts, "%c")  # type: ignore[arg-type]

    def other_day(self, year: Any, month: Any, day: Any) -> Any:
        if year is ... and month is ... and day is ...:
            return self.ordinal
        own = civil.year_month_day(self.ordinal)
        return civil.checked_ordinal(_or(year, own[0]), _or(month, own[1]), _or(day, own[2]))


class _AtATime(_Shown):
    clock: Any  # the microseconds since midnight

    hour = property(lambda self: civil.hour_minute_second(self.clock)[0])
    minute = property(lambda self: civil.hour_minute_second(self.clock)[1])
    second = property(lambda self: civil.hour_minute_second(self.clock)[2])
    microsecond = property(lambda self: unsigned_remainder(self.clock, SECOND))
    fold = 0

    def other_clock(self, hour: Any, minute: Any, second: Any, microsecond: Any) -> Any:
        if hour is ... and minute is ... and second is ... and microsecond is ...:
            return self.clock
        own, fraction = civil.hour_minute_second(self.clock), _or(microsecond, self.microsecond)
        return civil.checked_clock(
            _or(hour, own[0]), _or(minute, own[1]), _or(second, own[2]), fraction
        )

    def clock_arguments(self) -> str:
        seconds = f", {self.second}" if self.second or self.microsecond else ""
        fraction = f", {self.microsecond}" if self.microsecond else ""
        return f"{self.hour}, {self.minute}{seconds}{fraction}"


def _or(given: int | EllipsisType, own: int) -> Any:
    return own if given is ... else given


@stands_for(date)
class Date(Immutable, _OnADay, Counted):
    ordinal: int

    rank = property(lambda self: self.ordinal)
    parts = property(lambda self: strftime.parts_of(self.ordinal, 0, 0, False))

    def replace(self, year: Any = ..., month: Any = ..., day: Any = ...) -> Date:
        return Date(self.other_day(year, month, day))

    def timetuple(self) -> Any:
        return time_tuple(self.parts, -1)

    def later(self, days: int) -> Date:
        if not civil.is_day(self.ordinal + days):
            raise OverflowError
        return Date(self.ordinal + days)

    def __add__(self, other: Delta) -> Date:
        return self.later(other.days)

    __radd__ = __add__

    @bounded
    def __sub__(self, other: Date | Delta) -> Any:
        if isinstance(other, Delta):
            return self.later(0 - other.days)
        return Delta((self.ordinal - other.ordinal) * DAY)

    @outlined
    def isoformat(self) -> Any:
        return strftime.iso_date(self.parts)

    __str__ = isoformat

    @rarely
    def __repr__(self) -> str:
        return f"datetime.date({self.year}, {self.month}, {self.day})"

    @bounded
    def plain(self) -> int:
        return self.ordinal - EPOCH_DAY

    @staticmethod
    def of_plain(days: int) -> Date:
        if not civil.is_day(days + EPOCH_DAY):
            give_up(OUT_OF_RANGE)
        return Date(days + EPOCH_DAY)


@stands_for(time)
class Time(Immutable, _AtATime, Counted):
    clock: int

    rank = property(lambda self: self.clock)
    parts = property(lambda self: strftime.parts_of(_FIRST_OF_1900, self.clock, 0, False))
    tzinfo = None

    def replace(
        self, hour: Any = ..., minute: Any = ..., second: Any = ..., microsecond: Any = ...
    ) -> Time:
        return Time(self.other_clock(hour, minute, second, microsecond))

    def isoformat(self, timespec: Any = "auto") -> Any:
        return strftime.iso_text(self.parts, None, timespec)

    def __str__(self) -> Any:
        return self.isoformat()

    @rarely
    def __repr__(self) -> str:
        return f"datetime.time({self.clock_arguments()})"

    def plain(self) -> int:
        return self.clock

    @staticmethod
    def of_plain(clock: int) -> Time:
        if not 0 <= clock < DAY:
            give_up(OUT_OF_RANGE)
        return Time(clock)


@stands_for(datetime)
class DateTime(Immutable, _OnADay, _AtATime):
    micros: int  # as its own clock reads
    offset: int  # 0 if it is naive
    zoning: int

    ordinal = property(lambda self: unsigned_quotient(self.micros, DAY))
    clock = property(lambda self: unsigned_remainder(self.micros, DAY))
    is_aware = property(lambda self: self.zoning != NAIVE)

    @property
    def parts(self) -> Parts:
        return strftime.parts_of(self.ordinal, self.clock, self.offset, self.is_aware)

    @property
    def tzinfo(self) -> Zone | None:
        if self.zoning == ARROWS_UTC:
            give_up("it uses the time zone of an Arrow column")
        return Zone(self.offset) if self.is_aware else None

    def utcoffset(self) -> Delta | None:
        return Delta(self.offset) if self.is_aware else None

    def tzname(self) -> str | None:
        return str(Zone(self.offset)) if self.is_aware else None

    def date(self) -> Date:
        return Date(self.ordinal)

    def time(self) -> Time:
        return Time(self.clock)

    def timetuple(self) -> Any:
        return time_tuple(self.parts, (self.zoning == ARROWS_UTC) - 1)

    @bounded
    def replace(
        self,
        year: Any = ...,
        month: Any = ...,
        day: Any = ...,
        hour: Any = ...,
        minute: Any = ...,
        second: Any = ...,
        microsecond: Any = ...,
        tzinfo: Zone | EllipsisType | None = ...,
    ) -> DateTime:
        civil.require_small(_or(hour, 0) | _or(minute, 0) | _or(second, 0) | _or(microsecond, 0))
        micros = self.other_day(year, month, day) * DAY
        micros += self.other_clock(hour, minute, second, microsecond)
        if tzinfo is ...:
            return DateTime(micros, self.offset, self.zoning)
        return in_zone(micros, tzinfo)

    def astimezone(self, tz: Zone) -> DateTime:
        if not self.is_aware:
            require_local_utc()
        return in_zone(well_within(self.micros - self.offset) + tz.offset, tz)

    def timestamp(self) -> float:
        if self.is_aware:
            return Delta(self.micros - self.offset - EPOCH).total_seconds()
        require_local_utc()
        seconds = unsigned_quotient(well_within(self.micros), SECOND) - EPOCH // SECOND
        return seconds + self.microsecond / 1e6

    def later(self, micros: int) -> DateTime:
        if not civil.is_instant(self.micros + micros):
            raise OverflowError
        return DateTime(self.micros + micros, self.offset, self.zoning)

    @bounded
    def since(self, other: DateTime) -> int:
        if self.is_aware != other.is_aware:
            raise TypeError
        return (self.micros - self.offset) - (other.micros - other.offset)

    def __add__(self, other: Delta) -> DateTime:
        return self.later(other.micros)

    __radd__ = __add__

    def __sub__(self, other: DateTime | Delta) -> Any:
        return self.later(-other.micros) if isinstance(other, Delta) else Delta(self.since(other))

    def __eq__(self, other: DateTime) -> Any:
        return self.is_aware == other.is_aware and self.since(other) == 0

    def __lt__(self, other: DateTime) -> bool:
        return self.since(other) < 0

    def __le__(self, other: DateTime) -> bool:
        return self.since(other) <= 0

    def __gt__(self, other: DateTime) -> bool:
        return self.since(other) > 0

    def __ge__(self, other: DateTime) -> bool:
        return self.since(other) >= 0

    @bounded
    def __hash__(self) -> int:
        return self.micros - self.offset

    def isoformat(self, sep: Text = "T", timespec: Any = "auto") -> Any:  # type: ignore[assignment]
        return strftime.iso_text(self.parts, sep, timespec)

    @outlined
    def __str__(self) -> Any:
        return self.isoformat(" ")  # type: ignore[arg-type]

    @rarely
    def __repr__(self) -> str:
        day = f"{self.year}, {self.month}, {self.day}"
        zone = f", tzinfo={self.tzinfo!r}" if self.is_aware else ""
        return f"datetime.datetime({day}, {self.clock_arguments()}{zone})"

    @bounded
    def plain(self) -> Any:
        """The microseconds since 1970: alone, with an offset, or for Arrow's UTC in a 1-tuple."""
        micros = self.micros - EPOCH
        if self.zoning == NAIVE:
            return micros
        return (micros, self.offset) if self.zoning == FIXED else (micros,)

    @staticmethod
    def of_plain(plain: Any) -> DateTime:
        micros = (plain if type(plain) is int else plain[0]) + EPOCH
        if not civil.is_instant(micros):
            give_up(OUT_OF_RANGE)
        if type(plain) is int:
            return DateTime(micros, 0, NAIVE)
        return (
            DateTime(micros, plain[1], FIXED) if len(plain) > 1 else DateTime(micros, 0, ARROWS_UTC)
        )


def in_zone(micros: int, zone: Zone | None) -> DateTime:
    return DateTime(micros, 0, NAIVE) if zone is None else DateTime(micros, zone.offset, FIXED)


def well_within(micros: int) -> int:
    """Python looks a day either way to convert between zones, and raises various errors."""
    if not 3 * DAY <= micros < (civil.LAST_DAY - 1) * DAY:
        give_up(OUT_OF_RANGE)
    return micros
