"""Lloyd's algorithm as a loop over one query: label every point, then move each center."""

from functools import partial
from typing import Any, TypeAlias

import numpy as np

import dryas
from dryas.apps.clustering.dataset import Dataset
from dryas.apps.clustering.space import Space
from dryas.apps.clustering.sweep import Sweep
from dryas.apps.outputs import Output
from dryas.kernels.nearest import Codebook, Doubles, Floats, Labels, codebook, nearest

_State: TypeAlias = tuple[Doubles, float]  # the centers, and the sum of their squared last steps


def lloyd(
    data: Dataset, start: Doubles, max_iter: int, tol: float, folder: Output, key: Any
) -> dryas.Loop[_State]:
    origin, least_step = amid(start, data.points.dtype), tol * data.mean_variance

    def one_round(state: _State) -> _State:
        old, _ = state
        book = codebook(old, origin)
        totals = data.summed(Sweep(book, data.memory))
        if not totals[:, -1].all():
            totals = _reseeded(data, book, origin, totals)
        sums, masses = totals[:, :-1], totals[:, -1:]
        with np.errstate(all="ignore"):
            centers = np.where(masses > 0, origin + sums / masses, old)
        if data.space.is_cosine:  # where the directions cancel out, the center stays
            centers = Space(is_cosine=True).inward(centers)
            centers = np.where(np.isfinite(centers), centers, old)
        return centers, float(np.square(centers - old).sum())

    first: _State = start, np.inf
    return dryas.iterate(
        one_round,
        first,
        until=lambda _, new: new[1] <= least_step,
        max_rounds=max_iter,
        checkpoint=folder,
        checkpoint_key=key,
    )


def book_of(data: Dataset, centers: Floats) -> Codebook:
    """`centers` are in the input's own units, here and in the three functions below."""
    moved = data.space.inward(centers.astype(np.float64))
    return codebook(moved, amid(moved, data.points.dtype))


def label(data: Dataset, centers: Floats) -> tuple[Labels, float]:
    """Each point's label, in input order, and the inertia."""
    parts = data.each_batch(partial(_labels_and_inertia, book_of(data, centers)))
    labels, inertias = zip(*parts.collect(), strict=True)
    return np.concatenate(labels), data.space.inertia(inertias)


def inertia_of(data: Dataset, centers: Floats) -> float:
    of_batch = partial(_labels_and_inertia, book_of(data, centers))
    return data.space.inertia(data.each_batch(lambda *batch: [of_batch(*batch)[0][1]]).collect())


def distances_from(data: Dataset, centers: Floats) -> Doubles:
    """Of each point from its nearest center."""
    book = book_of(data, centers)
    squares = data.points.query.map_batches(
        lambda batch: nearest(batch, book)[1], releases_gil=True
    )
    return data.space.distances(squares.to_numpy())


def amid(centers: Floats, dtype: type) -> Floats:
    """An origin for the kernels. A median, so that one far center does not drag it away."""
    origin: Floats = np.sort(centers, axis=0)[len(centers) // 2]
    largest = np.finfo(np.float32 if dtype is np.float32 else np.float64).max
    return origin.clip(-largest, largest).astype(dtype)


def _labels_and_inertia(
    book: Codebook, points: Floats, weights: Doubles | None = None
) -> list[tuple[Labels, float]]:
    labels, squares = nearest(points, book)
    return [(labels, float((squares if weights is None else squares * weights).sum()))]


def _reseeded(data: Dataset, book: Codebook, origin: Floats, totals: Doubles) -> Doubles:
    """Give each empty cluster one of the points that are farthest from their centers."""
    empty = np.flatnonzero(totals[:, -1] == 0)
    strays = data.each_batch(partial(_farthest, book, len(empty)))
    farthest = sorted(strays.collect(), key=lambda stray: -stray[0])
    totals = totals.copy()
    for cluster, (distance, donor, point, weight) in zip(empty, farthest, strict=False):
        if distance > 0:
            totals[cluster] = weight * np.append(point.astype(np.float64) - origin, 1)
            totals[donor] -= totals[cluster]
    return totals


def _farthest(
    book: Codebook, count: int, points: Floats, weights: Doubles | None = None
) -> list[tuple[float, int, Any, float]]:
    labels, distances = nearest(points, book)
    weights = np.ones(len(points)) if weights is None else weights
    distances[weights == 0] = 0
    return [
        (distances[i], labels[i], points[i].copy(), weights[i]) for i in highest(distances, count)
    ]


def highest(values: Doubles, count: int) -> Any:
    """The positions of the greatest values, greatest first, and of equal ones the earliest."""
    count = min(count, len(values))
    contenders = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return contenders[np.argsort(-values[contenders], kind="stable")[:count]]
