"""Finds the values of given ranks among more than fit in memory, in a few passes over sorted runs.

Each rank lies in a window between two values. One pass samples the windows, and the next counts
the values before each sampled one, which gives windows about a thousand times as narrow. Only
samples and counts leave the tasks, and the samples decide nothing but the number of passes.
"""

import datetime as dt
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple, TypeAlias
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import as_numbers
from dryas.columns.batches import Batch, records
from dryas.columns.kinds import Column
from dryas.errors import TaskError
from dryas.operators.aggregate.folds import Fold, TreeFold
from dryas.operators.aggregate.quantities import (
    ALL_KINDS,
    Kinds,
    as_reals,
    columns_in,
    common_kind,
    fits_floats,
    quantities,
    simplest,
)
from dryas.operators.step import Context, Step

Ask: TypeAlias = Callable[[Fold[Any]], Any]  # runs a fold over all the runs

_PIVOTS = 1024  # for all the windows together
_FEWEST_PIVOTS = 16  # for each
_OBJECT_BYTES = 112  # of a decimal, and of a pointer to it
_TIMES = {dt.date: "M8[D]", dt.datetime: "M8[us]"}


@dataclass(frozen=True)
class Census:
    size: int = 0
    kinds: Kinds = frozenset()
    has_nan: bool = False

    def __add__(self, other: "Census") -> "Census":
        has_nan = self.has_nan or other.has_nan
        return Census(self.size + other.size, self.kinds | other.kinds, has_nan)


@dataclass(frozen=True)
class Run:
    values: NDArray[Any]  # in order, unless the census shows that they have none
    census: Census

    @property
    def nbytes(self) -> int:
        return len(self.values) * (_OBJECT_BYTES if self.values.dtype.hasobject else 8)

    @staticmethod
    def of(name: str, column: Column) -> "Run":
        column = simplest(column)
        if (reals := as_reals(column)) is not None:
            kinds: Kinds = frozenset({float if reals.dtype.kind == "f" else int})
            values = reals.astype(np.float64 if fits_floats(reals) else np.int64)
            values.sort()
            return Run(values, Census(len(values), kinds, bool(np.isnan(values[-1]))))
        if column.kind in _TIMES and (ticks := as_numbers(column)) is not None:
            values = np.sort(ticks).astype(_TIMES[column.kind])
            return Run(values, Census(len(values), frozenset({column.kind}), False))
        plain, kinds = quantities(name, list(column), ALL_KINDS)
        has_nan = any(each != each for each in plain)
        try:
            common_kind(name, kinds)
        except TypeError:  # which is raised once every value has been looked at
            plain = []
        values = np.fromiter(() if has_nan else sorted(plain), object)
        return Run(values, Census(len(column), kinds, has_nan))

    def ranks_of(self, pivots: NDArray[Any]) -> NDArray[np.int64]:
        """(2, pivots): how many values are less than each, and how many are no greater."""
        values, pivots = _alike([self.values, pivots])
        return np.array([values.searchsorted(pivots, side) for side in ("left", "right")])


@dataclass(frozen=True)
class SortRuns(Step[Batch, Batch]):
    label: str
    any_split = True

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        for column in columns_in(batches):
            try:
                yield [Run.of(self.label, column)]
            except Exception as error:
                raise TaskError(error, self.label) from None


@dataclass(frozen=True)
class _Total(TreeFold[Any]):
    """Of what a function makes of each run. Partitions stay apart, so that few are held."""

    label: str
    of_run: Callable[[Run], Any]
    zero: Any

    def drain(self, batches: Iterator[Batch]) -> Any:
        return self.merged(map(self.of_run, records(batches)))

    def merged(self, states: Iterator[Any]) -> Any:
        return sum(states, self.zero)

    combine = merged


class _Window(NamedTuple):
    """The values strictly between two pivots."""

    start: int  # the rank of the first
    stop: int
    after: int  # the number of pivots before them


def census_of(ask: Ask) -> Census:
    census: Census = ask(_Total("count values", attrgetter("census"), Census()))
    return census


def values_at(ask: Ask, ranks: Collection[int], size: int) -> dict[int, Any]:
    """By rank, among `size` values that have an order."""
    found: dict[int, Any] = {}
    pivots, windows = np.zeros(0), [_Window(0, size, 0)]
    while windows:
        most = max(_PIVOTS // len(windows), _FEWEST_PIVOTS)
        strides = {each: -((each.start - each.stop) // most) for each in windows}
        samples = ask(_Total("sample values", partial(_sample, pivots, strides), []))
        sample = np.sort(np.concatenate(_alike(samples)))
        if max(strides.values()) == 1:  # so it has all that is in the windows
            sampled = chain.from_iterable(range(each.start, each.stop) for each in windows)
            return found | dict(zip(sampled, sample.tolist(), strict=True))
        thinned = sample[:: len(sample) // (2 * most * len(windows)) + 1]  # every run gives one
        ends = [at for each in windows for at in (each.after - 1, each.after)]
        kept = pivots[[at for at in ends if 0 <= at < len(pivots)]]
        pivots = np.unique(np.concatenate(_alike([kept, thinned])))
        less, through = ask(_Total("rank values", methodcaller("ranks_of", pivots), 0)).tolist()
        narrower = set()
        for rank in set(ranks) - found.keys():
            at = bisect_right(through, rank)
            if at < len(pivots) and less[at] <= rank:
                found[rank] = pivots.item(at)
            else:
                narrower.add(_Window([0, *through][at], [*less, size][at], at))
        windows = sorted(narrower)
    return found


def _sample(pivots: NDArray[Any], strides: dict[_Window, int], run: Run) -> list[NDArray[Any]]:
    less, through = run.ranks_of(pivots).tolist() if len(pivots) else ([], [])
    starts, stops, taken = [0, *through], [*less, len(run.values)], []
    for window, stride in strides.items():
        if len(own := run.values[starts[window.after] : stops[window.after]]):
            # From a place of its own, or runs that are alike would give the same few values.
            taken.append(own[crc32(repr(own.item(0)).encode()) % min(stride, len(own)) :: stride])
    return [np.concatenate(taken)] if taken else []


def _alike(arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """NumPy would round a large int to compare it with a float, as Python does not."""
    filled = [each for each in arrays if len(each)]
    are_alike = len({each.dtype for each in filled}) == 1
    return filled if are_alike else [each.astype(object) for each in filled]
