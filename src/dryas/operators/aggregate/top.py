"""The records of a group that have the greatest keys, with the earlier first among equals."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, cast

import numpy as np

from dryas.columns.concat import concatenate
from dryas.columns.distinct import Distinct
from dryas.columns.kinds import Column, Lists, Numbers, Objects, Rows, offsets_of
from dryas.columns.records import Records
from dryas.columns.sort_order import in_bulk, sorted_rows, with_nan_last
from dryas.operators.aggregate.bags import Bags, positions
from dryas.operators.aggregate.exact_sum import SKIP_NONE
from dryas.operators.aggregate.partial_folds import Failed, PartialFold, attempt, holds_failure
from dryas.operators.aggregate.quantities import as_reals, simplest

_SAMPLE = 64  # of a group's ranks for each that is wanted, from which a bar is set for the rest


def largest(records: Iterable[Any], n: int, key: Callable[[Any], Any] | None, skips: bool) -> Any:
    pairs = (
        (each, key(each) if key else each) for each in records if not skips or each is not None
    )
    return _largest(n, (pair for pair in pairs if not skips or pair[1] is not None))


def _largest(n: int, pairs: Iterable[tuple[Any, Any]]) -> list[Any]:
    """Of (record, rank)."""
    return [record for record, _ in heapq.nlargest(n, _checked(pairs), key=itemgetter(1))]


def _checked(pairs: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
    for record, rank in pairs:
        if isinstance(rank, Failed):
            raise rank.envelope.error
        if rank is None:
            raise TypeError(f"top cannot rank a key of None; {SKIP_NONE}")
        yield record, with_nan_last(rank)


@dataclass(frozen=True)
class PartialTop(PartialFold):
    """A state is `Bags` of (record, rank), the greatest first. A group that failed has one."""

    n: int

    def start(self, values: Column, ranks: Column, groups: Distinct) -> Bags:
        return self._best(values, simplest(ranks), groups.codes, len(groups.firsts))

    def merge(self, states: Sequence[Bags], groups: Distinct) -> Bags:
        pairs = [cast(Records, state.items) for state in states]
        values, ranks = (concatenate([each.field(at) for each in pairs]) for at in (0, 1))
        codes = groups.codes.repeat(np.concatenate([state.lengths for state in states]))
        return self._best(values, ranks, codes, len(groups.firsts))

    def finish(self, state: Bags, counts: Numbers) -> Column:
        values, ranks = cast(Records, state.items).fields
        if holds_failure(ranks):
            return Objects([_records_or_failure(pairs) for pairs in state])
        return Lists(state.offsets, values)

    def _best(self, values: Column, ranks: Column, codes: Rows, count: int) -> Bags:
        if not len(ranks) or not in_bulk(ranks):
            return self._in_python(values, ranks, codes, count)
        rows = self._contenders(ranks, codes, count)
        rows = rows.take(sorted_rows(ranks.take(rows), reverse=True))
        bags = Bags.of(Numbers(rows), codes.take(rows), count)
        offsets = offsets_of(np.minimum(bags.lengths, min(self.n, len(rows))))
        rows = cast(Numbers, bags.items).array.take(positions(bags.offsets[:-1], offsets))
        return Bags(offsets, Records.of_tuples(values.take(rows), ranks.take(rows)))

    def _contenders(self, ranks: Column, codes: Rows, count: int) -> Rows:
        """Where groups are long, the best of the first few rows rule out most of the others."""
        first = np.arange(min(_SAMPLE * self.n * count, len(ranks)))
        if not 0 < 4 * len(first) < len(ranks) or (reals := as_reals(ranks)) is None:
            return np.arange(len(ranks))
        best = self._best(Numbers(first), Numbers(reals[first]), codes[first], count)
        full = np.flatnonzero(best.lengths == self.n)
        bars = np.full(count, -np.inf if reals.dtype.kind == "f" else -(2**63), reals.dtype)
        bars[full] = cast(Any, best.items).field(1).array[best.offsets[full + 1] - 1]
        return np.flatnonzero(~(reals < bars.take(codes)))

    def _in_python(self, values: Column, ranks: Column, codes: Rows, count: int) -> Bags:
        own, rows, chosen, lengths = list(ranks), list[int](), list[Any](), []
        for members in Bags.of(Numbers(np.arange(len(own))), codes, count):
            best = attempt(_largest, self.n, ((row, own[row]) for row in members))
            has_failed = isinstance(best, Failed)
            rows += members[:1] if has_failed else best
            chosen += [best] if has_failed else [own[row] for row in best]
            lengths.append(1 if has_failed else len(best))
        pairs = Records.of_tuples(values.take(np.array(rows, np.intp)), Objects(chosen))
        return Bags(offsets_of(np.array(lengths)), pairs)


def _records_or_failure(pairs: list[tuple[Any, Any]]) -> Any:
    return pairs[0][1] if pairs and isinstance(pairs[0][1], Failed) else [e for e, _ in pairs]
