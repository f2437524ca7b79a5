"""Runs a function of a whole partition, which machine code takes as one large record."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dryas.columns.arrow import Arrow
from dryas.columns.batches import Batch, SizedBatch, column_of, is_arrow, read_ahead
from dryas.columns.concat import concatenate
from dryas.columns.frozen import FLAT, is_frozen
from dryas.columns.kinds import Column, Lists, Numbers, Objects
from dryas.columns.lines import Lines
from dryas.columns.records import Records
from dryas.lambdas.mapping import Mapper
from dryas.lambdas.native import Native
from dryas.system.workload import workload

InPython: TypeAlias = Callable[[Iterable[Batch], Sequence[Any]], Iterable[Any]]


class _Partition(NamedTuple):
    batches: list[SizedBatch]
    sides: Sequence[Any]


class PartitionMapper(Mapper):
    def __init__(self, function: Callable[..., Any], native: Native, in_python: InPython) -> None:
        super().__init__(function, native, may_last=True)
        self.function, self._in_python = partial(_begun, in_python), in_python

    def items(self, batches: Iterator[Batch], sides: Sequence[Any]) -> Iterable[Any]:
        if self.native.is_refused:
            return self._in_python(batches, sides)
        held, rest = read_ahead(batches, workload.get().memory)
        if rest is not None or not held:
            return self._in_python(chain(held, rest or ()), sides)
        self.later = workload.get().later
        items: Iterable[Any] = self.timed(_Partition(held, sides))
        return items

    def _alone(self, record: _Partition) -> Column:
        lists = [concatenate(list(map(column_of, record.batches))), *map(Objects, record.sides)]
        return Records.of_tuples(*(Lists(np.array([0, len(each)]), each) for each in lists))

    def _unchanging(self, record: _Partition, *, may_copy: bool) -> list[Any]:
        return [record] if may_copy and all(map(_stays, chain(*record))) else []


def _begun(in_python: InPython, partition: _Partition) -> Iterable[Any]:
    """A generator may do nearly all its work before its first item, so that is part of the call."""
    items = in_python(*partition)
    return chain(list(islice(items, 1)), items) if isinstance(items, Iterator) else items


def _stays(batch: Any) -> bool:
    """Whether a call can change none of its records."""
    if isinstance(batch, Objects | list | tuple):
        return FLAT.issuperset(map(type, batch)) or all(map(is_frozen, batch))
    if isinstance(batch, Records):
        return all(map(_stays, batch.stored))
    if isinstance(batch, np.ndarray):
        return batch.dtype != object and not batch.flags.writeable
    return isinstance(batch, range | Lines | Numbers | Arrow) or is_arrow(batch)
