"""Operators that turn each partition into one partition, and keep its order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any, ClassVar

import numpy as np

from dryas.columns.batches import (
    Batch,
    SizedBatch,
    chunks_of,
    column_of,
    is_arrow,
    records,
    sized,
    to_array,
)
from dryas.columns.from_python import lift_if_many
from dryas.columns.kinds import Column, Repeated
from dryas.columns.records import Records, Shape, subset
from dryas.columns.row import Row
from dryas.errors import TaskError
from dryas.lambdas.apply import truth
from dryas.lambdas.evaluate import flatten
from dryas.lambdas.mapping import OneByOne
from dryas.operators.function import Call, RecordFunction
from dryas.operators.step import Context, Gil, Step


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


class Parse(Map):
    """A reader's own map. A record that fails is the input's fault, and `blame` says where."""

    def __init__(
        self,
        name: str,
        function: Callable[[Any], Any],
        blame: Callable[[Any, Exception], Exception],
    ) -> None:
        super().__init__(name, function)
        self._blame = blame

    def each(self, function: Call, values: Iterable[Any]) -> Iterator[Any]:
        for record in values:
            try:
                yield function(record)
            except (ValueError, RecursionError) as error:
                raise TaskError(self._blame(record, error)) from None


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
        self._shape, self._kept = shape, dict.fromkeys(kept)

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
