"""Operators whose function takes many records at once."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, islice
from typing import Any, Self, cast

import numpy as np

from dryas.columns.batches import (
    Batch,
    SizedBatch,
    Zipped,
    is_columnar,
    read_only,
    records,
    sized,
    to_columnar,
)
from dryas.columns.concat import concatenate
from dryas.columns.kinds import Column, Numbers
from dryas.columns.records import Records
from dryas.errors import TaskError, warn
from dryas.lambdas.capture import capture, describe
from dryas.lambdas.partitions import InPython
from dryas.operators.function import PartitionFunction
from dryas.operators.step import Context, Gil, Step
from dryas.reflection.copies import copied
from dryas.reflection.mutations import Watch
from dryas.system.imported import if_imported

# Code that takes its records a few at a time asks again after the last of them, and means to.
_TAKE_A_FEW = frozenset({"islice", "takewhile", "batched"})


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
    functions: tuple[PartitionFunction] | tuple[()]

    def planned(self, example: Column) -> Self:
        """A function that releases the GIL, or has effects, is not one to compile."""
        if self.gil is Gil.RELEASED or self.has_effects:
            return self
        function = PartitionFunction(self.label, self.function, self._in_python).planned(example)
        return copied(self, functions=(function,), gil=function.gil)

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        items = self.functions[0].items if self.functions else self._in_python
        return [chain.from_iterable(map(items, [batches], [context.whole_sides]))]

    @property
    def _in_python(self) -> InPython:
        return partial(_items, self.function, self.label)


def _items(
    f: Callable[..., Any], label: str, batches: Iterable[Batch], sides: Sequence[Any]
) -> Iterable[Any]:
    try:
        results = f(_OnePass.over(records(batches), label), *sides)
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
    except Exception as error:
        raise TaskError(error, label) from None
    return results if type(results) is list else _blaming(label, results)


def _blaming(label: str, items: Iterable[Any]) -> Iterator[Any]:
    try:
        yield from items
    except Exception as error:
        raise TaskError(error, label) from None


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
    if arrow := if_imported("pyarrow"):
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
