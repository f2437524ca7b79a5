"""The loops over a batch's records. They are compiled along with the user's function."""

from __future__ import annotations

from itertools import chain
from typing import Any

import numpy as np

from dryas.compiler.ir import Method
from dryas.compiler.library.lists import List, Listed
from dryas.compiler.library.service import put
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.memory import empty_the_arena, freeze, set_state, state
from dryas.compiler.lowering.operators import has_method
from dryas.compiler.lowering.primitives import give_up
from dryas.compiler.lowering.routines import attempt
from dryas.compiler.registry import intrinsic, stands_for
from dryas.compiler.state import State
from dryas.compiler.types import Value
from dryas.compiler.writers import write, write_total


def map_rows(function: Any, results: Any, fallen: int, reader: Any) -> None:
    each_row(function, results, fallen, reader)


def filter_rows(function: Any, results: Any, fallen: int, reader: Any) -> None:
    each_row(lambda record: bool(function(record)), results, fallen, reader)


def flat_map_rows(function: Any, results: Any, fallen: int, reader: Any) -> None:
    each_row(lambda record: _listed(function(record)), results, fallen, reader)


def partition_rows(function: Any, results: Any, fallen: int, reader: Any) -> None:
    """A row has the list of a partition's records, and then that of each side query."""

    def items_for(lists: Any) -> Any:
        items = function(_OnePass(lists[0]), *lists[1:])
        if isinstance(items, (str, bytes, np.ndarray)):
            raise TypeError
        return items

    flat_map_rows(items_for, results, fallen, reader)


def fold_rows(function: Any, results: Any, fallen: int, reader: Any, start: Any) -> None:
    """A trap ends it, since the total may by then have been changed."""
    row, total = state(State.ROW), start.read(0)
    half = state(State.LIMIT) - (state(State.LIMIT) - state(State.BOTTOM)) // 2
    while row < state(State.STOP) and state(State.TOP) < half:
        total = function(total, record_at(reader, row))
        row += 1
        set_state(State.ROW, row)
    write_total(results, total)


def fold_rows_by_key(function: Any, results: Any, fallen: int, reader: Any, start: Any) -> None:
    """It starts from a list of totals, and each record comes with the place of its own."""

    def add(totals: Any, pair: Any) -> Any:
        place, record = pair
        totals[place] = function(totals[place], record)
        return totals

    fold_rows(add, results, fallen, reader, start)


@stands_for(chain)
class _OnePass:
    def __init__(self, records: Any) -> None:
        self.records, self.is_spent = iter(records), False

    def __next__(self) -> Any:
        if self.is_spent:
            give_up("it reads past the end of its records")  # Python warns of a second pass
        self.is_spent = True
        record = next(self.records)
        self.is_spent = False
        return record


def each_row(function: Any, results: Any, fallen: int, reader: Any) -> None:
    row = state(State.ROW)
    while row < state(State.STOP):
        empty_the_arena()
        trap, result = attempt(_result, function, reader, row)
        if trap:
            put(fallen, "i8", row)
            put(fallen, "i8", trap)
        else:
            write(results, result)
        row += 1
        set_state(State.ROW, row)


def _result(function: Any, reader: Any, row: int) -> Any:
    return function(record_at(reader, row))


def record_at(reader: Any, row: int) -> Any:
    record = _read_only(reader, row)
    set_state(State.WRITABLE, state(State.TOP))
    return record


def _listed(items: Any) -> Listed:
    """All of them first, so that a trap finds nothing half written."""
    if isinstance(items, List):
        return Listed(items)
    return Listed(list(map(frozen, items) if has_method(items, "__next__") else items))


def frozen(item: Any) -> Any:
    """Python's reader would see it before the generator went on, and perhaps changed it."""
    if freeze(item):
        set_state(State.WRITABLE, state(State.TOP))
    return item


@intrinsic()
def _read_only(b: Builder, reader: Value, row: Value) -> Value:
    with b.changed(origin="record"):
        return b.apply(Method("read"), reader, row)
