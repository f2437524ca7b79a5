"""Lists and records among the values, and lookups in the containers that a function captures."""

import operator
from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from dryas.columns.distinct import distinct, has_nan
from dryas.columns.from_python import lift
from dryas.columns.kinds import Coded, Column, Lists, Numbers, NumPyRows, Objects, Repeated
from dryas.columns.records import Records
from dryas.columns.row import Row
from dryas.compiler.ir import Method, unpack
from dryas.lambdas.operations.by_row import Operation, by_row, require
from dryas.lambdas.tree import immutable

_TABLES = (dict, Counter, list, tuple, set, frozenset, range, str)


def _length(column: Column) -> Column | None:
    if isinstance(column, Records) and (column.shape.is_sequence or column.shape.cls is dict):
        return Repeated(column.width, len(column))
    return Numbers(column.lengths) if isinstance(column, Lists) else None


def _truth(column: Column) -> Column | None:
    if isinstance(column, Records) and column.shape.is_sequence:
        return Repeated(column.width > 0, len(column))
    return Numbers(column.lengths > 0) if isinstance(column, Lists) else None


def _unpack(column: Column, count: Any) -> Column | None:
    if isinstance(column, Records) and column.shape.is_sequence:
        items = column.fields
    elif isinstance(column, Lists):
        require((column.lengths == count.value).all(), "a list has another length")
        items = [column.items.take(column.offsets[:-1] + i) for i in range(count.value)]
    elif isinstance(column, NumPyRows) and column.array.ndim > 1:
        items = list(map(NumPyRows, column.array.swapaxes(0, 1)))
    else:
        return None
    require(len(items) == count.value > 0, "a record has another length")
    return Records.of_tuples(*items)


def _item(container: Column, key: Column) -> Column | None:
    if isinstance(container, Lists) and isinstance(key, Repeated) and key.kind is int:
        index = key.value
        fits = abs(index) < 2**62 and (container.lengths > max(index, ~index)).all()
        require(fits, "a list is too short")
        ends = container.offsets[:-1] if index >= 0 else container.offsets[1:]
        return container.items.take(ends + index)
    return _look_up(operator.getitem, container, key)


def _contains(container: Column, key: Column) -> Column | None:
    if isinstance(container, Records) and container.shape.is_sequence:  # x in [1, 2]
        require(container.shape.cls is not Row, "a row may have to warn")
        items = [each.value for each in container.stored if isinstance(each, Repeated)]
        if len(items) == container.width:
            container = Repeated(items, len(key))
    found = _look_up(operator.contains, container, key)
    if found is not None and not len(found):
        return Numbers(np.zeros(0, bool))
    return found.decoded() if isinstance(found, Coded) else found


def _look_up(function: Any, table: Column, key: Column, *defaults: Column) -> Column | None:
    """Equal keys find the same, so Python is asked once for each."""
    if not (isinstance(table, Repeated) and table.kind in _TABLES):
        return None
    if isinstance(key, Objects | Lists) or not all(isinstance(d, Repeated) for d in defaults):
        return None
    if isinstance(key, Records) and key.shape.cls is not tuple:
        return None
    try:
        codes, firsts = distinct(key)
    except TypeError:
        return None
    keys = key.take(firsts)
    require(not has_nan(keys), "a container finds NaN by its identity")
    found = by_row(function, [table.take(firsts), keys, *(d.take(firsts) for d in defaults)])
    return Coded(codes, found) if len(codes) else lift([])


OPERATIONS: dict[Any, Operation] = {
    len: _length,
    bool: _truth,
    unpack: _unpack,
    immutable: lambda column: column if column.kind in (bool, int, float, str) else None,
    operator.getitem: _item,
    operator.contains: _contains,
    Method("get"): partial(_look_up, Method("get")),
}
