"""The values of many groups, each group's together: the state of a fold that needs them all."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeGuard

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dryas.columns.arrow import Arrow, text_buffers, text_of
from dryas.columns.concat import concatenate
from dryas.columns.distinct import Distinct
from dryas.columns.from_python import lift
from dryas.columns.kinds import Column, Lists, Numbers, Rows, offsets_of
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
        if not (compiled := kernels.for_values(len(codes))):
            offsets = offsets_of(np.bincount(codes, minlength=count))
            return Bags(offsets, values.take(stable_argsort(codes.view(np.uint64))))
        is_in_words = isinstance(values, Numbers) and values.array.itemsize == 8
        words = values.array.view(np.int64) if is_in_words else np.arange(len(codes))  # type: ignore[attr-defined]
        offsets, words = compiled.sorted_by_code(frozen(words), frozen(codes), count)
        if is_in_words:
            return Bags(offsets, Numbers(words.view(values.array.dtype)))  # type: ignore[attr-defined]
        singles = np.arange(len(words) + 1)
        return Bags(
            offsets, _spans(values, words, singles) if is_text(values) else values.take(words)
        )

    @staticmethod
    def merged(states: Sequence["Bags"], groups: Distinct) -> "Bags":
        """`groups` is over the rows of all the states, end to end."""
        offsets = offsets_of(np.concatenate([state.lengths for state in states]))
        whole = Bags(offsets, concatenate([state.items for state in states]))
        parts = Bags.of(Numbers(np.arange(len(whole))), groups.codes, len(groups.firsts))
        ordered = whole.take(parts.items.array)  # type: ignore[attr-defined]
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
    compiled, spans = kernels.for_values(int(offsets[-1])), (frozen(starts), frozen(offsets))
    if compiled and isinstance(items, Numbers) and items.array.itemsize == 8:
        words = compiled.copy_spans(frozen(items.array).view(np.int64), *spans)
        return Numbers(words.view(items.array.dtype))
    if compiled and is_text(items):
        text = map(frozen, text_buffers(items.array))
        return Arrow(text_of(*compiled.copy_spans_of_text(*text, *spans)))
    return items.take(positions(starts, offsets))
