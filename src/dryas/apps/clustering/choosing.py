"""Tries several values of k, and scores each by the silhouette of one sample (Rousseeuw)."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

import dryas
from dryas.apps.clustering.dataset import Dataset
from dryas.apps.clustering.lloyd import book_of, inertia_of
from dryas.apps.clustering.space import Space
from dryas.apps.options import check_whole, draw_sample
from dryas.columns.large import frozen
from dryas.errors import InputError
from dryas.kernels.nearest import MOST_CENTERS, Doubles, Floats, Labels, nearest

SAMPLE = 5000
_MOST_VALUES = 1000
_ROWS_AT_A_TIME = 256


class KMeansScore(NamedTuple):
    """How well one value of k fits, where `kmeans` has tried several.

    Attributes:
        k: The number of clusters.
        inertia: The inertia of that clustering.
        silhouette: A score from −1 to 1, where higher is better. It is NaN for one cluster.
    """

    k: int
    inertia: float
    silhouette: float


def values_of(k: Any) -> list[int]:
    """Ascending, from a number, several, or text such as "2-20" or "5,10,20"."""
    values = k if np.iterable(k) else [k]
    if isinstance(k, str):
        spans = [re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", part) for part in k.split(",")]
        ranges = [range(int(s[1]), int(s[2] or s[1]) + 1) if s else () for s in spans]
        values = chain(*ranges) if all(ranges) else ()
    if not 0 < len(values := list(islice(values, _MOST_VALUES + 1))) <= _MOST_VALUES:
        raise InputError(
            f"k must be a number, or up to {_MOST_VALUES:,} of them such as 2-20, not {k!r}"
        )
    for value in values:
        check_whole("k", value, 1, MOST_CENTERS)
    return sorted(set(map(int, values)))


class _Clusters:
    """Those that the sample's points are in, numbered without gaps."""

    def __init__(self, labels: Labels, weights: Doubles) -> None:
        _, self._of_point, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self._order, self._starts = np.argsort(labels, kind="stable"), np.cumsum(sizes) - sizes
        self._weights, self._masses = weights, np.bincount(self._of_point, weights)

    def silhouettes(self, rows: Any, distances: Doubles) -> Any:
        """Of some points, from a column for each that has its weighted distances to all."""
        if len(self._masses) < 2:
            return np.full(len(rows), np.nan)
        own, each = self._of_point[rows], np.arange(len(rows))
        sums = np.add.reduceat(distances[self._order], self._starts)
        means = sums / self._masses[:, None]
        means[own, each] = np.inf
        with np.errstate(all="ignore"):  # a point that is alone in its cluster scores 0
            within = sums[own, each] / (self._masses[own] - self._weights[rows])
            between = means.min(axis=0)
            return np.nan_to_num((between - within) / np.maximum(between, within))


def scores_of(data: Dataset, solutions: Sequence[Floats], seed: int) -> list[KMeansScore]:
    """Each solution is an array of centers. A point counts by its weight."""
    usable = np.flatnonzero(weights := data.weights_or_ones())
    drawn = usable[draw_sample(len(usable), SAMPLE, seed)]
    sample, weights = frozen(data.points.rows_at(drawn)), weights[drawn]
    groupings = [_Clusters(nearest(sample, book_of(data, each))[0], weights) for each in solutions]
    centered = sample - sample.mean(axis=0, dtype=np.float64)
    norms = np.square(centered).sum(axis=1)

    of_rows = partial(_silhouettes, data.space, centered, norms, weights, groupings)
    firsts = dryas.from_iterable(range(0, len(sample), _ROWS_AT_A_TIME))
    widths = np.hstack(firsts.map_partitions(partial(map, of_rows), releases_gil=True).collect())
    return [
        KMeansScore(
            len(centers), inertia_of(data, centers), float(np.average(own, weights=weights))
        )
        for centers, own in zip(solutions, widths, strict=True)
    ]


def _silhouettes(
    space: Space,
    sample: Doubles,
    norms: Doubles,
    weights: Doubles,
    groupings: list[_Clusters],
    first: int,
) -> Doubles:
    """For each grouping, those of a run of the sample's points."""
    rows = np.arange(first, min(first + _ROWS_AT_A_TIME, len(sample)))
    squares = np.maximum(norms[:, None] + norms[rows] - 2 * (sample @ sample[rows].T), 0)
    squares[rows, np.arange(len(rows))] = 0
    distances = space.distances(squares) * weights[:, None]
    return np.array([clusters.silhouettes(rows, distances) for clusters in groupings])
