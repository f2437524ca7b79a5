"""The end of a grouping that moves partial results: it merges them, and finishes each fold."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from dryas.columns.batches import Batch
from dryas.columns.distinct import canonical, distinct
from dryas.columns.kinds import Column, Numbers, Objects, Rows
from dryas.columns.records import Records
from dryas.columns.sort_order import stable_argsort
from dryas.operators.aggregate.catalog import GATHERING, statistic_of
from dryas.operators.aggregate.foldable import Request
from dryas.operators.aggregate.partial_folds import attempt, holds_failure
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
from dryas.operators.aggregate.summary import Summary, SummaryShape, identity_of
from dryas.operators.shuffle.shares import Merge, Share, by_hash_range
from dryas.operators.step import Context
from dryas.reflection.copies import copied
from dryas.system.spool import Spool

_MOST_RECORDS = 1 << 21  # that are folded at once
_OVERHEAD = 2  # times the memory of a sum's, that the states of a statistic may take


class MergeSummaries(Merge[Partials]):
    label = "merge partial results"

    def __init__(self, requests: Sequence[Request]) -> None:
        # The producers have called the other functions.
        own = (r if r.name == "reduce" else r._replace(f=None, key=None) for r in requests)
        self._folds = [GroupFold.of(request, "merged") for request in own]
        self.functions = tuple(functions_of(self._folds))
        self._shape = SummaryShape(Summary, tuple(map(identity_of, requests)))

    def planned(self, example: Column) -> Self:
        folds = [each.planned(example) for each in self._folds]
        return copied(self, _folds=folds, functions=tuple(functions_of(folds)))

    def example_after(self, example: Column) -> Column:
        return Records(self._shape, [Objects([])] * (2 + len(self._folds)), 0)

    def apply(self, batches: Iterator[Share[Partials]], context: Context) -> Iterable[Batch]:
        has_statistics = any(statistic_of(fold.request) for fold in self._folds)
        memory = context.memory // (_OVERHEAD if has_statistics else 1)
        gathers = any(fold.request.name in GATHERING for fold in self._folds)
        for shares in by_hash_range(batches, memory):
            by_key = gathers and isinstance(shares, Spool)
            for own in by_hash_range(_numbered(shares), memory) if by_key else [shares]:
                if by_key and isinstance(own, Spool):
                    yield self._of_one_key(own)
                else:
                    merged = self.combined(own)
                    yield self.finished(merged.rows, stable_argsort(merged.hashes))

    def finished(self, rows: Partials, order: Rows) -> Batch:
        return self._summaries(rows, _values(self._folds, rows), order)

    def combined(self, shares: Iterable[Share[Partials]]) -> Share[Partials]:
        return hashed(_merged(self._folds, (share.rows for share in shares)))

    def _summaries(self, rows: Partials, values: Sequence[Column], order: Rows) -> Batch:
        assert rows.counts is not None
        fields = [rows.keys, Numbers(rows.counts), *values]
        summaries = Records(self._shape, fields, len(rows.counts)).take(order)
        return list(summaries) if any(map(holds_failure, values)) else summaries

    def _of_one_key(self, shares: Spool) -> Batch:
        """Its values do not fit in memory, so each fold that gathers them reads them by itself."""
        small = [at for at, fold in enumerate(self._folds) if fold.request.name not in GATHERING]
        folds = [self._folds[at] for at in small]
        rows = _merged(folds, (share.rows.only(small) for share in shares))
        values = dict(zip(small, _values(folds, rows), strict=True))
        for at, fold in enumerate(self._folds):
            if at not in values and (statistic := statistic_of(fold.request)):
                tables = (share.rows.only([at]) for share in shares)
                values[at] = Objects([attempt(statistic.of_batches, _gathered(fold, tables))])
        return self._summaries(rows, [values[at] for at in sorted(values)], np.arange(1))


def _merged(folds: Sequence[GroupFold], tables: Iterable[Partials]) -> Partials:
    merger = Merger(folds)
    for table in in_runs(tables, _MOST_RECORDS):
        merger.add(started(folds, table) if table.counts is None else table)
    return merger.flushed()[0]


def _values(folds: Sequence[GroupFold], rows: Partials) -> list[Column]:
    assert rows.counts is not None
    pairs = zip(folds, rows.states, strict=True)
    return [fold.partial.finish(state, Numbers(rows.counts)) for fold, state in pairs]


def _gathered(fold: GroupFold, tables: Iterable[Partials]) -> Iterator[Batch]:
    for table in tables:
        (state,) = (started([fold], table) if table.counts is None else table).states
        if (bags := bare(state)) is not None:
            yield bags.items


def _numbered(shares: Iterable[Share[Partials]]) -> Iterator[Share[Partials]]:
    """Keys that have one hash get their numbers in its place, in order of first appearance."""
    numbers: dict[Any, int] = {}
    for share in shares:
        codes, firsts = distinct(keys := share.rows.keys)
        own = [numbers.setdefault(canonical(key), len(numbers)) for key in keys.take(firsts)]
        yield Share(np.array(own, np.uint64).take(codes), share.rows)
