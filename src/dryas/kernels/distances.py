"""Squared distances in float64, whose bits do not depend on the CPU."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.kernels.jit import subroutine
from dryas.kernels.simd import item, lane, load_quad


@subroutine
def distances_by_definition(
    rows: NDArray[Any], start: int, columns: NDArray[np.float64], distances: NDArray[np.float64]
) -> None:
    """From the point at `start` to each center. The centers are the `columns`."""
    d, k = columns.shape
    for center in range(k):
        distances[center] = 0.0
    for j in range(d):
        x = np.float64(item(rows, start + j))
        for center in range(k):  # LLVM runs this with a center in each lane
            difference = x - columns[j, center]
            distances[center] += difference * difference


@subroutine
def label_by_definition(
    rows: NDArray[Any], start: int, columns: NDArray[np.float64], distances: NDArray[np.float64]
) -> int:
    """The first of the nearest centers."""
    distances_by_definition(rows, start, columns, distances)
    label, least = 0, np.inf
    for center in range(len(distances)):
        if distances[center] < least:
            label, least = center, distances[center]
    return label


@subroutine
def squared_distance(
    rows: NDArray[Any], start: int, centers: NDArray[np.float64], at: int, d: int
) -> float:
    total, whole = 0.0, d - d % 4
    if whole:
        quad = load_quad(rows, start) - load_quad(centers, at)
        sums = quad * quad
        for j in range(4, whole, 4):
            quad = load_quad(rows, start + j) - load_quad(centers, at + j)
            sums = sums + quad * quad
        total = (lane(sums, 0) + lane(sums, 1)) + (lane(sums, 2) + lane(sums, 3))
    for j in range(whole, d):
        difference = item(rows, start + j) - item(centers, at + j)
        total += difference * difference
    return total
