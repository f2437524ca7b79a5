"""`aggregate_by`: each partition sends an `Aggregator`'s state for each of its keys."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np

from dryas.columns.batches import Batch
from dryas.columns.distinct import canonical
from dryas.columns.kinds import Column, Objects, Rows
from dryas.columns.records import Records
from dryas.errors import TaskError
from dryas.lambdas.capture import describe
from dryas.lambdas.fused import FusedFold, Grouping
from dryas.operators.aggregate.aggregator import Aggregator
from dryas.operators.aggregate.whole_groups import Members
from dryas.operators.function import FoldFunction, RecordFunction
from dryas.operators.shuffle.hash import stable_hashes
from dryas.operators.shuffle.shares import Folded, Merge, Share, SplitShares
from dryas.operators.step import Gil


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
            yield from (self._of_fused if is_folded else self._of_records)(run)

    def _of_fused(self, folded: Iterator[Any]) -> Iterator[Share[Column]]:
        for groups in filter(len, (each.groups for each in folded)):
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
            yield Share(stable_hashes(Objects(list(states))), Objects(list(states.items())))


class MergeStates(Merge[Column]):
    """It takes states, or under the strategy "hash", records."""

    gil = Gil.HELD

    def __init__(self, aggregator: Aggregator[Any, Any]) -> None:
        self._aggregator = aggregator
        self.label = f"merge states({describe(aggregator.merge)})"

    def finished(self, rows: Column, order: Rows) -> Batch:
        results = []
        for key, state in rows.take(order):
            try:
                results.append((key, self._aggregator.finish(state)))
            except Exception as error:
                raise TaskError(
                    error, f"finish({describe(self._aggregator.finish)})", key
                ) from None
        return results

    def combined(self, shares: Iterable[Share[Column]]) -> Share[Column]:
        aggregator = self._aggregator
        states: dict[Any, Any] = {}
        hashes = []
        for share in shares:
            for hashed, (key, sent) in zip(share.hashes.tolist(), share.rows, strict=True):
                culprit = key
                try:
                    if is_new := key not in states and (key := canonical(key)) not in states:
                        hashes.append(hashed)
                    if isinstance(share.rows, Members):
                        state = aggregator.zero() if is_new else states[key]
                        for culprit in sent:
                            state = aggregator.add(state, culprit)
                        states[key] = state
                    else:
                        states[key] = sent if is_new else aggregator.merge(states[key], sent)
                except Exception as error:
                    was_adding = isinstance(share.rows, Members)
                    label = f"add({describe(aggregator.add)})" if was_adding else self.label
                    raise TaskError(error, label, culprit) from None
        return Share(np.array(hashes, np.uint64), Objects(list(states.items())))
