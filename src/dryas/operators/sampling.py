"""What the planner learns of sampled records. They may be large, so they stay in their tasks."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from dryas.columns.batches import Batch, records
from dryas.columns.records import Shape
from dryas.columns.row import Row
from dryas.errors import TaskError
from dryas.operators.step import Sink


class Glance(NamedTuple):
    key: tuple[Any, ...]  # or nothing, if its function fails; the query will meet that itself
    sizes: list[int]  # of its content, in bytes, by each measure


@dataclasses.dataclass(frozen=True)
class Measure:
    """It goes by the value alone, since plans must be the same everywhere.

    A row of one of these `shapes` counts as `row_bytes`, whichever columns it has kept.
    """

    shapes: Collection[Shape] = ()
    row_bytes: int = 0

    def __call__(self, value: Any) -> int:
        if isinstance(value, str | bytes):
            return len(value) + 8
        if self.shapes and self._is_row(value):
            return self.row_bytes
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            value = [getattr(value, each.name, None) for each in dataclasses.fields(value)]
        if isinstance(value, tuple | list | dict):
            items = list(value.values()) if isinstance(value, dict) else value
            some = items[:: len(items) // 32 + 1]
            return sum(map(self, some)) * len(items) // max(1, len(some))
        return value.nbytes if isinstance(value, np.ndarray) else 8

    def _is_row(self, value: Any) -> bool:
        if isinstance(value, Row) and self._names.issuperset(value._names):
            return True
        return any(type(value) is shape.cls for shape in self.shapes)

    @cached_property
    def _names(self) -> set[str]:
        return {name for shape in self.shapes for name in shape.names}


@dataclasses.dataclass(frozen=True)
class Glances(Sink[Batch, list[Glance]]):
    """With a `limit`, at the first records, up to any failure."""

    key: Callable[[Any], Any] | None = None
    measures: Sequence[Measure] = ()
    limit: int | None = None
    label = "glance"

    def drain(self, batches: Iterator[Batch]) -> list[Glance]:
        found: list[Glance] = []
        with nullcontext() if self.limit is None else suppress(TaskError):
            found.extend(map(self._glance, islice(records(batches), self.limit)))
        return found

    def _glance(self, record: Any) -> Glance:
        key: tuple[Any, ...] = ()
        with suppress(Exception):
            key = (self.key(record),) if self.key else ()
        return Glance(key, [measure(record) for measure in self.measures])
