"""Grouping of Python's objects: whole groups, and an `Aggregator`'s states.

A sink splits each partition into `Share`s, and a step merges those of one consumer.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice
from typing import Any, cast

import numpy as np

from dryas.columns.batches import Batch, records
from dryas.columns.distinct import canonical
from dryas.columns.from_python import lift_if_many
from dryas.columns.kinds import Column, Objects
from dryas.columns.records import Records
from dryas.columns.sort_order import stable_argsort
from dryas.errors import TaskError
from dryas.lambdas.capture import describe
from dryas.lambdas.fused import FusedFold, Grouping
from dryas.operators.aggregate.aggregator import Aggregator
from dryas.operators.aggregate.group import Group
from dryas.operators.function import FoldFunction, RecordFunction
from dryas.operators.shuffle.hash import stable_hashes
from dryas.operators.shuffle.shares import Folded, Merge, Share, SplitShares, by_hash_range
from dryas.operators.step import Context, Gil, Step
from dryas.system.sizeof import weigh
from dryas.system.spool import Spool

_RECORDS_A_SHARE = 1 << 16


class _Members(Objects):
    """(key, some of its records)."""

    @property
    def nbytes(self) -> int:
        count = sum(len(members) for _, members in self.values)
        return count * weigh(self.values[0][1][0], 2) + 150 * len(self.values)


def _share(table: dict[Any, Any], kind: type[Objects]) -> Share[Column]:
    return Share(stable_hashes(lift_if_many(list(table))), kind(list(table.items())))


class SplitGroups(SplitShares[Column]):
    """Sends each key with its records."""

    gil = Gil.HELD

    def shares(self, batches: Iterator[Batch]) -> Iterator[Share[Column]]:
        pairs = records(self.functions[0].pairs(batches))
        while True:
            groups: dict[Any, list[Any]] = {}
            for key, record in islice(pairs, _RECORDS_A_SHARE):
                try:
                    if (group := groups.get(key)) is None:
                        group = groups.setdefault(canonical(key), [])
                except Exception as error:
                    raise TaskError(error, self.label, record) from None
                group.append(record)
            if not groups:
                return
            yield _share(groups, _Members)


class SplitStates(SplitShares[Column]):
    """Sends each key with the aggregator's state for its records in this partition."""

    any_split = False
    functions: tuple[RecordFunction, FoldFunction]  # type: ignore[assignment]

    def __init__(
        self, key: RecordFunction, consumers: int, aggregator: Aggregator[Any, Any]
    ) -> None:
        super().__init__(key, consumers)
        add = FoldFunction(f"add({describe(aggregator.add)})", aggregator.add, by_key=True)
        self.functions, self._aggregator = (key, add), aggregator

    @property
    def grouping(self) -> Grouping:
        fold = FusedFold("aggregate", self._aggregator.zero, self._aggregator.add)
        return Grouping(self.functions[0].call, [fold])

    def shares(self, batches: Iterator[Batch]) -> Iterator[Share[Column]]:
        for is_folded, run in groupby(batches, lambda each: type(each) is Folded):
            if not is_folded:
                yield from self._of_records(run)
            for groups in filter(len, (cast(Any, each).groups for each in run)):
                keys, states = groups.field(0), groups.field(1).field(1).field(0)
                yield Share(stable_hashes(keys), Records.of_tuples(keys, states))

    def _of_records(self, batches: Iterator[Batch]) -> Iterator[Share[Column]]:
        zero, (keys, adding) = self._aggregator.zero, self.functions
        states: dict[Any, Any] = {}
        for add, pairs in adding.by_key(states, zero, keys.pairs(batches)):
            for key, record in pairs:
                try:
                    if key not in states and (key := canonical(key)) not in states:
                        states[key] = zero()
                    states[key] = add(states[key], record)
                except Exception as error:
                    raise TaskError(error, self.label, record) from None
        if states:
            yield _share(states, Objects)


@dataclass
class _Spilled:
    """The records of a group that is too large for memory."""

    spool: Spool
    key: Any
    count: int = 0

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Any]:
        entries = (entry for share in self.spool for entry in share.rows)
        return chain.from_iterable(own for key, own in entries if canonical(key) in {self.key})

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)


class MergeGroups(Step[Share[Column], Batch]):
    label = "merge groups"
    gil = Gil.HELD

    def example_after(self, example: Column) -> Column:
        return Objects([], {Group})

    def apply(self, batches: Iterator[Share[Column]], context: Context) -> Iterable[Batch]:
        for shares in by_hash_range(batches, context.memory):
            groups: dict[Any, Any] = {}
            hashes = []
            for hashed, (key, members) in _rows(shares):
                if key not in groups and (key := canonical(key)) not in groups:
                    groups[key] = _Spilled(shares, key) if isinstance(shares, Spool) else []
                    hashes.append(hashed)
                if isinstance(shares, Spool):
                    groups[key].count += len(members)
                else:
                    groups[key].extend(members)
            found = [Group(key, members) for key, members in groups.items()]
            yield [found[row] for row in stable_argsort(np.array(hashes, np.uint64)).tolist()]


class MergeStates(Merge[Column]):
    """It takes states, or under the strategy "hash", records."""

    gil = Gil.HELD

    def __init__(self, aggregator: Aggregator[Any, Any]) -> None:
        self._aggregator = aggregator
        self.label = f"merge states({describe(aggregator.merge)})"

    def finished(self, rows: Column) -> Batch:
        results = []
        for key, state in rows:
            try:
                results.append((key, self._aggregator.finish(state)))
            except Exception as error:
                raise TaskError(error, self.label, key) from None
        return results

    def combined(self, shares: Iterable[Share[Column]]) -> Share[Column]:
        aggregator = self._aggregator
        states: dict[Any, Any] = {}
        hashes = []
        for share in shares:
            for hashed, (key, sent) in _rows([share]):
                culprit = key
                try:
                    if is_new := key not in states and (key := canonical(key)) not in states:
                        hashes.append(hashed)
                    if isinstance(share.rows, _Members):
                        state = aggregator.zero() if is_new else states[key]
                        for culprit in sent:
                            state = aggregator.add(state, culprit)
                        states[key] = state
                    else:
                        states[key] = sent if is_new else aggregator.merge(states[key], sent)
                except Exception as error:
                    raise TaskError(error, self.label, culprit) from None
        return Share(np.array(hashes, np.uint64), Objects(list(states.items())))


def _rows(shares: Iterable[Share[Column]]) -> Iterator[tuple[int, Any]]:
    return chain.from_iterable(zip(s.hashes.tolist(), s.rows, strict=True) for s in shares)
