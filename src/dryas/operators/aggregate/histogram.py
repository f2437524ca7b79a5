"""`numpy.histogram`, a batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dryas.columns.batches import Batch, as_columns, chunks_of, to_array
from dryas.operators.aggregate.folds import Fold, TreeFold


def _arrays(batches: Iterator[Batch]) -> Iterator[Any]:
    for batch in as_columns(batches):
        for array in map(to_array, chunks_of(batch) if isinstance(batch, Iterator) else [batch]):
            if array.dtype.kind not in "biuf":
                raise TypeError("histogram takes numbers; filter out None, and map records to one")
            if array.size:
                yield array.astype(np.uint8) if array.dtype == bool else array


class Extent(Fold[list[Any]]):
    """An array of the values' type that holds their least and their greatest."""

    label = "histogram's range"
    any_split = True

    def drain(self, batches: Iterator[Batch]) -> list[Any]:
        return [end for array in _arrays(batches) for end in (array.min(), array.max())]

    def combine(self, states: Iterator[list[Any]]) -> Any:
        # Which of 0.0 and -0.0 NumPy finds depends on the CPU, and adding 0 makes both 0.0.
        return np.array([end for state in states for end in state]) + 0


@dataclass(frozen=True)
class Histogram(TreeFold[list[tuple[Any, Any]]]):
    bins: Any  # their number, or their edges
    range: Any
    label = "histogram"
    any_split = True

    def drain(self, batches: Iterator[Batch]) -> list[tuple[Any, Any]]:
        return self._added(np.histogram(each, self.bins, self.range) for each in _arrays(batches))

    def merged(self, states: Iterator[list[tuple[Any, Any]]]) -> list[tuple[Any, Any]]:
        return self._added(each for state in states for each in state)

    def combine(self, states: Iterator[list[tuple[Any, Any]]]) -> tuple[Any, Any]:
        found = self.merged(states)
        return found[0] if found else np.histogram([], self.bins, self.range)

    @staticmethod
    def _added(histograms: Iterator[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
        for counts, edges in histograms:
            return [(sum((more for more, _ in histograms), counts), edges)]
        return []
