"""Generative topographic mapping: EM on the sample, and interpolation for the rest.

A grid on the map is bent smoothly through the data's space: its centers are `basis @ weights`. The
data is a mixture of equal Gaussians around them, and an item's place is the mean of the grid's
points, weighted by how likely each is to have produced it.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps.embedding.fitting import MOST_ROUNDS, Doubles, Fitted, in_a_task, principal_axes
from dryas.apps.embedding.inputs import Items

_GRID_SIDE = {2: 20, 3: 8}
_BASIS_SIDE = {2: 5, 3: 3}
_TOLERANCE = 1e-4  # a rise in the log-likelihood of an item that counts as none
_LEAST_VARIANCE = 1e-6  # where the data's is 1
# It holds a step back, and not the weights themselves, so no round can lower the likelihood.
_DAMPING = 1e-3
_ROWS_AT_A_TIME = 512


class _Model(NamedTuple):
    centers: Doubles  # (grid points, d)
    variance: float
    history: list[float]


def fit_and_place(items: Items, dims: int) -> Fitted:
    center = items.sample_rows.mean(axis=0)
    unit = float((items.sample_rows - center).std()) or 1.0
    sample, grid = (items.sample_rows - center) / unit, _lattice(_GRID_SIDE[dims], dims)
    basis, square_sum = _basis(grid), float(np.square(sample).sum())
    points = dryas.from_numpy(sample, partitions=min(len(sample) // 1024 + 1, 256))

    def one_round(model: _Model) -> _Model:
        sums = points.map_batches(partial(_expect, model), releases_gil=True).collect()
        likelihood, masses, pulls = (np.sum(each, axis=0) for each in zip(*sums, strict=True))
        centers, variance = in_a_task(_maximize, basis, model.centers, masses, pulls, square_sum)
        return _Model(centers, variance, [*model.history, float(likelihood) / len(sample)])

    def has_settled(old: _Model, new: _Model) -> bool:
        return bool(old.history) and new.history[-1] - old.history[-1] < _TOLERANCE

    start = in_a_task(_on_principal_plane, sample, grid)
    loop = dryas.iterate(one_round, start, until=has_settled, max_rounds=MOST_ROUNDS)
    place = partial(_place, loop.state, grid, center, unit)
    table = items.rows.map_batches(place, releases_gil=True).to_numpy()
    shift = float(len(center) * np.log(unit))  # to the density in the data's own units
    history = [likelihood - shift for likelihood in loop.state.history]
    return Fitted(table[:, :-1], float(table[:, -1].mean()) - shift, history, loop.converged)


def _lattice(side: int, dims: int) -> Doubles:
    return np.stack(np.meshgrid(*[np.linspace(-1, 1, side)] * dims), axis=-1).reshape(-1, dims)


def _basis(grid: Doubles) -> Doubles:
    """Gaussian bumps, as wide as they are apart; the coordinates; and a constant."""
    side = _BASIS_SIDE[grid.shape[1]]
    squares = np.square(grid[:, None] - _lattice(side, grid.shape[1])).sum(axis=2)
    return np.column_stack([np.exp(-squares * (side - 1) ** 2 / 8), grid, np.ones(len(grid))])


def _on_principal_plane(sample: Doubles, grid: Doubles) -> _Model:
    dims = grid.shape[1]
    variances, axes = principal_axes(sample.T @ sample / len(sample), dims + 1)
    centers = grid / grid.std() @ (axes * np.sqrt(variances))[:, :dims].T
    spacing = np.square(centers[1:] - centers[:-1]).sum(axis=1)
    variance = max(float(variances[dims]), float(np.median(spacing)), _LEAST_VARIANCE)
    return _Model(centers, variance, [])


def _posteriors(model: _Model, points: Doubles) -> Iterator[tuple[Doubles, Doubles, Doubles]]:
    """Some points; each grid point's share in each of them; and their log-likelihoods."""
    centers, variance, _ = model
    constant = np.log(len(centers)) + centers.shape[1] / 2 * np.log(2 * np.pi * variance)
    slopes, offsets = centers.T / variance, np.square(centers).sum(axis=1) / (2 * variance)
    for at in range(0, len(points), _ROWS_AT_A_TIME):
        some = points[at : at + _ROWS_AT_A_TIME]
        shares = some @ slopes
        shares -= offsets
        peaks = shares.max(axis=1)
        shares -= peaks[:, None]
        np.exp(shares.clip(-60, out=shares), out=shares)  # denormal numbers are slow
        totals = shares.sum(axis=1)
        shares /= totals[:, None]
        own = np.square(some).sum(axis=1) / (2 * variance)
        yield some, shares, np.log(totals) + peaks - own - constant


def _expect(model: _Model, points: Doubles) -> list[tuple[Any, Doubles, Doubles]]:
    return [
        (likelihoods.sum(), shares.sum(axis=0), shares.T @ some)
        for some, shares, likelihoods in _posteriors(model, points)
    ]


def _maximize(
    basis: Doubles, centers: Doubles, masses: Doubles, pulls: Doubles, square_sum: float
) -> tuple[Doubles, float]:
    normal = basis.T @ (masses[:, None] * basis)
    normal += _DAMPING * np.eye(len(normal))
    step = np.linalg.solve(normal, basis.T @ (pulls - masses[:, None] * centers))
    centers = centers + basis @ step
    error = square_sum - 2 * np.vdot(centers, pulls) + masses @ np.square(centers).sum(axis=1)
    return centers, max(float(error / (masses.sum() * centers.shape[1])), _LEAST_VARIANCE)


def _place(model: _Model, grid: Doubles, center: Doubles, unit: float, rows: NDArray[Any]) -> Any:
    """For each row: its place, and its log-likelihood."""
    posteriors = _posteriors(model, (rows - center) / unit)
    return np.vstack([np.c_[shares @ grid, likelihoods] for _, shares, likelihoods in posteriors])
