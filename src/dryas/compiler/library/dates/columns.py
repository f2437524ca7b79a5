"""How dates enter and leave compiled code.

Arrow's columns are read as the ints that they hold, and results become such columns. Python's
objects are read where they lie, by their layout in C.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, timezone
from functools import lru_cache, partial
from operator import add
from typing import Any

import numpy as np

from dryas.columns.arrow import Arrow, pa, to_arrow, to_numpy
from dryas.columns.kinds import Built, Column, Mixed, Numbers, Objects
from dryas.columns.records import Records, Shape
from dryas.compiler.library.dates import civil
from dryas.compiler.library.dates.civil import DAY, HOUR, MINUTE, SECOND
from dryas.compiler.library.dates.deltas import Delta, Zone
from dryas.compiler.library.dates.moments import FIXED, NAIVE, Date, DateTime, Time
from dryas.compiler.library.dates.nanoseconds import Span, Stamp
from dryas.compiler.lowering.primitives import give_up, pointer
from dryas.compiler.registry import Immutable, bounded, travels
from dryas.compiler.state import WORD

_HEADER = object.__basicsize__ // WORD  # words, of which the last is the object's class
_ZONE = datetime.__basicsize__ // WORD - 1  # the word that points to it
_MICROSECOND = timedelta(microseconds=1)
_RARE = "a time has its fold set, or has another kind of zone than the first"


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
        return Delta(_micros_of(self.addresses[row]))


class _NaiveReader(Immutable):
    addresses: Any

    def read(self, row: int) -> DateTime:
        return DateTime(_instant_at(_contents(self.addresses[row]), 0), 0, NAIVE)


class _AwareReader(Immutable):
    addresses: Any
    timezone: int  # the address of that class

    def read(self, row: int) -> DateTime:
        micros = _instant_at(_contents(address := self.addresses[row]), 1)
        zone = pointer("i8", pointer("i8", address)[_ZONE])  # it has an offset, and then a name
        if zone[_HEADER - 1] != self.timezone or zone[_HEADER + 1]:
            give_up(_RARE)
        return DateTime(micros, _micros_of(zone[_HEADER]), FIXED)


class _StampReader(Immutable):
    nanos: Any

    def read(self, row: int) -> Stamp:
        return Stamp(self.nanos[row])


@bounded
def _contents(address: int) -> Any:
    """After its hash. Of a date or a time: whether it has a zone, its fields, and its fold."""
    return pointer("u1", address + WORD * (_HEADER + 1))


def _micros_of(address: int) -> int:
    """Of a timedelta."""
    parts = pointer("i4", _contents(address))
    return parts[0] * DAY + (parts[1] * SECOND + parts[2])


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
    if not isinstance(column, Arrow):
        return None
    try:
        array = column.array if column.array.type == arrow_type else column.array.cast(arrow_type)
    except pa.ArrowInvalid:
        return None
    return Numbers(to_numpy(array))


def _is_plain(zone: Any) -> bool:
    """Whether it is a `timezone` with no name."""
    return type(zone) is timezone and len(zone.__reduce__()[1]) == 1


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
        first, addresses = column.values[0].tzinfo, _addresses(column.values)
        if first is None:
            return _NaiveReader(addresses)
        return _AwareReader(addresses, id(timezone)) if _is_plain(first) else None
    assert isinstance(column, Arrow)
    if column.array.type == "timestamp[ns]":
        return _StampReader(to_numpy(column.array))
    zone = column.array.type.tz
    ticks = _ticks(column, pa.timestamp("us", zone)) if zone in (None, "UTC") else None
    return Records(Shape(tuple), [ticks], len(ticks)) if zone and ticks is not None else ticks


def _read_zones(column: Column) -> Column | None:
    zones = list(column)
    offsets = [each.utcoffset(None) // _MICROSECOND for each in zones]
    return Objects(offsets) if all(map(_is_plain, zones)) else None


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
    return _AwareColumn(datetime, _aware, plain)


class _AwareColumn(Built):
    def __iter__(self) -> Iterator[datetime]:
        """With no call of Python code for a row."""
        assert isinstance(self.plain, Records)
        deltas = _as_arrow(self.plain.field(0), pa.duration("us"))
        return map(add, map(_epoch_in, self.plain.field(1)), deltas)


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
travels(lambda _: None, lambda nanos: _as_arrow(nanos, pa.timestamp("ns")))(Stamp)
travels(lambda _: None, lambda nanos: _as_arrow(nanos, pa.duration("ns")))(Span)
travels(_read_zones, partial(Built, timezone, _zone))(Zone)
