"""Turns a column of text into one type, and says what is wrong with a cell that does not fit."""

import datetime as dt
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dryas.columns.arrow import encoded, nulled
from dryas.errors import warn
from dryas.formats.csv_cells import FORTRAN_TO_E, NUMBER_NULLS, looks_numeric
from dryas.formats.csv_layout import Layout
from dryas.formats.table import arrow_type
from dryas.formats.times import IN_UTC, as_times, has_zone

_CODE = {int: r"^[+-]?0.", float: r"^[+-]?(0\d|\d{19,}$)"}
_DAY_OR_MONTH_FIRST = re.compile(r"\s*\d{1,2}[/-]\d{1,2}[/-]\d{2,4}\b")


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
        return IN_UTC if self.is_zoned else arrow_type(self.type)

    def convert(self, cells: Any, layout: Layout) -> Any:
        """Cells of text as this column's type. Raises `pyarrow.ArrowInvalid` if one is not."""
        if self.type is not str:
            cells = pc.ascii_trim_whitespace(cells)
        default = ("",) if self.type is str else NUMBER_NULLS
        nulls = encoded(default if self.nulls is None else self.nulls)
        if pc.any(missing := pc.is_in(cells, nulls)).as_py():
            cells = nulled(cells, missing)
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
            return as_times(cells, self.arrow_type, self.name)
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
        return pc.replace_substring_regex(cells, *FORTRAN_TO_E).cast(pa.float64())

    def misfit(self, cell: str, layout: Layout) -> str:
        """What to say of a cell that `convert` has refused."""
        if issubclass(self.type, dt.date) and _DAY_OR_MONTH_FIRST.match(cell):
            return (
                f"{cell[:80]!r} in {self.name!r} is spelt with the day first in some countries "
                "and the month first in others; save dates as 2024-12-31"
            )
        if issubclass(self.type, dt.date) and ":" in cell and has_zone(cell) != self.is_zoned:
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


def _refuse(matches: Any) -> None:
    if pc.any(matches).as_py():
        raise pa.ArrowInvalid("a value does not fit its column")
