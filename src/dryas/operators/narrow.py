"""Operators that turn each partition into one partition, and keep its order."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, islice
from operator import attrgetter, itemgetter
from typing import Any, ClassVar, Self, cast

import numpy as np

from dryas.columns.batches import (
    Batch,
    SizedBatch,
    Zipped,
    chunks_of,
    column_of,
    is_arrow,
    is_columnar,
    read_only,
    records,
    sized,
    to_array,
    to_columnar,
)
from dryas.columns.concat import concatenate
from dryas.columns.from_python import lift_if_many
from dryas.columns.kinds import Column, Numbers, Repeated
from dryas.columns.records import Records, Shape, subset
from dryas.columns.row import Row
from dryas.errors import TaskError, warn
from dryas.lambdas.apply import truth
from dryas.lambdas.capture import capture, describe
from dryas.lambdas.evaluate import flatten
from dryas.lambdas.mapping import OneByOne
from dryas.operators.function import Call, RecordFunction
from dryas.operators.step import Context, Gil, Step
from dryas.reflection.mutations import Watch

# Code that takes its records a few at a time asks again after the last of them, and means to.
_TAKE_A_FEW = frozenset({"islice", "takewhile", "batched"})


class RecordStep(Step[Batch, Batch]):
    """Calls a function on each record, and blames the record if it raises."""

    any_split = True
    functions: tuple[RecordFunction]
    finish: ClassVar[Callable[[Column], Column] | None] = None

    def __init__(self, name: str, function: Callable[[Any], Any]) -> None:
        self.functions = (RecordFunction(name, function, type(self).finish),)
        self.label = self.functions[0].label

    def example_after(self, example: Column) -> Column:
        return self.functions[0].example

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        return self.functions[0].over(batches, self.whole, self.each)

    def each(self, function: Call, values: Iterable[Any]) -> Iterator[Any]:
        raise NotImplementedError

    def whole(self, values: Column, results: Column) -> Column:
        return results


class Map(RecordStep):
    def each(self, function: Call, values: Iterable[Any]) -> Iterator[Any]:
        for record in values:
            try:
                yield function(record)
            except Exception as error:
                raise TaskError(error, self.label, record) from None


class ThreadedMap(Map):
    """`spread(threads, function, chunks)` gives the results for the chunks' records, in order."""

    def __init__(
        self, function: Callable[[Any], Any], threads: int, spread: Callable[..., Iterator[Any]]
    ) -> None:
        super().__init__("map", function)
        self.threads, self._spread = threads, spread

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        if self.gil is Gil.COMPILED:
            return super().apply(batches, context)
        call = partial(self._call, OneByOne(self.functions[0].call, self.label))
        return [self._spread(self.threads, call, chunks_of(records(batches), 256))]

    def _call(self, function: Call, record: Any) -> Any:
        try:
            return function(record)
        except Exception as error:
            raise TaskError(error, self.label, record) from None


class Filter(RecordStep):
    keeps_placement = True
    finish = truth

    def example_after(self, example: Column) -> Column:
        return example

    def each(self, function: Call, values: Iterable[Any]) -> Iterator[Any]:
        for record in values:
            try:
                if function(record):
                    yield record
            except Exception as error:
                raise TaskError(error, self.label, record) from None

    def whole(self, values: Column, results: Column) -> Column:
        kept = to_array(results)
        return values if kept.all() else subset(values, np.flatnonzero(kept))


class Prefilter(Filter):
    """A copy of a filter that runs ahead of it, and leaves every error for the filter itself."""

    def __init__(self, keep: Callable[[Any], Any]) -> None:
        super().__init__("filter", keep)
        self.label = self.functions[0].label = "a later filter, ahead of its turn"

    def each(self, function: Call, values: Iterable[Any]) -> Iterator[Any]:
        return filter(partial(self._may_be_kept, function), values)

    def _may_be_kept(self, keep: Call, record: Any) -> bool:
        try:
            return bool(keep(record))
        except Exception:
            return True


class FlatMap(RecordStep):
    finish = flatten

    def each(self, function: Call, values: Iterable[Any]) -> Iterator[Any]:
        for record in values:
            try:
                yield from function(record)
            except Exception as error:
                raise TaskError(error, self.label, record) from None


class Project(Step[Batch, Batch]):
    """Leaves columns behind. In its records, of this shape, a field that is not `kept` is None."""

    any_split = keeps_placement = True

    def __init__(self, shape: Shape, kept: Sequence[str]) -> None:
        self.label = f"columns {list(kept)}"
        self._shape, self._kept = shape, kept

    def example_after(self, example: Column) -> Column:
        return self._projected(example) if isinstance(example, Records) else example

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        return map(self._projected, sized(batches))

    def _projected(self, batch: SizedBatch) -> Column:
        rows = column_of(batch) if is_arrow(batch) else batch
        if isinstance(rows, Records):
            fields = dict(zip(rows.shape.names, rows.stored, strict=True))
        else:
            getter = itemgetter if self._shape.cls is Row else attrgetter
            fields = {name: lift_if_many(list(map(getter(name), rows))) for name in self._kept}
        absent = Repeated(None, len(rows))
        stored = [fields[name] if name in self._kept else absent for name in self._shape.names]
        return Records(self._shape, stored, len(rows))


