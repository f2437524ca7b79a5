"""Sums with no rounding at all, and `math.fsum`.

Such a sum is held as Shewchuk's partials: floats of rising size whose bits do not overlap. Their
number is in the word before them.
"""

from __future__ import annotations

import math
from typing import Any

from dryas.compiler.library.maths.errors import product_and_error, sum_and_error
from dryas.compiler.library.maths.sums import reduced
from dryas.compiler.library.numbers import magnitude, usually
from dryas.compiler.lowering.primitives import give_up, pointer, scratch
from dryas.compiler.registry import Immutable, bounded, implements, outlined

_MOST_PARTIALS = 127
_HUGE = 2.0**1000


class Running(Immutable):
    """Two floats in registers hold nearly every sum. What they lose goes to the partials."""

    high: float
    low: float
    partials: Any

    def plus(self, x: float) -> Running:
        high, error = sum_and_error(self.high, x)
        low, lost = sum_and_error(self.low, error)
        if not usually((lost == 0.0) & (magnitude(high) < _HUGE)):
            add(self.partials, lost if magnitude(high) < _HUGE else high)
        return Running(high, low, self.partials)

    def settled(self) -> Any:
        add(self.partials, self.low)
        add(self.partials, self.high)
        return self.partials


def no_partials() -> Any:
    """They are on the stack, and last until this call is reached again."""
    words = scratch("i8", _MOST_PARTIALS + 1)
    words[0] = 0
    return pointer("f8", words + 1)


def size_of(partials: Any) -> Any:
    return pointer("i8", partials)[-1]


@implements(math.fsum)
def fsum(numbers: Any, /) -> float:
    running = reduced(Running.plus, Running(0.0, 0.0, no_partials()), numbers)
    if usually(size_of(running.partials) == 0):
        return running.high + running.low
    return rounded(running.settled())


@outlined
@bounded
def add(partials: Any, x: float) -> None:
    at = kept = 0
    count = size_of(partials)
    while at < count:
        x, partials[kept] = sum_and_error(x, partials[at])
        at, kept = at + 1, kept + (partials[kept] != 0.0)
    if kept == _MOST_PARTIALS:
        give_up("its numbers are of too many sizes")
    if not magnitude(x) < _HUGE:
        give_up("a sum is huge, or not finite")
    partials[kept] = x
    pointer("i8", partials)[-1] = kept + (x != 0.0)


@outlined
def add_product(partials: Any, a: float, b: float) -> None:
    product, error = product_and_error(a, b)
    add(partials, error)
    add(partials, product)


@outlined
@bounded
def rounded(partials: Any) -> float:
    at, total, error = size_of(partials), 0.0, 0.0
    while at and error == 0.0:
        at -= 1
        total, error = sum_and_error(total, partials[at])
    # What looked like a tie is none, if the rest pulls the same way as the error.
    if at and (error < 0.0) == (partials[at - 1] < 0.0):
        other = total + 2.0 * error
        return other if other - total == 2.0 * error else total
    return total
