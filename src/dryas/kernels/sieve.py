"""Among many wide centers, rules out nearly all with dot products of bytes.

A point x and a center c, both taken from the origin, are each rounded to a grid of their own, as x̃
and c̃. The score |c|²/2 − x̃·c̃ is then off by at most

    |x − x̃| |c̃| + |x| |c − c̃|

A center whose score cannot be as low as another's must be is out. Mostly one is left, and
otherwise those left are measured in float64. So the sieve changes no label.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.kernels import integer_products, simd
from dryas.kernels.distances import squared_distance
from dryas.kernels.integer_products import UNSIGNED_LIMIT, add_byte_products
from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.scores import Verdicts
from dryas.kernels.simd import CACHE_LINE, SHORT_LANES, item, load, load_short, multiply_add, store

_LANES = simd.VECTOR_BYTES // 4  # centers in a group
_BLOCK = 16  # points that go through each phase together
_BIAS = UNSIGNED_LIMIT // 2  # is added to a point's coordinates, to make them unsigned
_ROUNDER = np.float32(1.5 * 2**23)  # adding it drops a float32's fraction
# For the rounding of float32 itself: in lengths, in scores, and where squares underflow.
_STRETCH, _SLACK, _FLOOR = np.float32(1 + 2**-8), np.float32(2**-14), np.float32(1e-25)
_LARGEST_SQUARE = 1e30
_WIDEST = 1 << 15  # coordinates, whose products then fit an int32


class Sieve(NamedTuple):
    """K is k rounded up to whole groups, and D is d rounded up to whole registers.

    Groups, registers and the bias are those of this CPU, so no other process can read it.
    """

    origin: NDArray[Any]  # (D,): past d it starts again, as the next row of points does
    words: NDArray[np.int32]  # (groups, 1 + d / 4, lanes): what undoes the bias; four bytes of c̃
    terms: NDArray[np.float32]  # (4, K): |c|²/2, the grid's step, |c̃| and |c − c̃|
    centers: NDArray[np.float64]  # (k, d)


def sieve_for(centers: NDArray[np.float64], origin: NDArray[Any]) -> Sieve | None:
    """None where it would not pay, or the centers are too far apart for float32."""
    k, d = centers.shape
    row_bytes = d * origin.itemsize
    pays = k >= 48 and row_bytes >= 160 and k * row_bytes >= 1 << 15
    if not (integer_products.IS_AVAILABLE and pays and d <= _WIDEST):
        return None
    centers = np.array(centers, np.float64, order="C")
    words, terms = _lay_out(centers, origin.astype(np.float64))
    if not terms[0, :k].max() < _LARGEST_SQUARE:
        return None
    return Sieve(np.resize(origin, d + -d % SHORT_LANES), words, terms, centers)


@kernel
def _lay_out(centers: Any, origin: Any) -> tuple[Any, Any]:
    k, d = centers.shape
    groups = -(-k // _LANES)
    words = np.zeros((groups, 1 + -(-d // 4), _LANES), np.int32)
    terms = np.zeros((4, groups * _LANES), np.float32)
    for center in range(k):
        top = 1e-30
        for j in range(d):
            top = max(top, abs(centers[center, j] - origin[j]))
        step = np.float32(top / 127)
        group, lane = center // _LANES, center % _LANES
        square = kept = lost = 0.0
        for j in range(d):
            offset = centers[center, j] - origin[j]
            level = np.rint(offset / step)
            words[group, 0, lane] -= _BIAS * np.int32(level)
            words[group, 1 + j // 4, lane] |= (np.int32(level) & 255) << 8 * (j % 4)
            square += offset * offset
            kept += (level * step) * (level * step)
            lost += (offset - level * step) * (offset - level * step)
        terms[0, center], terms[1, center] = square / 2, step
        terms[2, center], terms[3, center] = np.sqrt(kept) * _STRETCH, np.sqrt(lost) * _STRETCH
    for center in range(k, groups * _LANES):
        terms[0, center] = np.inf
    return words, terms


@subroutine
def sift(rows: Any, count: int, sieve: Sieve, verdicts: Verdicts) -> int:
    """Judges the rows. Gives how many distances it had to measure, or leaves to be measured."""
    labels, leads, squares = verdicts
    origin, words, terms, centers = sieve
    d, padded_d, padded_k = centers.shape[1], len(origin), terms.shape[1]
    offsets = simd.aligned(np.empty(_BLOCK * padded_d + CACHE_LINE, np.float32))
    scores = simd.aligned(np.empty(_BLOCK * padded_k + CACHE_LINE, np.float32))
    levels = np.empty(_BLOCK * padded_d, np.uint8)
    grids, ceilings = np.empty((_BLOCK, 3), np.float32), np.empty(_BLOCK, np.float32)
    measured = 0
    for first in range(0, count, _BLOCK):
        _round_to_grids(rows, first * d, d, origin, offsets, levels, grids)
        upcoming = (first + 2 * _BLOCK) * d
        _multiply(levels.view(np.int32), padded_d // 4, words, scores, rows, upcoming, d)
        _bound(scores, grids, terms, ceilings)
        for i in range(min(_BLOCK, count - first)):
            ceiling, length = ceilings[i], grids[i, 1] * _STRETCH
            label, left, runner_up = _survivor(scores, i * padded_k, padded_k, ceiling)
            lead, square = (runner_up - ceiling) / _STRETCH, length * length + 2 * ceiling
            if left != 1:
                at, start = i * padded_k, (first + i) * d
                label, square, second = _measure(scores, at, ceiling, rows, start, centers)
                lead = min(lead, (second - square) / 2) if label >= 0 else 0
                measured += left if label >= 0 else len(centers)
            labels[first + i], leads[first + i], squares[first + i] = label, lead, square
    return measured


@subroutine
def _round_to_grids(
    rows: Any, start: int, d: int, origin: Any, offsets: Any, levels: Any, grids: Any
) -> None:
    """Fills `levels` with the biased bytes of each x̃, and `grids` with its step, |x| and |x − x̃|.

    What is read past a row's end can only make those larger, and meets zeros in the centers.
    """
    width = len(origin)
    zeros = simd.single(load_short(origin, 0) - load_short(origin, 0))
    for i in range(_BLOCK):
        squares = lowest = zeros
        for j in range(0, width, SHORT_LANES):
            x = simd.single(load_short(rows, start + i * d + j) - load_short(origin, j))
            store(offsets, i * width + j, x)
            squares = multiply_add(x, x, squares)
            lowest = simd.minimum(simd.minimum(x, 0 - x), lowest)
        grids[i, 0] = (np.float32(1e-30) - simd.least(lowest)) * np.float32(1 / (_BIAS - 1))
        grids[i, 1] = np.sqrt(simd.total(squares))
    for i in range(_BLOCK):
        step, squares = grids[i, 0], zeros
        scale = np.float32(1) / step
        for at in range(i * width, (i + 1) * width, SHORT_LANES):
            x = load_short(offsets, at)
            level = multiply_add(x, scale, _ROUNDER) - _ROUNDER
            store(levels, at, level + _BIAS)
            lost = multiply_add(level, -step, x)
            squares = multiply_add(lost, lost, squares)
        grids[i, 2] = np.sqrt(simd.total(squares))


@subroutine
def _multiply(
    levels: Any, stride: int, words: Any, products: Any, rows: Any, upcoming: int, d: int
) -> None:
    """products[point, center] is x̃·c̃, in steps of their grids. Later rows are fetched meanwhile."""
    groups, depth, _ = words.shape
    line, padded_k = CACHE_LINE // rows.itemsize, groups * _LANES
    lines_a_turn = -(-4 * d // (line * groups))
    for group in range(groups):
        for i in range(0, _BLOCK, 4):
            for _ in range(lines_a_turn):
                simd.prefetch(rows, upcoming)
                upcoming += line
            sums0 = sums1 = sums2 = sums3 = load(words, group * depth * _LANES)
            for j in range(1, depth):
                c, at = load(words, (group * depth + j) * _LANES), i * stride + j - 1
                sums0 = add_byte_products(sums0, item(levels, at), c)
                sums1 = add_byte_products(sums1, item(levels, at + stride), c)
                sums2 = add_byte_products(sums2, item(levels, at + 2 * stride), c)
                sums3 = add_byte_products(sums3, item(levels, at + 3 * stride), c)
            at = i * padded_k + group * _LANES
            store(products, at, sums0)
            store(products, at + padded_k, sums1)
            store(products, at + 2 * padded_k, sums2)
            store(products, at + 3 * padded_k, sums3)


@subroutine
def _bound(scores: Any, grids: Any, terms: Any, ceilings: Any) -> None:
    """Turns products into the lowest that each score can be. The best is below the ceiling."""
    padded_k = terms.shape[1]
    for i in range(_BLOCK):
        step, length, lost = grids[i, 0], grids[i, 1], grids[i, 2]
        highest = simd.fill(scores, np.inf)
        for c in range(0, padded_k, _LANES):
            products = load(scores, i * padded_k + c) * load(terms, padded_k + c)
            score = multiply_add(products, -step, load(terms, c))
            center_error = load(terms, 3 * padded_k + c) * length
            error = multiply_add(load(terms, 2 * padded_k + c), lost, center_error)
            store(scores, i * padded_k + c, score - error)
            highest = simd.minimum(score + error, highest)
        ceiling, square = simd.least(highest), length * length
        ceiling += _SLACK * (square + abs(ceiling)) + _FLOOR
        ceilings[i] = ceiling if square < _LARGEST_SQUARE else -np.inf


@subroutine
def _survivor(scores: Any, at: int, k: int, ceiling: float) -> tuple[int, int, float]:
    """The center that is below the ceiling, if just one is; how many are; and the lowest other."""
    label = count = 0
    others = simd.fill(scores, np.inf)
    for group in range(0, k, _LANES):
        score = load(scores, at + group)
        left = simd.lanes_less(score, ceiling)
        others = simd.minimum(simd.if_less(score, ceiling, np.inf, score), others)
        label += (left != 0) * (group + simd.lowest_bit(left))  # a branch could not be predicted
        count += simd.count_bits(left)
    return label, count, simd.least(others)


@subroutine
def _measure(
    scores: Any, at: int, ceiling: float, rows: Any, start: int, centers: Any
) -> tuple[int, float, float]:
    """The nearest of the centers below the ceiling, or −1; and the two least squared distances."""
    (k, d), label = centers.shape, -1
    best = second = np.inf
    for group in range(0, k, _LANES):
        left = simd.lanes_less(load(scores, at + group), ceiling)
        while left:
            center, left = group + simd.lowest_bit(left), left & left - np.uint64(1)
            distance = squared_distance(rows, start, centers, center * d, d)
            label = center if distance < best else label
            best, second = min(distance, best), min(max(distance, best), second)
    # The definition adds the same squares in another order.
    return label if second > best * (1 + 2**-30) + 1e-300 else -1, best, second
