"""The space in which points are clustered: as they are, standardized, or as directions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dryas.columns.large import frozen
from dryas.kernels.nearest import Doubles, Floats
from dryas.kernels.rescaling import rescaled


class Space(NamedTuple):
    scales: Doubles | None = None  # (2, d): each coordinate's mean and standard deviation
    is_cosine: bool = False

    @property
    def is_plain(self) -> bool:
        return self.scales is None and not self.is_cosine

    def inward(self, points: Floats) -> Floats:
        if self.is_plain:
            return points
        unscaled = np.zeros(points.shape[1]), np.ones(points.shape[1])
        means, deviations = map(frozen, unscaled if self.scales is None else self.scales)
        return rescaled(frozen(points), means, deviations, self.is_cosine)

    def outward(self, centers: Floats) -> Floats:
        """In the input's own units."""
        return centers if self.scales is None else self.scales[0] + self.scales[1] * centers

    def distances(self, squares: Doubles) -> Doubles:
        """Between unit vectors, 1 − cosine is half the squared distance."""
        return squares / 2 if self.is_cosine else np.sqrt(squares)

    def inertia(self, sums_of_squares: Sequence[float]) -> float:
        return float(np.sum(sums_of_squares)) / (2 if self.is_cosine else 1)
