"""Grouping without moving records: each partition sends one row of partial results for each key."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dryas.columns.batches import Batch, Block, chunks_of
from dryas.columns.distinct import Distinct, distinct
from dryas.columns.kinds import Column, Numbers, Objects, Rows
from dryas.columns.lifting import lift_if_many
from dryas.columns.mixing import concatenate
from dryas.columns.records import Records
from dryas.errors import TaskError
from dryas.operators.function import CallsFunctions, RecordFunction
from dryas.operators.keys import rows_by_consumer, stable_hashes
from dryas.operators.partial_folds import PARTIAL_FOLDS, attempt, holds_failure
from dryas.operators.step import Context, Gil
from dryas.operators.summary import Request, Summary, SummaryShape

_FEWEST_TO_MERGE = 1 << 19  # rows of partial results


class _Fold(NamedTuple):
    name: str
    value: RecordFunction | None
    rank: RecordFunction | None


class _Partials(NamedTuple):
    """A row for each key, in the order of their first appearance."""

    keys: Column
    counts: NDArray[np.int64]
    states: list[Any]  # by fold

    def take(self, rows: Rows) -> "_Partials":
        return _Partials(
            self.keys.take(rows), self.counts[rows], [s.take(rows) for s in self.states]
        )


class Share:
    """The partial results for one consumer, as a batch."""

    def __init__(self, partials: _Partials, hashes: NDArray[np.uint64]) -> None:
        self.partials, self.hashes = partials, hashes
        self.nbytes = partials.keys.nbytes + hashes.nbytes * (2 + 3 * len(partials.states))

    def __len__(self) -> int:
        return len(self.hashes)


class SplitSummaries(CallsFunctions):
    any_split = True

    def __init__(self, key: RecordFunction, requests: Sequence[Request], consumers: int) -> None:
        self.label = key.label
        self._key, self._consumers = key, consumers
        self._folds = [
            _Fold(
                name,
                f and RecordFunction(f"partial {name}", f),
                rank and RecordFunction(f"partial {name}, key=", rank),
            )
            for name, f, rank in requests
        ]

    @property
    def functions(self) -> tuple[RecordFunction, ...]:  # type: ignore[override]
        return self._key, *(each for fold in self._folds for each in fold[1:] if each)

    @property
    def readers(self) -> list[RecordFunction] | None:
        """The functions that see the records; None if a fold keeps the records themselves."""
        values = [fold.value for fold in self._folds if fold.value]
        return [self._key, *values] if len(values) == len(self._folds) else None

    def planned(self, example: Column) -> Self:
        planned = copy.copy(self)
        planned._key, planned._folds = self._key.planned(example), []
        for name, value, rank in self._folds:
            value = value and value.planned(example)
            rank = rank and rank.planned(value.example if value else example)
            planned._folds.append(_Fold(name, value, rank))
        return planned

    def drain(self, batches: Iterator[Batch]) -> dict[int, Block]:
        names = [fold.name for fold in self._folds]
        pending: list[_Partials] = []
        rows = 0
        for records, keys, groups in self._grouped(batches):
            counts = np.bincount(groups.codes, minlength=len(groups.firsts))
            states = [self._start(fold, records, groups) for fold in self._folds]
            pending.append(_Partials(keys.take(groups.firsts), counts, states))
            rows += max(len(counts), 1024)
            if rows > _FEWEST_TO_MERGE + 2 * len(pending[0].counts):
                pending, rows = [_merged(pending, names)[0]], 0
        if not pending:
            return {}
        partials = _merged(pending, names)[0]
        hashes = stable_hashes(partials.keys)
        shares = rows_by_consumer(hashes, self._consumers)
        return {to: [Share(partials.take(rows), hashes[rows])] for to, rows in shares.items()}

    def _grouped(self, batches: Iterator[Batch]) -> Iterator[tuple[Column, Column, Distinct]]:
        for records, keys in self._key.over(batches):
            if keys is not None and isinstance(groups := attempt(distinct, keys), Distinct):
                yield records, keys, groups
                continue
            for chunk in chunks_of(iter(records)):
                keys = lift_if_many(list(map(self._hashable_key, chunk)))
                yield Objects(chunk), keys, distinct(keys)

    def _hashable_key(self, record: Any) -> Any:
        try:
            hash(key := self._key.call(record))
        except Exception as error:
            raise TaskError(error, self.label, record) from None
        return key

    def _start(self, fold: _Fold, records: Column, groups: Distinct) -> Any:
        values = _results(fold.value, records)
        return PARTIAL_FOLDS[fold.name].start(values, _results(fold.rank, values), groups)


def _results(function: RecordFunction | None, records: Column) -> Column:
    """With a `Failed` for each record on which the function raises."""
    if function is None:
        return lift_if_many(records.values) if isinstance(records, Objects) else records
    if not isinstance(records, Objects) and (results := function.on(records)) is not None:
        return results  # type: ignore[no-any-return]
    with suppress(Exception):
        if not holds_failure(records):
            return lift_if_many([function.call(record) for record in records])
    return Objects([attempt(function.call, record) for record in records])


class MergeSummaries:
    label = "merge partial results"
    gil = Gil.UNAFFECTED

    def __init__(self, requests: Sequence[Request]) -> None:
        self._names = [request.name for request in requests]
        self._shape = SummaryShape(Summary, tuple(request.identity for request in requests))

    @property
    def example(self) -> Column:
        return Records(self._shape, [Objects([])] * (2 + len(self._names)), 0)

    def apply(self, batches: Iterator[Share], context: Context) -> Iterable[Batch]:
        if not (shares := list(batches)):
            return
        partials, firsts = _merged([share.partials for share in shares], self._names)
        hashes = np.concatenate([share.hashes for share in shares])[firsts]
        keys, counts, states = partials.take(np.argsort(hashes, kind="stable"))
        pairs = zip(self._names, states, strict=True)
        values = [PARTIAL_FOLDS[name].finish(state, Numbers(counts)) for name, state in pairs]
        summaries = Records(self._shape, [keys, Numbers(counts), *values], len(keys))
        yield list(summaries) if any(map(holds_failure, values)) else summaries


def _merged(tables: Sequence[_Partials], names: Sequence[str]) -> tuple[_Partials, Rows]:
    """One table, and the row of the given ones in which each of its keys first appears."""
    if len(tables) == 1:
        return tables[0], np.arange(len(tables[0].counts))
    keys = concatenate([table.keys for table in tables])
    groups = distinct(keys)
    counts = np.zeros(len(groups.firsts), np.int64)
    np.add.at(counts, groups.codes, np.concatenate([table.counts for table in tables]))
    states = [
        PARTIAL_FOLDS[name].merge([table.states[index] for table in tables], groups)
        for index, name in enumerate(names)
    ]
    return _Partials(keys.take(groups.firsts), counts, states), groups.firsts
