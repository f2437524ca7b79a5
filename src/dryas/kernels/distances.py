"""Squared distances in float64, whose bits do not depend on the CPU."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.kernels import simd
from dryas.kernels.jit import subroutine
from dryas.kernels.simd import item, lane, load_quad


@subroutine
def distances_by_definition(
    rows: NDArray[Any], start: int, columns: NDArray[np.float64], distances: NDArray[np.float64]
) -> None:
    """From the point at `start` to each center. The centers are the `columns`."""
    (d, k), lanes = columns.shape, simd.lanes(columns)
    if k < lanes:
        for center in range(k):
            distances[center] = 0.0
        for j in range(d):
            for center in range(k):
                step = np.float64(item(rows, start + j)) - columns[j, center]
                distances[center] += step * step
        return
    for group in range(0, k, lanes):
        first, sums = min(group, k - lanes), simd.fill(columns, 0)  # the last group overlaps
        for j in range(d):
            steps = item(rows, start + j) - simd.load(columns, j * k + first)
            sums = sums + steps * steps
        simd.store(distances, first, sums)


@subroutine
def label_by_definition(
    rows: NDArray[Any], start: int, columns: NDArray[np.float64], distances: NDArray[np.float64]
) -> int:
    """The first of the nearest centers."""
    distances_by_definition(rows, start, columns, distances)
    k, lanes, lows = len(distances), simd.lanes(distances), simd.fill(distances, np.inf)
    for first in range(0, k - lanes + 1, lanes):
        lows = simd.minimum(simd.load(distances, first), lows)
    least = simd.least(lows)
    for center in range(k - k % lanes, k):
        least = distances[center] if distances[center] < least else least
    for center in range(k if least < np.inf else 0):
        if distances[center] == least:
            return center
    return 0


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
