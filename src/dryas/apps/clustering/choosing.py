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
from dryas.apps.options import check_whole
from dryas.errors import InputError
from dryas.kernels.nearest import MOST_CENTERS, Doubles, Floats, Labels, nearest

SAMPLE = 5000
_MOST_VALUES = 1000
_ROWS_AT_A_TIME = 256


class KMeansScore(NamedTuple):
    k: int
    inertia: float
    silhouette: float  # from −1 to 1, and higher is better; NaN for one cluster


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


def scores_of(data: Dataset, solutions: Sequence[Floats], seed: int) -> list[KMeansScore]:
    """Each solution is an array of centers. A point counts by its weight."""
    weights = np.ones(data.points.count) if data.weights is None else data.weights
    usable = np.flatnonzero(weights)
    random = np.random.default_rng(seed)
    drawn = np.sort(random.choice(usable, min(SAMPLE, len(usable)), replace=False))
    sample, weights = data.points.rows_at(drawn), weights[drawn]
    sample.flags.writeable = False
    labelings = [nearest(sample, book_of(data, centers))[0] for centers in solutions]

    centered = sample - sample.mean(axis=0, dtype=np.float64)
    of_rows = partial(_widths, data.space, centered, weights, labelings)
    firsts = dryas.from_iterable(range(0, len(sample), _ROWS_AT_A_TIME))
    widths = np.hstack(firsts.map_partitions(partial(map, of_rows), releases_gil=True).collect())
    return [
        KMeansScore(
            len(centers), inertia_of(data, centers), float(np.average(own, weights=weights))
        )
        for centers, own in zip(solutions, widths, strict=True)
    ]


def _widths(
    space: Space, sample: Doubles, weights: Doubles, labelings: list[Labels], first: int
) -> Doubles:
    """For each labeling, the silhouettes of a run of the sample's points."""
    rows = np.arange(first, min(first + _ROWS_AT_A_TIME, len(sample)))
    norms, each = np.square(sample).sum(axis=1), np.arange(len(rows))
    squares = np.maximum(norms[:, None] + norms[rows] - 2 * (sample @ sample[rows].T), 0)
    squares[rows, each] = 0
    distances = space.distances(squares) * weights[:, None]

    def of_labeling(labels: Labels) -> Any:
        _, clusters, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        if len(sizes) < 2:
            return np.full(len(rows), np.nan)
        order, own = np.argsort(clusters, kind="stable"), clusters[rows]
        sums = np.add.reduceat(distances[order], np.cumsum(sizes) - sizes)
        masses = np.bincount(clusters, weights)
        means = sums / masses[:, None]
        means[own, each] = np.inf
        with np.errstate(all="ignore"):  # a point that is alone in its cluster scores 0
            within, between = sums[own, each] / (masses[own] - weights[rows]), means.min(axis=0)
            return np.nan_to_num((between - within) / np.maximum(between, within))

    return np.array(list(map(of_labeling, labelings)))
