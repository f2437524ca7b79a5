"""Operators that turn each partition into one partition, and keep its order."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from dryas.columns.batches import (
    Batch,
    SizedBatch,
    Zipped,
    chunks_of,
    is_columnar,
    read_only,
    records,
    sized,
    to_columnar,
)
from dryas.columns.concat import concatenate
from dryas.columns.kinds import Column, Numbers
from dryas.columns.records import subset
from dryas.errors import TaskError
from dryas.lambdas.apply import truth
from dryas.lambdas.capture import capture, describe
from dryas.lambdas.evaluate import flatten
from dryas.operators.function import RecordFunction
from dryas.operators.one_pass import OnePass
from dryas.operators.step import Context, Gil, Step
from dryas.reflection.mutations import Watch


class RecordStep(Step[Batch, Batch]):
    """Calls a function on each record, and blames the record if it raises."""

    any_split = True
    finish: Any = None

    def __init__(self, name: str, function: Callable[[Any], Any]) -> None:
        self.functions = (RecordFunction(name, function, type(self).finish),)
        self.label = self.functions[0].label

    def example_after(self, example: Column) -> Column:
        return self.functions[0].example

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        for values, results in self.functions[0].over(batches):
            yield self.each(values) if results is None else self.whole(values, results)

    def each(self, values: Iterable[Any]) -> Iterator[Any]:
        raise NotImplementedError

    def whole(self, values: Column, results: Any) -> Column:
        return results  # type: ignore[no-any-return]


class Map(RecordStep):
    def each(self, values: Iterable[Any]) -> Iterator[Any]:
        function = self.functions[0].call
        for record in values:
            try:
                yield function(record)
            except Exception as error:
                raise TaskError(error, self.label, record) from None


class ThreadedMap(Map):
    """`spread(function, chunks)` gives the results for all the chunks' records, in order."""

    def __init__(self, function: Callable[[Any], Any], spread: partial[Iterator[Any]]) -> None:
        super().__init__("map", function)
        self._spread = spread

    @property
    def threads(self) -> int:
        return int(self._spread.args[0])

    def each(self, values: Iterable[Any]) -> Iterator[Any]:
        return self._spread(self._call, chunks_of(iter(values), 256))

    def _call(self, record: Any) -> Any:
        try:
            return self.functions[0].call(record)
        except Exception as error:
            raise TaskError(error, self.label, record) from None


class Filter(RecordStep):
    finish = staticmethod(truth)

    def example_after(self, example: Column) -> Column:
        return example

    def each(self, values: Iterable[Any]) -> Iterator[Any]:
        keep = self.functions[0].call
        for record in values:
            try:
                if keep(record):
                    yield record
            except Exception as error:
                raise TaskError(error, self.label, record) from None

    def whole(self, values: Column, results: Any) -> Column:
        return values if results.all() else subset(values, np.flatnonzero(results))


class FlatMap(RecordStep):
    finish = staticmethod(flatten)

    def each(self, values: Iterable[Any]) -> Iterator[Any]:
        function = self.functions[0].call
        for record in values:
            try:
                yield from function(record)
            except Exception as error:
                raise TaskError(error, self.label, record) from None


class _BulkStep(Step[Batch, Batch]):
    """Calls a function on many records at once, with the side queries as further arguments."""

    gil = Gil.HELD

    def __init__(self, name: str, function: Callable[..., Any], *, releases_gil: bool) -> None:
        self.function = capture(function)
        self.watch = Watch(self.function)
        self.label = f"{name}({describe(function)})"
        self.gil = Gil.RELEASED if releases_gil else Gil.HELD


class MapPartitions(_BulkStep):
    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        *,
        releases_gil: bool,
        has_effects: bool = False,
    ) -> None:
        super().__init__(name, function, releases_gil=releases_gil)
        self.has_effects = has_effects

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        return [self._each(records(batches), context)]

    def _each(self, values: Iterator[Any], context: Context) -> Iterator[Any]:
        try:
            results = self.function(OnePass.over(values, self.label), *context.whole_sides)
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


class MapBatches(_BulkStep):
    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        for columnar, run in groupby(batches, _has_borders):
            # Python records become one batch, so that no border depends on how they came here.
            for batch in sized(run if columnar else [_together(run)]):
                yield from self._call(batch, context)

    def _call(self, batch: SizedBatch, context: Context) -> list[Batch]:
        try:
            return _as_batches(self.function(_as_argument(batch), *context.whole_sides))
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


def _together(batches: Iterator[Batch]) -> SizedBatch:
    stored: list[Any] = [list(batch) if isinstance(batch, Iterator) else batch for batch in batches]
    if stored and all(isinstance(batch, Zipped) for batch in stored):
        lefts, rights = [each.left for each in stored], [each.right for each in stored]
        return Zipped(_together(iter(lefts)), _together(iter(rights)))
    if all(isinstance(batch, Numbers) for batch in stored if len(batch)):
        numbers = concatenate([batch for batch in stored if len(batch)])
        if isinstance(numbers, Numbers):
            return numbers.array
    return list(records(stored))


def _as_batches(result: Any) -> list[Batch]:
    if isinstance(result, list) or (is_columnar(result) and getattr(result, "ndim", 1) > 0):
        return [read_only(result)]
    arrow = sys.modules.get("pyarrow")
    if arrow is not None and isinstance(result, arrow.Table | arrow.ChunkedArray):
        return list(result.to_batches() if isinstance(result, arrow.Table) else result.chunks)
    kind = "a 0-d array" if isinstance(result, np.ndarray) else type(result).__name__
    raise TypeError(
        "a map_batches function must return an array, an Arrow batch or a list of records, "
        f"not {kind}; return [value] for one record"
    )