class _BulkStep(Step[Batch, Batch]):
    """Calls a function on many records at once, with the side queries as further arguments."""

    gil = Gil.HELD

    def __init__(
        self, name: str, f: Callable[..., Any], *, releases_gil: bool, has_effects: bool = False
    ) -> None:
        self.function = capture(f)
        self.watch = Watch(self.function)
        self.label = f"{name}({describe(f)})"
        self.gil, self.has_effects = Gil.RELEASED if releases_gil else Gil.HELD, has_effects


class MapPartitions(_BulkStep):
    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        return [self._each(records(batches), context)]

    def _each(self, values: Iterator[Any], context: Context) -> Iterator[Any]:
        try:
            results = self.function(_OnePass.over(values, self.label), *context.whole_sides)
            if is_columnar(results):
                raise TypeError(
                    "a map_partitions function returned an array, which could mean one record or "
                    "many; use map_batches for a record a row, or return [array] for one record"
                )
            if isinstance(results, str | bytes) or not isinstance(results, Iterable):
                raise TypeError(
                    f"a map_partitions function must return records, not {type(results).__name__};"
                    " return [value] for one record"
                )
            yield from results
        except Exception as error:
            raise TaskError(error, self.label) from None


class _OnePass(chain[Any]):
    """An iterator that notices a second pass. As a `chain`, it runs no Python for a record."""

    _label: str
    _is_spent: list[bool]

    @classmethod
    def over(cls, records: Iterator[Any], label: str) -> Self:
        is_spent: list[bool] = []
        once = cast(Self, cls.from_iterable(_noting_the_end(records, is_spent)))
        once._label, once._is_spent = label, is_spent
        return once

    def __iter__(self) -> Self:
        if self._is_spent and _TAKE_A_FEW.isdisjoint(sys._getframe(1).f_code.co_names):
            self._is_spent.clear()
            warn(
                f"{self._label} iterates over its records a second time, and finds none: they can "
                "be read only once; start the function with records = list(records)"
            )
        return self


def _noting_the_end(records: Iterator[Any], is_spent: list[bool]) -> Iterator[Any]:
    if first := list(islice(records, 1)):
        yield first
        yield records
        is_spent.append(True)


class MapBatches(_BulkStep):
    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        for columnar, run in groupby(batches, _has_borders):
            # Python records become one batch, so that no border depends on how they came here.
            for batch in sized(run if columnar else [_together(run)]):
                try:
                    yield from _as_batches(self.function(_as_argument(batch), *context.whole_sides))
                except Exception as error:
                    raise TaskError(error, self.label) from None


def _has_borders(batch: Batch) -> bool:
    if isinstance(batch, Zipped):
        return _has_borders(batch.left) and _has_borders(batch.right)
    return is_columnar(batch)


def _as_argument(batch: SizedBatch) -> Any:
    if isinstance(batch, Zipped):
        return _as_argument(batch.left), _as_argument(batch.right)
    return read_only(batch if is_columnar(batch) else to_columnar(list(batch)))


def _together(batches: Iterable[Batch]) -> SizedBatch:
    stored = [list(batch) if isinstance(batch, Iterator) else batch for batch in batches]
    pairs = [batch for batch in stored if isinstance(batch, Zipped)]
    if pairs and len(pairs) == len(stored):
        return Zipped(_together(p.left for p in pairs), _together(p.right for p in pairs))
    numbers = [batch for batch in stored if isinstance(batch, Numbers) and len(batch)]
    is_all = sum(map(len, numbers)) == sum(map(len, stored))
    if is_all and isinstance(whole := concatenate(numbers), Numbers):
        return whole.array
    return list(records(stored))


def _as_batches(result: object) -> list[Batch]:
    if arrow := sys.modules.get("pyarrow"):
        if isinstance(result, arrow.Table | arrow.RecordBatch) and not result.num_columns:
            return [Records.of_table(result)]  # Arrow's own pickle would lose the rows
        if isinstance(result, arrow.Table | arrow.ChunkedArray):
            return list(result.to_batches() if isinstance(result, arrow.Table) else result.chunks)
    if isinstance(result, list) or (is_columnar(result) and getattr(result, "ndim", 1) > 0):
        return [read_only(result)]
    kind = "a 0-d array" if isinstance(result, np.ndarray) else type(result).__name__
    raise TypeError(
        "a map_batches function must return an array, an Arrow batch or a list of records, "
        f"not {kind}; return [value] for one record"
    )
