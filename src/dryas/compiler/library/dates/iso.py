"""`fromisoformat`, for the usual spellings. Python has the last word on the others."""

from __future__ import annotations

from datetime import date, datetime, time
from typing import Any

from dryas.compiler.library.dates import civil
from dryas.compiler.library.dates.civil import DAY, HOUR, MINUTE, SECOND
from dryas.compiler.library.dates.moments import FIXED, NAIVE, Date, DateTime, Time
from dryas.compiler.library.numbers import TENS, is_below
from dryas.compiler.library.text import Str, Text
from dryas.compiler.lowering.primitives import give_up, select
from dryas.compiler.registry import bounded, implements, outlined

_RARE = "the text is in a rare form of ISO 8601, or nearly so"
_NO_NUMBER = 1 << 20  # larger than any field


@implements(date.fromisoformat)
def date_from_iso(text: Text, /) -> Date:
    ordinal, end = _day(text.widened())
    if end != text.size:
        if text.size > 10:
            raise ValueError
        give_up(_RARE)
    return Date(ordinal)


@implements(datetime.fromisoformat)
def datetime_from_iso(text: Text, /) -> DateTime:
    return _moment(text.widened())


@implements(time.fromisoformat)
def time_from_iso(text: Text, /) -> Time:
    clock, end = _clock(text.data, text.size, 0)
    if end != text.size:
        give_up(_RARE)
    return Time(clock)


@bounded
def _two_digits(data: Any) -> int:
    tens, ones = data[0] - ord("0"), data[1] - ord("0")
    return select(is_below(tens, 10) & is_below(ones, 10), 10 * tens + ones, _NO_NUMBER)


@outlined
@bounded
def _day(text: Str) -> tuple[int, int]:
    """Its ordinal, and where it ends."""
    data = text.data
    if text.size < 7 or (year := 100 * _two_digits(data) + _two_digits(data + 2)) > 9999:
        raise ValueError
    dashes = data[4] == ord("-")
    end = 8 + 2 * dashes
    if data[4 + dashes] == ord("W"):
        give_up(_RARE)
    if text.size < end or (dashes and data[7] != ord("-")):
        raise ValueError
    month, day = _two_digits(data + (4 + dashes)), _two_digits(data + (end - 2))
    return civil.checked_ordinal(year, month, day), end


@outlined
@bounded
def _moment(text: Str) -> DateTime:
    ordinal, at = _day(text)
    data, size, clock = text.data, text.size, 0
    if at < size:
        if data[at] > 127:
            give_up(_RARE)
        clock, at = _clock(data, size, at + 1)
    if at == size:
        return DateTime(ordinal * DAY + clock, 0, NAIVE)
    offset, at = offset_at(data, size, at)
    if at != size or not -DAY < offset < DAY:
        give_up(_RARE)
    return DateTime(ordinal * DAY + clock, offset, FIXED)


@bounded
def _clock(data: Any, size: int, at: int) -> tuple[int, int]:
    """HH:MM, perhaps with seconds and their fraction; and where that ends."""
    if size - at < 5 or data[at + 2] != ord(":"):
        give_up(_RARE)
    hour, minute, second, fraction = _two_digits(data + at), _two_digits(data + (at + 3)), 0, 0
    at += 5
    if size - at >= 3 and data[at] == ord(":"):
        second, at = _two_digits(data + (at + 1)), at + 3
        if size - at >= 2 and data[at] == ord("."):
            at = first = at + 1
            while at < size and is_below(digit := data[at] - ord("0"), 10):
                fraction, at = select(at - first < 6, 10 * fraction + digit, fraction), at + 1
            if at == first:
                give_up(_RARE)
            fraction *= TENS[select(at - first < 6, 6 - (at - first), 0)]
    if (hour == 24) | (hour | minute | second >= _NO_NUMBER):  # 24 is midnight, from Python 3.14
        give_up(_RARE)
    if (hour > 23) | (minute > 59) | (second > 59):
        raise ValueError
    return hour * HOUR + minute * MINUTE + second * SECOND + fraction, at


@bounded
def offset_at(data: Any, size: int, at: int) -> tuple[int, int]:
    """Z, +HHMM or +HH:MM; and where it ends, which is past the size if it is none of them."""
    if at < size and data[at] == ord("Z"):
        return 0, at + 1
    if size - at < 5 or (end := at + 5 + (data[at + 3] == ord(":"))) > size:
        return 0, size + 1
    sign, hours, minutes = data[at], _two_digits(data + (at + 1)), _two_digits(data + (end - 2))
    if (hours > 99) | (minutes > 59) | ((sign != ord("+")) & (sign != ord("-"))):
        return 0, size + 1
    return (hours * HOUR + minutes * MINUTE) * select(sign == ord("+"), 1, -1), end
