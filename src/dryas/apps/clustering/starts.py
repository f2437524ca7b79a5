"""Where the centers start."""

import math
import zlib
from functools import partial
from typing import Any

import numpy as np

from dryas.apps.clustering.lloyd import amid, highest
from dryas.apps.points import Points, describe_source, load_points
from dryas.errors import InputError
from dryas.formats.csv_layout import Hints
from dryas.formats.files import is_paths
from dryas.kernels.nearest import Codebook, Doubles, Floats, cluster_totals, codebook, nearest
from dryas.kernels.seeding import greedy_centers

_MOST_SERIAL_VALUES = 1 << 20  # coordinates; with more, seeding runs in parallel
_SAMPLING_ROUNDS = 4


def given_centers(init: Any, points: Points, k: int, encoding: str) -> Doubles:
    """Centers from an array or a file. Where both have a header, columns are matched by name."""
    given = load_points(init, 1, None, Hints(encoding=encoding))
    centers: Doubles = given.query.to_numpy().astype(np.float64)
    names, wanted = given.columns.chosen_names, points.columns.chosen_names
    if given.columns.named and points.columns.named and set(wanted) <= set(names):
        centers = centers[:, [names.index(name) for name in wanted]]
    if centers.shape != (k, points.dimensions):
        where = describe_source(given.files) if is_paths(init) else "init"
        raise InputError(
            f"{where} has {len(centers)} centers of {centers.shape[1]} coordinates, but k is {k} "
            f"and the points have {points.dimensions}; make them agree"
        )
    return centers


def kmeans_plus_plus(points: Points, k: int, random: np.random.Generator) -> Doubles:
    """Greedy k-means++: on all the points if they are few, and otherwise on a weighted sample."""
    if points.count * points.dimensions <= _MOST_SERIAL_VALUES or points.count <= 16 * k:
        candidates, weights = points.query.to_numpy(), np.ones(points.count)
    else:
        candidates, weights = _oversample(points, k, random)
    columns = np.array(candidates.T, np.float64, order="C")
    trials = 2 + 2 * int(math.log(k))
    return np.array(candidates[greedy_centers(columns, weights, random.random((k, trials)))], float)


def few_distinct_points(points: Points, k: int) -> Floats | None:
    """The distinct points, if there are fewer than k."""
    if len(_distinct(k, np.array(points.query.take(2 * k)))) == k:
        return None
    of_each_batch = points.query.map_batches(partial(_distinct, k), releases_gil=True)
    distinct = _distinct(k, of_each_batch.to_numpy())
    return distinct if len(distinct) < k else None


def _distinct(most: int, points: Floats) -> Floats:
    """Up to `most` distinct rows, in order of appearance."""
    seen: dict[bytes, None] = {}
    start, step = 0, 2 * most
    while start < len(points) and len(seen) < most:
        rows = points[start : start + step] + 0  # −0.0 becomes 0.0
        seen.update(dict.fromkeys(rows.view(f"V{rows[0].nbytes}").ravel().tolist()))
        start, step = start + step, min(2 * step, 1 << 16)
    return np.frombuffer(b"".join(list(seen)[:most]), points.dtype).reshape(-1, points.shape[1])


def _oversample(points: Points, k: int, random: np.random.Generator) -> tuple[Doubles, Doubles]:
    """k-means‖ (Bahmani and others): draw about k points a round, each with a chance in
    proportion to its squared distance from those drawn so far. A point weighs what it stands for.
    """

    def draw(book: Codebook | None, count: int) -> Doubles:
        race = partial(_race, book, count, int(random.integers(1 << 62)))
        keys, rows = zip(*points.query.map_batches(race, releases_gil=True).collect(), strict=True)
        all_keys = np.concatenate(keys)
        winners = highest(all_keys, count)
        return np.array(np.concatenate(rows)[winners[all_keys[winners] > 0]], np.float64)

    drawn = draw(None, 1)
    for _ in range(_SAMPLING_ROUNDS):
        book = codebook(drawn, amid(drawn, points.dtype))
        drawn = np.unique(np.concatenate([drawn, draw(book, k + 16)]), axis=0)
    book = codebook(drawn, amid(drawn, points.dtype))
    weights = points.query.map_batches(partial(_counts, book), releases_gil=True).reduce(np.add)
    return drawn, np.array(weights)


def _race(book: Codebook | None, count: int, seed: int, points: Floats) -> list[tuple[Any, Any]]:
    """Weight over an exponential variate: the highest keys are a sample without replacement."""
    random = np.random.default_rng([seed, len(points), zlib.crc32(points[:64].tobytes())])
    keys = 1 / (random.standard_exponential(len(points)) + 1e-30)
    if book is not None:
        keys *= np.minimum(nearest(points, book)[1], 1e270)
    winners = highest(keys, count)
    return [(keys[winners], points[winners])]


def _counts(book: Codebook, points: Floats) -> list[Doubles]:
    return [cluster_totals(points, book)[:, -1].copy()]
