"""The values that have a median or a variance, and the type that the answer takes.

An answer follows from the values' magnitudes and from the set of their kinds. So it never shows
which of two equal values, such as 1 and 1.0, was the one to be picked.
"""

import datetime as dt
import math
from collections.abc import Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dryas.columns.batches import Batch, as_columns, chunks_of, column_of
from dryas.columns.concat import spread
from dryas.columns.kinds import Column, Mixed, Numbers, NumPyRows, Objects
from dryas.operators.aggregate.exact_sum import SKIP_NONE
from dryas.operators.aggregate.partial_folds import Failed

Kinds: TypeAlias = frozenset[type]

NUMBERS: Kinds = frozenset({int, float, Fraction, Decimal})
# `timezone` stands for a datetime that has one. A subclass comes before its base.
_TIMES = np.timedelta64, np.datetime64, dt.timedelta, dt.timezone, dt.datetime, dt.date
ALL_KINDS = NUMBERS.union(_TIMES)
_KINDS: dict[Any, type] = {each: each for each in (*_TIMES, Fraction, Decimal)}  # by base class
_KINDS |= {int | np.integer | np.bool_: int, float | np.floating: float}
_OWN = {int, float, Fraction, Decimal, dt.timedelta, dt.date}  # which are taken as they are
_EXACT = 2**53  # a float holds any int below it


def quantities(name: str, values: list[Any], allowed: Kinds) -> tuple[list[Any], Kinds]:
    """The values in Python's own types, and their kinds. It raises for the first that is wrong."""
    if (kinds := frozenset(map(type, values))) <= _OWN and kinds <= allowed:
        return values, kinds
    plain, found = [], set()
    by_type = {
        cls: kind
        for base, kind in reversed(_KINDS.items())
        for cls in kinds
        if issubclass(cls, base)
    }
    for value in values:
        if isinstance(value, Failed):
            raise value.envelope.error
        if (kind := by_type.get(type(value), object)) not in allowed:
            wanted = "numbers or times" if dt.date in allowed else "numbers"
            advice = f"; {SKIP_NONE}" if value is None else ""
            raise TypeError(f"{name} takes {wanted}, not {type(value).__name__}{advice}")
        if kind is dt.datetime and value.utcoffset() is not None:
            kind, value = dt.timezone, value.astimezone(dt.UTC)
        plain.append(kind(value) if kind is int or kind is float else value)
        found.add(kind)
    return plain, frozenset(found)


@cache
def common_kind(name: str, kinds: Kinds) -> type:
    """As in arithmetic, an int goes with any number, and a fraction with a float."""
    if kinds == {int} or (float in kinds and kinds <= {int, float, Fraction}):
        return float
    if len(own := kinds - {int} if kinds <= NUMBERS else kinds) == 1:
        return next(iter(own))
    names = sorted("datetime with a zone" if k is dt.timezone else k.__name__ for k in kinds)
    raise TypeError(f"{name} cannot mix values of the types {', '.join(names)}")


def from_ratio(kind: type, numerator: int, denominator: int) -> Any:
    """Rounded once. The unit of a duration is the microsecond."""
    if kind is Decimal:
        return Decimal(numerator) / denominator
    if kind is Fraction:
        return Fraction(numerator, denominator)
    if kind is dt.timedelta:
        return dt.timedelta(microseconds=round(Fraction(numerator, denominator)))
    try:
        return numerator / denominator
    except OverflowError:
        return math.inf if numerator > 0 else -math.inf


def not_a_number(kind: type) -> Any:
    if kind in (np.datetime64, np.timedelta64):
        return kind("NaT", "ns")
    return Decimal("NaN") if kind is Decimal else math.nan


def columns_in(batches: Iterable[Batch]) -> Iterator[Column]:
    """None of them is empty."""
    for batch in as_columns(batches):
        if isinstance(batch, Iterator):
            yield from map(column_of, chunks_of(batch))
        elif len(batch):
            yield column_of(batch)


def simplest(column: Column) -> Column:
    """Without its codes, or the empty parts that a filter leaves."""
    if isinstance(column := spread(column), Mixed):
        filled = list(filter(len, column.parts))
        return simplest(filled[0]) if len(filled) == 1 else column
    return column


def as_reals(column: Column) -> NDArray[Any] | None:
    """As int64 if all are ints, and else as float64; but None unless that loses nothing."""
    column = simplest(column)
    if isinstance(column, Numbers | NumPyRows):
        array = column.array
        if array.ndim > 1 or array.dtype.kind not in "biuf" or array.itemsize > 8:
            return None
        if array.dtype == np.uint64 and array.max(initial=0) >= 2**63:
            return None
        return array.astype(np.float64 if array.dtype.kind == "f" else np.int64, copy=False)
    if isinstance(column, Objects) and column.types and column.types <= {int, float, bool}:
        most = _EXACT if float in column.types else 2**63
        if int not in column.types or all(abs(e) < most for e in column if type(e) is int):
            return np.array(column.values, np.float64 if float in column.types else np.int64)
    if isinstance(column, Mixed):
        parts = [as_reals(part) for part in column.parts if len(part)]
        if all(part is not None and fits_floats(part) for part in parts):
            has_floats = any(part is not None and part.dtype.kind == "f" for part in parts)
            return column.by_part(as_reals, np.float64 if has_floats else np.int64)
    return None


def fits_floats(reals: NDArray[Any]) -> bool:
    return reals.dtype.kind == "f" or -_EXACT < reals.min() <= reals.max() < _EXACT
