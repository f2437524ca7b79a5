"""The values of many groups, each group's together: the state of a fold that needs them all."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeGuard

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dryas.columns.arrow import Arrow, text_buffers, text_of
from dryas.columns.batches import to_array
from dryas.columns.concat import concatenate
from dryas.columns.distinct import Distinct
from dryas.columns.from_python import lift
from dryas.columns.kinds import Coded, Column, Lists, Numbers, Rows, offsets_of
from dryas.columns.large import frozen, kernels
from dryas.columns.sort_order import stable_argsort
from dryas.operators.aggregate.partial_folds import attempt
from dryas.operators.shuffle.hash import rows_by_index

_IN_THE_CACHE = 1 << 16  # values


class Bags(Lists):
    """Lists, which it moves a span at a time, and not value by value."""

    @staticmethod
    def of(values: Column, codes: Rows, count: int) -> "Bags":
        """Each in input order."""
        if not (compiled := kernels.for_values(len(codes), "spans")):
            offsets = offsets_of(np.bincount(codes, minlength=count))
            return Bags(offsets, values.take(stable_argsort(codes.view(np.uint64))))
        if isinstance(values, Coded):
            bags = Bags.of(_codes(values), codes, count)
            return Bags(bags.offsets, Coded(to_array(bags.items), values.values))
        codes = frozen(codes)
        if is_text(values):
            offsets, *text = compiled.text_by_code(*_buffers(values), codes, count)
            return Bags(offsets, Arrow(text_of(*text)))
        if _is_in_words(values):
            offsets, words = compiled.sorted_by_code(_words(values), codes, count)
            return Bags(offsets, Numbers(words.view(values.array.dtype)))
        offsets, rows = compiled.sorted_by_code(frozen(np.arange(len(codes))), codes, count)
        return Bags(offsets, values.take(rows))

    @staticmethod
    def merged(states: Sequence["Bags"], groups: Distinct) -> "Bags":
        """`groups` is over the rows of all the states, end to end."""
        offsets = offsets_of(np.concatenate([state.lengths for state in states]))
        whole = Bags(offsets, _joined([state.items for state in states]))
        parts = Bags.of(Numbers(np.arange(len(whole))), groups.codes, len(groups.firsts))
        ordered = whole.take(to_array(parts.items))
        return Bags(ordered.offsets.take(parts.offsets), ordered.items)

    def take(self, rows: Rows) -> "Bags":
        starts = self.offsets.take(rows)
        offsets = offsets_of(self.offsets.take(rows + 1) - starts)
        return Bags(offsets, _spans(self.items, starts, offsets))

    def one_by_one(self, compute: Callable[[list[Any]], Any]) -> Column:
        """By Python, with a `Failed` for each group on which it raises."""
        return lift([attempt(compute, bag) for stretch in self.stretches() for bag in stretch])

    def stretches(self) -> Iterator["Bags"]:
        """Runs of groups whose values fit in the cache, as far as one group's do."""
        marks = np.arange(0, self.offsets[-1], _IN_THE_CACHE)
        borders = np.unique([0, *np.searchsorted(self.offsets, marks), len(self)]).tolist()
        for first, stop in pairwise(borders):
            yield self if stop - first == len(self) else self.take(np.arange(first, stop))


def by_length(offsets: NDArray[np.int64], values: NDArray[Any]) -> Iterator[tuple[Rows, Any]]:
    """Groups of one length, with a new matrix of their values. NumPy sorts its rows with SIMD."""
    lengths = np.diff(offsets)
    for length, alike in rows_by_index(lengths).items():
        windows, step = sliding_window_view(values, length), _IN_THE_CACHE // length + 1
        for start in range(0, len(alike), step):
            rows = alike[start : start + step]
            yield rows, windows[offsets.take(rows)]


def is_text(column: Column) -> TypeGuard[Arrow]:
    return isinstance(column, Arrow) and column.kind is str


def positions(starts: Rows, offsets: NDArray[np.int64]) -> Rows:
    """Of the values in some spans. Span i starts at `starts[i]`, and goes to `offsets[i]`."""
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], np.diff(offsets))


def _spans(items: Column, starts: Rows, offsets: NDArray[np.int64]) -> Column:
    if isinstance(items, Coded):
        return Coded(to_array(_spans(_codes(items), starts, offsets)), items.values)
    compiled = kernels.for_values(int(offsets[-1]), "spans")
    spans = frozen(starts), frozen(offsets)
    if compiled and is_text(items):
        return Arrow(text_of(*compiled.copy_spans_of_text(*_buffers(items), *spans)))
    if compiled and _is_in_words(items):
        return Numbers(compiled.copy_spans(_words(items), *spans).view(items.array.dtype))
    return items.take(positions(starts, offsets))


def _joined(columns: list[Column]) -> Column:
    """Codes stay codes, if their values are fewer than they are."""
    coded = [each for each in columns if isinstance(each, Coded)]
    starts = offsets_of(np.array([len(each.values) for each in coded]))
    if len(coded) < len(columns) or 2 * starts[-1] > sum(map(len, coded)):
        return concatenate(columns)
    codes = [each.codes + start for each, start in zip(coded, starts, strict=False)]
    return Coded(np.concatenate(codes), concatenate([each.values for each in coded]))


def _codes(column: Coded) -> Numbers:
    return Numbers(column.codes.astype(np.int64, copy=False))


def _is_in_words(column: Column) -> TypeGuard[Numbers]:
    return isinstance(column, Numbers) and column.array.itemsize == 8


def _words(numbers: Numbers) -> NDArray[np.int64]:
    return frozen(numbers.array).view(np.int64)


def _buffers(text: Arrow) -> list[NDArray[Any]]:
    offsets, data = text_buffers(text.array)
    return [frozen(offsets), frozen(data)]
