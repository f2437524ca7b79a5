"""Several functions of a stage as one loop. All this is compiled along with them.

A link takes a record, and calls `give` with each record that comes out at the far end.
"""

from __future__ import annotations

from typing import Any

from dryas.compiler.drivers import each_row, frozen, record_at
from dryas.compiler.library.lists import Listed
from dryas.compiler.library.tables import Table
from dryas.compiler.lowering.primitives import each, give_up, unsupported
from dryas.compiler.readers import RowNumbers
from dryas.compiler.registry import bounded, collected


def mapped(function: Any, onward: Any, record: Any, give: Any) -> None:
    onward(function(record), give)


def filtered(test: Any, onward: Any, record: Any, give: Any) -> None:
    if test(record):
        onward(record, give)


def flattened(function: Any, onward: Any, record: Any, give: Any) -> None:
    for item in function(record):
        onward(item, give)


def given(record: Any, give: Any) -> None:
    give(record)


def given_frozen(record: Any, give: Any) -> None:
    """After a `flat_map`, whose later items might change it."""
    give(frozen(record))


def at_most_one(links: Any, record: Any) -> Any:
    """None, or a tuple of the one record that comes out."""
    box = _Box()
    links(record, box.put)
    return box.content


def any_number(links: Any, record: Any) -> Any:
    items: list[Any] = []
    links(record, items.append)
    return items


def passes(links: Any, record: Any) -> bool:
    return at_most_one(links, record) is not None


class _Box:
    def __init__(self) -> None:
        self.content: Any = None

    def put(self, record: Any) -> None:
        self.content = (record,)


def grouped_rows(grouping: Any, results: Any, fallen: int, reader: Any, spans: Any) -> None:
    """A row is a span of the records, and its result has (key, count, states) for each group."""
    each_row(lambda at: _groups(grouping, reader, *spans.read(at)), results, fallen, RowNumbers())


@collected
def _groups(grouping: Any, reader: Any, row: int, stop: int) -> Any:
    links, key_of, measures, starts, adds = grouping
    table = Table()

    def take(record: Any) -> None:
        key, values = key_of(record), each(lambda measure: measure(record), measures)
        entry, slot, hashed = table.find(key)
        if entry >= 0:
            count, states = table.entry_values[entry]
            table.entry_values[entry] = _next(count), each(_call, adds, states, values)
        elif key != key:
            give_up("a key is NaN")
        else:
            table.add_entry(key, (1, each(_call, starts, values)), slot, hashed)

    while row < stop:
        links(record_at(reader, row), take)
        row = _next(row)
    return Listed((table.entry_keys[at], table.entry_values[at]) for at in range(table.used))


def _call(function: Any, *arguments: Any) -> Any:
    return function(*arguments)


@bounded
def _next(count: int) -> int:
    return count + 1


# The parts of the folds. Each has a measure of a record, a start from that, and a way to add it.


def itself(value: Any) -> Any:
    return value


def ranked(value_of: Any, rank_of: Any, record: Any) -> Any:
    return (value := value_of(record)), rank_of(value)


def least(best: Any, other: Any) -> Any:
    return other if other[1] < best[1] or _is_the_first_nan(best[1], other[1]) else best


def greatest(best: Any, other: Any) -> Any:
    return other if other[1] > best[1] or _is_the_first_nan(best[1], other[1]) else best


def _is_the_first_nan(best: Any, rank: Any) -> Any:
    return rank != rank and best == best


def earlier(first: Any, _: Any) -> Any:
    return first


def begun(zero: Any, add: Any, record: Any) -> Any:
    return add(zero(), record)


def sum_of(value: Any) -> Any:
    """The exact total is that of a whole part and two floats. A flag tells if any float came."""
    if isinstance(value, float):
        return plus((0, 0.0, 0.0, True), value)
    return _whole(value), 0.0, 0.0, False


def plus(total: Any, value: Any) -> Any:
    whole, high, low, has_floats = total
    if not isinstance(value, float):
        return whole + _whole(value), high, low, has_floats
    high, error = _with_error(high, float(value))
    low, error = _with_error(low, error)
    if error != 0.0:
        give_up("a sum is not finite, or needs more than two floats")
    return whole, high, low, True


def _whole(value: Any) -> Any:
    if not isinstance(value, int):
        unsupported("it adds up what is not a number")
    return int(value)


def _with_error(a: float, b: float) -> tuple[float, float]:
    """Their sum, and exactly what that lost in rounding: Knuth's TwoSum."""
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)
