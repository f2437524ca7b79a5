"""Lloyd's algorithm as a loop over one query: label every point, then move each center."""

from functools import partial
from typing import Any, TypeAlias

import numpy as np

import dryas
from dryas.apps.outputs import Output
from dryas.apps.points import Points
from dryas.kernels.nearest import (
    Codebook,
    Doubles,
    Floats,
    Labels,
    cluster_totals,
    codebook,
    nearest,
)

_State: TypeAlias = tuple[Doubles, float]  # the centers, and the sum of their squared last steps


def lloyd(
    points: Points, start: Doubles, max_iter: int, tol: float, folder: Output, key: Any
) -> dryas.Loop[_State]:
    origin = amid(start, points.dtype)

    def one_round(state: _State) -> _State:
        old, _ = state
        book = codebook(old, origin)
        totals = points.query.map_batches(partial(_totals, book), releases_gil=True).reduce(np.add)
        if not totals[:, -1].all():
            totals = _reseeded(points, book, origin, totals)
        sums, counts = totals[:, :-1], totals[:, -1:]
        centers = np.where(counts > 0, origin + sums / np.maximum(counts, 1), old)
        return centers, float(np.square(centers - old).sum())

    def is_at_rest(_: _State, new: _State) -> bool:
        return new[1] <= tol * points.variance

    first: _State = start, np.inf
    return dryas.iterate(
        one_round,
        first,
        until=is_at_rest,
        max_rounds=max_iter,
        checkpoint=folder,
        checkpoint_key=key,
    )


def label(points: Points, centers: Floats) -> tuple[Labels, float]:
    """Each point's label, in input order, and the inertia."""
    book = codebook(centers, amid(centers, points.dtype))
    parts = points.query.map_batches(partial(_labels_and_inertia, book), releases_gil=True)
    labels, inertias = zip(*parts.collect(), strict=True)
    return np.concatenate(labels), float(np.sum(inertias))


def amid(centers: Floats, dtype: type) -> Floats:
    """An origin for the kernels. A median, so that one far center does not drag it away."""
    origin: Floats = np.sort(centers, axis=0)[len(centers) // 2]
    largest = np.finfo(np.float32 if dtype is np.float32 else np.float64).max
    return origin.clip(-largest, largest).astype(dtype)


def _totals(book: Codebook, points: Floats) -> list[Doubles]:
    return [cluster_totals(points, book)]


def _labels_and_inertia(book: Codebook, points: Floats) -> list[tuple[Labels, float]]:
    labels, distances = nearest(points, book)
    return [(labels, float(distances.sum()))]


def _reseeded(points: Points, book: Codebook, origin: Floats, totals: Doubles) -> Doubles:
    """Give each empty cluster one of the points that are farthest from their centers."""
    empty = np.flatnonzero(totals[:, -1] == 0)
    strays = points.query.map_batches(partial(_farthest, book, len(empty)), releases_gil=True)
    farthest = sorted(strays.collect(), key=lambda stray: -stray[0])
    totals = totals.copy()
    for cluster, (distance, donor, point) in zip(empty, farthest, strict=False):
        if distance > 0:
            totals[cluster] = np.append(point.astype(np.float64) - origin, 1)
            totals[donor] -= totals[cluster]
    return totals


def _farthest(book: Codebook, count: int, points: Floats) -> list[tuple[float, int, Any]]:
    labels, distances = nearest(points, book)
    return [(distances[i], labels[i], points[i].copy()) for i in highest(distances, count)]


def highest(values: Doubles, count: int) -> Any:
    """The positions of the greatest values, greatest first, and of equal ones the earliest."""
    count = min(count, len(values))
    contenders = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return contenders[np.argsort(-values[contenders], kind="stable")[:count]]
