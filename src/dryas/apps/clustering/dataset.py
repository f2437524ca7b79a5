"""Makes points ready for the rounds: without incomplete rows, in their space, and with weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps.clustering.space import Space
from dryas.apps.clustering.sweep import Memory
from dryas.apps.point_columns import Choice
from dryas.apps.points import (
    SMALL_BYTES,
    Points,
    checked,
    describe_source,
    load_points,
    regrouped,
    surveyed,
)
from dryas.columns.large import frozen
from dryas.errors import InputError, warn
from dryas.formats.csv_layout import Hints
from dryas.kernels.nearest import Doubles, Floats

_NEARLY_ALL = 0.95  # of the variance
_HEAVIEST = 1e100  # so that no sum overflows


@dataclass(frozen=True)
class Dataset:
    points: Points
    weights: Doubles | None = None
    kept: NDArray[np.bool_] | None = None  # whether each row of the input is a point; None for all
    space: Space = Space()  # noqa: RUF009

    def each_batch(self, f: Callable[..., Any]) -> dryas.Query[Any]:
        """`f` gets a batch of points, and their weights if there are any, and gives a list."""
        if self.weights is None:
            return self.points.query.map_batches(f, releases_gil=True)
        return self._weighted.map_partitions(
            lambda pairs: chain.from_iterable(starmap(f, pairs)), releases_gil=True
        )

    def summed(self, f: Callable[..., list[Doubles]]) -> Doubles:
        """What `f` gives for each batch, added up. One small batch is not worth a task a round."""
        if self.points.batches == 1 and self.points.nbytes <= SMALL_BYTES:
            return f(*self._only_batch)[0]
        total: Doubles = self.each_batch(f).reduce(np.add)
        return total

    def weights_or_ones(self) -> Doubles:
        return np.ones(self.points.count) if self.weights is None else self.weights

    def for_each_row(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a value for each point. A dropped row gets −1."""
        if self.kept is None:
            return values
        filled = np.full(len(self.kept), -1, values.dtype)
        filled[self.kept] = values
        return filled

    @cached_property
    def memory(self) -> Memory:
        return dryas.per_worker(dict)

    @cached_property
    def moments(self) -> tuple[Doubles, Doubles]:
        """Each coordinate's mean and variance, in which a point counts by its weight."""
        means, variances = self.points.means, self.points.variances
        if self.weights is not None:
            for _ in range(2):  # the first pass finds an origin from which the second is exact
                sums = self.summed(partial(_weighted_moments, means))
                shift, squares = sums / self.weights.sum()
                means, variances = means + shift, np.maximum(squares - shift * shift, 0)
        return means, variances

    @cached_property
    def mean_variance(self) -> float:
        """As in scikit-learn it takes no account of weights, except that one of 0 is no point."""
        if self.weights is None or self.weights.all():
            return float(self.points.variances.mean())
        return float(replace(self, weights=np.sign(self.weights)).moments[1].mean())

    @cached_property
    def _only_batch(self) -> tuple[Any, ...]:
        return tuple(map(frozen, self.each_batch(lambda *batch: [batch]).first()))

    @cached_property
    def _weighted(self) -> dryas.Query[Any]:
        """Whole batches are paired, since pairing the rows would cut them into small ones."""
        batches = self.points.query.map_batches(lambda batch: [batch], releases_gil=True).cache()
        sizes = batches.map_partitions(partial(map, len), releases_gil=True)
        pieces = np.split(frozen(np.asarray(self.weights)), np.cumsum(sizes.collect())[:-1])
        return batches.zip(dryas.from_iterable(pieces)).cache()


def load_dataset(
    source: Any,
    k: int,
    choice: Choice,
    hints: Hints,
    weights: Any = None,
    is_complete: Callable[[Floats], Any] | None = None,
) -> Dataset:
    """`weights` are a column's name, or a number for each row. Incomplete rows are dropped."""
    if hasattr(source, "toarray"):
        raise InputError(
            f"k-means takes dense points, and this {type(source).__name__} is sparse; give its "
            "toarray(), or reduce its dimensions first"
        )
    load = partial(load_points, source, k, hints=hints, gaps=is_complete is not None)
    is_column = isinstance(weights, str)
    points = load(choice._replace(apart=weights) if is_column else choice)
    if weights is not None:
        weights = load(Choice([weights])).query.to_numpy() if is_column else weights
        weights = _checked_weights(weights, points, may_be_missing=is_complete is not None)
    if is_complete is None or not points.count:
        return Dataset(points, weights)

    kept = np.array(points.query.map_batches(is_complete, releases_gil=True).to_numpy())
    if weights is not None:
        kept &= np.isfinite(weights)
        weights = weights[kept]
    if not kept.any():
        raise InputError(
            f"every row of {describe_source(points.files)} lacks a value; choose fewer --columns"
        )
    if not kept.all():
        points = regrouped(replace(points, query=points.where(kept)), k)
    return Dataset(checked(points), weights, kept)


def is_finite(points: Floats) -> Any:
    return np.isfinite(points).all(axis=1)


def has_direction(points: Floats) -> Any:
    return is_finite(points) & points.any(axis=1)


def scales_of(data: Dataset) -> Doubles:
    """Each coordinate's mean and standard deviation, which is taken as 1 where nothing varies."""
    means, variances = data.moments
    return np.array([means, np.sqrt(np.where(variances > 0, variances, 1))])


def moved(data: Dataset, space: Space) -> Dataset:
    if space.is_plain:
        return data
    query = data.points.query.map_batches(space.inward, releases_gil=True)
    points = surveyed(replace(data.points, query=query))
    if not np.isfinite(points.variances).all():
        is_usable = points.query.map_batches(is_finite, releases_gil=True).to_numpy()
        row = data.for_each_row(is_usable).argmin()
        fault = "has no direction" if space.is_cosine else "is too far out for these scales"
        raise InputError(
            f"{describe_source(points.files)}, row {row} (counting from 0): the point {fault}; "
            f"remove the row{', or pass --drop-missing' * (space.scales is None)}"
        )
    return replace(data, points=points, space=space)


def warn_of_dominant_column(points: Points, variances: Doubles, remedy: str) -> None:
    if np.count_nonzero(variances) < 2:
        return
    if (share := variances.max() / variances.sum()) > _NEARLY_ALL:
        name = points.columns.chosen_names[variances.argmax()]
        warn(
            f"{name!r} has {share:.1%} of the variance, so the clusters depend on little else; "
            f"{remedy}"
        )


def _checked_weights(given: Any, points: Points, *, may_be_missing: bool) -> Doubles:
    try:
        weights = np.array(given, np.float64)
    except (TypeError, ValueError):
        raise InputError("weights are a column's name, or a number for each point") from None
    if weights.shape not in ((points.count,), (points.count, 1)):
        raise InputError(f"there are {points.count:,} points, but weights of shape {weights.shape}")
    weights = weights.ravel()
    is_odd = ~((weights >= 0) & (weights < _HEAVIEST))
    if (is_odd := is_odd & np.isfinite(weights) if may_be_missing else is_odd).any():
        raise InputError(
            f"{describe_source(points.files)}, row {is_odd.argmax()} (counting from 0): the weight "
            f"is {weights[is_odd][0]}; give a number from 0 to {_HEAVIEST}"
        )
    return weights


def _weighted_moments(origin: Doubles, points: Floats, weights: Doubles) -> list[Doubles]:
    offsets = points - origin
    weighted = offsets * weights[:, None]
    return [np.array([weighted.sum(axis=0), (weighted * offsets).sum(axis=0)])]
