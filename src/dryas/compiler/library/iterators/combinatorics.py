"""Products, permutations and combinations. Each steps a few indices, and picks the items at them.

A tuple whose length is a constant in the code lives in registers.
"""

from __future__ import annotations

import itertools
from typing import Any

from dryas.compiler.library.lists import List, new_list
from dryas.compiler.library.tuples import LongTuple, positions
from dryas.compiler.lowering.calls import spreads
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import accumulated, each, is_known
from dryas.compiler.lowering.records import count_of, is_struct, joined, repeated
from dryas.compiler.registry import bounded, implements, stands_for

_WIDEST = 8


class _Choices:
    """`pools` has a list for each place of a tuple. `step` says whether there is another."""

    step: Any

    def __init__(self, pools: Any, count: int, has_any: bool) -> None:
        self.pools, self.count, self.indices = pools, count, allocate("i8", count)
        self.has_more, self.has_begun = has_any, False

    @bounded
    def __next__(self) -> Any:
        self.has_more = self.has_more and (not self.has_begun or self.step())
        self.has_begun, pools, indices = True, self.pools, self.indices
        if not self.has_more:
            raise StopIteration
        if is_struct(pools):
            return each(_picked, pools, positions(count_of(pools)), _as_many(indices, pools))
        made = List(pools.length)
        while made.length < pools.length:
            made.push(_picked(pools.at(made.length), made.length, indices))
        return LongTuple(made)

    @bounded
    def fill(self, place: int, index: int, rise: int) -> None:
        while place < self.count:
            self.indices[place], place, index = index, place + 1, index + rise


def _picked(pool: Any, place: int, indices: Any) -> Any:
    return pool.at(indices[place])


def _as_many(value: Any, others: Any) -> Any:
    return repeated(value, count_of(others))


def _times(pools: Any, count: int) -> Any:
    if count < 0:
        raise ValueError
    if is_struct(pools) and is_known(count) and count * count_of(pools) <= _WIDEST:
        return accumulated(joined, (), repeated(pools, count))
    return list(pools) * count


@stands_for(itertools.product)
class Product(_Choices):
    def __init__(self, pools: Any) -> None:
        _Choices.__init__(self, pools, len(pools), True)
        self.fill(0, 0, 0)
        self.sizes = new_list(each(len, pools) if is_struct(pools) else map(len, pools))
        self.has_more = 0 not in self.sizes

    @bounded
    def step(self) -> bool:
        place = self.count
        while (place := place - 1) >= 0:
            if (index := self.indices[place] + 1) < self.sizes.at(place):
                self.indices[place] = index
                return True
            self.indices[place] = 0
        return False


@implements(itertools.product)
def product(*iterables: Any, repeat: int = 1) -> Product:
    if not repeat:  # it then takes nothing from them
        return Product(_times(each(lambda _: List(0), iterables), repeat))
    return Product(_times(each(list, iterables), repeat))


@spreads(itertools.product)
def _product_of_all(iterables: Any) -> Product:
    return Product(list(map(list, list(iterables))))


@implements(itertools.combinations)
@stands_for(itertools.combinations)
class Combinations(_Choices):
    rise = 1  # from each index to the least that the next can be

    def __init__(self, iterable: Any, r: int) -> None:
        pools = _times((pool := list(iterable),), r)
        self.last = len(pool) - 1
        _Choices.__init__(self, pools, r, r == 0 or (r - 1) * self.rise <= self.last)
        self.fill(0, 0, self.rise)

    @bounded
    def step(self) -> bool:
        place, highest = self.count, self.last
        while (place := place - 1) >= 0:
            if self.indices[place] < highest:
                self.fill(place, self.indices[place] + 1, self.rise)
                return True
            highest -= self.rise
        return False


@implements(itertools.combinations_with_replacement)
@stands_for(itertools.combinations_with_replacement)
class CombinationsWithReplacement(Combinations):
    rise = 0


@implements(itertools.permutations)
@stands_for(itertools.permutations)
class Permutations(_Choices):
    """The indices that are not in use come after those that are, in rising order."""

    def __init__(self, iterable: Any, r: int | None = None) -> None:
        pool = list(iterable)
        self.chosen = chosen = len(pool) if r is None else r
        _Choices.__init__(self, _times((pool,), chosen), len(pool), chosen <= len(pool))
        self.fill(0, 0, 1)

    @bounded
    def step(self) -> bool:
        indices, last, place = self.indices, self.count - 1, self.chosen
        while (place := place - 1) >= 0:
            index, at = indices[place], place + 1
            if index < indices[last]:
                while indices[at] < index:
                    at += 1
                indices[place], indices[at] = indices[at], index
                return True
            while at <= last:
                indices[at - 1], at = indices[at], at + 1
            indices[last] = index
        return False
