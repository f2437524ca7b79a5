"""`strptime`. The format is read as the code runs, so a loop may try several.

Python matches a regular expression. Here each field takes the most that it can, which is that
expression's first attempt. Where a second attempt could succeed, as in "202011" for "%Y%m%d", the
record is left to Python.
"""

from __future__ import annotations

import re
import sys
from datetime import date, datetime
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from dryas.compiler.library.dates import civil
from dryas.compiler.library.dates.civil import DAY
from dryas.compiler.library.dates.iso import offset_at
from dryas.compiler.library.dates.moments import FIXED, NAIVE, Date, DateTime
from dryas.compiler.library.dates.settings import require_the_c_locale
from dryas.compiler.library.dates.strftime import (
    HALVES,
    MONTHS,
    NAME_SIZE,
    NAMES,
    SHORTHANDS,
    WEEKDAYS,
    ZONES,
)
from dryas.compiler.library.formatting.specs import is_fixed
from dryas.compiler.library.numbers import TENS, is_below
from dryas.compiler.library.text import Str, Text
from dryas.compiler.lowering.primitives import folded, give_up, scratch, select
from dryas.compiler.registry import bounded, implements, outlined

_RARE = "the format has a rare directive, or a rare mixture of them"
_DAY_NEEDS_A_YEAR = sys.version_info >= (3, 13)  # or Python warns, and later raises
_OFFSET_IS_OPTIONAL = sys.version_info >= (3, 15)

# What a directive sets.
_YEAR, _MONTH, _DAY, _HOUR, _MINUTE, _SECOND, _FRACTION, _OFFSET = range(8)
_IS_PM, _DAY_OF_YEAR, _WEEKDAY, _ZONE_NAME, _FIELDS = range(8, 13)

# The columns of the table of directives. For a name, the bounds are those of its rows in `NAMES`.
_KIND, _FIELD, _FEWEST, _MOST, _LEAST, _GREATEST, _MAY_BE_PADDED, _COLUMNS = *range(7), 8
_NUMBER, _NAME, _SIGNED = 1, 2, 3
_DIRECTIVES = {
    "Y": (_NUMBER, _YEAR, 4, 4, 0, 9999),
    "y": (_NUMBER, _YEAR, 2, 2, 0, 99),
    "m": (_NUMBER, _MONTH, 1, 2, 1, 12),
    "d": (_NUMBER, _DAY, 1, 2, 1, 31),
    "j": (_NUMBER, _DAY_OF_YEAR, 1, 3, 1, 366),
    "H": (_NUMBER, _HOUR, 1, 2, 0, 23),
    "I": (_NUMBER, _HOUR, 1, 2, 1, 12),
    "M": (_NUMBER, _MINUTE, 1, 2, 0, 59),
    "S": (_NUMBER, _SECOND, 1, 2, 0, 61),
    "f": (_NUMBER, _FRACTION, 1, 6, 0, 999_999),
    "b": (_NAME, _MONTH, 3, 3, MONTHS, MONTHS + 11),
    "B": (_NAME, _MONTH, 3, 9, MONTHS, MONTHS + 11),
    "a": (_NAME, _WEEKDAY, 3, 3, WEEKDAYS, WEEKDAYS + 6),
    "A": (_NAME, _WEEKDAY, 6, 9, WEEKDAYS, WEEKDAYS + 6),
    "p": (_NAME, _IS_PM, 2, 2, HALVES, HALVES + 1),
    "Z": (_NAME, _ZONE_NAME, 3, 3, ZONES, ZONES + 1),
    "z": (_SIGNED, _OFFSET, 1, 6, 0, 0),
}
_DIRECTIVE = re.compile("%.?", re.DOTALL)


@cache
def _expressions() -> Any:
    """This Python's own, by letter. They differ even between patch releases."""
    return import_module("_strptime").TimeRE()


@folded
def _table() -> Any:
    rows = np.zeros((128, _COLUMNS), np.int32)
    for letter, row in _DIRECTIVES.items():
        padded = re.fullmatch(_expressions()[letter], " 1") if row[_KIND] == _NUMBER else None
        rows[ord(letter), : _MAY_BE_PADDED + 1] = *row, bool(padded)
    return rows.ravel().data


@folded
def _spelt_out(spelling: str) -> str:
    """Without shorthands. It refuses a format with which no record would get through."""

    def longhand(match: re.Match[str]) -> str:
        is_known = match[0][1:] in _expressions()
        return SHORTHANDS.get(match[0], match[0]).replace("%e", "%d") if is_known else match[0]

    spelling = _DIRECTIVE.sub(longhand, spelling)
    directives = [each for each in _DIRECTIVE.findall(spelling) if each != "%%"]
    if unknown := [each for each in directives if each[1:] not in _DIRECTIVES]:
        raise NotImplementedError(f"the format has {unknown[0]}")
    fields = {_DIRECTIVES[each[1]][_FIELD] for each in directives}
    if len(fields) < len(directives) or _is_rare(sum(1 << each for each in fields)):
        raise NotImplementedError(_RARE)
    return spelling


@bounded
def _is_rare(fields: int) -> Any:
    """Of a set of them, as bits."""
    has_two_days = fields >> _DAY_OF_YEAR & (fields >> _DAY | fields >> _MONTH)
    lacks_a_year = fields >> _DAY & ~fields >> _YEAR & _DAY_NEEDS_A_YEAR
    return (has_two_days | lacks_a_year | fields >> _OFFSET & fields >> _ZONE_NAME) & 1


@implements(datetime.strptime)
def parsed_datetime(text: Text, spelling: Text, /) -> DateTime:
    require_the_c_locale()
    if is_fixed(spelling):
        spelling = _spelt_out(spelling)
    return _parsed(text.widened(), spelling.widened(), _table())


