"""The exact sum of numbers or arrays, rounded once, so that no order or split changes a bit."""

import math
from collections.abc import Iterable
from contextlib import nullcontext
from decimal import Decimal, getcontext, localcontext
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dryas.operators.aggregate.stacks import Stack
from dryas.system.workload import workload

SKIP_NONE = "give skip_none=True to leave None out"

_VALUES_AT_A_TIME = 4096  # Python numbers, whose types are then checked in one sweep
_DIGITS = 2000  # of a sum of decimals, until it is rounded once


class ExactSum:
    """`result` is an int for ints, a float once there is a float, and an array for arrays."""

    def __init__(self) -> None:
        self.count = 0
        self._integer = 0
        self._real = Stack()
        self._imaginary: Stack | None = None
        self._inexact = False  # a float has been added
        self._others: Any = None  # Decimal, Fraction, timedelta: these add by their own rules

    @property
    def nbytes(self) -> int:
        return self._real.nbytes + (self._imaginary.nbytes if self._imaginary else 0)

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
        if rows.dtype.kind not in "biufc" or rows.real.itemsize > 8 or _has_own_rules(rows):
            for row in rows:
                self._add_other(row)
            return
        rows = np.asarray(rows)
        self._inexact |= rows.dtype.kind in "fc"
        self._real.push(rows.real)
        if rows.dtype.kind == "c":
            self._imaginary = self._imaginary or Stack()
            self._imaginary.push(rows.imag)

    def merge(self, other: "ExactSum") -> Self:
        self.count += other.count
        self._integer += other._integer
        self._inexact |= other._inexact
        self._real.merge(other._real)
        if other._imaginary is not None:
            self._imaginary = self._imaginary or Stack()
            self._imaginary.merge(other._imaginary)
        if other._others is not None:
            self._add_other(other._others)
        return self

    def compact(self) -> None:
        """Shrink the state, before it travels."""
        for stack in filter(None, (self._real, self._imaginary)):
            stack.compact()

    def result(self) -> Any:
        total = self._of_numbers()
        if self._others is None:
            return total
        has_numbers = self._integer or self._real.shape is not None
        if type(self._others) is Decimal and not has_numbers:
            return getcontext().create_decimal(self._others)
        return self._others + total if has_numbers else self._others

    def _of_numbers(self) -> Any:
        if (shape := self._real.shape) is None:
            return self._integer
        if self._inexact:
            totals = np.empty(math.prod(shape), complex if self._imaginary else float)
            self._real.round_into(totals.real, self._integer)
            if self._imaginary:
                self._imaginary.round_into(totals.imag, 0)
        else:
            totals = self._real.as_integers(self._integer)
        return totals.reshape(shape) if shape else totals.item()

    def _add_other(self, value: Any) -> None:
        if value is None or isinstance(value, str | bytes | list | tuple | dict | set):
            kind = type(value).__name__ + f"; {SKIP_NONE}" * (value is None)
            raise TypeError(f"sum and mean take numbers or arrays, not {kind}")
        if type(value).__name__ not in ("Decimal", "Fraction", "timedelta"):
            workload.get().on_order()
        with localcontext(prec=_DIGITS) if type(value) is Decimal else nullcontext():
            self._others = value if self._others is None else self._others + value


def _has_own_rules(rows: NDArray[Any]) -> bool:
    """Such an array has more than its numbers: a mask, say, or a unit."""
    if (cls := type(rows)) is np.ndarray:
        return False
    return np.ma.isMaskedArray(rows) or cls.__array_ufunc__ is not np.ndarray.__array_ufunc__
