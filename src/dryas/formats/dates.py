"""Dates and times in text, in the spellings that have only one meaning."""

import datetime as dt
import re
from contextlib import suppress
from typing import Any

import pyarrow as pa

from dryas.formats.table import arrow_type

DAY_OR_MONTH_FIRST = re.compile(r"\s*\d{1,2}[/-]\d{1,2}[/-]\d{2,4}\b")
ZONED = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$")

_DAYS = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d-%b-%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f")


def parse_dates(cells: Any, cls: type) -> Any:
    """Raises `pyarrow.ArrowInvalid` if a cell is not a `date`, or a `datetime` without a zone."""
    with suppress(pa.ArrowInvalid):
        return cells.cast(arrow_type(cls))
    spellings = cells.dictionary_encode()
    values = [_parse(text, cls) for text in spellings.dictionary.to_pylist()]
    return pa.array(values, arrow_type(cls)).take(spellings.indices)


def _parse(text: str, cls: type) -> dt.date:
    for spelling in (day + time for time in _TIMES for day in _DAYS):
        with suppress(ValueError):
            moment = dt.datetime.strptime(text, spelling)
            if cls is dt.datetime or moment.time() == dt.time():
                return moment if cls is dt.datetime else moment.date()
    raise pa.ArrowInvalid(f"{text!r} is not a {cls.__name__}")
