"""Turns a column of text into one type, and says what is wrong with a cell that does not fit."""

import datetime as dt
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dryas.errors import warn
from dryas.formats.csv_cells import FORTRAN_EXPONENT, NUMBER_NULLS, looks_numeric
from dryas.formats.csv_layout import Layout
from dryas.formats.table import arrow_type

ZONE = re.compile(r"(?<=:\d\d)(\.\d+)? ?(Z|UTC|GMT|[+-]\d\d(:?\d\d){0,2})\s*$")

_CODE = {int: r"^[+-]?0.", float: r"^[+-]?(0\d|\d{19,}$)"}
_DAY_OR_MONTH_FIRST = re.compile(r"\s*\d{1,2}[/-]\d{1,2}[/-]\d{2,4}\b")
# The spellings of a date that have only one meaning.
_DAYS = "%Y-%m-%d|%Y/%m/%d|%d.%m.%Y|%d-%b-%Y|%d %b %Y|%d %B %Y|%b %d, %Y|%B %d, %Y".split("|")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", "T%H:%M:%S", "T%H:%M:%S.%f")


@dataclass(frozen=True)
class Converter:
    name: str
    type: type
    nulls: Sequence[str] | None
    declared: bool = False
    is_zoned: bool = False  # times, which are given in UTC
    was_blank: bool = False  # text only since the sample had no value

    @property
    def arrow_type(self) -> Any:
        return pa.timestamp("us", "UTC") if self.is_zoned else arrow_type(self.type)

    def convert(self, cells: Any, layout: Layout) -> Any:
        """Cells of text as this column's type. Raises `pyarrow.ArrowInvalid` if one is not."""
        if self.type is not str:
            cells = pc.ascii_trim_whitespace(cells)
        default = ("",) if self.type is str else NUMBER_NULLS
        nulls = pa.array(default if self.nulls is None else self.nulls, pa.string())
        if pc.any(missing := pc.is_in(cells, nulls)).as_py():
            cells = pc.if_else(missing, None, cells)
        if self.type is str:
            if self.was_blank and any(
                map(looks_numeric, cells.drop_null().unique()[:9].to_pylist())
            ):
                warn(
                    f"{layout.path}: the numbers in {self.name!r} are read as text, since the "
                    f"column starts with no values; pass types={{{self.name!r}: float}}, or str"
                )
            return cells
        if issubclass(self.type, dt.date):
            return self._as_dates(cells.combine_chunks(), layout)
        if self.type is bool:
            if not self.declared:
                _refuse(pc.invert(pc.match_substring_regex(cells, "(?i)^(true|false)$")))
            return cells.cast(pa.bool_())
        if not self.declared:  # 007 is a code, and a float would lose the end of a long one
            _refuse(pc.match_substring_regex(cells, _CODE[self.type]))
        if self.type is int:
            return pc.ascii_ltrim(cells, "+").cast(pa.int64())
        if layout.decimal == ",":
            _refuse(pc.match_substring(cells, "."))
            cells = pc.replace_substring(cells, ",", ".")
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64())
        return pc.replace_substring_regex(cells, FORTRAN_EXPONENT, r"\1e\2").cast(pa.float64())

    def misfit(self, cell: str, layout: Layout) -> str:
        """What to say of a cell that `convert` has refused."""
        if issubclass(self.type, dt.date) and _DAY_OR_MONTH_FIRST.match(cell):
            return (
                f"{cell[:80]!r} in {self.name!r} is spelt with the day first in some countries "
                "and the month first in others; save dates as 2024-12-31"
            )
        if (
            issubclass(self.type, dt.date)
            and ":" in cell
            and bool(ZONE.search(cell)) != self.is_zoned
        ):
            return (
                f"{cell[:80]!r} in {self.name!r} has {'no' if self.is_zoned else 'a'} time zone, "
                "unlike the column; read the column as str, and use datetime.fromisoformat"
            )
        is_float = self.type is int and not cell.isdigit() and layout.is_number(cell)
        widen = f"pass types={{{self.name!r}: {'float' if is_float else 'str'}}}"
        return (
            f"{cell[:80]!r} does not fit the {self.type.__name__} column {self.name!r}; "
            f"correct it, or {'remove the row' if self.declared else widen}"
        )

    def _as_dates(self, cells: Any, layout: Layout) -> Any:
        with suppress(pa.ArrowInvalid):
            return cells.cast(self.arrow_type)
        if pc.any(pc.match_substring_regex(cells, r":\d\d\.\d{6}0*[1-9]")).as_py():
            warn(
                f"{layout.path}: the times in {self.name!r} are cut to microseconds, since a "
                "datetime holds no more; read the column as str to keep their nanoseconds"
            )
        cells = pc.replace_substring_regex(cells, r"(:\d\d\.\d{6})\d+", r"\1")
        cells = pc.replace_substring_regex(cells, r"(:\d\d(\.\d+)?) ?(UTC|GMT)$", r"\1Z")
        cells = pc.replace_substring_regex(cells, r"(:\d\d(\.\d+)?) ([-+Z])", r"\1\3")
        with suppress(pa.ArrowInvalid):
            return cells.cast(self.arrow_type)
        spellings = cells.dictionary_encode()
        values = list(map(self._parse_date, spellings.dictionary.to_pylist()))
        return pa.array(values, self.arrow_type).take(spellings.indices)

    def _parse_date(self, text: str) -> dt.date:
        for spelling in (day + time + "%z" * self.is_zoned for time in _TIMES for day in _DAYS):
            with suppress(ValueError):
                moment = dt.datetime.strptime(text, spelling)
                if self.type is dt.datetime or moment.time() == dt.time():
                    return moment if self.type is dt.datetime else moment.date()
        raise pa.ArrowInvalid(f"{text!r} is not a {self.type.__name__}")


def _refuse(matches: Any) -> None:
    if pc.any(matches).as_py():
        raise pa.ArrowInvalid("a value does not fit its column")
