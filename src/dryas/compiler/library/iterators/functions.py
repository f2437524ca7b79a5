"""`functools.reduce` and `partial`, the getters of `operator`, and `zip(*rows)`."""

from __future__ import annotations

import functools
import operator
from typing import Any

from dryas.compiler.library.iteration import ABSENT
from dryas.compiler.library.lists import List, new_list
from dryas.compiler.library.maths.sums import reduced
from dryas.compiler.library.tuples import LongTuple, Unpacked, positions
from dryas.compiler.lowering.calls import spreads
from dryas.compiler.lowering.primitives import each, unsupported
from dryas.compiler.lowering.records import count_of, is_struct, joined
from dryas.compiler.registry import Immutable, implements, stands_for

_PLACEHOLDER = getattr(functools, "Placeholder", ABSENT)


@implements(functools.reduce)
def reduce(function: Any, iterable: Any, total: Any = ABSENT, /) -> Any:
    if total is not ABSENT:
        return reduced(function, total, iterable)
    if (total := next(items := iter(iterable), ABSENT)) is ABSENT:
        raise TypeError
    return reduced(function, total, items)


@stands_for(functools.partial)
class Partial(Immutable):
    __by_item__ = True
    function: Any
    given: Any
    named: Any

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        return self.function(*joined(self.given, arguments), **self.named, **named)


@implements(functools.partial)
def partial(function: Any, /, *arguments: Any, **named: Any) -> Partial:
    each(_require_a_value, arguments)
    return Partial(function, arguments, named)


def _require_a_value(argument: Any) -> None:
    if argument is _PLACEHOLDER:
        unsupported("it has a placeholder")


@stands_for(operator.itemgetter)
class ItemGetter(Immutable):
    """One whose keys are constants is made while compiling."""

    keys: Any

    def __call__(self, record: Any, /) -> Any:
        items = each(lambda key: record[key], self.keys)
        return items[0] if count_of(items) == 1 else items


@implements(operator.itemgetter)
def item_getter(key: Any, /, *others: Any) -> ItemGetter:
    return ItemGetter(joined((key,), others))


@spreads(min)
def _least(items: Any) -> Any:
    return min(listed if len(listed := list(items)) != 1 else unsupported("it has one argument"))


@spreads(max)
def _greatest(items: Any) -> Any:
    return max(listed if len(listed := list(items)) != 1 else unsupported("it has one argument"))


@spreads(zip)
def _transposed(rows: Any) -> Any:
    listed: Any = rows if isinstance(rows, List) else list(rows)
    if not listed.length:
        return _Columns((), 0)
    if isinstance(row := listed.at(0), tuple) and is_struct(row):
        return _columns_of(listed, count_of(row))
    return _by_turns(new_list(map(iter, listed)))


def _columns_of(rows: List, count: int) -> Any:
    """Each keeps its own type."""
    columns = each(lambda _: List(rows.length), positions(count))
    for row in rows:
        if not (isinstance(row, tuple) and is_struct(row) and count_of(row) == count):
            unsupported("its rows are not all alike")
        each(List.push, columns, row)
    return _Columns(each(LongTuple, columns), count)


@stands_for(zip)
class _Columns(Unpacked):
    def __init__(self, columns: Any, count: int) -> None:
        self.values, self.left = columns, count

    def __next__(self) -> Any:
        if not self.left:
            raise StopIteration
        self.left -= 1
        return self.values[~self.left]


def _by_turns(iterators: List) -> Any:
    while True:
        column = List(iterators.length)
        for items in iterators:
            if (item := next(items, ABSENT)) is ABSENT:
                return
            column.push(item)
        yield LongTuple(column)
