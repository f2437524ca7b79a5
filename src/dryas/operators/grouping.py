"""The two halves of an exchange: sinks that split a partition by key, and steps that merge."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from operator import itemgetter
from typing import Any

from dryas.columns.batches import Batch, Block, records
from dryas.columns.distinct import canonical
from dryas.columns.kinds import Column, Objects
from dryas.errors import TaskError
from dryas.lambdas.capture import describe
from dryas.operators.aggregator import Aggregator
from dryas.operators.function import CallsFunctions, RecordFunction
from dryas.operators.group import Group
from dryas.operators.keys import consumer_of, rows_by_consumer, stable_hash, stable_hashes
from dryas.operators.step import Context, Gil


class _Split(CallsFunctions):
    def __init__(self, key: RecordFunction, consumers: int) -> None:
        self.functions = (key,)
        self.label = key.label
        self._consumers = consumers

    def _share_out(self, table: dict[Any, Any]) -> dict[int, Block]:
        """Sends (hash, key, value). Each key is hashed once, however many records it has."""
        shares = defaultdict(list)
        for key, value in table.items():
            hashed = stable_hash(key)
            shares[consumer_of(hashed, self._consumers)].append((hashed, key, value))
        return {consumer: [entries] for consumer, entries in shares.items()}


class SplitRecords(_Split):
    any_split = True

    def drain(self, batches: Iterator[Batch]) -> dict[int, Block]:
        shares: defaultdict[int, Block] = defaultdict(list)
        for values, keys in self.functions[0].over(batches):
            for consumer, share in self._split(values, keys).items():
                shares[consumer].append(share)
        return dict(shares)

    def _split(self, values: Any, keys: Column | None) -> dict[int, Any]:
        if keys is not None:
            with suppress(TypeError):  # the loop below finds the record to blame
                by_consumer = rows_by_consumer(stable_hashes(keys), self._consumers)
                return {consumer: values.take(rows) for consumer, rows in by_consumer.items()}
        shares = defaultdict(list)
        for key, record in self.functions[0].interpreted(values):
            try:
                shares[consumer_of(stable_hash(key), self._consumers)].append(record)
            except Exception as error:
                raise TaskError(error, self.label, record) from None
        return shares


class SplitGroups(_Split):
    """Sends each key with its records in this partition."""

    gil = Gil.HELD
    any_split = True

    def drain(self, batches: Iterator[Batch]) -> dict[int, Block]:
        groups: dict[Any, list[Any]] = {}
        for key, record in self.functions[0].pairs(batches):
            try:
                if (group := groups.get(key)) is None:
                    group = groups.setdefault(canonical(key), [])
            except Exception as error:
                raise TaskError(error, self.label, record) from None
            group.append(record)
        return self._share_out(groups)


class SplitStates(_Split):
    """Sends each key with the aggregator's state for its records in this partition."""

    gil = Gil.HELD
    any_split = False

    def __init__(
        self, key: RecordFunction, consumers: int, aggregator: Aggregator[Any, Any]
    ) -> None:
        super().__init__(key, consumers)
        self._aggregator = aggregator

    def drain(self, batches: Iterator[Batch]) -> dict[int, Block]:
        zero, add = self._aggregator.zero, self._aggregator.add
        states: dict[Any, Any] = {}
        for key, record in self.functions[0].pairs(batches):
            try:
                if key not in states and (key := canonical(key)) not in states:
                    states[key] = zero()
                states[key] = add(states[key], record)
            except Exception as error:
                raise TaskError(error, self.label, record) from None
        return self._share_out(states)


class MergeGroups:
    label = "merge groups"
    gil = Gil.HELD
    example = Objects([], {Group})

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        groups: defaultdict[Any, list[Any]] = defaultdict(list)
        for _, key, members in _by_hash(batches):
            groups[key if key in groups else canonical(key)].extend(members)
        return [[Group(key, members) for key, members in groups.items()]]


class MergeStates:
    gil = Gil.HELD

    def __init__(self, aggregator: Aggregator[Any, Any]) -> None:
        self._aggregator = aggregator
        self.label = f"merge states({describe(aggregator.merge)})"

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        merge, finish = self._aggregator.merge, self._aggregator.finish
        states: dict[Any, Any] = {}
        key = None
        try:
            for _, key, state in _by_hash(batches):
                known = key in states or (key := canonical(key)) in states
                states[key] = merge(states[key], state) if known else state
            for key, state in states.items():
                states[key] = finish(state)
        except Exception as error:
            raise TaskError(error, self.label, key) from None
        return [list(states.items())]


def _by_hash(batches: Iterator[Batch]) -> list[tuple[int, Any, Any]]:
    """The order of groups, which no split changes. Each key's entries stay in input order."""
    return sorted(records(batches), key=itemgetter(0))
