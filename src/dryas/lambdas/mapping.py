"""Runs a function of one record."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dryas.columns.batches import Batch
from dryas.columns.frozen import is_frozen
from dryas.columns.kinds import Column, Objects
from dryas.lambdas.mode import compiler_is_on, compiles_at_once
from dryas.lambdas.native import REPLAY_SECONDS, Native
from dryas.lambdas.race import Lines, Race
from dryas.lambdas.runner import Runner, Stint
from dryas.lambdas.tempo import CALLING_SECONDS, EVIDENCE_SECONDS
from dryas.reflection.closures import SCALARS
from dryas.reflection.mutations import Watch

if TYPE_CHECKING:
    from dryas.compiler.program import Outcome

_SECONDS_TO_COPY = 0.005  # for a call, beside which it costs little to copy the record
_MOST_COPIED = 50_000  # items
_UNTIMED_ITEMS = 60
_OVERTAKEN_BY = 5  # how much longer a call would have run, at a guess


class Computed(NamedTuple):
    records: Column
    results: Column


class Mapper(Runner[Computed]):
    def __init__(self, function: Callable[[Any], Any], native: Native, *, may_last: bool) -> None:
        """Only a function that may loop is worth watching for a long call."""
        super().__init__(function, native)
        self._watch = Watch(function) if may_last else None

    def over(self, batch: Batch) -> Iterator[Computed | Stint]:
        return self.pieces(batch, self._natively)

    def timed(self, record: Any) -> Any:
        """For one record by itself. If calls are long, that is enough to use machine code."""
        native, tempo = self.native, self.native.tempo
        is_long = tempo.rate > 2 * CALLING_SECONDS or native.is_eager
        if is_long and native.is_due(1, self.later) and (results := self._singly(record)):
            return results[0]
        may_copy = not 0 < tempo.rate < _SECONDS_TO_COPY
        may_race = self._watch is not None and not native.is_refused
        if may_race and (copy := self._unchanging(record, may_copy=may_copy)):
            result = (race := Race(self, *copy)).run(self.function, record)
            seconds = race.seconds * (_OVERTAKEN_BY if race.results else 1)
        else:
            result, seconds = self._clocked(record)
        if native.flattens and isinstance(result, Iterator):
            return self._timed_items(result, seconds)
        tempo.timed(seconds)
        return result

    def _timed_items(self, items: Iterator[Any], seconds: float) -> Iterator[Any]:
        """A generator does its work only as it is read. Of many items, only some are timed."""
        started = time.perf_counter()
        for number, item in enumerate(items):
            untimed = _UNTIMED_ITEMS if number > _UNTIMED_ITEMS else 0
            seconds += (time.perf_counter() - started) * (1 + untimed)
            yield item
            if untimed:
                yield from islice(items, untimed)
            started = time.perf_counter()
        self.native.tempo.timed(seconds + time.perf_counter() - started)

    def would_race(self, seconds: float) -> bool:
        return seconds >= EVIDENCE_SECONDS and self.native.is_due(1, self.later, seconds)

    def race(self, record: Any, seconds: float, lines: Callable[[], Lines]) -> list[Any]:
        """The call must not have changed what it captures, as by beginning to fill a table."""
        visited = lines()
        loaded = self.native.load([self._alone(record)], self.later, seconds)
        if self._watch is None or self._watch.forget_changed():
            self._watch = None
        elif loaded and loaded.code.program.lowered.may_replace_a_call(visited | lines()):
            return list(self.native.run(loaded, 0, 1).results)
        return []

    def _alone(self, record: Any) -> Column:
        return Objects([record])

    def _unchanging(self, record: Any, *, may_copy: bool) -> list[Any]:
        return _kept(record, may_copy)

    def _singly(self, record: Any) -> list[Any]:
        loaded = self.native.load([self._alone(record)], self.later)
        return list(self.native.run(loaded, 0, 1).results) if loaded else []

    def _natively(self, column: Column, later: float) -> Generator[Computed | Stint, None, int]:
        start, loaded = 0, self.native.load([column], later)
        while loaded and start < len(column):
            outcome = self.native.run(loaded, start, len(column))
            records = (
                column if outcome.stop - start == len(column) else column[start : outcome.stop]
            )
            yield from self._with_the_fallen(records, outcome, start)
            start = outcome.stop
            if not self.native.may_go_on():
                break
        return start

    def _with_the_fallen(
        self, records: Column, outcome: Outcome, start: int
    ) -> Iterator[Computed | Stint]:
        """Python is called only as each is reached, since its reader may stop short of that."""
        results, fallen = outcome.results, outcome.fallen - start
        if not len(fallen):
            yield Computed(records, results)
        elif (len(fallen) - 2) * CALLING_SECONDS > len(records) * REPLAY_SECONDS:
            yield Stint(self._replaying(len(records), fallen, results), records)
        else:
            first = 0
            for before, row in enumerate([*fallen.tolist(), len(records)]):
                if row > first:
                    yield Computed(records[first:row], results[first - before : row - before])
                if row < len(records):
                    yield Stint(self.function, records[row : row + 1])
                first = row + 1

    def _replaying(self, count: int, fallen: Any, results: Column) -> Callable[[Any], Any]:
        """It must be called once for each record, in order."""
        flags = np.zeros(count, bool)
        flags[fallen] = True
        fell, ready, function = iter(flags.tolist()), iter(results), self.function
        return lambda record: function(record) if next(fell) else next(ready)


def _stays(value: Any) -> bool:
    return is_frozen(value) or (type(value) is np.ndarray and not value.flags.writeable)


def _kept(record: Any, may_copy: bool) -> list[Any]:
    """The record as it is now, if that can be had: the call may change it."""
    if _stays(record):
        return [record]
    room = _MOST_COPIED if may_copy else 0

    def copied(value: Any) -> Any:
        nonlocal room
        if _stays(value):
            return value
        if type(value) not in (list, tuple, dict) or (room := room - len(value)) < 0:
            raise ValueError
        if type(value) is dict:
            return {key: copied(each) for key, each in value.items()}
        is_flat = SCALARS.issuperset(map(type, value))
        return type(value)(value if is_flat else map(copied, value))

    with suppress(ValueError, RecursionError):
        return [copied(record)]
    return []


class OneByOne:
    """A function that is called for one record at a time, and compiles if its calls are long."""

    def __init__(self, function: Callable[[Any], Any], label: str) -> None:
        self._function, self._label = function, label

    def __call__(self, record: Any) -> Any:
        return self._call(record)

    @cached_property
    def _call(self) -> Callable[[Any], Any]:
        if not compiler_is_on():
            return self._function
        native = Native(self._function, self._label, "map_rows", compiles_at_once())
        return Mapper(self._function, native, may_last=True).timed

    def __reduce__(self) -> tuple[Any, ...]:
        return OneByOne, (self._function, self._label)
