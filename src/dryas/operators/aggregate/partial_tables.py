"""Tables of partial results: a row for each key, and a state for each fold."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import is_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import Arrow
from dryas.columns.batches import nbytes_of
from dryas.columns.concat import concatenate
from dryas.columns.distinct import Distinct, distinct
from dryas.columns.from_python import lift_if_many
from dryas.columns.kinds import Column, Objects, Rows
from dryas.columns.records import Records
from dryas.errors import TaskError
from dryas.lambdas.capture import capture, describe
from dryas.operators.aggregate.catalog import partial_fold_of
from dryas.operators.aggregate.foldable import Request
from dryas.operators.aggregate.partial_folds import (
    Failed,
    PartialFold,
    PartialReduce,
    attempt,
    holds_failure,
)
from dryas.operators.aggregate.skipping import bare
from dryas.operators.function import Call, FoldFunction, RecordFunction
from dryas.operators.shuffle.hash import stable_hashes
from dryas.operators.shuffle.shares import Share

_MOST_CODES = 1 << 10
_FEWEST_TO_MERGE = 1 << 19  # rows of partial results
_MOST_UNMERGED = 32 << 20  # bytes of states that are objects, such as sums of arrays


class GroupFold(NamedTuple):
    """A request, with its functions apart, as they are to be compiled."""

    request: Request
    value: RecordFunction | None = None
    rank: RecordFunction | None = None
    adding: FoldFunction | None = None  # of "reduce"

    @staticmethod
    def of(request: Request, verb: str) -> "GroupFold":
        name, f, rank = request[:3]
        request = request._replace(f=None, key=None)
        if name == "reduce":
            label = f"{verb} reduce({describe(f)})"
            return GroupFold(request, adding=FoldFunction(label, capture(f), by_key=True))
        value = f and RecordFunction(f"{verb} {name}", f)
        return GroupFold(request, value, rank and RecordFunction(f"{verb} {name}, key=", rank))

    @property
    def partial(self) -> PartialFold:
        return PartialReduce(self.adding) if self.adding else partial_fold_of(self.request)

    def planned(self, example: Column) -> "GroupFold":
        value = self.value and self.value.planned(example)
        rank = self.rank and self.rank.planned(value.example if value else example)
        return GroupFold(self.request, value, rank, self.adding and self.adding.planned(example))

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

    def only(self, folds: Sequence[int]) -> "Partials":
        return self._replace(states=[self.states[at] for at in folds])


def functions_of(folds: list[GroupFold]) -> list[Any]:
    return [each for fold in folds for each in fold[1:] if each]


def hashed(partials: Partials) -> Share[Partials]:
    return Share(stable_hashes(partials.keys), partials)


def _results(function: RecordFunction | None, records: Column) -> Column:
    """With a `Failed` for each record on which the function raises."""
    if function is None:
        return lift_if_many(records.values) if isinstance(records, Objects) else _decoded(records)
    if holds_failure(records):
        return Objects([attempt(function.call, record) for record in records])
    pieces = function.over(iter([records]), lambda _, results: results, _attempts)
    return concatenate([e if isinstance(e, Column) else lift_if_many(list(e)) for e in pieces])


def _decoded(column: Column) -> Column:
    """Or else each share of these records, however few, would carry a whole large dictionary."""
    if isinstance(column, Records):
        fields = list(map(_decoded, column.stored))
        is_unchanged = all(map(is_, fields, column.stored))
        return column if is_unchanged else Records(column.shape, fields, len(column))
    if isinstance(column, Arrow) and len(getattr(column.array, "dictionary", ())) > _MOST_CODES:
        return Arrow(column.array.dictionary_decode())
    return column


def _attempts(function: Call, values: Iterable[Any]) -> Iterator[Any]:
    for record in values:
        try:
            yield function(record)
        except Exception as error:
            yield Failed(TaskError(error))


def in_runs(tables: Iterable[Partials], fewest_rows: int) -> Iterator[Partials]:
    """With neighbouring tables of records end to end, since each table has a fixed cost."""
    for are_records, alike in groupby(tables, lambda table: table.counts is None):
        run, rows = list[Partials](), 0
        for table in alike:
            run.append(table)
            if not are_records or (rows := rows + len(table.keys)) >= fewest_rows:
                table, run, rows = _joined(run), [], 0
                yield table
        if run:
            yield _joined(run)


def _joined(tables: list[Partials]) -> Partials:
    if len(tables) == 1:
        return tables[0]
    states = map(concatenate, zip(*(each.states for each in tables), strict=True))
    return Partials(concatenate([each.keys for each in tables]), None, list(states))


class Merger:
    """Merges up a tree as the tables come, and so holds little more than their distinct keys."""

    def __init__(self, folds: Sequence[GroupFold]) -> None:
        self._folds = [each.partial for each in folds]
        self._reduces = any(each.adding for each in folds)  # and then a table may repeat its keys
        self._pending: list[Partials] = []
        self._rows = self._nbytes = 0

    def add(self, table: Partials) -> None:
        self._pending.append(table)
        self._rows += max(len(table.keys), 1024)
        self._nbytes += _bytes_of_objects(table)
        first = self._pending[0]
        if self._rows > _FEWEST_TO_MERGE + 3 * len(first.keys) or (
            self._nbytes > _MOST_UNMERGED and self._nbytes > _bytes_of_objects(first)
        ):
            self._pending = self.flushed()

    def flushed(self) -> list[Partials]:
        """All that has been added, as one table or none."""
        tables, self._pending, self._rows, self._nbytes = self._pending, [], 0, 0
        if len(tables) <= (not self._reduces):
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


def _bytes_of_objects(table: Partials) -> int:
    return sum(state.nbytes for state in map(bare, table.states) if isinstance(state, Objects))


def started(folds: Sequence[GroupFold], table: Partials) -> Partials:
    """A reduction must go on from the total so far, so its records wait for that as they are."""
    groups = distinct(table.keys)
    if any(each.adding for each in folds):
        groups = Distinct(*[np.arange(len(table.keys))] * 2)
    states = [
        fold.partial.start(inputs.field(0), inputs.field(-1), groups)
        for fold, inputs in zip(folds, table.states, strict=True)
    ]
    return Partials(table.keys.take(groups.firsts), groups.counts(), states)
