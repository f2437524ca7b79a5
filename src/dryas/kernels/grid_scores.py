"""Ranks the centers as `scores` does, but in shorts, which take two coordinates at a time.

Points and centers are rounded to one grid, on which the farthest center is 2¹³ steps from the
origin. Each moves by at most √d / 2, so a score, in square steps, is off by about

    (|x| + |c|) √d / 2

A score's lowest bits give way to its center's number, so the least score brings its own label.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.kernels import integer_products, simd
from dryas.kernels.integer_products import add_short_products, paired
from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.scores import Floats, Verdicts, new_tile, transpose
from dryas.kernels.simd import CACHE_LINE, item, load, multiply_add, round_up, store

_RADIUS = 2**13
_LARGEST_SQUARE = 32_000.0**2  # of a point that is sure to fit in shorts
_NO_CENTER = 2**30  # a score above any real one
_FLOAT_ERROR = 2**9  # of the steps that are taken in float32, on numbers under 2³⁰


class Grid(NamedTuple):
    scale: float  # steps in a unit of length; float32 holds it exactly
    words: NDArray[np.int32]  # (⌈k / 4⌉, 1 + ⌈d / 2⌉, 4): |c|²/2, and each pair of shorts of −c


def grid_for(weights: NDArray[np.float64]) -> Grid | None:
    """From those of `weights_of`. None where it would not pay, or float32 could not follow."""
    groups, d = len(weights), weights.shape[1] - 1
    if not (integer_products.IS_AVAILABLE and 8 <= d <= 4096 and 4 <= groups <= 1024):
        return None
    scale, words = _lay_out(weights)
    words.flags.writeable = False
    return Grid(scale, words) if scale else None


@kernel
def _lay_out(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.int32]]:
    groups, d = len(weights), weights.shape[1] - 1
    words = np.zeros((groups, 1 + round_up(d, 2) // 2, 4), np.int32)
    farthest = 0.0
    for center in range(4 * groups):
        square = 0.0
        for j in range(d):
            square += weights[center // 4, 1 + j, center % 4] ** 2
        farthest = max(farthest, square) if square == square else np.inf
    if not 1e-24 < farthest < 1e24:
        return 0.0, words
    scale = np.float64(np.float32(_RADIUS / np.sqrt(farthest)))
    for center in range(4 * groups):
        group, lane = center // 4, center % 4
        words[group, 0, lane] = np.rint(min(weights[group, 0, lane] * scale * scale, _NO_CENTER))
        for j in range(d):
            level = np.int32(np.rint(weights[group, 1 + j, lane] * scale))
            words[group, 1 + j // 2, lane] |= (level & 0xFFFF) << 16 * (j % 2)
    return scale, words


@subroutine
def score_on_grid(rows: Floats, count: int, origin: Floats, grid: Grid, verdicts: Verdicts) -> int:
    """Judges the rows. Gives how many were too close to call, or too far out."""
    (scale, words), (labels, leads, squares) = grid, verdicts
    (groups, depth, _), d, lanes = words.shape, rows.shape[1], simd.lanes(words)
    tile, span = new_tile(d, leads)
    pairs = simd.aligned(np.empty(depth * lanes + CACHE_LINE, np.int32))
    label_bits = 3
    while label_bits < 4 * groups - 1:
        label_bits = 2 * label_bits + 1
    rounding, area = 0.52 * np.sqrt(d), 1 / (scale * scale)
    line = CACHE_LINE // rows.itemsize
    lines_per_group = -(-lanes * d // (line * groups))
    place, undecided = span, 0
    for first in range(0, count, lanes):
        if place == span:
            transpose(rows, first, min(span, round_up(count - first, lanes)), origin, tile, span)
            place = 0
        square = simd.fill(tile, 0)
        for j in range(0, d, 2):
            low = load(tile, j * span + place) * scale
            high = load(tile, (j + 1) * span + place) * scale if j + 1 < d else simd.fill(tile, 0)
            square = multiply_add(high, high, multiply_add(low, low, square))
            store(pairs, j // 2 * lanes, paired(low, high))
        upcoming = (first + span + lanes) * d
        best = second = simd.fill(words, _NO_CENTER)
        for group in range(groups):
            for _ in range(lines_per_group):
                simd.prefetch(rows, upcoming)
                upcoming += line
            at = 4 * group * depth
            score0, score1 = (
                simd.fill(words, item(words, at)),
                simd.fill(words, item(words, at + 1)),
            )
            score2 = simd.fill(words, item(words, at + 2))
            score3 = simd.fill(words, item(words, at + 3))
            for j in range(1, depth):
                x, w = load(pairs, (j - 1) * lanes), at + 4 * j
                score0 = add_short_products(score0, item(words, w), x)
                score1 = add_short_products(score1, item(words, w + 1), x)
                score2 = add_short_products(score2, item(words, w + 2), x)
                score3 = add_short_products(score3, item(words, w + 3), x)
            best, second = _rank(score0 & ~label_bits | 4 * group, best, second)
            best, second = _rank(score1 & ~label_bits | 4 * group + 1, best, second)
            best, second = _rank(score2 & ~label_bits | 4 * group + 2, best, second)
            best, second = _rank(score3 & ~label_bits | 4 * group + 3, best, second)
        margin = 2 * ((simd.sqrt(square) + _RADIUS) * rounding + (label_bits + _FLOAT_ERROR))
        highest = simd.single(best) + margin
        lead = simd.if_less(square, _LARGEST_SQUARE, simd.single(second) - highest, 0)
        label = simd.if_less(0, lead, simd.single(best & label_bits), -1)
        store(labels, first, label)
        store(leads, first, lead * area)
        store(squares, first, multiply_add(highest, 2, square) * area)
        undecided += simd.count_bits(simd.lanes_less(label, 0))
        place += lanes
    return undecided


@subroutine
def _rank(score: Any, best: Any, second: Any) -> tuple[Any, Any]:
    return simd.minimum(score, best), simd.minimum(simd.maximum(score, best), second)
