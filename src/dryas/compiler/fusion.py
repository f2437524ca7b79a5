"""Several functions of a stage as one loop. All this is compiled along with them.

A link takes a record, and calls `give` with each record that comes out at the far end.
"""

from __future__ import annotations

from typing import Any

from dryas.compiler.drivers import each_row, frozen, record_at
from dryas.compiler.library.lists import Listed
from dryas.compiler.library.tables import Table
from dryas.compiler.lowering.primitives import each, give_up
from dryas.compiler.readers import RowNumbers
from dryas.compiler.registry import bounded, collected

_BLOCK = 512  # rows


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
    test, links, key_of, measures, starts, adds = grouping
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

    if test is None:
        while row < stop:
            links(record_at(reader, row), take)
            row = _next(row)
    else:
        rows = [0] * _BLOCK
        for start in range(row, stop, _BLOCK):
            for at in range(_passing(test, reader, start, min(start + _BLOCK, stop), rows)):
                links(record_at(reader, rows[at]), take)
    return Listed((table.entry_keys[at], table.entry_values[at]) for at in range(table.used))


def _passing(test: Any, reader: Any, row: int, stop: int, rows: list[int]) -> int:
    """Lists the rows that pass, and counts them, with no jump that the processor could misguess."""
    count = 0
    while row < stop:
        rows[count] = row
        count, row = _next(count, int(bool(test(record_at(reader, row))))), _next(row)
    return count


def _call(function: Any, *arguments: Any) -> Any:
    return function(*arguments)


@bounded
def _next(count: int, step: int = 1) -> int:
    return count + step
