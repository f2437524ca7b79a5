"""The scalar operators. Each drains a partition into a state, and combines the states in order."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from dryas.columns.batches import Batch, as_columns, count_records, is_columnar, records_in
from dryas.columns.concat import spread
from dryas.columns.kinds import Column, Mixed, Numbers, NumPyRows
from dryas.errors import TaskError
from dryas.lambdas.capture import capture, describe
from dryas.operators.aggregate.aggregator import Aggregator
from dryas.operators.aggregate.exact_sum import SKIP_NONE, ExactSum
from dryas.operators.aggregate.grouped_sum import decimal_sum_of
from dryas.operators.function import FoldFunction, RecordFunction
from dryas.operators.step import Sink

State = TypeVar("State")


def of_no_records(label: str, skips_none: bool) -> Any:
    """One group whose values are all missing is not to stop a query that asked to skip those."""
    if not skips_none:
        raise ValueError(f"{label} of no records")


class Fold(Sink[Batch, State]):
    skips_none = False  # None has been left out of its records

    @abstractmethod
    def combine(self, states: Iterator[State]) -> Any: ...


class TreeFold(Fold[State]):
    """Its states may be large, so a great many of them are merged in groups first."""

    @abstractmethod
    def merged(self, states: Iterator[State]) -> State: ...


class Count(Fold[int]):
    label = "count"
    any_split = True

    def drain(self, batches: Iterator[Batch]) -> int:
        return count_records(batches)

    def combine(self, states: Iterator[int]) -> int:
        return sum(states)


class CountEachPartition(Count):
    any_split = False


class Sum(TreeFold[ExactSum]):
    label = "sum"
    any_split = True

    def drain(self, batches: Iterator[Batch]) -> ExactSum:
        total = ExactSum()
        for batch in chain.from_iterable(map(_in_parts, batches)):
            rows = batch.array if isinstance(batch, NumPyRows) else batch
            if isinstance(batch, Numbers):
                total.add_python_numbers(batch.array)
            elif isinstance(batch, Column) and (sums := decimal_sum_of(batch)):
                total.merge(sums)
            elif isinstance(rows, np.ndarray) and rows.dtype != object:
                total.add_rows(rows)
            else:
                total.add_values(records_in(batch))
        total.compact()
        return total

    def merged(self, states: Iterator[ExactSum]) -> ExactSum:
        total = reduce(ExactSum.merge, states)
        total.compact()
        return total

    def combine(self, states: Iterator[ExactSum]) -> Any:
        return self.finish(reduce(ExactSum.merge, states))

    def finish(self, total: ExactSum) -> Any:
        return total.result()


def _in_parts(batch: Batch) -> Iterable[Batch]:
    """Order does not matter to an exact sum, so each type may go by itself."""
    if isinstance(batch, Iterator | list | np.ndarray):
        return [batch]
    columns = (spread(each) if isinstance(each, Column) else each for each in as_columns([batch]))
    return (part for c in columns for part in (c.parts if isinstance(c, Mixed) else [c]))


class Mean(Sum):
    label = "mean"

    def finish(self, total: ExactSum) -> Any:
        if not total.count:
            return of_no_records(self.label, self.skips_none)
        return total.result() / total.count


class Extreme(TreeFold[list[tuple[Any, Any]]]):
    """The first least or greatest record; but a NaN, once met, is the answer."""

    any_split = True
    functions: tuple[RecordFunction, ...]

    def __init__(self, name: str, key: Callable[[Any], Any] | None) -> None:
        self._greatest = name == "max"
        self.label = name if key is None else f"{name}(key={describe(key)})"
        if key is not None:
            self.functions = (RecordFunction(name, key),)
            self.functions[0].label = self.label

    def drain(self, batches: Iterator[Batch]) -> list[tuple[Any, Any]]:
        if self.functions:
            (key,) = self.functions
            ranked = key.over(batches, self._contenders, key.paired)
        else:
            pieces = (as_columns([each]) if _is_bulky(each) else [each] for each in batches)
            ranked = (self._contenders(x, x) for x in map(records_in, chain.from_iterable(pieces)))
        return self._best(chain.from_iterable(ranked))

    def merged(self, states: Iterator[list[tuple[Any, Any]]]) -> list[tuple[Any, Any]]:
        return self._best(chain.from_iterable(states))

    def combine(self, states: Iterator[list[tuple[Any, Any]]]) -> Any:
        for _, record in self.merged(states):
            return record
        return of_no_records(self.label, self.skips_none)

    def _contenders(self, values: Iterable[Any], ranks: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        """(rank, record) for each record that might be the best."""
        if isinstance(values, Column) and isinstance(ranks, Numbers | NumPyRows):
            array = ranks.array
            if array.size and array.ndim == 1 and array.dtype.kind in "biuf":
                row = np.array([array.argmax() if self._greatest else array.argmin()])
                return zip(ranks.take(row), values.take(row), strict=True)
        if ranks is values:
            return ((each, each) for each in values)
        return zip(ranks, values, strict=True)

    def _best(self, ranked: Iterator[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
        best = next(ranked, None)
        if best is None:
            return []
        for pair in ranked:
            if beats(self._greatest, best[0], pair[0]):
                best = pair
        return [best]


def _is_bulky(batch: Batch) -> bool:
    return isinstance(batch, range) or is_columnar(batch)


def beats(greatest: bool, top: Any, rank: Any) -> bool:
    """Whether a later rank takes the place of the best so far."""
    try:
        return bool((rank > top if greatest else rank < top) or (rank != rank and top == top))
    except TypeError as error:
        if top is None or rank is None:
            raise TypeError(f"{error}; {SKIP_NONE}") from None
        raise


class Reduce(TreeFold[list[Any]]):
    functions: tuple[FoldFunction]

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self.label = f"reduce({describe(function)})"
        self.functions = (FoldFunction(self.label, capture(function), by_key=False),)

    def drain(self, batches: Iterator[Batch]) -> list[Any]:
        for batch in batches:
            for first in (values := iter(records_in(batch))):
                second: Batch | None = values
                if not isinstance(batch, Iterator):
                    second = batch[1:] if len(batch) > 1 else next(batches, None)
                if second is None:
                    return [first]
                return [_folded(self.functions[0], first, chain([second], batches))]
        return []

    def merged(self, states: Iterator[list[Any]]) -> list[Any]:
        return self.drain(states)

    def combine(self, states: Iterator[list[Any]]) -> Any:
        for result in self.merged(states):
            return result
        raise ValueError("reduce of no records")


class Aggregate(TreeFold[Any]):
    functions: tuple[FoldFunction]

    def __init__(self, aggregator: Aggregator[Any, Any]) -> None:
        self._aggregator = aggregator
        self.label = f"aggregate({describe(aggregator.add)})"
        self.functions = (FoldFunction(self.label, aggregator.add, by_key=False),)

    def drain(self, batches: Iterator[Batch]) -> Any:
        return _folded(self.functions[0], self._aggregator.zero(), batches)

    def merged(self, states: Iterator[Any]) -> Any:
        return _fold(self._aggregator.merge, next(states), states, self.label)

    def combine(self, states: Iterator[Any]) -> Any:
        return self._aggregator.finish(self.merged(states))


def _folded(function: FoldFunction, start: Any, batches: Iterable[Batch]) -> Any:
    state = [start]
    for add, values in function.into_one(state, batches):
        state[0] = _fold(add, state[0], values, function.label)
    return state[0]


def _fold(add: Callable[[Any, Any], Any], state: Any, values: Iterable[Any], label: str) -> Any:
    for record in values:
        try:
            state = add(state, record)
        except Exception as error:
            raise TaskError(error, label, record) from None
    return state
