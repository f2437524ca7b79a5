"""The two halves of an exchange: sinks that split a partition by key, and steps that merge."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from dryas.errors import TaskError
from dryas.lambdas.capture import capture, describe
from dryas.operators.aggregator import Aggregator
from dryas.operators.batches import Batch, Block, records
from dryas.operators.group import Group
from dryas.operators.keys import canonical, stable_hash
from dryas.operators.step import Context, Gil


class _Split:
    calls_users_code = True

    def __init__(self, name: str, key: Callable[[Any], Any], consumers: int) -> None:
        self._key = capture(key)
        self._consumers = consumers
        self.label = f"{name}({describe(key)})"

    def _share_out(self, table: dict[Any, Any]) -> dict[int, Block]:
        """Each key is hashed once, however many records it has."""
        shares = defaultdict(list)
        for pair in table.items():
            shares[stable_hash(pair[0]) % self._consumers].append(pair)
        return {consumer: [pairs] for consumer, pairs in shares.items()}


class SplitRecords(_Split):
    def drain(self, batches: Iterator[Batch]) -> dict[int, Block]:
        shares = defaultdict(list)
        for record in records(batches):
            try:
                shares[stable_hash(self._key(record)) % self._consumers].append(record)
            except Exception as error:
                raise TaskError(error, self.label, record) from None
        return {consumer: [share] for consumer, share in shares.items()}


class SplitGroups(_Split):
    """Sends (key, its records in this partition)."""

    def drain(self, batches: Iterator[Batch]) -> dict[int, Block]:
        key_of = self._key
        groups: dict[Any, list[Any]] = {}
        for record in records(batches):
            try:
                key = key_of(record)
                if (group := groups.get(key)) is None:
                    group = groups.setdefault(canonical(key), [])
            except Exception as error:
                raise TaskError(error, self.label, record) from None
            group.append(record)
        return self._share_out(groups)


class SplitStates(_Split):
    """Sends (key, the aggregator's state for its records in this partition)."""

    def __init__(
        self, name: str, key: Callable[[Any], Any], consumers: int, aggregator: Aggregator[Any, Any]
    ) -> None:
        super().__init__(name, key, consumers)
        self._aggregator = aggregator

    def drain(self, batches: Iterator[Batch]) -> dict[int, Block]:
        key_of, zero, add = self._key, self._aggregator.zero, self._aggregator.add
        states: dict[Any, Any] = {}
        for record in records(batches):
            try:
                key = key_of(record)
                if key not in states and (key := canonical(key)) not in states:
                    states[key] = zero()
                states[key] = add(states[key], record)
            except Exception as error:
                raise TaskError(error, self.label, record) from None
        return self._share_out(states)


class MergeGroups:
    label = "merge groups"
    gil = Gil.HELD

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        groups: defaultdict[Any, list[Any]] = defaultdict(list)
        for key, members in records(batches):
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
            for key, state in records(batches):
                known = key in states or (key := canonical(key)) in states
                states[key] = merge(states[key], state) if known else state
            for key, state in states.items():
                states[key] = finish(state)
        except Exception as error:
            raise TaskError(error, self.label, key) from None
        return [list(states.items())]
