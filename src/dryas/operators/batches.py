"""The forms that records take inside a task.

A batch is an ndarray (a record is a row), an Arrow batch or array, or any other iterable of Python
objects. An iterator can be read only once, so what leaves a stage is a block: a list of the others.
"""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from dryas.operators.row import Row, row_type

Batch: TypeAlias = Any
Block: TypeAlias = list[Batch]

_ROWS_AT_A_TIME = 8192  # as Python objects, a table takes many times its own memory


def is_arrow(batch: Batch) -> bool:
    arrow = sys.modules.get("pyarrow")  # if it is not loaded, nothing came from it
    return arrow is not None and isinstance(batch, arrow.RecordBatch | arrow.Array)


def is_columnar(batch: Batch) -> bool:
    return isinstance(batch, np.ndarray) or is_arrow(batch)


def records_in(batch: Batch) -> Iterable[Any]:
    return chain.from_iterable(_from_arrow(batch)) if is_arrow(batch) else batch


def records(batches: Iterable[Batch]) -> Iterator[Any]:
    return chain.from_iterable(map(records_in, batches))


def read_only(batch: Batch) -> Batch:
    """Arrays are shared between tasks, so no function may write to one."""
    if isinstance(batch, np.ndarray) and batch.flags.writeable:
        batch = batch.view()
        batch.flags.writeable = False
    return batch


def to_columnar(values: list[Any]) -> Batch:
    """Rows and dicts as an Arrow batch, text as an Arrow array, and numbers as an ndarray."""
    first = values[0]
    if isinstance(first, Row | dict | str | bytes):
        import pyarrow as pa

        if isinstance(first, Row):
            return pa.record_batch(list(map(list, zip(*values, strict=True))), names=first._names)
        array = pa.array(values)
        return pa.RecordBatch.from_struct_array(array) if isinstance(first, dict) else array
    array = np.array(values)
    if array.dtype.kind in "OUS":  # NumPy would turn (1, "a") into two strings
        raise TypeError(
            f"records such as {first!r} fit neither an array nor a table; use map_partitions"
        )
    return array


def to_array(batch: Batch) -> np.ndarray[Any, Any]:
    """A batch as an ndarray with a row for each record."""
    if not is_arrow(batch):
        return np.asarray(batch)
    if hasattr(batch, "columns"):
        return np.column_stack([to_array(column) for column in batch.columns])
    return np.asarray(batch.to_numpy(zero_copy_only=False))


def _from_arrow(batch: Batch) -> Iterator[Iterable[Any]]:
    for start in range(0, len(batch), _ROWS_AT_A_TIME):
        part = batch.slice(start, _ROWS_AT_A_TIME)
        if hasattr(part, "columns"):
            columns = [column.to_pylist() for column in part.columns]
            yield map(row_type(tuple(part.schema.names)), zip(*columns, strict=True))
        else:
            yield part.to_pylist()
