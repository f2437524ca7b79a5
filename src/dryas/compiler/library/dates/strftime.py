"""Dates as text. A format is taken apart while compiling, into stores of digits."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from dryas.compiler.library.dates import civil
from dryas.compiler.library.dates.civil import HOUR, MINUTE, SECOND
from dryas.compiler.library.dates.settings import require_the_c_locale
from dryas.compiler.library.formatting.integers import between, put_pair
from dryas.compiler.library.numbers import unsigned_quotient, unsigned_remainder, unsigned_size
from dryas.compiler.library.text import Str, Text
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import address, copy_bytes, give_up, select
from dryas.compiler.registry import Immutable, bounded, intrinsic, outlined
from dryas.compiler.types import Value

_WORDS = """January February March April May June July August September October November December
Monday Tuesday Wednesday Thursday Friday Saturday Sunday AM PM UTC GMT""".split()
MONTHS, WEEKDAYS, HALVES, ZONES = 0, 12, 19, 21  # where each list starts
NAME_SIZE = 10  # of a row, whose last byte is the name's length
NAMES: Any = np.frombuffer(
    "".join(f"{each:9}{len(each):c}" for each in _WORDS).encode(), np.uint8
).data

SHORTHANDS = {
    "%F": "%Y-%m-%d",
    "%T": "%H:%M:%S",
    "%R": "%H:%M",
    "%D": "%m/%d/%y",
    "%x": "%m/%d/%y",
    "%X": "%H:%M:%S",
    "%c": "%a %b %e %H:%M:%S %Y",
}
_PIECE = re.compile(r"%-?.?|[^%]+", re.DOTALL)
_LONGEST_FIELD = 10


class Parts(Immutable):
    """All that a format may ask for. LLVM drops the rest."""

    ordinal: int
    year: int
    month: int
    day: int
    hour: int
    minute: int
    second: int
    microsecond: int
    offset: int
    is_aware: bool

    weekday = property(lambda self: civil.weekday_of(self.ordinal))
    days_since_sunday = property(lambda self: unsigned_remainder(self.ordinal, 7))
    day_of_year = property(lambda self: civil.day_of_year(self.ordinal, self.year))
    hour_of_twelve = property(lambda self: unsigned_remainder(self.hour + 11, 12) + 1)


def parts_of(ordinal: int, clock: int, offset: int, is_aware: bool) -> Parts:
    year, month, day = civil.year_month_day(ordinal)
    hour, minute, second = civil.hour_minute_second(clock)
    fraction = unsigned_remainder(clock, SECOND)
    return Parts(ordinal, year, month, day, hour, minute, second, fraction, offset, is_aware)


_NUMBERS: dict[str, tuple[int, Callable[[Parts], int]]] = {  # each with its count of digits
    "Y": (4, lambda t: t.year),
    "y": (2, lambda t: unsigned_remainder(t.year, 100)),
    "m": (2, lambda t: t.month),
    "d": (2, lambda t: t.day),
    "H": (2, lambda t: t.hour),
    "I": (2, lambda t: t.hour_of_twelve),
    "M": (2, lambda t: t.minute),
    "S": (2, lambda t: t.second),
    "f": (6, lambda t: t.microsecond),
    "j": (3, lambda t: t.day_of_year),
    "w": (1, lambda t: t.days_since_sunday),
    "u": (1, lambda t: t.weekday + 1),
    "U": (2, lambda t: unsigned_quotient(t.day_of_year + 6 - t.days_since_sunday, 7)),
    "W": (2, lambda t: unsigned_quotient(t.day_of_year + 6 - t.weekday, 7)),
    "G": (4, lambda t: civil.iso_year_and_week(t.ordinal)[0]),
    "V": (2, lambda t: civil.iso_year_and_week(t.ordinal)[1]),
}
_NAMED: dict[str, Callable[[Any, Parts], Any]] = {
    "%B": lambda end, t: _put_name(end, MONTHS + t.month - 1, False),
    "%b": lambda end, t: _put_name(end, MONTHS + t.month - 1, True),
    "%A": lambda end, t: _put_name(end, WEEKDAYS + t.weekday, False),
    "%a": lambda end, t: _put_name(end, WEEKDAYS + t.weekday, True),
    "%p": lambda end, t: _put_name(end, HALVES + (t.hour > 11), False),
}
_OTHERS: dict[str, Callable[[Any, Parts], Any]] = {
    "%e": lambda end, t: _put_short(_put_text(end, " ") if t.day < 10 else end, t.day),
    "%z": lambda end, t: _put_offset(end, t.offset, False) if t.is_aware else end,
    "%Z": lambda end, t: _put_zone(end, t.offset) if t.is_aware else end,
}


def formatted(parts: Parts, spelling: Text) -> Str:
    if parts.year < 1001:
        give_up("systems differ in how they show a year before 1000")
    return _rendered(parts, spelling)


@intrinsic()
def _rendered(b: Builder, parts: Value, spelling: Value) -> Value:
    pieces = _pieces(b, spelling)
    literal = "".join(each for each in pieces if each[0] != "%")
    size = len(literal.encode(errors="replace"))
    data = b.apply(allocate, b.constant("u1"), b.constant(size + _LONGEST_FIELD * len(pieces)))
    end = b.apply(_put_fields, data, parts, spelling)
    return b.apply(_up_to, data, end, b.constant(size - len(literal)))


@intrinsic()
def _put_fields(b: Builder, end: Value, parts: Value, spelling: Value) -> Value:
    """Like each `_put` here, it returns the new end."""
    for piece in _pieces(b, spelling):
        if piece[0] != "%" or piece == "%%":
            end = b.apply(_put_text, end, b.constant(piece.replace("%%", "%")))
        elif piece in _NAMED or piece in _OTHERS:
            if piece in _NAMED:
                b.apply(require_the_c_locale)
            end = b.apply((_NAMED | _OTHERS)[piece], end, parts)
        elif piece[1:] in _NUMBERS:
            count, number = _NUMBERS[piece[1:]]
            end = b.apply(_put_number, end, b.apply(number, parts), b.constant(count))
        elif piece[1:] in ("-d", "-m", "-H", "-I", "-M", "-S"):
            end = b.apply(_put_short, end, b.apply(_NUMBERS[piece[2]][1], parts))
        else:
            b.unsupported(f"the format has {piece}")
    return end


def _pieces(b: Builder, spelling: Value) -> list[str]:
    text = b.known(spelling, may_pin=True)
    if not isinstance(text, str) or "\0" in text:
        b.unsupported("the format varies, or has a null character")
    pieces = _PIECE.findall(text)
    if {"%c", "%x", "%X"} & set(pieces):
        b.apply(require_the_c_locale)
    return [one for each in pieces for one in _PIECE.findall(SHORTHANDS.get(each, each))]


@bounded
def _up_to(data: Any, end: Any, beyond_ascii: int) -> Str:
    size = address(end) - address(data)
    return Str(data, size, size - beyond_ascii)


def _put_text(end: Any, text: Any) -> Any:
    return text.put_at(end)


@bounded
def _put_number(end: Any, number: int, count: int) -> Any:
    """The count of digits is constant, and at most 6."""
    if count > 4:
        number = _put_last_pair(end + (count - 2), number)
    if count > 2:
        number = _put_last_pair(end + (2 - (count & 1)), number)
    if count & 1:
        end[0] = ord("0") + number
    else:
        put_pair(end, number)
    return end + count


@bounded
def _put_last_pair(place: Any, number: int) -> int:
    rest = unsigned_quotient(number, 100)
    put_pair(place, number - 100 * rest)
    return rest


def _put_short(end: Any, number: int) -> Any:
    return _put_number(end, number, 1) if number < 10 else _put_number(end, number, 2)


@bounded
def _put_name(end: Any, row: int, is_abbreviated: bool) -> Any:
    name = NAMES + row * NAME_SIZE
    copy_bytes(end, name, NAME_SIZE)
    return end + (3 if is_abbreviated else name[NAME_SIZE - 1])


@outlined
@bounded
def _put_offset(end: Any, offset: int, has_colon: bool) -> Any:
    size = unsigned_size(offset)
    if unsigned_remainder(size, MINUTE):
        give_up("a time zone's offset has seconds")
    end[0], end[3] = select(offset < 0, ord("-"), ord("+")), ord(":")
    put_pair(end + 1, unsigned_quotient(size, HOUR))
    put_pair(end + (3 + has_colon), unsigned_quotient(unsigned_remainder(size, HOUR), MINUTE))
    return end + (5 + has_colon)


def _put_zone(end: Any, offset: int) -> Any:
    end = _put_text(end, "UTC")
    return _put_offset(end, offset, True) if offset else end


def offset_text(offset: int) -> Any:
    data = allocate("u1", 6)
    _put_offset(data, offset, True)
    return between(data, 0, 6)


def iso_date(parts: Parts) -> Str:
    return _rendered(parts, "%F")


@bounded
def iso_text(parts: Parts, separator: Any, timespec: Text) -> Str:
    """The date is left out if the separator is None."""
    data = end = allocate("u1", 40)
    if separator is not None:
        if separator.size != 1:
            give_up("the separator is not one character of ASCII")
        end = separator.put_at(_put_fields(end, parts, "%F"))
    _put_fields(end, parts, "%T.%f")
    end += _size_of_clock(timespec, parts.microsecond)
    return _up_to(data, _put_offset(end, parts.offset, True) if parts.is_aware else end, 0)


@intrinsic()
def _size_of_clock(b: Builder, timespec: Value, microsecond: Value) -> Value:
    sizes = {"hours": 2, "minutes": 5, "seconds": 8, "milliseconds": 12, "microseconds": 15}
    if (known := b.known(timespec, may_pin=True)) == "auto":
        return b.apply(select, b.apply(bool, microsecond), b.constant(15), b.constant(8))
    return b.constant(sizes.get(known) or b.unsupported("the timespec varies, or is unknown"))
