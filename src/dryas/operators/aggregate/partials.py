"""Grouping without moving records: each partition sends one row of partial results for each key."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dryas.columns.batches import Batch, nbytes_of
from dryas.columns.concat import concatenate
from dryas.columns.distinct import distinct
from dryas.columns.from_python import lift_if_many
from dryas.columns.kinds import Column, Numbers, Objects, Rows
from dryas.columns.records import Records
from dryas.errors import TaskError
from dryas.operators.aggregate.partial_folds import PARTIAL_FOLDS, Failed, attempt, holds_failure
from dryas.operators.aggregate.summary import Request, Summary, SummaryShape
from dryas.operators.function import Call, RecordFunction
from dryas.operators.shuffle.hash import stable_hashes
from dryas.operators.shuffle.partitioners import blame
from dryas.operators.shuffle.shares import Merge, Share, SplitShares
from dryas.reflection.copies import copied

_FEWEST_TO_MERGE = 1 << 19  # rows of partial results
_MOST_RECORDS = 1 << 21  # that are folded at once
_SAMPLE = 2048
# Of a batch. With more keys a record, to fold early costs more than it saves: see the benchmark
# `strategies`.
WORTHWHILE_DRP = 0.5


class _Fold(NamedTuple):
    name: str
    value: RecordFunction | None
    rank: RecordFunction | None

    def inputs(self, records: Column) -> Records:
        values = _results(self.value, records)
        return Records.of_tuples(values, *([_results(self.rank, values)] if self.rank else []))


class Partials(NamedTuple):
    """A row for each key, in order of first appearance; or with no counts, for each record."""

    keys: Column
    counts: NDArray[np.int64] | None
    states: list[Any]  # by fold; for records, columns of (value, rank), or of (value,)

    @property
    def nbytes(self) -> int:
        return sum(map(nbytes_of, (self.keys, self.counts, *self.states)))

    def take(self, rows: Rows) -> "Partials":
        counts = None if self.counts is None else self.counts.take(rows)
        return Partials(self.keys.take(rows), counts, [state.take(rows) for state in self.states])


class SplitSummaries(SplitShares[Partials]):
    def __init__(
        self, key: RecordFunction, requests: Sequence[Request], consumers: int, strategy: str
    ) -> None:
        super().__init__(key, consumers)
        self._strategy = strategy
        self._folds = [
            _Fold(
                name,
                f and RecordFunction(f"partial {name}", f),
                rank and RecordFunction(f"partial {name}, key=", rank),
            )
            for name, f, rank in requests
        ]
        self.functions = key, *_functions_of(self._folds)

    def planned(self, example: Column) -> Self:
        planned = copied(self)
        key, planned._folds = self.functions[0].planned(example), []
        for name, value, rank in self._folds:
            value = value and value.planned(example)
            rank = rank and rank.planned(value.example if value else example)
            planned._folds.append(_Fold(name, value, rank))
        planned.functions = key, *_functions_of(planned._folds)
        return planned

    def shares(self, batches: Iterator[Batch]) -> list[Share[Partials]]:
        merger = _Merger([fold.name for fold in self._folds])
        sent: list[Share[Partials]] = []
        for records, keys in self.functions[0].columns(batches):
            rows = Partials(keys, None, [fold.inputs(records) for fold in self._folds])
            try:
                if _mostly_distinct(keys) if self._strategy == "auto" else self._strategy == "hash":
                    sent += map(_hashed, [*merger.flushed(), rows])
                else:
                    merger.add(rows)
            except TypeError:
                blame(hash, self.label, keys, records)
                raise
        return [*sent, *map(_hashed, merger.flushed())]


def _functions_of(folds: list[_Fold]) -> list[RecordFunction]:
    return [each for fold in folds for each in fold[1:] if each]


def _hashed(partials: Partials) -> Share[Partials]:
    return Share(stable_hashes(partials.keys), partials)


def _mostly_distinct(keys: Column) -> bool:
    """Estimates the DRP, distinct keys over records, from the repeats in a sample of them.

    Among n keys drawn evenly from d, about n² / 2d pairs are equal.
    """
    if len(keys) < 4 * _SAMPLE:
        return False
    sample = keys.take(np.arange(_SAMPLE) * len(keys) // _SAMPLE)
    # Neighbours too, since sorted keys repeat only there.
    neighbours = keys[len(keys) // 2 : len(keys) // 2 + _SAMPLE // 4]
    repeats, near = (len(each) - len(distinct(each).firsts) for each in (sample, neighbours))
    return near < len(neighbours) / 2 and 2 * repeats * WORTHWHILE_DRP * len(keys) < _SAMPLE**2


def _results(function: RecordFunction | None, records: Column) -> Column:
    """With a `Failed` for each record on which the function raises."""
    if function is None:
        return lift_if_many(records.values) if isinstance(records, Objects) else records
    if holds_failure(records):
        return Objects([attempt(function.call, record) for record in records])
    pieces = function.over(iter([records]), lambda _, results: results, _attempts)
    return concatenate([e if isinstance(e, Column) else lift_if_many(list(e)) for e in pieces])


def _attempts(function: Call, values: Iterable[Any]) -> Iterator[Any]:
    for record in values:
        try:
            yield function(record)
        except Exception as error:
            yield Failed(TaskError(error))


class MergeSummaries(Merge[Partials]):
    label = "merge partial results"

    def __init__(self, requests: Sequence[Request]) -> None:
        self._names = [request.name for request in requests]
        self._shape = SummaryShape(Summary, tuple(request.identity for request in requests))

    def example_after(self, example: Column) -> Column:
        return Records(self._shape, [Objects([])] * (2 + len(self._names)), 0)

    def finished(self, rows: Partials) -> Batch:
        assert rows.counts is not None
        counts, pairs = Numbers(rows.counts), zip(self._names, rows.states, strict=True)
        values = [PARTIAL_FOLDS[name].finish(state, counts) for name, state in pairs]
        summaries = Records(self._shape, [rows.keys, counts, *values], len(counts))
        return list(summaries) if any(map(holds_failure, values)) else summaries

    def combined(self, shares: Iterable[Share[Partials]]) -> Share[Partials]:
        merger, tables = _Merger(self._names), (share.rows for share in shares)
        for are_records, run in groupby(tables, lambda table: table.counts is None):
            for table in _in_runs(run) if are_records else run:
                merger.add(table)
        return _hashed(*merger.flushed())


def _in_runs(tables: Iterator[Partials]) -> Iterator[Partials]:
    """Tables of records, end to end in runs that are folded at once."""
    for first in tables:
        run, rows = [first], len(first.keys)
        while rows <= _MOST_RECORDS and (table := next(tables, None)):
            run.append(table)
            rows += len(table.keys)
        states = map(concatenate, zip(*(each.states for each in run), strict=True))
        yield Partials(concatenate([each.keys for each in run]), None, list(states))


class _Merger:
    """Merges up a tree as the tables come, and so holds little more than their distinct keys."""

    def __init__(self, names: Sequence[str]) -> None:
        self._folds = [PARTIAL_FOLDS[name] for name in names]
        self._pending: list[Partials] = []
        self._rows = 0

    def add(self, table: Partials) -> None:
        self._pending.append(self._started(table) if table.counts is None else table)
        self._rows += max(len(self._pending[-1].keys), 1024)
        if self._rows > _FEWEST_TO_MERGE + 3 * len(self._pending[0].keys):
            self._pending = self.flushed()

    def flushed(self) -> list[Partials]:
        """All that has been added, as one table or none."""
        tables, self._pending, self._rows = self._pending, [], 0
        if len(tables) <= 1:
            return tables
        keys = concatenate([table.keys for table in tables])
        groups = distinct(keys)
        counts = np.zeros(len(groups.firsts), np.int64)
        np.add.at(counts, groups.codes, np.concatenate([table.counts for table in tables]))
        states = [
            fold.merge([table.states[index] for table in tables], groups)
            for index, fold in enumerate(self._folds)
        ]
        return [Partials(keys.take(groups.firsts), counts, states)]

    def _started(self, table: Partials) -> Partials:
        groups = distinct(table.keys)
        states = [
            fold.start(inputs.field(0), inputs.field(-1), groups)
            for fold, inputs in zip(self._folds, table.states, strict=True)
        ]
        return Partials(table.keys.take(groups.firsts), np.bincount(groups.codes), states)
