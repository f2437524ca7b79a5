"""The forms that records take inside a task.

An iterator can be read only once, so what leaves a stage is a block: a list of the other forms.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain, groupby, islice, repeat
from typing import TYPE_CHECKING, Any, NewType, Protocol, Self, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import opened, pa, python_values
from dryas.columns.concat import concatenate
from dryas.columns.distinct import has_nan
from dryas.columns.exact_arrays import exact_array
from dryas.columns.from_python import FEWEST_ROWS, lift
from dryas.columns.frozen import through_the_first_unfrozen
from dryas.columns.joined import Joined
from dryas.columns.kinds import ROWS_AT_A_TIME, Column, Numbers, NumPyRows, Objects
from dryas.columns.lines import Lines, LinesInPlace
from dryas.columns.records import Records, Subset
from dryas.columns.row import Row, row_type
from dryas.errors import TaskError
from dryas.system.collector import collector_paused
from dryas.system.imported import if_imported
from dryas.system.sizeof import weigh

if TYPE_CHECKING:
    from typing_extensions import TypeIs

_MOST_ROWS = 1 << 18  # in a column: more would leave the cache, and fewer contend for the GIL
_CHUNK_RECORDS = 1 << 14
_THIN_ROWS = 1 << 12
_CHUNK_BYTES = 8 << 20
_HELD_SHARES = 16  # of a task's memory, of which a partition that is held whole may take one
_SCALARS = {bool, int, float, str}


class ArrowBatch(Protocol):
    """A `pyarrow.RecordBatch` or `Array`, which have no stubs. `records_in` iterates over one."""

    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> Self: ...
    def to_pylist(self) -> list[Any]: ...


@dataclass(frozen=True)
class Zipped:
    """Pairs of the records of two batches of one length."""

    left: SizedBatch
    right: SizedBatch

    def __len__(self) -> int:
        return len(self.left)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return zip(records_in(self.left), records_in(self.right), strict=True)

    def __getitem__(self, span: slice) -> Zipped:
        return Zipped(self.left[span], self.right[span])


# In an ndarray, a record is a row.
SizedBatch: TypeAlias = Column | NDArray[Any] | ArrowBatch | Zipped | Lines | Sequence[Any]
Batch: TypeAlias = SizedBatch | Iterator[Any]
Block: TypeAlias = list[SizedBatch]
Keyed = NewType("Keyed", Records)  # of (key, record), for joins and sorts


def is_arrow(batch: object) -> TypeIs[ArrowBatch]:
    arrow = if_imported("pyarrow")
    return arrow is not None and isinstance(batch, arrow.RecordBatch | arrow.Array)


def is_columnar(batch: object) -> TypeIs[NDArray[Any] | ArrowBatch]:
    return isinstance(batch, np.ndarray) or is_arrow(batch)


def nbytes_of(batch: object) -> int:
    """Python's own containers count as nothing, since it would take long to weigh them."""
    return getattr(batch, "nbytes", 0)


def records_in(batch: Batch) -> Iterable[Any]:
    return chain.from_iterable(_from_arrow(batch)) if is_arrow(batch) else batch


def records(batches: Iterable[Batch]) -> Iterator[Any]:
    return chain.from_iterable(map(records_in, batches))


def listed(batches: Iterable[Batch]) -> list[Any]:
    made: list[Any] = []
    for batch in batches:
        with collector_paused() if isinstance(batch, Column) else nullcontext():
            made.extend(records_in(batch))
    return made


def count_records(batches: Iterable[Batch]) -> int:
    return sum(
        sum(1 for _ in batch) if isinstance(batch, Iterator) else len(batch) for batch in batches
    )


