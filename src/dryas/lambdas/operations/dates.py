"""Dates, and times without a zone, which Arrow holds as counts of days and of microseconds."""

import datetime as dt
from functools import partial
from typing import Any

from dryas.columns.arrow import Arrow, opened, pa, pc, to_numpy
from dryas.columns.from_python import lift
from dryas.columns.kinds import Column, Numbers, Repeated
from dryas.compiler.ir import Method
from dryas.lambdas.operations.arithmetic import COMPARISONS
from dryas.lambdas.operations.by_row import Operation

_DAY = ("year", "month", "day")
_FIELDS = {dt.date: _DAY, dt.datetime: (*_DAY, "hour", "minute", "second")}


def _class_of(column: Column) -> Any:
    """With pandas installed, nanoseconds become its subclass of `datetime`."""
    if not isinstance(column, Arrow):
        return None
    return dt.datetime if column.array.type == "timestamp[ns]" else column.kind


def _field(dates: Any, name: Column) -> Column | None:
    if isinstance(name, Repeated) and name.value in _FIELDS.get(_class_of(dates), ()):
        return opened(pc.call_function(name.value, [dates.array]))
    return None


def _weekday(monday: int, dates: Any) -> Column | None:
    if _class_of(dates) not in _FIELDS:
        return None
    return Numbers(to_numpy(pc.day_of_week(dates.array)) + monday)


def _date(times: Any) -> Column | None:
    return Arrow(times.array.cast(pa.date32())) if _class_of(times) is dt.datetime else None


def _compare(function: Any, a: Column, b: Column) -> Column | None:
    if a.kind not in _FIELDS or a.kind != b.kind:
        return None
    sides = [lift([each.value]) if isinstance(each, Repeated) else each for each in (a, b)]
    ticks = [to_numpy(side.array) for side in sides if isinstance(side, Arrow)]
    return Numbers(function(*ticks)) if len(ticks) == 2 else None


OPERATIONS: dict[Any, Operation] = {
    getattr: _field,
    Method("weekday"): partial(_weekday, 0),
    Method("isoweekday"): partial(_weekday, 1),
    Method("date"): _date,
    **{each: partial(_compare, each) for each in COMPARISONS},
}
