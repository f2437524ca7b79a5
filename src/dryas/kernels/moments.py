"""The mean and the spread of points, in one pass. A NaN or an infinity shows in the result."""

import numpy as np

from dryas.kernels.jit import kernel
from dryas.kernels.nearest import Doubles, Floats
from dryas.kernels.simd import item


@kernel
def moments(points: Floats) -> tuple[Doubles, Doubles]:
    """Of (n, d) points: each coordinate's mean, and the sum of its squared deviations."""
    n, d = points.shape
    width = d * max(1, 128 // d)  # several rows at a time, so that narrow points fill the lanes
    # Distances from the first point stay small where the data is far from zero.
    first, sums, squares = np.empty(width), np.zeros(width), np.zeros(width)
    for j in range(width):
        first[j] = points[0, j % d]
    for start in range(0, n * d, width):
        for j in range(min(width, n * d - start)):
            offset = item(points, start + j) - first[j]
            sums[j] += offset
            squares[j] += offset * offset
    mean, spread = np.empty(d), np.zeros(d)
    for column in range(d):
        total = 0.0
        for j in range(column, width, d):
            total += sums[j]
            spread[column] += squares[j]
        mean[column] = first[column] + total / n
        spread[column] -= total * (total / n)
    return mean, spread