def as_columns(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The records in columns, wherever there are enough of them; the others as they came."""
    for batch in batches:
        if isinstance(batch, Iterator):
            yield from _of_a_stream(batch)
        elif len(batch) < FEWEST_ROWS:
            yield iter(batch) if isinstance(batch, Column) else batch
        elif isinstance(batch, Column | Lines):
            yield column_of(batch)
        else:
            pieces = -(-len(batch) // _MOST_ROWS)
            size = -(-len(batch) // pieces)
            yield from (column_of(batch[at : at + size]) for at in range(0, len(batch), size))


def chunks_of(
    values: Iterator[Any], size: int = _CHUNK_RECORDS, most: int = _CHUNK_RECORDS
) -> Iterator[list[Any]]:
    """Lists that grow from `size`. A failure upstream comes after the records before it."""
    size = min(size, most)
    for first in values:
        chunk = [first]
        try:
            chunk.extend(islice(values, min(size - 1, _CHUNK_BYTES // max(1, weigh(first, 2)))))
        except TaskError:
            yield chunk
            raise
        yield chunk
        size = min(2 * size, most)


def _of_a_stream(values: Iterator[Any]) -> Iterator[Batch]:
    """Never further than has been used, and only scalars: an object might yet be changed."""
    yield islice(values, FEWEST_ROWS)
    for first in values:
        if type(first) not in _SCALARS:
            yield chain([first], values)
            return
        for chunk in chunks_of(through_the_first_unfrozen(chain([first], values)), FEWEST_ROWS):
            yield column_of(chunk) if len(chunk) >= FEWEST_ROWS else chunk


def column_of(batch: SizedBatch) -> Column:
    """However short the batch is."""
    if isinstance(batch, Column):
        return batch
    if isinstance(batch, Zipped):
        return Records.of_tuples(column_of(batch.left), column_of(batch.right))
    if is_arrow(batch):
        return Records.of_table(batch) if hasattr(batch, "num_columns") else opened(batch)
    if type(batch) is np.ndarray and batch.dtype != object:
        return NumPyRows(batch)
    if len(batch) < FEWEST_ROWS or isinstance(batch, np.ndarray):
        return Objects(list(batch))
    if isinstance(batch, Lines):
        return LinesInPlace(batch)
    column = lift(batch)
    return Objects(batch) if has_nan(column) else column  # a container knows a NaN by its identity


def concatenate_keyed(pieces: Sequence[Keyed]) -> Keyed:
    whole = concatenate(pieces)
    return cast(Keyed, whole if len(whole) else Records.of_tuples(Objects([]), Objects([])))


def sized(batches: Iterable[Batch]) -> Iterator[SizedBatch]:
    """The same records, in batches that have a length, and are not empty."""
    for batch in batches:
        yield from chunks_of(batch, 1) if isinstance(batch, Iterator) else filter(len, [batch])


def coalesced(batches: Iterable[SizedBatch]) -> Iterator[SizedBatch]:
    """The same records, with neighbouring batches made into one until that is large."""
    waiting: list[SizedBatch] = []
    count = nbytes = 0
    for batch in batches:
        waiting.append(batch)
        count, nbytes = count + len(batch), nbytes + nbytes_of(batch)
        if count >= _CHUNK_RECORDS or nbytes >= _CHUNK_BYTES // 8:
            yield as_one(waiting)
            waiting, count, nbytes = [], 0, 0
    if waiting:
        yield as_one(waiting)


def thickened(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Joins short columns, such as a strict filter leaves, since each batch has a fixed cost."""
    for is_thin, run in groupby(batches, lambda e: isinstance(e, Column) and len(e) < _THIN_ROWS):
        if is_thin:
            copies: Iterator[Any] = (e.copied() if isinstance(e, Subset) else e for e in run)
            yield from coalesced(filter(len, copies))
        else:
            yield from run


def as_one(batches: list[SizedBatch]) -> SizedBatch:
    if len(batches) == 1:
        return batches[0]
    if all(isinstance(each, list | tuple | range) for each in batches):
        parts = [tuple(each) for each in cast(list[Sequence[Any]], batches) if each]
        return Joined(parts) if parts else ()
    return concatenate(list(map(column_of, batches)))


def read_ahead(
    batches: Iterator[Batch], memory: int
) -> tuple[list[SizedBatch], Iterable[Batch] | None]:
    """Those that are ready and fit in memory; and the rest, unless that is all."""
    held: list[SizedBatch] = []
    room = memory // _HELD_SHARES
    try:
        for batch in batches:
            if isinstance(batch, Iterator):
                return held, chain([batch], batches)
            if len(batch):
                held.append(batch)
            if (room := room - max(nbytes_of(batch), 8 * len(batch))) < 0:
                return held, batches
    except TaskError as failure:  # its reader may stop short of it
        return held, _raising(failure)
    return held, None


def _raising(failure: TaskError) -> Iterator[Batch]:
    yield from ()
    raise failure


def read_only(batch: SizedBatch) -> SizedBatch:
    """Arrays are shared between tasks, so no function may write to one."""
    if isinstance(batch, np.ndarray) and batch.flags.writeable:
        batch = batch.view()
        batch.flags.writeable = False
    return batch


def to_columnar(values: list[Any]) -> Any:
    """Rows and dicts as an Arrow batch, text as an Arrow array, and numbers as an ndarray."""
    first = values[0]
    if isinstance(first, Row):
        if not first:  # with no columns, `record_batch` would make no rows
            return to_columnar([{}] * len(values))
        columns = map(list, zip(*values, strict=True))
        return pa.record_batch(list(map(exact_array, columns)), names=first._names)
    if isinstance(first, dict | str | bytes):
        array = exact_array(values)
        return pa.RecordBatch.from_struct_array(array) if isinstance(first, dict) else array
    array = np.array(values)
    if array.dtype.kind in "OUS":  # NumPy would turn (1, "a") into two strings
        raise TypeError(
            f"records such as {first!r} fit neither an array nor a table; use map_partitions"
        )
    return array


def to_array(batch: SizedBatch) -> NDArray[Any]:
    """A batch as an ndarray with a row for each record."""
    if isinstance(batch, Numbers | NumPyRows):
        return batch.array
    fields = batch.fields if isinstance(batch, Records) and batch.shape.is_sequence else []
    if fields and all(isinstance(field, Numbers) for field in fields):
        return np.column_stack(list(map(to_array, fields)))
    if not is_arrow(batch):
        return np.asarray(list(batch) if isinstance(batch, Column | Lines | Zipped) else batch)
    if hasattr(batch, "columns"):
        return np.column_stack([to_array(column) for column in batch.columns])
    return np.asarray(cast(Any, batch).to_numpy(zero_copy_only=False))


def _from_arrow(batch: ArrowBatch) -> Iterator[Iterable[Any]]:
    """Quicker than to iterate over `Records.of_table`, which chains each column's values."""
    for start in range(0, len(batch), ROWS_AT_A_TIME):
        part: Any = batch[start : start + ROWS_AT_A_TIME]
        if hasattr(part, "num_columns"):
            columns = list(map(python_values, part.columns))
            rows = zip(*columns, strict=True) if columns else repeat((), len(part))
            yield map(row_type(tuple(part.schema.names)), rows)
        else:
            yield python_values(part)
