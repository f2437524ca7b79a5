"""Runs each start to its end, and keeps the best."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

import dryas
from dryas.apps.clustering import starts
from dryas.apps.clustering.dataset import Dataset
from dryas.apps.clustering.lloyd import inertia_of, lloyd
from dryas.apps.options import check_tol, check_whole, checksum
from dryas.apps.outputs import Output
from dryas.apps.points import describe_source
from dryas.errors import InputError, warn
from dryas.kernels.nearest import Doubles, Floats


class Fit(NamedTuple):
    centers: Floats  # in the input's own units, and of the points' type
    loop: dryas.Loop[Any]


@dataclass(frozen=True)
class Fitting:
    method: str  # of `starts.method_of`
    seed: int
    restarts: int
    max_iter: int
    tol: float

    def __post_init__(self) -> None:
        check_whole("seed", self.seed, 0)
        check_whole("restarts", self.restarts, 1)
        check_whole("max_iter", self.max_iter, 0)
        check_tol(self.tol)
        if self.restarts > 1 and self.method not in starts.SEEDED:
            raise InputError("restarts would repeat the same start; leave it out, or use kmeans++")

    @property
    def only_labels(self) -> bool:
        return self.method == "given" and not self.max_iter

    def best(self, data: Dataset, k: int, given: Doubles | None, checkpoint: Output = None) -> Fit:
        points, outward = data.points, data.space.outward
        if given is not None and not np.isfinite(data.space.inward(given)).all():
            raise InputError("one of the given centers has no direction; remove it")
        if given is not None and self.only_labels:
            return Fit(given.astype(points.dtype), dryas.Loop(None, rounds=0, converged=False))
        check_enough_points(data, k)
        if (distinct := starts.few_distinct_points(points, k)) is not None:
            warn(f"there are only {len(distinct)} distinct points, so {k} centers include repeats")
            centers = outward(np.resize(distinct, (k, points.dimensions)))
            return Fit(centers.astype(points.dtype), dryas.Loop(None, rounds=0, converged=True))

        key = None if checkpoint is None else self._key(data, k, given)
        fits = []
        for restart, start in enumerate(islice(self._starts(data, k, given), self.restarts)):
            folder = checkpoint
            if checkpoint is not None and restart:
                folder = os.path.join(checkpoint, f"start-{restart}")
            loop = lloyd(data, start, self.max_iter, self.tol, folder, key)
            fits.append(Fit(outward(loop.state[0]).astype(points.dtype), loop))
        return min(fits, key=lambda fit: inertia_of(data, fit.centers)) if fits[1:] else fits[0]

    def _starts(self, data: Dataset, k: int, given: Doubles | None) -> Iterator[Doubles]:
        if given is not None:
            return iter([data.space.inward(given)])
        if self.method == "first":
            return iter([np.array(data.points.query.take(k), np.float64)])
        return starts.SEEDED[self.method](data, k, self.seed)

    def _key(self, data: Dataset, k: int, given: Doubles | None) -> dict[str, Any]:
        """Scales and weights show in the input's checksums."""
        key = {"the input": data.each_batch(checksum).collect(), "k": k, "tol": float(self.tol)}
        key |= {"the seed": int(self.seed), "init": (self.method, given)}
        return key | ({"the metric": "cosine"} if data.space.is_cosine else {})


def check_enough_points(data: Dataset, k: int) -> None:
    count = data.points.count if data.weights is None else np.count_nonzero(data.weights)
    if k > count:
        which = "" if data.weights is None else " whose weight is above zero"
        where = describe_source(data.points.files)
        raise InputError(f"k is {k}, but {where} has only {count} points{which}; lower k")
