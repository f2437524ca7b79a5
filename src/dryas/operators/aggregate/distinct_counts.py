"""How many of a group's values differ: of a list, of many groups at once, or of a giant one."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import text_buffers
from dryas.columns.batches import Batch
from dryas.columns.concat import concatenate
from dryas.columns.distinct import (
    Distinct,
    as_words,
    canonical,
    distinct,
    labels_of,
    may_hold_nan,
    seems_above,
)
from dryas.columns.kinds import Coded, Column, Mixed, Numbers, Objects
from dryas.columns.large import frozen, kernels
from dryas.columns.records import Records
from dryas.operators.aggregate.bags import Bags, by_length, is_text
from dryas.operators.aggregate.partial_folds import Failed, PartialFold
from dryas.operators.aggregate.quantities import columns_in
from dryas.operators.shuffle.hash import stable_hash, stable_hashes
from dryas.operators.shuffle.shares import Share, by_hash_range
from dryas.system.spool import Spool
from dryas.system.workload import workload

_WORTHWHILE = 4  # rows for each distinct one, with which it pays to drop the repeats early
_WORTH_CODING = 64  # rows for each distinct string, since each consumer gets all of those
_OVERHEAD = 2  # times the memory of a merge, to number as many values


class DistinctCount(PartialFold):
    """A state is `Bags`, which may still repeat a value."""

    def of_values(self, values: list[Any]) -> int:
        return len(_different(values))

    def of_batches(self, batches: Iterator[Batch]) -> int:
        count, shares = 0, map(_hashed, columns_in(batches))
        for own in by_hash_range(shares, workload.get().memory // _OVERHEAD):
            if isinstance(own, Spool):  # one hash, and so nearly always one value
                count += len({canonical(value) for share in own for value in share.rows})
            else:
                count += len(distinct(concatenate([share.rows for share in own])).firsts)
        return count

    def start(self, values: Column, ranks: Column, groups: Distinct) -> Bags:
        return _thinned(values, groups.codes, len(groups.firsts))

    def merge(self, states: Sequence[Bags], groups: Distinct) -> Bags:
        return Bags.merged(states, groups)

    def finish(self, state: Bags, counts: Numbers) -> Column:
        if is_text(state.items) and (compiled := kernels.for_values(len(state.items))):
            offsets, data = text_buffers(state.items.array)
            spans = frozen(state.offsets)
            return Numbers(compiled.count_distinct_strings(spans, frozen(offsets), as_words(data)))
        if not _has_objects(state.items):
            with suppress(TypeError):  # some cannot be hashed
                if isinstance(state.items, Coded):
                    state = Bags(state.offsets, Numbers(labels_of(state.items)))
                return Numbers(np.concatenate(list(map(_counts, state.stretches()))))
        return state.one_by_one(self.of_values)


def _different(values: list[Any]) -> set[Any]:
    """It raises for the first value that could not be compared with one from another worker."""
    try:
        found = set(values)
        _check(dict(zip(map(type, found), found, strict=True)).values())  # one of each type
    except Exception as error:
        failure = error
    else:
        return set(map(canonical, found)) if may_hold_nan(Objects(list(found))) else found
    _check(values)
    raise failure


def _check(values: Iterable[Any]) -> None:
    for value in values:
        if isinstance(value, Failed):
            raise value.envelope.error
        hash(value)
        stable_hash(value)


def _hashed(values: Column) -> Share[Column]:
    own = Objects(list(_different(list(values)))) if _has_objects(values) else values
    own = own.take(distinct(own).firsts)
    return Share(stable_hashes(own), own)


def _thinned(values: Column, codes: NDArray[Any], count: int) -> Bags:
    if is_text(values) and not seems_above(values, len(values) / _WORTH_CODING):
        own, firsts = distinct(values)
        values = Coded(own, values.take(firsts))
    pairs = Records.of_tuples(Numbers(codes), values)
    with suppress(Exception):  # which only the group that has such a value is to raise
        if not seems_above(pairs, len(pairs) / _WORTHWHILE):
            rows = distinct(pairs).firsts
            values, codes = values.take(rows), codes.take(rows)
    return Bags.of(values, codes, count)


def _counts(bags: Bags) -> NDArray[np.int64]:
    counts = np.empty(len(bags), np.int64)
    for rows, matrix in by_length(bags.offsets, labels_of(bags.items)):
        matrix.sort()
        counts[rows] = 1 + np.count_nonzero(matrix[:, 1:] != matrix[:, :-1], axis=1)
    return counts


def _has_objects(column: Column) -> bool:
    match column:
        case Mixed():
            return any(map(_has_objects, column.parts))
        case Records():
            return any(map(_has_objects, column.stored))
        case Coded():
            return _has_objects(column.values)
    return isinstance(column, Objects)
