"""Multidimensional scaling: SMACOF on the sample, and majorizing interpolation for the rest.

Stress is normalized: Σ (distance on the map − given distance)² / Σ given distance².
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps.embedding.fitting import MOST_ROUNDS, Doubles, Fitted, in_a_task, principal_axes
from dryas.apps.embedding.inputs import Items
from dryas.columns.large import frozen
from dryas.kernels.scaling import Singles, guttman, interpolate

_TOLERANCE = 1e-6  # a relative fall in stress that counts as none
_PAIRS_A_TASK = 1 << 20


class _State(NamedTuple):
    points: Singles  # (n, 3)
    history: list[float]


def scale(items: Items, dims: int, start: Doubles | None, *, are_points: bool) -> Fitted:
    """The kernels work in float32, in units in which a typical distance is 1."""
    if are_points:
        center = items.sample_rows.mean(axis=0)
        unit = _typical(items.sample_rows - center) * np.sqrt(2 * len(center))
        measure = partial(_distances, (items.sample_rows - center) / unit, center, unit)
        deltas = in_a_task(_among, measure, items.sample_rows)
    else:
        unit = _typical(items.sample_rows)
        measure = partial(_in_units, unit)
        deltas = _among(measure, items.sample_rows)

    points = in_a_task(_classical, deltas, dims) if start is None else start[items.sample] / unit
    loop = smacof(deltas, np.pad(points - points.mean(axis=0), [(0, 0), (0, 3 - dims)]))
    points, history = loop.state
    coordinates, stress = np.empty((len(items.ids), 3)), history[-1]
    if len(items.sample) < len(items.ids):
        place = partial(_place, measure, frozen(points.T))
        table = items.rows.map_batches(place, releases_gil=True).to_numpy()
        coordinates, (error, total) = table[:, :3], table[:, 3:].sum(axis=0)
        stress = error / total if total else 0.0
    coordinates[items.sample] = points
    return Fitted(coordinates[:, :dims] * unit, float(stress), history, loop.converged)


def smacof(deltas: Singles, start: Doubles) -> dryas.Loop[_State]:
    """Each round moves all the points at once, a resident band of the matrix in each task."""
    count = min(max(1, deltas.size // _PAIRS_A_TASK), 64)
    rows = dryas.from_numpy(np.arange(len(deltas)), partitions=count)
    bands = dryas.from_numpy(deltas, partitions=count).zip(rows)
    total = float(np.einsum("ij,ij->i", deltas, deltas).sum(dtype=np.float64)) or 1.0

    def one_round(state: _State) -> _State:
        moves = bands.map_batches(partial(_move_band, state.points), releases_gil=True)
        moved, stresses = zip(*moves.collect(), strict=True)
        return _State(np.concatenate(moved), [*state.history, sum(stresses) / total])

    def has_settled(old: _State, new: _State) -> bool:
        return bool(old.history) and new.history[-1] >= (1 - _TOLERANCE) * old.history[-1]

    first = _State(start.astype(np.float32), [])
    return dryas.iterate(one_round, first, until=has_settled, max_rounds=MOST_ROUNDS)


def _move_band(points: Singles, band: tuple[Singles, Any]) -> list[tuple[Singles, float]]:
    deltas, rows = band
    return [guttman(frozen(deltas), frozen(points[rows]), frozen(points.T))]


def _classical(deltas: Singles, dims: int) -> Doubles:
    """Torgerson's scaling, as a start. A little noise parts the points that it puts together."""
    products = np.square(deltas)
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    products *= -0.5
    values, axes = principal_axes(products, dims)
    return axes * np.sqrt(values) + np.random.default_rng(0).normal(0, 1e-6, axes.shape)


def _place(measure: Callable[[Any], Singles], anchors: Singles, rows: NDArray[Any]) -> Any:
    """For each row: its place, its stress against the sample, and its sum of squared distances."""

    def place(some: NDArray[Any]) -> Any:
        deltas = measure(some)
        squares = np.einsum("ij,ij->i", deltas, deltas)
        return np.column_stack([*interpolate(frozen(deltas), frozen(anchors)), squares])

    return _by_chunks(place, rows, anchors.shape[1])


def _among(measure: Callable[[Any], Singles], sample_rows: NDArray[Any]) -> Singles:
    deltas: Singles = _by_chunks(measure, sample_rows, len(sample_rows))
    np.fill_diagonal(deltas, 0)
    return deltas


def _by_chunks(function: Callable[[Any], Any], rows: NDArray[Any], width: int) -> Any:
    """So that no more than a few megabytes of distances are in float64 at once."""
    step = _PAIRS_A_TASK // width + 1
    return np.concatenate([function(rows[at : at + step]) for at in range(0, len(rows), step)])


def _typical(values: NDArray[Any]) -> float:
    """The root mean square of some of the rows, or 1 in place of 0."""
    some = np.abs(values[:: len(values) // 500 + 1], dtype=np.float64)
    largest = some.max()
    return float(largest * np.sqrt(np.square(some / largest).mean())) if largest else 1.0


def _in_units(unit: float, distances: NDArray[Any]) -> Singles:
    return (distances.astype(np.float64) / unit).astype(np.float32)


def _distances(sample: Doubles, center: Doubles, unit: float, points: NDArray[Any]) -> Singles:
    own = (points - center) / unit
    squares = own @ (-2 * sample.T)
    squares += np.einsum("ij,ij->i", own, own)[:, None]
    squares += np.einsum("ij,ij->i", sample, sample)
    return np.sqrt(squares.clip(0, out=squares), dtype=np.float32)  # type: ignore[no-any-return]
