"""Runs a function in Python at first, and as machine code from when that would repay compiling.

Both give the same values, so when the change comes can show only in the time that a query takes.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar, cast

from dryas.columns.batches import Batch, SizedBatch, chunks_of, column_of, records_in
from dryas.columns.frozen import is_frozen, through_the_first_unfrozen
from dryas.columns.joined import Joined
from dryas.columns.kinds import Column, Objects
from dryas.lambdas.native import Native
from dryas.system.workload import workload

P = TypeVar("P")

_TIMED = 32  # records in a row
MOST_ROWS = 1 << 18  # that are converted at once


class Stint(NamedTuple):
    """Some records for a plain loop, which must finish them before it asks for the next piece."""

    call: Callable[..., Any]
    records: Iterable[Any]


# Runs the first rows of a column as machine code, or none, and returns how many.
Natively: TypeAlias = Callable[[Column, float], Generator[P | Stint, None, int]]


class Runner(Generic[P]):
    """A few of the calls in Python are timed, so that the others can run at full speed."""

    def __init__(self, function: Callable[..., Any], native: Native) -> None:
        self.function, self.native = function, native
        self.later = 0.0  # records that are expected after the current one
        self._is_timing, self._left, self._seen = True, _TIMED, 0

    def timed(self, *arguments: Any) -> Any:
        result, seconds = self._clocked(*arguments)
        self.native.tempo.timed(seconds)
        return result

    def _clocked(self, *arguments: Any) -> tuple[Any, float]:
        started = time.perf_counter()
        return self.function(*arguments), time.perf_counter() - started

    def pieces(self, batch: Batch, natively: Natively[P]) -> Iterator[P | Stint]:
        if isinstance(batch, Iterator):
            return self._of_a_stream(batch, natively)
        return self._of_a_batch(batch, natively)

    def _of_a_batch(self, batch: SizedBatch, natively: Natively[P]) -> Iterator[P | Stint]:
        start, size = 0, len(batch)
        later = size * workload.get().later
        values: Iterator[Any] | None = None
        while start < size and not self.native.is_refused:
            self.later = later + size - start
            if self.native.is_due(size - start, later):
                is_whole = not start and size <= MOST_ROWS
                started = time.thread_time()
                column = column_for_machine_code(
                    batch if is_whole else batch[start : start + MOST_ROWS]
                )
                self.native.tempo.charge(time.thread_time() - started)
                if done := (yield from natively(column, self.later - len(column))):
                    start, values = start + done, None
                    continue
            values = values or iter(records_in(batch[start:] if start else batch))
            call, count = self._next_stint(size - start)
            yield Stint(call, islice(values, count))
            self._finished(call, count)
            start += count
        if start < size:
            yield Stint(self.function, values or records_in(batch[start:] if start else batch))

    def _of_a_stream(self, values: Iterator[Any], natively: Natively[P]) -> Iterator[P | Stint]:
        """It reads no further ahead than has been used, and only what cannot yet be changed."""
        used = 0
        last: tuple[Any, int] = self.timed, 0
        for first in values:
            self._finished(*last)
            rest, most = chain([first], values), max(used, self._seen // 4, 1)
            self.later = most * (1 + workload.get().later)
            if self.native.is_refused:
                yield Stint(self.function, rest)
                return
            if self.native.is_due(most, self.later) and is_frozen(first):
                for chunk in chunks_of(through_the_first_unfrozen(rest), min(most, 256)):
                    yield from self._of_a_batch(chunk, natively)
                last = self.timed, 0
                continue
            last = call, count = self._next_stint(max(most, _TIMED))
            yield Stint(call, islice(rest, count))
            used += count

    def _next_stint(self, most: int) -> tuple[Callable[..., Any], int]:
        if self._left <= 0:
            untimed = min(int(_TIMED * self.native.tempo.untimed_for_each_timed()), 8 * self._seen)
            self._is_timing = not self._is_timing or untimed < 1 or self.native.is_eager
            self._left = _TIMED if self._is_timing else untimed
        count = max(1, min(most, self._left))
        self._left -= count
        return self.timed if self._is_timing else self.function, count

    def _finished(self, call: Callable[..., Any], count: int) -> None:
        self._seen += count
        if call is self.function:
            self.native.tempo.spent(count * self.native.tempo.rate)


def column_for_machine_code(batch: SizedBatch) -> Column:
    """Machine code reads Python's strings and tuples in place, so they need not be copied."""
    stays = isinstance(batch, list | tuple | Joined) and isinstance(batch[0], str | tuple)
    return Objects(cast(Sequence[Any], batch)) if stays else column_of(batch)
