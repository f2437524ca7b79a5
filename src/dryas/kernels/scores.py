"""Ranks the centers for each point with one FMA a coordinate, and says where that is not enough.

Points are turned on their side, a tile at a time, so that each SIMD lane holds one, and are scored
against four centers at once:

    score = |c|²/2 − x·c

with x and c taken from an origin amid the centers. The nearest center has the lowest score, unless
the second is so close that rounding could explain the difference.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.kernels import simd
from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.simd import CACHE_LINE, item, load, multiply_add, round_up, store

Floats = NDArray[Any]  # float32 or float64

_TILE_BYTES = 8000


class Verdicts(NamedTuple):
    """On a run of points, each with room for whole tiles."""

    labels: NDArray[np.int32]  # −1 where it is too close to call
    leads: NDArray[np.float32]  # every other center's score is higher by at least this
    squares: NDArray[np.float32]  # the squared distance from its own center is at most this


@kernel
def weights_of(columns: NDArray[np.float64], origin: Floats) -> NDArray[np.float64]:
    """(⌈k / 4⌉, d + 1, 4): for four centers, |c|²/2 and then each coordinate of −c."""
    d, k = columns.shape
    weights = np.zeros((round_up(k, 4) // 4, d + 1, 4))
    for center in range(k):
        square = 0.0
        for j in range(d):
            offset = columns[j, center] - origin[j]
            weights[center // 4, j + 1, center % 4] = -offset
            square += offset * offset
        weights[center // 4, 0, center % 4] = square / 2
    for center in range(k, 4 * len(weights)):
        weights[center // 4, 0, center % 4] = np.inf
    return weights


@subroutine
def score(rows: Floats, count: int, origin: Floats, weights: Floats, verdicts: Verdicts) -> int:
    """Judges the rows, in the precision of `weights`. Gives how many were too close to call."""
    labels, leads, squares = verdicts
    d, lanes, undecided = rows.shape[1], simd.lanes(weights), 0
    tile, span = new_tile(d, weights)
    # Rounding moves a score by under (d + 4) ε (|x|² + |x − c|²) × 2; see docs/kmeans.md.
    slack = 4 * (d + 4) * np.finfo(weights.dtype).eps
    floor = (d + 4) * np.finfo(weights.dtype).tiny
    line = CACHE_LINE // rows.itemsize
    lines_per_group = -(-lanes * d // (line * len(weights)))
    place = span  # in the tile
    for first in range(0, count, lanes):
        if place == span:
            transpose(rows, first, min(span, round_up(count - first, lanes)), origin, tile, span)
            place = 0
        upcoming = (first + span + lanes) * d
        best = second = simd.fill(tile, np.inf)
        label = square = simd.fill(tile, 0)
        for group in range(len(weights)):
            for _ in range(lines_per_group):
                simd.prefetch(rows, upcoming)
                upcoming += line
            at = 4 * group * (d + 1)
            x = load(tile, place)
            score0 = multiply_add(x, item(weights, at + 4), item(weights, at))
            score1 = multiply_add(x, item(weights, at + 5), item(weights, at + 1))
            score2 = multiply_add(x, item(weights, at + 6), item(weights, at + 2))
            score3 = multiply_add(x, item(weights, at + 7), item(weights, at + 3))
            for j in range(1, d):
                x, w = load(tile, j * span + place), at + 4 * (j + 1)
                score0 = multiply_add(x, item(weights, w), score0)
                score1 = multiply_add(x, item(weights, w + 1), score1)
                score2 = multiply_add(x, item(weights, w + 2), score2)
                score3 = multiply_add(x, item(weights, w + 3), score3)
            best, second, label = _rank(score0, 4 * group, best, second, label)
            best, second, label = _rank(score1, 4 * group + 1, best, second, label)
            best, second, label = _rank(score2, 4 * group + 2, best, second, label)
            best, second, label = _rank(score3, 4 * group + 3, best, second, label)
        for j in range(d):
            x = load(tile, j * span + place)
            square = multiply_add(x, x, square)
        # |x|² + |x − c|² = 2 (|x|² + score). Going by way of 64 × makes the margin infinite
        # wherever a score that matters may have overflowed.
        margin = (square + best) * 64 * (slack / 32) + floor
        lead = second - best - margin
        label = simd.if_less(0, lead, label, -1)
        store(labels, first, label)
        store(leads, first, lead * (1 / (1 + slack)))
        store(squares, first, multiply_add(best + margin, 2, square))
        undecided += simd.count_bits(simd.lanes_less(label, 0))
        place += lanes
    return undecided


@subroutine
def _rank(score: Any, center: int, best: Any, second: Any, label: Any) -> tuple[Any, Any, Any]:
    return (
        simd.minimum(score, best),
        simd.minimum(simd.maximum(score, best), second),
        simd.if_less(score, best, center, label),
    )


@subroutine
def new_tile(d: int, like: Floats) -> tuple[Floats, int]:
    """Room for some points on their side, in the type of `like`, and their number."""
    span = round_up(1 + _TILE_BYTES // (round_up(d, 4) * like.itemsize), simd.lanes(like))
    return simd.aligned(np.empty(round_up(d, 4) * span + CACHE_LINE, like.dtype)), span


@subroutine
def transpose(
    rows: Floats, first: int, count: int, origin: Floats, tile: Floats, span: int
) -> None:
    """tile[j × span + i] = rows[first + i, j] − origin[j]. Past d it is junk, and never read."""
    d = rows.shape[1]
    for j in range(0, d, 4):
        shift = item(origin, j), item(origin, j + 1), item(origin, j + 2), item(origin, j + 3)
        for i in range(0, count, simd.block_rows(rows)):
            columns = simd.load_columns(rows, (first + i) * d + j, d)
            for each in range(4):
                store(tile, (j + each) * span + i, columns[each] - shift[each])
