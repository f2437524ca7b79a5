"""`sum` and `math.prod`.

CPython's `sum` goes through stages, and never back: ints, floats, complex numbers (from 3.14), and
then anything. From 3.12 on, the middle stages carry their rounding errors along, to add at the end.
"""

from __future__ import annotations

import math
import operator
import sys
from typing import Any

from dryas.compiler.library.maths.errors import error_of_sum
from dryas.compiler.library.numbers import is_finite
from dryas.compiler.lowering.primitives import accumulated, select
from dryas.compiler.lowering.records import is_struct, values_of
from dryas.compiler.registry import Immutable, implements

_COMPENSATES = sys.version_info >= (3, 12)
_COMPENSATES_ALL = sys.version_info >= (3, 14)  # ints among floats, and complex numbers
_FLOATS = object()


class _Reals(Immutable):
    """The first two stages as one type, so that a loop over floats has nothing to test."""

    stage: Any  # None while there are only ints, and then `_FLOATS`
    whole: int
    real: float  # at either stage
    error: float

    def plus(self, item: Any) -> Any:
        if type(item) is float:
            error = error_of_sum(self.real, item) if _COMPENSATES else 0.0
            error = self.error + select(self.stage is None, 0.0, error)
            return _Reals(_FLOATS, 0, self.real + item, error)
        if type(item) is not int and type(item) is not bool:
            total = self.result() + item
            has_left_floats = type(total) is float and self.stage is not None
            return _Anything(total) if has_left_floats else _later_stage(total)
        if self.stage is None:
            return _Reals(None, self.whole + item, float(self.whole + item), 0.0)
        error = self.error + error_of_sum(self.real, item) if _COMPENSATES_ALL else self.error
        return _Reals(_FLOATS, 0, self.real + item, error)

    def result(self) -> Any:
        return self.whole if self.stage is None else _corrected(self.real, self.error)


class _Complexes(Immutable):
    real: float
    real_error: float
    imag: float
    imag_error: float

    def plus(self, item: Any) -> Any:
        imag, imag_error = self.imag, self.imag_error
        if type(item) is complex:
            imag, imag_error = imag + item.imag, imag_error + error_of_sum(imag, item.imag)
        elif not isinstance(item, (int, float)):
            return _Anything(self.result() + item)
        real = item.real if type(item) is complex else float(item)
        real_error = self.real_error + error_of_sum(self.real, real)
        return _Complexes(self.real + real, real_error, imag, imag_error)

    def result(self) -> Any:
        return complex(
            _corrected(self.real, self.real_error), _corrected(self.imag, self.imag_error)
        )


class _Anything(Immutable):
    total: Any

    def plus(self, item: Any) -> Any:
        return _Anything(self.total + item)

    def result(self) -> Any:
        return self.total


@implements(sum)
def sum_of(iterable: Any, /, start: Any = 0) -> Any:
    if isinstance(start, (str, bytes)):
        raise TypeError
    running = _Reals(None, start, float(start), 0.0) if type(start) is int else _later_stage(start)
    return reduced(_plus, running, iterable).result()


def _plus(running: Any, item: Any) -> Any:
    return running.plus(item)


def _later_stage(total: Any) -> Any:
    if type(total) is float:
        return _Reals(_FLOATS, 0, total, 0.0)
    if _COMPENSATES_ALL and type(total) is complex:
        return _Complexes(total.real, 0.0, total.imag, 0.0)
    return _Anything(total)


def _corrected(total: float, error: float) -> float:
    return (
        select((error != 0.0) & is_finite(error), total + error, total) if _COMPENSATES else total
    )


@implements(math.prod)
def product_of(iterable: Any, /, *, start: Any = 1) -> Any:
    return reduced(operator.mul, start, iterable)


def reduced(step: Any, total: Any, items: Any) -> Any:
    """Unrolled for a tuple in registers, so that each item keeps its own type."""
    if is_struct(items) and type(items) is tuple:
        return accumulated(step, total, values_of(items))
    for item in items:
        total = step(total, item)
    return total
