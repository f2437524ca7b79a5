"""How dates enter and leave compiled code.

Arrow's columns are read as the ints that they hold, and results become such columns. Python's
objects are read where they lie, by the layout that C's `datetime.h` makes public.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any

import numpy as np

from dryas.columns.arrow import Arrow, pa, to_arrow, to_numpy
from dryas.columns.kinds import Built, Column, Mixed, Numbers, Objects
from dryas.columns.records import Records, Shape
from dryas.compiler.library.dates import civil
from dryas.compiler.library.dates.civil import DAY, HOUR, MINUTE, SECOND
from dryas.compiler.library.dates.deltas import Delta, Zone
from dryas.compiler.library.dates.moments import FIXED, NAIVE, Date, DateTime, Time
from dryas.compiler.lowering.primitives import give_up, pointer
from dryas.compiler.registry import Immutable, bounded, travels

_CONTENTS = object.__basicsize__ + np.dtype(np.intp).itemsize  # after the header and the hash
_MICROSECOND = timedelta(microseconds=1)
_RARE = "a time has its fold set, or only some have a zone"


class _DateReader(Immutable):
    addresses: Any

    def read(self, row: int) -> Date:
        return Date(_ordinal_at(_contents(self.addresses[row])))


class _TimeReader(Immutable):
    addresses: Any

    def read(self, row: int) -> Time:
        data = _contents(self.addresses[row])
        if data[0] | data[7]:
            give_up(_RARE)
        return Time(_clock_at(data + 1))


class _DeltaReader(Immutable):
    addresses: Any

    def read(self, row: int) -> Delta:
        parts = pointer("i4", _contents(self.addresses[row]))
        return Delta(parts[0] * DAY + (parts[1] * SECOND + parts[2]))


class _NaiveReader(Immutable):
    addresses: Any

    def read(self, row: int) -> DateTime:
        return DateTime(_instant_at(_contents(self.addresses[row]), 0), 0, NAIVE)


class _AwareReader(Immutable):
    addresses: Any
    offsets: Any

    def read(self, row: int) -> DateTime:
        micros = _instant_at(_contents(self.addresses[row]), 1)
        return DateTime(micros, self.offsets.read(row).micros, FIXED)


@bounded
def _contents(address: int) -> Any:
    """But for a timedelta: whether it has a zone, its fields in bytes, and its fold."""
    return pointer("u1", address + _CONTENTS)


@bounded
def _ordinal_at(data: Any) -> int:
    return civil.ordinal_of(data[1] << 8 | data[2], data[3], data[4])


@bounded
def _clock_at(data: Any) -> int:
    fraction = data[3] << 16 | data[4] << 8 | data[5]
    return data[0] * HOUR + data[1] * MINUTE + data[2] * SECOND + fraction


@bounded
def _instant_at(data: Any, has_a_zone: int) -> int:
    if data[0] != has_a_zone or data[11]:
        give_up(_RARE)
    return _ordinal_at(data) * DAY + _clock_at(data + 5)


def _addresses(values: Sequence[Any]) -> Any:
    """The array keeps the objects alive."""
    return np.frombuffer(np.fromiter(values, object, len(values)), np.intp)


def _ticks(column: Column, arrow_type: Any) -> Column | None:
    """Nanoseconds stay as they are, since pandas gives them classes of its own."""
    if not isinstance(column, Arrow) or getattr(column.array.type, "unit", None) == "ns":
        return None
    try:
        array = column.array if column.array.type == arrow_type else column.array.cast(arrow_type)
    except pa.ArrowInvalid:
        return None
    return Numbers(to_numpy(array))


def _are_plain(zones: Sequence[Any]) -> bool:
    """Whether each is a `timezone` with no name."""
    arguments = map(timezone.__getinitargs__, zones)  # type: ignore[attr-defined]
    return set(map(type, zones)) == {timezone} and set(map(len, arguments)) == {1}


def _read_dates(column: Column) -> Any:
    if isinstance(column, Objects):
        return _DateReader(_addresses(column.values))
    return _ticks(column, pa.date32())


def _read_times(column: Column) -> Any:
    if isinstance(column, Objects):
        return None if column.values[0].tzinfo else _TimeReader(_addresses(column.values))
    return _ticks(column, pa.time64("us"))


def _read_deltas(column: Column) -> Any:
    if isinstance(column, Objects):
        return _DeltaReader(_addresses(column.values))
    return _ticks(column, pa.duration("us"))


def _read_datetimes(column: Column) -> Any:
    if isinstance(column, Objects):
        values = column.values
        if values[0].tzinfo is None:
            return _NaiveReader(_addresses(values))
        if not _are_plain(list(map(attrgetter("tzinfo"), values))):
            return None
        offsets = _DeltaReader(_addresses(list(map(datetime.utcoffset, values))))
        return _AwareReader(_addresses(values), offsets)
    zone = column.array.type.tz if isinstance(column, Arrow) else ""
    ticks = _ticks(column, pa.timestamp("us", zone)) if zone in (None, "UTC") else None
    return Records(Shape(tuple), [ticks], len(ticks)) if zone and ticks is not None else ticks


def _read_zones(column: Column) -> Column | None:
    zones = list(column)
    offsets = [each.utcoffset(None) // _MICROSECOND for each in zones]
    return Objects(offsets) if _are_plain(zones) else None


def _as_arrow(ticks: Column, arrow_type: Any) -> Column:
    assert isinstance(ticks, Numbers)
    return Arrow(to_arrow(ticks.array.astype(f"i{arrow_type.byte_width}", copy=False), arrow_type))


def _written_datetimes(plain: Column) -> Column:
    if isinstance(plain, Mixed):
        return Mixed(plain.choices, list(map(_written_datetimes, plain.parts)))
    if not isinstance(plain, Records):
        return _as_arrow(plain, pa.timestamp("us"))
    if plain.width == 1:
        return _as_arrow(plain.field(0), pa.timestamp("us", "UTC"))
    return Built(datetime, _aware, plain)


def _aware(plain: tuple[int, int]) -> datetime:
    return _epoch_in(plain[1]) + timedelta(0, 0, plain[0])


@lru_cache
def _epoch_in(offset: int) -> datetime:
    return datetime(1970, 1, 1, tzinfo=_zone(offset))


def _zone(offset: int) -> timezone:
    return timezone(timedelta(0, 0, offset))


travels(_read_dates, lambda days: _as_arrow(days, pa.date32()))(Date)
travels(_read_times, lambda clocks: _as_arrow(clocks, pa.time64("us")))(Time)
travels(_read_deltas, lambda micros: _as_arrow(micros, pa.duration("us")))(Delta)
travels(_read_datetimes, _written_datetimes)(DateTime)
travels(_read_zones, partial(Built, timezone, _zone))(Zone)
