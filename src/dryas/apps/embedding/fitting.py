"""What the methods of mapping have in common."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

import dryas

T = TypeVar("T")
Doubles: TypeAlias = NDArray[np.float64]

MOST_ROUNDS = 1000


class Fitted(NamedTuple):
    coordinates: Doubles  # of all the items
    score: float  # the stress or the likelihood, over all the items
    history: list[float]  # the same over the sample, at the start of each round
    converged: bool


def in_a_task(function: Callable[..., T], *arguments: Any) -> T:
    """There BLAS has one thread, so the last bits do not depend on the machine's cores."""
    task = dryas.from_partitions([[arguments]])
    return task.map_partitions(
        lambda own: [function(*next(iter(own)))], releases_gil=True
    ).collect()[0]


def principal_axes(symmetric: NDArray[Any], count: int) -> tuple[Doubles, Doubles]:
    """The greatest eigenvalues, at least 0, and their vectors as columns; by subspace iteration."""
    basis = np.random.default_rng(0).normal(size=(len(symmetric), count + 8))
    for _ in range(12):
        basis = np.linalg.qr(symmetric @ basis.astype(symmetric.dtype)).Q
    values, vectors = np.linalg.eigh((basis.T @ symmetric @ basis).astype(np.float64))
    values, axes = values[::-1][:count].clip(0), basis @ vectors[:, ::-1][:, :count]
    axes *= np.where(axes[np.abs(axes).argmax(axis=0), np.arange(len(values))] < 0, -1, 1)
    missing = count - len(values)
    return np.pad(values, (0, missing)), np.pad(axes, [(0, 0), (0, missing)])
