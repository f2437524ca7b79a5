"""Where the centers start."""

import itertools
import math
import os
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from dryas.apps.clustering.dataset import Dataset
from dryas.apps.clustering.lloyd import amid, highest
from dryas.apps.points import Points
from dryas.errors import InputError
from dryas.kernels.nearest import Codebook, Doubles, Floats, codebook, nearest
from dryas.kernels.seeding import greedy_centers
from dryas.kernels.totals import cluster_totals

_MOST_SERIAL_VALUES = 1 << 20  # coordinates; with more, seeding runs in parallel
_SAMPLING_ROUNDS = 4


def method_of(init: Any) -> str:
    """The name of a way to start, or "given" for centers in an array or a file."""
    if not isinstance(init, str):
        return "given"
    name = init.lower().replace("k-means", "kmeans")
    is_file = os.path.exists(os.path.expanduser(init))
    if name in ("kmeans++", "first") or (name == "random" and not is_file):
        return name
    if not is_file:
        raise InputError(
            f"init must be kmeans++, random, first or a file of centers; {init} is none"
        )
    return "given"


def kmeans_plus_plus(data: Dataset, k: int, seed: int) -> Iterator[Doubles]:
    """Greedy k-means++: on all the points if they are few, and otherwise on a weighted sample."""
    points, trials = data.points, 2 + 2 * int(math.log(k))
    for restart in itertools.count():
        random = np.random.default_rng([seed, restart])
        if points.count * points.dimensions <= _MOST_SERIAL_VALUES or points.count <= 16 * k:
            candidates, weights = points.query.to_numpy(), data.weights_or_ones()
        else:
            candidates, weights = _oversample(data, k, random)
        chosen = greedy_centers(candidates, weights, random.random((k, trials)))
        yield np.array(candidates[chosen], float)


def random_points(data: Dataset, k: int, seed: int) -> Iterator[Doubles]:
    """By their weights. From the same seed, scikit-learn draws the same points."""
    random, weights = np.random.RandomState(seed % (1 << 32)), data.weights_or_ones()
    chances = weights / weights.sum()
    while True:
        chosen = random.choice(len(chances), k, replace=False, p=chances)
        yield np.array(data.points.rows_at(chosen)[chosen.argsort().argsort()], np.float64)


SEEDED = {"kmeans++": kmeans_plus_plus, "random": random_points}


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


def _oversample(data: Dataset, k: int, random: np.random.Generator) -> tuple[Doubles, Doubles]:
    """k-means‖ (Bahmani and others): draw about k points a round, each with a chance in
    proportion to its squared distance from those drawn so far. A point weighs what it stands for.
    """

    def draw(book: Codebook | None, count: int) -> Doubles:
        race = partial(_race, book, count, int(random.integers(1 << 62)))
        keys, rows = zip(*data.each_batch(race).collect(), strict=True)
        all_keys = np.concatenate(keys)
        winners = highest(all_keys, count)
        return np.array(np.concatenate(rows)[winners[all_keys[winners] > 0]], np.float64)

    drawn = draw(None, 1)
    for _ in range(_SAMPLING_ROUNDS):
        book = codebook(drawn, amid(drawn, data.points.dtype))
        drawn = np.unique(np.concatenate([drawn, draw(book, k + 16)]), axis=0)
    book = codebook(drawn, amid(drawn, data.points.dtype))
    weights = data.summed(partial(_masses, book))
    return drawn, np.array(weights)


def _race(
    book: Codebook | None, count: int, seed: int, points: Floats, weights: Any = 1.0
) -> list[tuple[Any, Any]]:
    """Weight over an exponential variate: the highest keys are a sample without replacement."""
    random = np.random.default_rng([seed, len(points), zlib.crc32(points[:64].tobytes())])
    keys = weights / (random.standard_exponential(len(points)) + 1e-30)
    if book is not None:
        keys *= np.minimum(nearest(points, book)[1], 1e270)
    winners = highest(keys, count)
    return [(keys[winners], points[winners])]


def _masses(book: Codebook, points: Floats, weights: Doubles | None = None) -> list[Doubles]:
    return [cluster_totals(points, book, weights)[:, -1].copy()]
