"""Dates and times from text, in the spellings that have only one meaning."""

import datetime as dt
import re
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dryas.errors import warn

IN_UTC = pa.timestamp("us", "UTC")

_ZONE = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|GMT|[+-]\d\d(:?\d\d){0,2})\s*$")
_DAYS = "%Y-%m-%d|%Y/%m/%d|%d.%m.%Y|%d-%b-%Y|%d %b %Y|%d %B %Y|%b %d, %Y|%B %d, %Y".split("|")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", "T%H:%M:%S", "T%H:%M:%S.%f")


def has_zone(text: object) -> bool:
    return isinstance(text, str) and _ZONE.search(text) is not None


def as_times(cells: Any, kind: Any, name: str) -> Any:
    """Raises `pyarrow.ArrowInvalid` if a cell is not of this kind of Arrow's."""
    with suppress(pa.ArrowInvalid):
        return cells.cast(kind)
    if pc.any(pc.match_substring_regex(cells, r":\d\d\.\d{6}0*[1-9]")).as_py():
        warn(
            f"the times in {name!r} are cut to microseconds, since a datetime holds no more; read "
            "the column as str to keep their nanoseconds"
        )
    cells = pc.replace_substring_regex(cells, r"(:\d\d\.\d{6})\d+", r"\1")
    cells = pc.replace_substring_regex(cells, r"(:\d\d(\.\d+)?) ?(UTC|GMT)$", r"\1Z")
    cells = pc.replace_substring_regex(cells, r"(:\d\d(\.\d+)?) ([-+Z])", r"\1\3")
    with suppress(pa.ArrowInvalid):
        return cells.cast(kind)
    spellings = cells.combine_chunks().dictionary_encode()
    values = [_parsed(text, kind) for text in spellings.dictionary.to_pylist()]
    return pa.array(values, kind).take(spellings.indices)


def _parsed(text: str, kind: Any) -> dt.date:
    for spelling in (day + time + "%z" * (kind == IN_UTC) for time in _TIMES for day in _DAYS):
        with suppress(ValueError):
            moment = dt.datetime.strptime(text, spelling)
            if pa.types.is_timestamp(kind):
                return moment
            if moment.time() == dt.time():
                return moment.date()
    raise pa.ArrowInvalid(f"{text!r} is not a {kind}")
