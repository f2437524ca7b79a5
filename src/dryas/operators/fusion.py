"""Runs of `map`, `filter` and `flat_map`, and the grouping that may end one, as a single loop.

The steps begin apart, and are timed. Whatever the loop cannot take goes through them later too, so
they alone decide what an error says, and whether they were fused can show only in the time.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, zip_longest
from operator import attrgetter
from typing import Any, NamedTuple, cast

import numpy as np

from dryas.columns.batches import Batch, SizedBatch, as_one, read_ahead, to_array
from dryas.columns.from_python import FEWEST_ROWS
from dryas.columns.kinds import Column, Lists, Mixed, Numbers, Objects, Repeated, offsets_of
from dryas.columns.records import Records, subset
from dryas.lambdas.fused import FusedCode, Grouping, Link
from dryas.lambdas.mode import compiles_at_once
from dryas.lambdas.native import Loaded
from dryas.lambdas.runner import MOST_ROWS, column_for_machine_code
from dryas.lambdas.tempo import CALLING_SECONDS
from dryas.operators.function import UserFunction
from dryas.operators.narrow import Filter, FlatMap, Map, Parse, RecordStep
from dryas.operators.shuffle.shares import Folded
from dryas.operators.step import Context, Step
from dryas.system.workload import IN_A_LOOP, workload

KINDS: dict[type, Any] = {Map: "mapped", Parse: "mapped", Filter: "filtered", FlatMap: "flattened"}

_TRIAL_SECONDS = 0.01  # for the steps apart, before it is asked again whether to fuse them
_FEW_KEYS = 1 << 14
_SPANS = 16  # into which one that fell is cut


class _Done(NamedTuple):
    output: Any


class Fusion(Step[Batch, Any]):
    """Stands for its steps, in one process and for one run of a stage."""

    def __init__(
        self,
        steps: Sequence[RecordStep],
        grouping: Grouping | None = None,
        of_the_grouping: Sequence[UserFunction] = (),
    ) -> None:
        self._steps = steps
        self.functions = (*(each.functions[0] for each in steps), *of_the_grouping)
        own = ((KINDS[type(each)], each.functions[0]) for each in steps)
        links = [Link(kind, function.call, function.in_arrays) for kind, function in own]
        self.code = FusedCode(links, grouping, is_eager=compiles_at_once())

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Any]:
        return self._outputs((p for batch in batches for p in self._pieces(batch)), context)

    def _outputs(self, pieces: Iterator[Batch | _Done], context: Context) -> Iterator[Any]:
        for is_done, run in groupby(pieces, lambda piece: type(piece) is _Done):
            outputs: Iterator[Any] = run
            if is_done:
                outputs = map(attrgetter("output"), outputs)
            else:
                for step in self._steps:
                    outputs = iter(step.apply(outputs, context))
            yield from outputs

    def _pieces(self, batch: Batch) -> Iterator[Batch | _Done]:
        if isinstance(batch, Iterator):
            yield batch
            return
        code, start, size = self.code, 0, len(batch)
        while start < size:
            later = size * workload.get().later
            stop = min(size, start + MOST_ROWS)
            if code.is_due(size - start, later):
                yield from self._fused(_part(batch, start, stop), later + size - stop)
            elif code.is_hopeful:
                trial = _TRIAL_SECONDS / code.tempo.rate if code.tempo.rate else 0
                stop = start + max(FEWEST_ROWS, int(trial))
                if size - stop < FEWEST_ROWS:  # so short a rest would be left to Python
                    stop = size
                yield from self._apart([_part(batch, start, stop)])
            else:
                yield from self._apart([_part(batch, start, stop := size)])
            start = stop

    def _apart(self, batches: Sequence[SizedBatch]) -> Iterator[SizedBatch]:
        """The time is that until more is asked for. Meanwhile no function compiles by itself."""
        task, started = workload.get(), time.thread_time()
        workload.set(task._replace(later=0) if self.code.is_hopeful else task)
        yield from batches
        workload.set(task)
        self.code.tempo.timed(time.thread_time() - started, sum(map(len, batches)) or 1)

    def _fused(self, batch: SizedBatch, later: float) -> Iterator[SizedBatch | _Done]:
        started = time.thread_time()
        column = column_for_machine_code(batch)
        converting = time.thread_time() - started
        if (loaded := self.code.load(self._inputs(column), later)) is None:
            yield from self._apart([batch])
            return
        started = time.thread_time() - converting - loaded.seconds * len(column)
        yield from self._natively(column, loaded)
        self.code.tempo.ran_compiled(time.thread_time() - started, len(column))

    def _inputs(self, column: Column) -> list[Column]:
        return [column]

    def _natively(self, column: Column, loaded: Loaded) -> Iterator[SizedBatch | _Done]:
        for start, outcome in self.code.outcomes(loaded, len(column)):
            results, fallen = outcome.results, outcome.fallen.tolist()
            if self._are_too_many(len(fallen), outcome.stop - start):
                yield _part(column, start, len(column))
                return
            self._count(len(results))
            (last,) = self._steps[-1].functions
            if not (self.code.only_filters or last.in_arrays or last.feeds_arrays):
                self.code.tempo.charge_for(results)
            first = start
            for before, row in enumerate([*fallen, outcome.stop], start):
                if row > first:
                    own = _part(results, first - before, row - before)
                    yield _Done(self._records(_part(column, first, row), own))
                if row < outcome.stop:
                    yield column[row : row + 1]
                first = row + 1

    def _are_too_many(self, falls: int, records: int) -> bool:
        """Then it is set back, and the functions will compile one by one."""
        tempo = self.code.tempo
        if self.code.is_eager or 8 * (falls - 1) * CALLING_SECONDS <= tempo.rate * records:
            return False
        tempo.charge(tempo.rate * records)
        return True

    def _records(self, inputs: Column, results: Column) -> Column:
        if self.code.only_filters:
            return subset(inputs, np.flatnonzero(to_array(results)))
        if isinstance(results, Lists):
            return results.items
        parts = results.parts if isinstance(results, Mixed) else [results]
        tuples = (each for each in parts if not isinstance(each, Repeated))
        return next((cast(Records, each).field(0) for each in tuples), Objects([]))

    def _count(self, records: int) -> None:
        way = ""
        for function, step in zip_longest(self.functions, self._steps):
            workload.get().note(function.label, way, records)
            way = way if isinstance(step, Map | None) else IN_A_LOOP


class FusedGroups(Fusion):
    """It gives `Folded` groups among its batches, for the start of a grouping to send on."""

    _has_many_keys = False  # then the grouping's own strategies are quicker

    def _pieces(self, batch: Batch) -> Iterator[Batch | _Done]:
        return iter([batch]) if self._has_many_keys else super()._pieces(batch)

    def _inputs(self, column: Column) -> list[Column]:
        return [column, _spans(np.array([0, len(column)]))]

    def _natively(self, column: Column, loaded: Loaded) -> Iterator[SizedBatch | _Done]:
        return self._narrowed_down(column, loaded, np.array([0, len(column)]), [0])

    def _narrowed_down(
        self, column: Column, loaded: Loaded, borders: Any, falls: list[int]
    ) -> Iterator[SizedBatch | _Done]:
        """A span that falls is cut up and tried again, so that a rare record costs few others."""
        for piece in self._of_spans(loaded, borders):
            if isinstance(piece, _Done):
                yield piece
                continue
            start, stop = borders[piece : piece + 2].tolist()
            falls[0] += 1
            if stop - start <= FEWEST_ROWS or falls[0] > 4 * _SPANS:
                self.code.tempo.charge(self.code.tempo.rate * (stop - start) / 4)
                yield column[start:stop]
            else:
                finer = np.linspace(start, stop, _SPANS + 1, dtype=np.int64)
                yield from self._narrowed_down(column, loaded, finer, falls)

    def _of_spans(self, loaded: Loaded, borders: Any) -> Iterator[int | _Done]:
        """The groups of each run of spans, and the number of each span that fell."""
        own = loaded._replace(passed=loaded.passed.with_last(_spans(borders)))
        for start, outcome in self.code.outcomes(own, len(borders) - 1):
            first = start
            for before, span in enumerate([*outcome.fallen.tolist(), outcome.stop], start):
                if span > first:
                    self._count(records := int(borders[span] - borders[first]))
                    lists = cast(Lists, _part(outcome.results, first - before, span - before))
                    self._has_many_keys |= len(lists.items) > max(_FEW_KEYS, records / 4)
                    yield _Done(Folded(lists.items, span - first, records))
                if span < outcome.stop:
                    yield span
                first = span + 1


class FusedPartitions(FusedGroups):
    """For folds whose bits depend on where they start: a span is a whole partition.

    After one that it could not take, it gives a `Folded` with no groups, to mark the end.
    """

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Any]:
        return self.apply_to_each([batches], context)

    def apply_to_each(
        self, partitions: Iterable[Iterator[Batch]], context: Context
    ) -> Iterable[Any]:
        return self._outputs(self._in_runs(partitions), context)

    def _in_runs(self, partitions: Iterable[Iterator[Batch]]) -> Iterator[Batch | _Done]:
        waiting: list[list[SizedBatch]] = []
        rows = 0
        for batches in partitions:
            held, rest = read_ahead(batches, workload.get().memory)
            size = sum(map(len, held))
            if rest is None and size and self.code.is_due(size, size * workload.get().later):
                waiting.append(held)
                if (rows := rows + size) < MOST_ROWS:
                    continue
                held = []
            yield from self._together(waiting)
            waiting, rows = [], 0
            if held or rest:
                yield from self._apart(held)
                yield from rest or ()
                yield _END
        yield from self._together(waiting)

    def _together(self, partitions: list[list[SizedBatch]]) -> Iterator[SizedBatch | _Done]:
        if not partitions:
            return
        started = time.thread_time()
        column = column_for_machine_code(as_one([each for own in partitions for each in own]))
        converting = time.thread_time() - started
        loaded = self.code.load(self._inputs(column), len(column) * workload.get().later)
        started = time.thread_time() - converting - (loaded.seconds * len(column) if loaded else 0)
        borders = offsets_of(np.array([sum(map(len, each)) for each in partitions]))
        for piece in self._of_spans(loaded, borders) if loaded else range(len(partitions)):
            if isinstance(piece, _Done):
                yield piece
            else:
                yield from partitions[piece]
                yield _END
                self.code.tempo.charge(self.code.tempo.rate * len(column) / len(partitions) / 4)
        self.code.tempo.ran_compiled(time.thread_time() - started, len(column))


_END = _Done(Folded(Objects([]), 1, 0))


def _spans(borders: Any) -> Column:
    return Records.of_tuples(Numbers(borders[:-1]), Numbers(borders[1:]))


def _part(batch: Any, start: int, stop: int) -> Any:
    return batch if stop - start == len(batch) else batch[start:stop]
