"""The exact sum of numbers or arrays, rounded once, so that no order or split changes a bit.

Floats are not added as they come. They are kept as *terms*, a short stack of floats with the same
exact total, and the error-free extraction of Rump, Ogita and Oishi keeps that stack short.
`distil` is that extraction and `round_once` the rounding, here and for the sums of `grouped_sum`.
"""

import math
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from decimal import Decimal, getcontext, localcontext
from fractions import Fraction
from itertools import islice
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dryas.system.workload import workload

Terms: TypeAlias = NDArray[np.float64]  # (terms, *the shape of a record)

_CHUNK = 1 << 15  # elements worked on at a time, which stay in the cache
_VALUES_AT_A_TIME = 4096  # Python numbers, whose types are then checked in one sweep
_FEWEST_ROWS = 16  # distilling leaves a few terms, so fewer than this gain nothing
_DIGITS = 2000  # of a sum of decimals, until it is rounded once
_HUGE = 2.0**960  # from here on, extraction could overflow


class ExactSum:
    """`result` is an int for ints, a float once there is a float, and an array for arrays."""

    def __init__(self) -> None:
        self.count = 0
        self._integer = 0
        self._real = _Stack()
        self._imaginary: _Stack | None = None
        self._inexact = False  # a float has been added
        self._others: Any = None  # Decimal, Fraction, timedelta: these add by their own rules

    def add_values(self, values: Iterable[Any]) -> None:
        rest = iter(values)
        for first in rest:
            if isinstance(first, np.ndarray):  # it may be large, so hold one at a time
                self.add_rows(first[np.newaxis])
                continue
            chunk = [first, *islice(rest, _VALUES_AT_A_TIME)]
            kinds = dict.fromkeys(map(type, chunk))
            for kind in kinds:
                alike = chunk if len(kinds) == 1 else [v for v in chunk if type(v) is kind]
                self._add_alike(kind, alike)

    def _add_alike(self, kind: type, values: list[Any]) -> None:
        if issubclass(kind, int):
            self._integer += sum(values)
            self.count += len(values)
        elif issubclass(kind, float | complex | np.generic):
            self.add_rows(np.array(values))
        elif issubclass(kind, np.ndarray):
            self.add_values(values)
        else:
            self.count += len(values)
            if kind is Decimal:
                with localcontext(prec=_DIGITS):
                    values = [sum(values[1:], values[0])]
            for value in values:
                self._add_other(value)

    def add_python_numbers(self, values: NDArray[Any]) -> None:
        """An array that stands for Python's own bools, ints or floats."""
        if values.dtype.kind == "f":
            self.add_rows(values)
            return
        self.count += len(values)
        wide = values.astype(np.int64, copy=False)
        self._integer += (int((wide >> 32).sum()) << 32) + int((wide & 0xFFFFFFFF).sum())

    def add_rows(self, rows: NDArray[Any]) -> None:
        """Add each `rows[i]`."""
        if not len(rows):
            return
        self.count += len(rows)
        if rows.dtype.kind not in "biufc" or rows.real.itemsize > 8 or np.ma.isMaskedArray(rows):
            for row in rows:
                self._add_other(row)
            return
        self._inexact |= rows.dtype.kind in "fc"
        step = max(_FEWEST_ROWS, _CHUNK // max(1, rows[0].size))
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            if chunk.dtype.kind == "c":
                self._imaginary = self._imaginary or _Stack()
                self._imaginary.push(chunk.imag)
            self._real.push(chunk.real)

    def merge(self, other: "ExactSum") -> Self:
        self.count += other.count
        self._integer += other._integer
        self._inexact |= other._inexact
        self._real.merge(other._real)
        if other._imaginary is not None:
            self._imaginary = self._imaginary or _Stack()
            self._imaginary.merge(other._imaginary)
        if other._others is not None:
            self._add_other(other._others)
        return self

    def compact(self) -> None:
        """Shrink the state, before it travels."""
        for stack in filter(None, (self._real, self._imaginary)):
            stack.distil()

    def result(self) -> Any:
        total: Any = self._integer
        if self._inexact:
            total = self._real.rounded(self._integer)
            if self._imaginary is not None:
                total = total.astype(complex)
                total.imag = self._imaginary.rounded(0)
        elif self._real.shape is not None:
            total = self._real.as_integers(self._integer)
        if isinstance(total, np.ndarray) and total.ndim == 0:
            total = total.item()
        if self._others is None:
            return total
        has_numbers = self._integer or self._real.shape is not None
        if type(self._others) is Decimal and not has_numbers:
            return getcontext().create_decimal(self._others)
        return self._others + total if has_numbers else self._others

    def _add_other(self, value: Any) -> None:
        if value is None or isinstance(value, str | bytes | list | tuple | dict | set):
            raise TypeError(f"sum and mean take numbers or arrays, not {type(value).__name__}")
        if type(value).__name__ not in ("Decimal", "Fraction", "timedelta"):
            workload.get().on_order()
        with localcontext(prec=_DIGITS) if type(value) is Decimal else nullcontext():
            self._others = value if self._others is None else self._others + value


class _Stack:
    """Terms whose exact sum, element by element, is the total so far."""

    def __init__(self) -> None:
        self.shape: tuple[int, ...] | None = None
        self._terms: list[Terms] = []
        self._fresh_rows = 0

    def push(self, rows: NDArray[Any]) -> None:
        if self.shape not in (None, rows.shape[1:]):
            raise ValueError(f"cannot add records of shapes {self.shape} and {rows.shape[1:]}")
        self.shape = rows.shape[1:]
        if rows.dtype.kind in "iu" and rows.itemsize == 8:  # each half fits a float exactly
            self._terms.append((rows >> 32) * 2.0**32)
            rows = rows & 0xFFFFFFFF
        self._terms.append(rows.astype(np.float64))
        self._fresh_rows += len(rows)
        if self._fresh_rows >= max(_FEWEST_ROWS, min(1024, _CHUNK // max(1, rows[0].size))):
            self.distil()

    def merge(self, other: "_Stack") -> None:
        for terms in other._terms:
            self.push(terms)

    def distil(self) -> None:
        if self._fresh_rows > 2:
            rows = np.concatenate(self._terms)
            try:
                self._terms = [distil(rows, np.add.reduce)]
            except OverflowError:  # so huge values stay as they are
                huge = np.isfinite(rows) & (np.abs(rows) >= _HUGE)
                kept = np.where(huge, rows, 0)[huge.reshape(len(rows), -1).any(axis=1)]
                self._terms = [distil(np.where(huge, 0, rows), np.add.reduce), kept]
            self._fresh_rows = 0

    def rounded(self, integer: int) -> Terms:
        return np.array(round_once(self._columns(), integer)).reshape(self.shape or ())

    def as_integers(self, integer: int) -> NDArray[Any]:
        totals = [sum(map(int, column), integer) for column in self._columns()]
        fits = all(-(2**63) <= total < 2**63 for total in totals)
        return np.array(totals, np.int64 if fits else object).reshape(self.shape or ())

    def _columns(self) -> list[list[float]]:
        self.distil()
        terms = np.concatenate(self._terms)
        columns: list[list[float]] = terms.reshape(len(terms), terms[0].size).T.tolist()
        return columns


def distil(
    rest: Terms,
    add_up: Callable[[Terms], Any],
    shortcut: Callable[[Terms, float, int], Any] | None = None,
) -> Terms:
    """A few terms for the sums that `add_up` would make of these many, if it did not round.

    `shortcut(rest, anchor, headroom)` gives all the terms that are still to come, or else none.
    Raises `OverflowError` if a value is finite and huge.
    """
    terms, headroom = [], (len(rest) + 2).bit_length()
    ldexp: Any = math.ldexp if rest.ndim == 1 else np.ldexp  # NumPy's is slow on one number
    largest, exponents = _sizes(rest)
    if not math.isfinite(largest):
        finite = np.isfinite(rest)
        with np.errstate(invalid="ignore"):  # inf − inf is NaN, as intended
            terms.append(add_up(np.where(finite, 0, rest)))
        largest, exponents = _sizes(rest := np.where(finite, rest, 0))
    if largest >= _HUGE:
        raise OverflowError
    while largest or not terms:
        # Adding and removing a power of two rounds every term to one grid, on which sums are exact.
        anchor = ldexp(1.0, exponents + headroom)
        if shortcut and len(last := shortcut(rest, anchor, headroom)):
            return np.array([*terms, *last])
        leading = rest + anchor
        leading -= anchor
        terms.append(add_up(leading))
        largest, exponents = _sizes(rest := np.subtract(rest, leading, out=leading))
    return np.array(terms)


def _sizes(rows: Terms) -> tuple[float, Any]:
    """The largest magnitude of all, and the binary exponent of the largest in each column."""
    if rows.ndim == 1:
        return (largest := max(rows.max(), -rows.min())), math.frexp(largest)[1]
    by_column = np.abs(rows).max(axis=0)
    return by_column.max(initial=0), np.frexp(by_column)[1]


def round_once(sums: list[list[float]], integer: int = 0) -> list[float]:
    """The float that is nearest to the exact total of each list of terms and the integer."""
    if not integer:
        try:
            return list(map(math.fsum, sums))
        except (OverflowError, ValueError):  # on the way to a total that may well be finite
            pass
    return [_by_fractions(terms, integer) for terms in sums]


def _by_fractions(terms: list[float], integer: int) -> float:
    if special := [term for term in terms if not math.isfinite(term)]:
        return sum(special)
    total = sum(map(Fraction, terms), Fraction(integer))
    try:
        return float(total)
    except OverflowError:
        return math.inf if total > 0 else -math.inf
