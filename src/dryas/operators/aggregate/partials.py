"""Grouping without moving records: each partition sends one row of partial results for each key."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby, islice, starmap
from typing import Any, Self

import numpy as np

from dryas.columns.batches import Batch, nbytes_of
from dryas.columns.concat import concatenate
from dryas.columns.distinct import SAMPLE, seems_above
from dryas.columns.from_python import array_of, lift_if_many
from dryas.columns.kinds import Coded, Column, Objects
from dryas.columns.records import Records, subset
from dryas.errors import TaskError
from dryas.lambdas.fused import FUSED, FusedFold, Grouping
from dryas.lambdas.mapping import Computed
from dryas.lambdas.runner import Stint
from dryas.operators.aggregate.bags import Bags
from dryas.operators.aggregate.catalog import statistic_of
from dryas.operators.aggregate.foldable import Request
from dryas.operators.aggregate.partial_tables import (
    GroupFold,
    Merger,
    Partials,
    functions_of,
    hashed,
    in_runs,
    started,
)
from dryas.operators.aggregate.skipping import bare
from dryas.operators.function import Call, RecordFunction
from dryas.operators.shuffle.partitioners import SHARE_ROWS, blame
from dryas.operators.shuffle.shares import Folded, Share, SplitShares
from dryas.reflection.copies import copied
from dryas.system.sizeof import weigh
from dryas.system.workload import workload

_MOST_NUMBERED = 32 << 20  # bytes
_RECORDS_IN_THE_CACHE = 1 << 10
_BYTES_AT_A_TIME = 8 << 20  # of records, and of what the folds' functions make of them
_MOST_GATHERED = 4 << 20  # bytes of values in bags, which it would only be slower to merge here
_STATISTIC_KEYS = 1 << 14  # with more in a batch, its records are less to send than their states
_MERGED_KEYS = 200_000  # so few recur in the next batches, whatever one batch shows
# Of a batch. With more keys a record, to fold early costs more than it saves: see the benchmark
# `strategies`.
WORTHWHILE_DRP = 0.5


class SplitSummaries(SplitShares[Partials]):
    def __init__(
        self, key: RecordFunction, requests: Sequence[Request], consumers: int, strategy: str
    ) -> None:
        super().__init__(key, consumers)
        self._strategy = strategy
        self._folds = [GroupFold.of(each, "partial") for each in requests]
        self.functions = key, *functions_of(self._folds)
        self.any_split = not any(each.adding for each in self._folds)

    def planned(self, example: Column) -> Self:
        folds = [each.planned(example) for each in self._folds]
        functions = self.functions[0].planned(example), *functions_of(folds)
        return copied(self, _folds=folds, functions=functions)

    @property
    def grouping(self) -> Grouping | None:
        requests = (fold.request for fold in self._folds)
        if self._strategy == "hash" or any(r.skip_none or r.name not in FUSED for r in requests):
            return None
        folds = [
            FusedFold(request.name, *(each and each.call for each in (value or adding, rank)))  # type: ignore[arg-type]
            for request, value, rank, adding in self._folds
        ]
        return Grouping(self.functions[0].call, folds)

    def shares(self, batches: Iterator[Batch]) -> list[Share[Partials]]:
        merger, sent = Merger(self._folds), list[Partials]()
        gathered = 0
        for is_folded, run in groupby(batches, lambda each: type(each) is Folded):
            for rows, is_alone in map(self._of_fused, run) if is_folded else self._of_records(run):
                if is_alone:
                    sent += [*merger.flushed(), *[rows] * bool(len(rows.keys))]
                else:
                    merger.add(rows)
                    gathered += sum(e.nbytes for e in map(bare, rows.states) if type(e) is Bags)
                    if gathered > _MOST_GATHERED and self.any_split:
                        sent, gathered = sent + merger.flushed(), 0
        tables = in_runs([*sent, *merger.flushed()], SHARE_ROWS * self._consumers)
        return list(map(hashed, tables))

    def _of_records(self, batches: Iterator[Batch]) -> Iterator[tuple[Partials, bool]]:
        """Each with whether it is to be sent as it is."""
        is_hashed = self._strategy == "hash"
        for run in self.functions[0].runs(batches):
            if isinstance(run, Computed):
                yield from starmap(self._of_columns, self._with_inputs(*run))
                continue
            for table in self._numbered(run):
                rows = table if is_hashed else started(self._folds, table)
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
            if self._is_sparse(keys):
                return rows, True
            return started(self._folds, rows), False
        except TypeError:
            blame(hash, self.label, keys, records)
            raise

    def _is_sparse(self, keys: Column) -> bool:
        if self._strategy != "auto":
            return self._strategy == "hash"
        if any(statistic_of(fold.request) for fold in self._folds):
            return seems_above(keys, _STATISTIC_KEYS)
        return seems_above(keys, max(WORTHWHILE_DRP * len(keys), _MERGED_KEYS))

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
        is_sparse = len(keys) > max(SAMPLE, WORTHWHILE_DRP * folded.records)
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
