"""The scalar operators. Each drains a partition into a state, and combines the states in order."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, Protocol

import numpy as np

from dryas.errors import TaskError
from dryas.lambdas.capture import capture, describe
from dryas.operators.aggregator import Aggregator
from dryas.operators.batches import Batch, records, records_in
from dryas.operators.exact_sum import ExactSum
from dryas.operators.narrow import count_records
from dryas.operators.step import Sink


class Fold(Sink, Protocol):
    def combine(self, states: Iterator[Any]) -> Any: ...


class Count:
    label = "count"
    calls_users_code = False

    def drain(self, batches: Iterator[Batch]) -> int:
        return count_records(batches)

    def combine(self, states: Iterator[int]) -> int:
        return sum(states)


class Sum:
    label = "sum"
    calls_users_code = False

    def drain(self, batches: Iterator[Batch]) -> ExactSum:
        total = ExactSum()
        for batch in batches:
            if isinstance(batch, np.ndarray) and batch.dtype != object:
                total.add_rows(batch)
            else:
                total.add_values(records_in(batch))
        total.compact()
        return total

    def combine(self, states: Iterator[ExactSum]) -> Any:
        total = next(states)
        for state in states:
            total.merge(state)
        return self.finish(total)

    def finish(self, total: ExactSum) -> Any:
        return total.result()


class Mean(Sum):
    label = "mean"

    def finish(self, total: ExactSum) -> Any:
        if not total.count:
            raise ValueError("mean of no records")
        return total.result() / total.count


class Extreme:
    """The first least or greatest record; but a NaN, once met, is the answer."""

    def __init__(self, name: str, key: Callable[[Any], Any] | None) -> None:
        self._greatest = name == "max"
        self._key = None if key is None else capture(key)
        self.label = name if key is None else f"{name}(key={describe(key)})"
        self.calls_users_code = key is not None

    def drain(self, batches: Iterator[Batch]) -> list[tuple[Any, Any]]:
        return self._best(self._ranked(chain.from_iterable(map(self._contenders, batches))))

    def combine(self, states: Iterator[list[tuple[Any, Any]]]) -> Any:
        for _, record in self._best(chain.from_iterable(states)):
            return record
        raise ValueError(f"{self.label} of no records")

    def _contenders(self, batch: Batch) -> Iterable[Any]:
        numbers = isinstance(batch, np.ndarray) and batch.ndim == 1 and batch.dtype.kind in "biuf"
        if numbers and len(batch) and self._key is None:
            return [batch[batch.argmax() if self._greatest else batch.argmin()]]
        return records_in(batch)

    def _ranked(self, values: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
        key = self._key
        for record in values:
            try:
                yield (record if key is None else key(record)), record
            except Exception as error:
                raise TaskError(error, self.label, record) from None

    def _best(self, ranked: Iterator[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
        best = next(ranked, None)
        if best is None:
            return []
        greatest = self._greatest
        for pair in ranked:
            rank, top = pair[0], best[0]
            if (rank > top if greatest else rank < top) or (rank != rank and top == top):
                best = pair
        return [best]


class Reduce:
    calls_users_code = True

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self._function = capture(function)
        self.label = f"reduce({describe(function)})"

    def drain(self, batches: Iterator[Batch]) -> list[Any]:
        values = records(batches)
        for first in values:
            return [_fold(self._function, first, values, self.label)]
        return []

    def combine(self, states: Iterator[list[Any]]) -> Any:
        for result in self.drain(states):
            return result
        raise ValueError("reduce of no records")


class Aggregate:
    calls_users_code = True

    def __init__(self, aggregator: Aggregator[Any, Any]) -> None:
        self._aggregator = aggregator
        self.label = f"aggregate({describe(aggregator.add)})"

    def drain(self, batches: Iterator[Batch]) -> Any:
        return _fold(self._aggregator.add, self._aggregator.zero(), records(batches), self.label)

    def combine(self, states: Iterator[Any]) -> Any:
        aggregator = self._aggregator
        return aggregator.finish(_fold(aggregator.merge, next(states), states, self.label))


def _fold(add: Callable[[Any, Any], Any], state: Any, values: Iterator[Any], label: str) -> Any:
    for record in values:
        try:
            state = add(state, record)
        except Exception as error:
            raise TaskError(error, label, record) from None
    return state