if sys.version_info >= (3, 14):

    @implements(date.strptime)
    def parsed_date(text: Text, spelling: Text, /) -> Date:
        return parsed_datetime(text, spelling).date()


@outlined
@bounded
def _parsed(text: Str, spelling: Str, table: Any) -> DateTime:
    """After a mismatch `at` is past the end, and the rest of the format is only checked."""
    data, size, values = text.data, text.size, scratch("i8", _FIELDS)
    at = step = fields = 0
    has_spare_digits = is_ambiguous = is_of_twelve = False
    is_certain = text.is_ascii & spelling.is_ascii  # else more are digits, spaces or alike in case
    while step < spelling.size:
        code, step, start = spelling.data[step], step + 1, at
        letter = spelling.data[step] if code == ord("%") and step < spelling.size else 0
        step += code == ord("%")
        if code != ord("%") or letter == ord("%"):
            is_ambiguous |= has_spare_digits & is_below(code - ord("0"), 10)
            has_spare_digits = False
            if _is_space(code):
                step, at = _past_spaces(spelling, step), _past_spaces(text, at)
                at = select(at == start, size + 1, at)
            else:
                case = select(is_below((code | 32) - ord("a"), 26), 32, 0)
                at = at + 1 if at < size and data[at] | case == code | case else size + 1
            continue
        row = table + select(letter < 128, letter, 0) * _COLUMNS
        kind, field = row[_KIND], row[_FIELD]
        if not kind or fields >> field & 1:
            give_up(_RARE)
        if kind == _NUMBER:
            value, at = _number_at(text, at, row)
            is_ambiguous |= has_spare_digits
            if letter == ord("y"):
                value += select(value < 69, 2000, 1900)
            elif letter == ord("f") and at <= size:
                value *= TENS[6 - (at - start)]
        elif kind == _NAME:
            value, at = _name_at(text, at, row)
            is_certain &= (field != _ZONE_NAME) | (start > size)  # the local name would do too
        else:
            value, at = _offset_at(text, at)
        has_spare_digits = (kind == _NUMBER) & (at - start > row[_FEWEST]) & (at <= size)
        is_of_twelve |= letter == ord("I")
        values[field], fields = value, fields | 1 << field
    if _is_rare(fields):
        give_up(_RARE)
    if at != size:
        if not is_certain or (is_ambiguous and at > size):
            give_up("the text may fit its format in a rare way")
        raise ValueError
    return _assembled(values, fields, is_of_twelve)


@bounded
def _assembled(values: Any, fields: int, is_of_twelve: bool) -> DateTime:
    def found(field: int, default: int) -> int:
        return select(fields >> field & 1 == 1, values[field], default)

    year, month, day = found(_YEAR, 1900), found(_MONTH, 1), found(_DAY, 1)
    hour, second, offset = found(_HOUR, 0), found(_SECOND, 0), found(_OFFSET, 0)
    if second > 59 or (year == 1900 and month == 2 and day == 29) or not -DAY < offset < DAY:
        give_up("the text has a time that only some kinds of `strptime` take")
    ordinal = civil.checked_ordinal(year, month, day) + found(_DAY_OF_YEAR, 1) - 1
    if is_of_twelve:
        hour = select(hour == 12, 0, hour) + select(found(_IS_PM, 1) == 2, 12, 0)
    clock = civil.checked_clock(hour, found(_MINUTE, 0), second, found(_FRACTION, 0))
    if ordinal > civil.LAST_DAY:
        raise ValueError
    return DateTime(ordinal * DAY + clock, offset, select(fields >> _OFFSET & 1 == 1, FIXED, NAIVE))


@bounded
def _is_space(code: int) -> bool:
    return is_below(code - 9, 5) | is_below(code - 28, 5)


@bounded
def _past_spaces(text: Str, at: int) -> int:
    while at < text.size and _is_space(text.data[at]):
        at += 1
    return at


@bounded
def _number_at(text: Str, at: int, row: Any) -> tuple[int, int]:
    """The longest run of digits that is within the bounds, and where it ends."""
    most, value = row[_MOST], 0
    if row[_MAY_BE_PADDED] and at < text.size and text.data[at] == ord(" "):
        at, most = at + 1, 1
    end, last = at, select(at + most < text.size, at + most, text.size)
    while end < last and is_below(digit := text.data[end] - ord("0"), 10):
        if 10 * value + digit > row[_GREATEST]:
            break
        value, end = 10 * value + digit, end + 1
    return value, select((end - at < row[_FEWEST]) | (value < row[_LEAST]), text.size + 1, end)


@bounded
def _name_at(text: Str, at: int, row: Any) -> tuple[int, int]:
    """Its number from 1, and where it ends. No name starts another."""
    number = row[_LEAST]
    while number <= row[_GREATEST]:
        name, matched = NAMES + number * NAME_SIZE, 0
        size = select(name[NAME_SIZE - 1] < row[_MOST], name[NAME_SIZE - 1], row[_MOST])
        number += 1
        while at + matched < text.size and text.data[at + matched] | 32 == name[matched] | 32:
            if (matched := matched + 1) == size:
                return number - row[_LEAST], at + size
    return 0, text.size + 1


@bounded
def _offset_at(text: Str, at: int) -> tuple[int, int]:
    offset, end = offset_at(text.data, text.size, at)
    may_have_seconds = end < text.size and is_below(text.data[end] - ord("0"), 11)  # or a colon
    if may_have_seconds or (_OFFSET_IS_OPTIONAL and at <= text.size < end):
        give_up("a time zone's offset has seconds, or is missing")
    return offset, end
