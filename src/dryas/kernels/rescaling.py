"""Moves points into the space in which they are clustered. No bit depends on the CPU."""

import numpy as np

from dryas.kernels.distances import squared_distance
from dryas.kernels.jit import kernel
from dryas.kernels.nearest import Doubles, Floats


@kernel
def rescaled(points: Floats, means: Doubles, scales: Doubles, to_unit_length: bool) -> Floats:
    """`(points − means) / scales`. A row of zeros has no unit length, and would become NaN."""
    n, d = points.shape
    moved, row, zeros = np.empty((n, d), points.dtype), np.empty(d), np.zeros(d)
    for i in range(n):
        for j in range(d):
            row[j] = (points[i, j] - means[j]) / scales[j]
        factor = 1 / np.sqrt(squared_distance(row, 0, zeros, 0, d)) if to_unit_length else 1.0
        for j in range(d):
            moved[i, j] = row[j] * factor
    return moved
