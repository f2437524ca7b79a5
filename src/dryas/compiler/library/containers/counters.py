"""`collections.Counter`."""

from __future__ import annotations

import collections
import operator
from functools import partial
from itertools import chain, repeat, starmap
from typing import Any

from dryas.columns.kinds import Built
from dryas.compiler.library.containers.heaps import largest
from dryas.compiler.library.dicts import Dict, as_pairs, is_mapping
from dryas.compiler.registry import implements, stands_for, travels

_count_of = operator.itemgetter(1)


def _counter_of(pairs: Any) -> Any:
    """It runs as Python, in a third of the constructor's time."""
    dict.update(made := dict.__new__(collections.Counter), pairs)
    return made


@travels(as_pairs, partial(Built, collections.Counter, _counter_of))
@stands_for(collections.Counter)
class Counter(Dict):
    def __getitem__(self, key: Any) -> Any:
        return self.get(key, 0)

    def __delitem__(self, key: Any) -> None:
        self.pop(key, None)

    def update(self, items: Any = None, /, **named: Any) -> None:
        if is_mapping(items):
            is_first = not self.length
            for key, count in items.items():
                self[key] = count if is_first else count + self[key]
        elif items is not None:
            for key in items:
                entry, slot, hashed = self.find(key)
                if entry < 0:
                    self.add_entry(key, 1, slot, hashed)
                else:
                    self.entry_values[entry] = self.entry_values[entry] + 1
        if named:
            self.update(named)

    def subtract(self, items: Any = None, /) -> None:
        if items is not None:
            for key, count in items.items() if is_mapping(items) else zip(items, repeat(1)):
                self[key] = self[key] - count

    def total(self) -> Any:
        return sum(self.values())

    def most_common(self, n: int | None = None) -> Any:
        if n is None:
            return sorted(self.items(), key=_count_of, reverse=True)
        return largest(n, self.items(), key=_count_of)

    def elements(self) -> Any:
        return chain.from_iterable(starmap(repeat, self.items()))

    def copy(self) -> Any:
        (made := Counter()).copy_entries(self)
        return made

    def __add__(self, other: Counter) -> Any:
        return _combined(self, other, operator.add, operator.pos)

    def __sub__(self, other: Counter) -> Any:
        return _combined(self, other, operator.sub, lambda count: 0 - count)

    def __or__(self, other: Counter) -> Any:
        return _combined(self, other, lambda a, b: b if a < b else a, operator.pos)

    def __and__(self, other: Counter) -> Any:
        return _combined(self, other, _lesser, None)

    def __pos__(self) -> Any:
        return _positive(self.items())

    def __neg__(self) -> Any:
        return _positive((key, 0 - count) for key, count in self.items())

    def __iadd__(self, other: Any) -> Any:  # type: ignore[misc]
        for key, count in other.items():
            self[key] += count
        return self.keep_positive()

    def __isub__(self, other: Any) -> Any:  # type: ignore[misc]
        for key, count in other.items():
            self[key] -= count
        return self.keep_positive()

    def __ior__(self, other: Any) -> Any:  # type: ignore[misc]
        for key, count in other.items():
            if count > self[key]:
                self[key] = count
        return self.keep_positive()

    def __iand__(self, other: Any) -> Any:  # type: ignore[misc]
        for key, count in self.items():
            if (limit := other[key]) < count:
                self[key] = limit
        return self.keep_positive()

    def keep_positive(self) -> Any:
        for key in [key for key, count in self.items() if not count > 0]:
            del self[key]
        return self

    def __eq__(self, other: Counter) -> bool:
        return _always(operator.eq, self, other)

    def __le__(self, other: Counter) -> bool:
        return _always(operator.le, self, other)

    def __ge__(self, other: Counter) -> bool:
        return _always(operator.ge, self, other)

    def __lt__(self, other: Counter) -> bool:
        return self <= other and self != other

    def __gt__(self, other: Counter) -> bool:
        return self >= other and self != other

    @staticmethod
    def of_plain(pairs: Any) -> Any:
        (made := Counter()).set_all(pairs)
        return made


def _lesser(a: Any, b: Any) -> Any:
    return a if a < b else b


def _positive(pairs: Any) -> Counter:
    made = Counter()
    for key, count in pairs:
        if count > 0:
            made[key] = count
    return made


def _combined(left: Any, right: Any, combine: Any, alone: Any) -> Counter:
    """`alone` is for a count that only the right one has."""
    made = _positive((key, combine(count, right[key])) for key, count in left.items())
    if alone is not None:
        for key, count in right.items():
            if key not in left and alone(count) > 0:
                made[key] = count if alone is operator.pos else alone(count)
    return made


def _always(holds: Any, left: Any, right: Any) -> bool:
    return all(holds(left[key], right[key]) for key in chain(left, right))


@implements(collections.Counter)
def new_counter(items: Any = None, /, **named: Any) -> Counter:
    (made := Counter()).update(items, **named)
    return made
