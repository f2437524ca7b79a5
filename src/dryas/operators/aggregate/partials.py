"""Grouping without moving records: each partition sends one row of partial results for each key."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby, islice, starmap
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dryas.columns.batches import Batch, nbytes_of
from dryas.columns.concat import concatenate
from dryas.columns.distinct import Distinct, distinct
from dryas.columns.from_python import array_of, lift_if_many
from dryas.columns.kinds import Coded, Column, Numbers, Objects, Rows
from dryas.columns.records import Records, subset
from dryas.errors import TaskError
from dryas.lambdas.capture import capture, describe
from dryas.lambdas.fused import FusedFold, Grouping
from dryas.lambdas.mapping import Computed
from dryas.lambdas.runner import Stint
from dryas.operators.aggregate.partial_folds import (
    PARTIAL_FOLDS,
    Failed,
    PartialFold,
    PartialReduce,
    attempt,
    holds_failure,
)
from dryas.operators.aggregate.summary import Request, Summary, SummaryShape
from dryas.operators.function import Call, FoldFunction, RecordFunction
from dryas.operators.shuffle.hash import stable_hashes
from dryas.operators.shuffle.partitioners import SHARE_ROWS, blame
from dryas.operators.shuffle.shares import Folded, Merge, Share, SplitShares
from dryas.reflection.copies import copied
from dryas.system.sizeof import weigh
from dryas.system.workload import workload

_FEWEST_TO_MERGE = 1 << 19  # rows of partial results
_MOST_RECORDS = 1 << 21  # that are folded at once
_MOST_NUMBERED = 32 << 20  # bytes
_RECORDS_IN_THE_CACHE = 1 << 10
_BYTES_AT_A_TIME = 8 << 20  # of records, and of what the folds' functions make of them
_MOST_UNMERGED = 32 << 20  # bytes of states that are objects, such as sums of arrays
_MERGED_KEYS = 200_000  # so few recur in the next batches, whatever one batch shows
_SAMPLE = 2048
# Of a batch. With more keys a record, to fold early costs more than it saves: see the benchmark
# `strategies`.
WORTHWHILE_DRP = 0.5


class _Fold(NamedTuple):
    name: str
    value: RecordFunction | None = None
    rank: RecordFunction | None = None
    adding: FoldFunction | None = None  # of "reduce"

    @staticmethod
    def of(request: Request, verb: str) -> "_Fold":
        name, f, rank = request
        if name == "reduce":
            label = f"{verb} reduce({describe(f)})"
            return _Fold(name, adding=FoldFunction(label, capture(f), by_key=True))
        value = f and RecordFunction(f"{verb} {name}", f)
        return _Fold(name, value, rank and RecordFunction(f"{verb} {name}, key=", rank))

    @property
    def partial(self) -> PartialFold:
        return PartialReduce(self.adding) if self.adding else PARTIAL_FOLDS[self.name]

    def planned(self, example: Column) -> "_Fold":
        value = self.value and self.value.planned(example)
        rank = self.rank and self.rank.planned(value.example if value else example)
        return _Fold(self.name, value, rank, self.adding and self.adding.planned(example))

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
        self._folds = [_Fold.of(each, "partial") for each in requests]
        self.functions = key, *_functions_of(self._folds)
        self.any_split = not any(each.adding for each in self._folds)

    def planned(self, example: Column) -> Self:
        folds = [each.planned(example) for each in self._folds]
        functions = self.functions[0].planned(example), *_functions_of(folds)
        return copied(self, _folds=folds, functions=functions)

    @property
    def grouping(self) -> Grouping | None:
        folds = [
            FusedFold(name, *(each and each.call for each in (value or adding, rank)))  # type: ignore[arg-type]
            for name, value, rank, adding in self._folds
        ]
        return None if self._strategy == "hash" else Grouping(self.functions[0].call, folds)

    def shares(self, batches: Iterator[Batch]) -> list[Share[Partials]]:
        merger, sent = _Merger(self._folds), list[Partials]()
        for is_folded, run in groupby(batches, lambda each: type(each) is Folded):
            for rows, is_alone in map(self._of_fused, run) if is_folded else self._of_records(run):
                if is_alone:
                    sent += [*merger.flushed(), *[rows] * bool(len(rows.keys))]
                else:
                    merger.add(rows)
        tables = _in_runs([*sent, *merger.flushed()], SHARE_ROWS * self._consumers)
        return list(map(_hashed, tables))

    def _of_records(self, batches: Iterator[Batch]) -> Iterator[tuple[Partials, bool]]:
        """Each with whether it is to be sent as it is."""
        is_hashed = self._strategy == "hash"
        for run in self.functions[0].runs(batches):
            if isinstance(run, Computed):
                yield from starmap(self._of_columns, self._with_inputs(*run))
                continue
            for table in self._numbered(run):
                rows = table if is_hashed else _started(self._folds, table)
                yield rows._replace(keys=lift_if_many(list(rows.keys))), is_hashed

    def _inputs(self, records: Column) -> list[Records]:
        return [fold.inputs(records) for fold in self._folds]

    def _with_inputs(self, records: Column, keys: Column) -> Iterator[tuple[Column, Partials]]:
        """In pieces, if the folds' functions make a large array of the first record."""
        if len(records) < 2 or all(f.value is None or f.value.in_arrays for f in self._folds):
            yield records, Partials(keys, None, self._inputs(records))
            return
        first = self._inputs(records[:1])
        arrays = (
            value for inputs in first for value in inputs.field(0) if type(value) is np.ndarray
        )
        step = max(1, _BYTES_AT_A_TIME // max(1, sum(map(nbytes_of, arrays))))
        for start in range(0, len(records), step):
            rows = np.arange(start, min(start + step, len(records)))
            inputs: list[Any] = self._inputs(subset(records, rows if start else rows[1:]))
            if not start:
                inputs, first = list(map(concatenate, zip(first, inputs, strict=True))), []
            own = [each if step >= len(each) else each.take(rows) for each in (records, keys)]
            yield own[0], Partials(own[1], None, inputs)

    def _of_columns(self, records: Column, rows: Partials) -> tuple[Partials, bool]:
        keys = rows.keys
        try:
            if _mostly_distinct(keys) if self._strategy == "auto" else self._strategy == "hash":
                return rows, True
            return _started(self._folds, rows), False
        except TypeError:
            blame(hash, self.label, keys, records)
            raise

    def _numbered(self, stints: Iterator[Stint]) -> Iterator[Partials]:
        """Python's own dict numbers the keys, and of a record only what the folds need is kept."""
        pending, size = _Numbered(self.label), 1
        for key_of, records in stints:
            noted = pending.noting(key_of, records)
            while chunk := list(islice(noted, size)):
                each = pending.add(self._inputs(Objects(chunk))) // len(chunk) + weigh(chunk[0], 2)
                size = max(1, min(_RECORDS_IN_THE_CACHE, _BYTES_AT_A_TIME // max(1, each)))
                if pending.is_full:
                    yield pending.flushed()
        if pending.codes:
            yield pending.flushed()

    def _of_fused(self, folded: Any) -> tuple[Partials, bool]:
        groups = folded.groups
        if not len(groups):
            return Partials(groups, None, []), True
        keys, (counts, states) = groups.field(0), groups.field(1).fields
        pairs = zip(self._folds, states.fields, strict=True)
        rows = Partials(keys, counts.array, [fold.partial.of_fused(own) for fold, own in pairs])
        is_sparse = len(keys) > max(_SAMPLE, WORTHWHILE_DRP * folded.records)
        return rows, is_sparse or not self.any_split


class _Numbered:
    """The number of each record's key, and its inputs to the folds."""

    def __init__(self, label: str) -> None:
        self._label = label
        self.numbers: defaultdict[Any, int] = defaultdict(count().__next__)
        self.codes: list[int] = []
        self._inputs: list[list[Records]] = []
        self._nbytes = 0

    def noting(self, key_of: Call, records: Iterable[Any]) -> Iterator[Any]:
        """Each key is taken at once, since a generator may go on to change its record."""
        numbers, add_code = self.numbers, self.codes.append
        for record in records:
            try:
                add_code(numbers[key_of(record)])
            except Exception as error:
                raise TaskError(error, self._label, record) from None
            yield record

    def add(self, inputs: list[Records]) -> int:
        """Returns their bytes."""
        self._inputs.append(inputs)
        self._nbytes += (nbytes := sum(each.nbytes for each in inputs))
        return nbytes

    @property
    def is_full(self) -> bool:
        nbytes = self._nbytes + 16 * len(self.codes) + 200 * len(self.numbers)
        return nbytes > min(_MOST_NUMBERED, workload.get().memory // 8)

    def flushed(self) -> Partials:
        keys = Coded(array_of(self.codes, int), Objects(list(self.numbers)))
        inputs = list(map(concatenate, zip(*self._inputs, strict=True)))
        for each in (self.numbers, self.codes, self._inputs):
            each.clear()
        self.numbers.default_factory, self._nbytes = count().__next__, 0
        return Partials(keys, None, inputs)


def _functions_of(folds: list[_Fold]) -> list[Any]:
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
    fewest = max(WORTHWHILE_DRP * len(keys), _MERGED_KEYS)
    return near < len(neighbours) / 2 and 2 * repeats * fewest < _SAMPLE**2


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
        self._folds = [
            _Fold.of(r, "merged") if r.name == "reduce" else _Fold(r.name) for r in requests
        ]
        self.functions = tuple(_functions_of(self._folds))
        self._shape = SummaryShape(Summary, tuple(request.identity for request in requests))

    def planned(self, example: Column) -> Self:
        folds = [each.planned(example) for each in self._folds]
        return copied(self, _folds=folds, functions=tuple(_functions_of(folds)))

    def example_after(self, example: Column) -> Column:
        return Records(self._shape, [Objects([])] * (2 + len(self._folds)), 0)

    def finished(self, rows: Partials) -> Batch:
        assert rows.counts is not None
        counts, pairs = Numbers(rows.counts), zip(self._folds, rows.states, strict=True)
        values = [fold.partial.finish(state, counts) for fold, state in pairs]
        summaries = Records(self._shape, [rows.keys, counts, *values], len(counts))
        return list(summaries) if any(map(holds_failure, values)) else summaries

    def combined(self, shares: Iterable[Share[Partials]]) -> Share[Partials]:
        merger = _Merger(self._folds)
        for table in _in_runs((share.rows for share in shares), _MOST_RECORDS):
            merger.add(_started(self._folds, table) if table.counts is None else table)
        return _hashed(*merger.flushed())


def _in_runs(tables: Iterable[Partials], fewest_rows: int) -> Iterator[Partials]:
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


class _Merger:
    """Merges up a tree as the tables come, and so holds little more than their distinct keys."""

    def __init__(self, folds: Sequence[_Fold]) -> None:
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
    return sum(state.nbytes for state in table.states if isinstance(state, Objects))


def _started(folds: Sequence[_Fold], table: Partials) -> Partials:
    """A reduction must go on from the total so far, so its records wait for that as they are."""
    groups = distinct(table.keys)
    if any(each.adding for each in folds):
        groups = Distinct(*[np.arange(len(table.keys))] * 2)
    states = [
        fold.partial.start(inputs.field(0), inputs.field(-1), groups)
        for fold, inputs in zip(folds, table.states, strict=True)
    ]
    return Partials(table.keys.take(groups.firsts), np.bincount(groups.codes), states)
