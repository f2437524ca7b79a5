"""`random.Random(seed)`, draw for draw.

Only a generator that the function itself makes compiles. One that records share, as the module's
own functions do, has a state that Python must see change.
"""

from __future__ import annotations

import math
import random
from bisect import bisect
from collections.abc import Sequence
from typing import Any

from dryas.compiler.library.lists import List
from dryas.compiler.library.maths.twister import BATCH, END, refill, sow_int, sow_text
from dryas.compiler.library.numbers import is_finite, leading_zeros, truncated, usually
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import give_up, unsupported
from dryas.compiler.lowering.traps import BAD_ARGUMENTS, OVERFLOW
from dryas.compiler.registry import bounded, implements, outlined, stands_for

# These are plain Python, and compile as they stand. So they follow each version by themselves.
_BORROWED = """choice shuffle uniform triangular gauss normalvariate lognormvariate expovariate
vonmisesvariate gammavariate betavariate paretovariate weibullvariate binomialvariate""".split()


@implements(random.Random)
@stands_for(random.Random)
class Random:
    __public__ = ("gauss_next",)

    def __init__(self, x: Any = None) -> None:
        self.words = allocate("u4", END)
        self.seed(x)

    def seed(self, a: Any = None) -> None:
        if type(a) is int or type(a) is bool:
            sow_int(self.words, a)
        elif type(a) is str or type(a) is bytes:
            text: Any = a
            sow_text(self.words, text.data, text.size)
        else:
            unsupported("its seed is neither an int nor text")
        self.at, self.gauss_next = END, None

    @bounded
    def take(self, count: int) -> Any:
        """A pointer to the next word or two."""
        at = self.at
        if not usually(at <= END - count):
            refill(self.words)
            at -= BATCH
        self.at = at + count
        return self.words + at

    @bounded
    def random(self) -> float:
        words = self.take(2)
        return float(words[0] >> 5 << 26 | words[1] >> 6) * 2.0**-53

    def getrandbits(self, k: int, /) -> int:
        if k < 0:
            raise ValueError
        if k > 64 or (drawn := self.bits(k) if k else 0) < 0:
            give_up(OVERFLOW)
        return drawn

    @bounded
    def bits(self, count: int) -> Any:
        """From 1 to 64 of them."""
        if usually(count <= 32):
            return self.take(1)[0] >> 32 - count
        words = self.take(2)
        return words[0] | words[1] >> 64 - count << 32

    @bounded
    def _randbelow(self, n: int) -> Any:
        if n <= 0:
            give_up("there is nothing to choose from")
        count = 64 - leading_zeros(n)
        while True:
            if (drawn := self.bits(count)) < n:
                return drawn

    def randrange(self, start: int, stop: int | None = None, step: Any = NotImplemented) -> Any:
        if step is NotImplemented:
            return self.between(0, start) if stop is None else self.between(start, stop)
        if stop is None or type(step) is not int:
            unsupported(BAD_ARGUMENTS)
        return start + step * self.between(0, len(range(start, stop, step)))

    def randint(self, a: int, b: int) -> Any:
        return self.between(a, b + 1)

    def between(self, start: int, stop: int) -> Any:
        if stop <= start:
            raise ValueError
        return start + self._randbelow(stop - start)

    def choices(
        self, population: Any, weights: Any = None, *, cum_weights: Any = None, k: int = 1
    ) -> List:
        count, chosen = len(population), List(max(k, 0))
        if weights is None and cum_weights is None:
            while chosen.length < k:
                chosen.push(population[truncated(self.random() * count)])
            return chosen
        if weights is not None and cum_weights is not None:
            raise TypeError
        bounds = _running_totals(weights) if cum_weights is None else cum_weights
        if len(bounds) != count:
            raise ValueError
        if (total := bounds[-1] + 0.0) <= 0.0 or not is_finite(total):
            raise ValueError
        while chosen.length < k:
            chosen.push(population[bisect(bounds, self.random() * total, 0, count - 1)])
        return chosen

    def sample(self, population: Any, k: int) -> List:
        if not isinstance(population, Sequence):
            raise TypeError
        if not 0 <= k <= (count := len(population)):
            raise ValueError
        chosen, is_dense = List(k), count <= _most_to_copy(k)
        places = _first_numbers(count) if is_dense else _empty_table(k)
        while chosen.length < k:
            at = self._randbelow(left := count - chosen.length if is_dense else count)
            if is_dense:
                places[at], at = places[left - 1], places[at]
            elif not _is_new(places, k, at):
                continue
            chosen.push(population[at])
        return chosen


for _name in filter(vars(random.Random).__contains__, _BORROWED):
    setattr(Random, _name, vars(random.Random)[_name])


def _running_totals(weights: Any) -> List:
    totals = List(0)
    for weight in weights:
        totals.append(totals.at(totals.length - 1) + weight if totals.length else weight)
    return totals


def _most_to_copy(count: int) -> int:
    """Python strikes items out of a copy of so many. From more, it draws until one is new."""
    return 21 + (1 << 2 * math.ceil(math.log(3 * count, 4)) if count > 5 else 0)


@outlined
@bounded
def _first_numbers(count: int) -> Any:
    numbers = allocate("i8", count)
    while count:
        count -= 1
        numbers[count] = count
    return numbers


@bounded
def _table_size(count: int) -> int:
    return 2 << 64 - leading_zeros(count)


@outlined
@bounded
def _empty_table(count: int) -> Any:
    """For so many random numbers, which need no hashing."""
    table = allocate("i8", at := _table_size(count))
    while at:
        at -= 1
        table[at] = -1
    return table


@bounded
def _is_new(table: Any, count: int, number: int) -> bool:
    at, mask = number, _table_size(count) - 1
    while (found := table[at & mask]) >= 0 and found != number:
        at += 1
    table[at & mask] = number
    return bool(found < 0)
