"""Whether machine code would repay what it costs, judged by how a function has run so far."""

from __future__ import annotations

import math
import time
from collections.abc import Hashable
from functools import lru_cache, partial
from types import FunctionType, MethodType
from typing import Any, cast

from dryas.columns.kinds import Column
from dryas.reflection.closures import captured_values

COMPILING_SECONDS = 0.3
EVIDENCE_SECONDS = 0.02  # of Python, before a forecast is believed
CALLING_SECONDS = 100e-6  # to pass a batch to machine code, and take back its results

_TIMING_SECONDS = 4e-6  # for each record that is timed
_TIMING_SHARE = 0.01
_TRIAL_SHARE = 0.02  # of Python's time, that may go on machine code that loses or fails
_MOST_CREDIT = 0.02
_FIRST_DEBT = 0.001
_RUNS_PER_SAMPLE = 32
_SAMPLE_SECONDS = 200e-6


class Tempo:
    """Threads share it without a lock, since a lost update only blurs an estimate."""

    def __init__(self) -> None:
        self.rate = 0.0  # Python's seconds for a record, of late
        self.opening_seconds: float | None = None  # to bring in the captured values, once compiled
        self.obstacle: str | None = None  # at the last attempt
        self._seconds = self._records = 0.0  # that were timed; the older count for less
        self._is_first = True
        self._charged = 0.0  # seconds that the next run of machine code must answer for
        self._result_rate, self._runs = 0.0, 0  # seconds to make a result into Python's objects
        self._unpaid = 0.0  # seconds in Python since the last compilation
        self._credit = 0.0  # seconds that machine code has saved, or if negative, wasted
        self._losing_rate, self._most_debt = math.inf, _FIRST_DEBT

    @property
    def is_losing(self) -> bool:
        return self._credit < 0 and self.rate <= self._losing_rate

    def repays(self, cost: float, records: float, running: float = 0) -> bool:
        """`running` is the time so far of a call that has not yet returned."""
        spent, ahead = self._unpaid + running, max(self.rate, running) * records
        if cost < COMPILING_SECONDS:
            return running + ahead >= 2 * cost
        return spent >= EVIDENCE_SECONDS and spent + ahead >= 2 * cost

    def untimed_for_each_timed(self) -> float:
        return _TIMING_SECONDS / (_TIMING_SHARE * max(self.rate, 50e-9)) - 1

    def timed(self, seconds: float, records: int = 1) -> None:
        if self._records > 512 or self._seconds > 0.1:
            self._seconds, self._records = self._seconds / 2, self._records / 2
        self.rate = (self._seconds + seconds) / (self._records + records)
        if not self._is_first:  # which may have imported a module, or filled a table
            self._seconds += seconds
            self._records += records
        self._is_first = False
        self.spent(seconds)

    def spent(self, seconds: float) -> None:
        self._unpaid += seconds
        if self._credit < 0:
            self._credit += _TRIAL_SHARE * seconds

    def charge(self, seconds: float) -> None:
        self._charged += seconds

    def charge_for(self, results: Column) -> None:
        """Whoever reads them may want Python's objects, which the function would have given."""
        if len(results) > 1 and self._runs % _RUNS_PER_SAMPLE == 0:
            self._result_rate = _seconds_to_list(results)
        self._runs += len(results) > 1
        self._charged += self._result_rate * len(results)

    def ran_compiled(self, seconds: float, records: int) -> None:
        """These are the records that Python was spared."""
        seconds, self._charged = seconds + self._charged, 0
        self._credit = min(self._credit + self.rate * records - seconds, _MOST_CREDIT)
        self._losing_rate = 2 * seconds / records if records else math.inf
        if self.rate > self._losing_rate:
            self._credit, self._most_debt = max(self._credit, 0), _FIRST_DEBT
        elif self._credit < -self._most_debt:  # it may only have been held up, as by an import
            self._credit, self._most_debt = -self._most_debt, 4 * self._most_debt

    def compiled(self) -> None:
        self._unpaid, self._credit, self.obstacle = 0, _MOST_CREDIT, None

    def failed(self, seconds: float, obstacle: str) -> None:
        """Records or captured values of other types may do better, so it is tried again in time."""
        self._unpaid, self._credit, self._losing_rate = 0, -seconds, math.inf
        self.obstacle = obstacle


def _seconds_to_list(column: Column) -> float:
    """For each row. What it costs to begin is measured on one row, and left out.

    Each time is the lesser of two, since a pause in so small a sample would count many times over.
    """

    def once(rows: Column) -> float:
        started = time.thread_time()
        list(rows)
        return time.thread_time() - started

    def seconds_for(count: int) -> float:
        return min(map(once, [column[:count]] * 2))

    fixed, count = seconds_for(1), 1
    while True:
        count = min(8 * count, len(column))
        if (seconds := seconds_for(count) - fixed) > _SAMPLE_SECONDS or count == len(column):
            return max(seconds, 0) / count


@lru_cache(maxsize=1024)
def tempo_of(family: Hashable) -> Tempo:
    return Tempo()


def family_of(function: Any, depth: int = 2) -> Hashable:
    """The same for functions that differ only in the data that they capture."""
    if isinstance(function, partial | MethodType):
        inner = function.func if isinstance(function, partial) else function.__func__
        return family_of(inner, depth)
    if not isinstance(function, FunctionType):
        return cast(Hashable, (type(function), getattr(function, "__qualname__", None)))
    captured = (each for _, each in captured_values(function)) if depth else ()
    code = function.__code__
    return code, code.co_filename, *(family_of(e, depth - 1) for e in captured if callable(e))
