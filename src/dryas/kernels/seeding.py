"""Greedy k-means++ (Arthur and Vassilvitskii): each new center is the best of a few candidates,
drawn with a chance in proportion to their squared distance from the centers so far.

Every loop over points keeps one point to a lane and fuses nothing, so no bit depends on the CPU.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.kernels import simd
from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.nearest import Doubles, Floats
from dryas.kernels.simd import item, load, store

_BLOCK = 256  # points; a cost is summed in this many parts, whatever the width of a vector


def greedy_centers(points: Floats, weights: Doubles, draws: Doubles) -> NDArray[np.int64]:
    """The positions of k points. `draws` is (k, trials), uniform in [0, 1)."""
    n, d = points.shape
    padded = np.zeros((n + -n % _BLOCK, d + 1))
    padded[:n, :d], padded[:n, d] = points, weights
    blocks = padded.reshape(-1, _BLOCK, d + 1).transpose(0, 2, 1)
    return _greedy_centers(np.ascontiguousarray(blocks), n, draws)


@kernel
def _greedy_centers(blocks: Doubles, n: int, draws: Doubles) -> NDArray[np.int64]:
    """blocks[b, j] has coordinate j of a block's points, and blocks[b, d] their weights."""
    (k, trials), lanes = draws.shape, simd.lanes(blocks)
    d, padded = blocks.shape[1] - 1, len(blocks) * _BLOCK
    chosen, candidates = np.empty(k, np.int64), np.empty(trials, np.int64)
    closest, cumulative = np.zeros(padded), np.empty(n)
    places, costs = np.empty((trials, d)), np.empty((trials, _BLOCK))
    closest[:n] = np.inf
    for step in range(k):
        total = 0.0
        for i in range(n):
            weight = item(blocks, _at(i, d, d))
            total += weight * closest[i] if step else weight
            cumulative[i] = total
        count = trials if step else 1
        for trial in range(count):
            candidates[trial] = _first_above(cumulative, draws[step, trial] * total)
            costs[trial] = 0.0
            for j in range(d):
                places[trial, j] = item(blocks, _at(candidates[trial], j, d))
        for i in range(0, padded, lanes):
            so_far, weights = load(closest, i), load(blocks, _at(i, d, d))
            for trial in range(count):
                squares = simd.minimum(_squared_distances(blocks, i, places, trial), so_far)
                part = trial * _BLOCK + i % _BLOCK
                store(costs, part, load(costs, part) + weights * squares)
        winner, least = 0, np.inf
        for trial in range(count):
            cost = 0.0
            for i in range(_BLOCK):
                cost += costs[trial, i]
            if cost < least:
                winner, least = trial, cost
        chosen[step] = candidates[winner]
        for i in range(0, padded, lanes):
            squares = _squared_distances(blocks, i, places, winner)
            store(closest, i, simd.minimum(squares, load(closest, i)))
    return chosen


@subroutine
def _squared_distances(blocks: Doubles, first: int, places: Doubles, trial: int) -> Any:
    """Of a vector of points from a candidate."""
    d = places.shape[1]
    squares, start = simd.fill(blocks, 0), _at(first, 0, d)
    for j in range(d):
        difference = load(blocks, start + j * _BLOCK) - item(places, trial * d + j)
        squares = squares + difference * difference
    return squares


@subroutine
def _at(point: int, row: int, d: int) -> int:
    return (point // _BLOCK * (d + 1) + row) * _BLOCK + point % _BLOCK


@subroutine
def _first_above(ascending: Doubles, value: float) -> int:
    low, high = 0, len(ascending) - 1
    while low < high:
        middle = (low + high) // 2
        if ascending[middle] > value:
            high = middle
        else:
            low = middle + 1
    return low
