"""Greedy k-means++ (Arthur and Vassilvitskii): each new center is the best of a few candidates,
drawn with a chance in proportion to their squared distance from the centers so far.

Every loop over points keeps one point to a lane and fuses nothing, so no bit depends on the CPU.
"""

import numpy as np
from numpy.typing import NDArray

from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.nearest import Doubles

_BLOCK = 256  # points, which stay in the cache while every candidate is tried on them


@kernel
def greedy_centers(columns: Doubles, weights: Doubles, draws: Doubles) -> NDArray[np.int64]:
    """The positions of k points. `columns` is (d, n); `draws` is (k, trials), uniform in [0, 1)."""
    n, (k, trials) = len(weights), draws.shape
    chosen, candidates = np.empty(k, np.int64), np.empty(trials, np.int64)
    closest, cumulative = np.full(n, np.inf), np.empty(n)
    tried, costs = np.empty((trials, n)), np.empty((trials, _BLOCK))
    for step in range(k):
        total = 0.0
        for i in range(n):
            total += weights[i] * closest[i] if step else weights[i]
            cumulative[i] = total
        count = trials if step else 1
        for trial in range(count):
            candidates[trial] = _first_above(cumulative, draws[step, trial] * total)
            costs[trial] = 0.0
        for start in range(0, n, _BLOCK):
            stop = min(n, start + _BLOCK)
            for trial in range(count):
                distances = tried[trial, start:stop]
                _squared_distances(columns, start, candidates[trial], distances)
                _keep_closer(distances, closest[start:stop], weights[start:stop], costs[trial])
        winner, least = 0, np.inf
        for trial in range(count):
            cost = 0.0
            for i in range(_BLOCK):
                cost += costs[trial, i]
            if cost < least:
                winner, least = trial, cost
        chosen[step] = candidates[winner]
        for i in range(n):
            closest[i] = tried[winner, i]
    return chosen


@subroutine
def _squared_distances(columns: Doubles, start: int, point: int, out: Doubles) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(len(columns)):
        column, center = columns[j, start:], columns[j, point]
        for i in range(len(out)):
            difference = column[i] - center
            out[i] += difference * difference


@subroutine
def _keep_closer(distances: Doubles, closest: Doubles, weights: Doubles, costs: Doubles) -> None:
    for i in range(len(distances)):
        distances[i] = distances[i] if distances[i] < closest[i] else closest[i]
        costs[i] += weights[i] * distances[i]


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
