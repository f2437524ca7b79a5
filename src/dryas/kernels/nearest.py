"""The nearest center of each point, and the sums that Lloyd's algorithm needs.

A point's label is *defined* by its squared distances in float64, summed in column order; a tie goes
to the lower center. Nearly every label is *found* more cheaply. Points are turned on their side, a
tile at a time, so that each SIMD lane holds one, and are scored against four centers at once:

    score = |c|²/2 − x·c        one FMA a coordinate, in the points' own precision

with x and c taken from an origin amid the centers. Where the best score does not beat the second by
more than rounding could explain, the definition decides. So no label depends on the CPU.
Many wide centers go through `sieve` instead, for as long as that rules most of them out.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.kernels import simd
from dryas.kernels.distances import label_by_definition, squared_distance
from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.sieve import Sieve, sieve_for, sift
from dryas.kernels.simd import CACHE_LINE, SHORT_LANES, item, load, multiply_add, store

Floats = NDArray[Any]  # float32 or float64
Doubles = NDArray[np.float64]
Labels = NDArray[np.int32]

MOST_CENTERS = 1 << 24  # a label is carried in a float32 lane
_RUN_BYTES = 1 << 15  # of points, which are still in the cache when they are summed
_LONGEST_TILE = 64
_DEARER = 24  # how many scores it takes to measure one distance
_CREDIT = 16  # points that the sieve may fail on before it has saved anything


class Codebook(NamedTuple):
    """k centers of d coordinates, laid out for the kernels. D and K are d and k rounded up to 4."""

    origin: Floats  # (D,)
    weights: Floats  # (K / 4, d + 1, 4): for four centers, |c|²/2 and then each coordinate of −c
    columns: Doubles  # (d, k): the centers themselves
    sieve: Sieve | None  # for this CPU alone

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the centers and the origin travel. Their receiver lays them out for its own CPU."""
        return codebook, (self.columns.T, self.origin[: len(self.columns)])


def codebook(centers: Doubles, origin: Floats) -> Codebook:
    """`origin` (d,) has the points' type. Anywhere is right, and amid the centers is fast."""
    columns = np.array(centers.T, np.float64, order="C")
    book = Codebook(*_lay_out(columns, np.array(origin)), columns, sieve_for(centers, origin))
    for array in (*book[:-1], *(book.sieve or ())):
        array.flags.writeable = False  # as some engines deliver them, so one compilation serves
    return book


def cluster_totals(points: Floats, book: Codebook, masses: Doubles | None = None) -> Doubles:
    """(k, d + 1): for each center, its points' sum from the origin, and then their number.

    With `masses`, each point counts that many times.
    """
    return _cluster_totals(points, masses, *book)


def nearest(points: Floats, book: Codebook) -> tuple[Labels, Doubles]:
    """Each point's label, and its squared distance from that center."""
    return _nearest(points, *book)


@kernel
def _lay_out(columns: Doubles, origin: Floats) -> tuple[Floats, Floats]:
    d, k = columns.shape
    padded = np.zeros(_round_up(d, 4), origin.dtype)
    weights = np.zeros((_round_up(k, 4) // 4, d + 1, 4), origin.dtype)
    for center in range(k):
        square = 0.0
        for j in range(d):
            padded[j] = origin[j]
            offset = columns[j, center] - origin[j]
            weights[center // 4, j + 1, center % 4] = -offset
            square += offset * offset
        weights[center // 4, 0, center % 4] = square / 2
    for center in range(k, 4 * len(weights)):
        weights[center // 4, 0, center % 4] = np.inf
    return padded, weights


@kernel
def _cluster_totals(
    points: Floats, masses: Any, origin: Floats, weights: Floats, columns: Doubles, sieve: Any
) -> Doubles:
    (n, d), k = points.shape, columns.shape[1]
    run, tile, scratch = _workspace(points, k)
    labels, credit = np.empty(run, np.int32), _CREDIT * k
    width = _round_up(d + 1, 4 if d < 4 else 8)  # so that no load or store straddles a cache line
    sums = simd.aligned(np.zeros(k * width + CACHE_LINE))
    keep, shift = np.zeros(width), np.zeros(width)
    for j in range(d):
        keep[j], shift[j] = 1, -origin[j]
    shift[d] = 1  # what is read past a row's end is dropped, and the point is counted there
    for start in range(0, n, run):
        count = min(run, n - start)
        rows = _rows_with_room(points, start, count)
        credit = _label(rows, count, origin, weights, columns, sieve, credit, tile, scratch, labels)
        _add_up(rows, count, masses, start, labels, keep, shift, sums)
    totals = np.empty((k, d + 1))
    for center in range(k):
        for j in range(d + 1):
            totals[center, j] = sums[center * width + j]
    return totals


@kernel
def _nearest(
    points: Floats, origin: Floats, weights: Floats, columns: Doubles, sieve: Any
) -> tuple[Labels, Doubles]:
    (n, d), k = points.shape, columns.shape[1]
    run, tile, scratch = _workspace(points, k)
    labels, distances = np.empty(n + _LONGEST_TILE, np.int32), np.empty(n)
    centers, credit = np.empty((k, d)), _CREDIT * k
    for center in range(k):
        for j in range(d):
            centers[center, j] = columns[j, center]
    for start in range(0, n, run):
        count = min(run, n - start)
        rows = _rows_with_room(points, start, count)
        own = labels[start:]
        credit = _label(rows, count, origin, weights, columns, sieve, credit, tile, scratch, own)
        for i in range(count):
            center = item(labels, start + i)
            distances[start + i] = squared_distance(rows, i * d, centers, center * d, d)
    return labels[:n], distances


@subroutine
def _add_up(
    rows: Floats,
    count: int,
    masses: Any,
    start: int,
    labels: Labels,
    keep: Doubles,
    shift: Doubles,
    sums: Doubles,
) -> None:
    """Adds `row × keep + shift` to its center's sum, by registers of columns and then by quads."""
    d, width = rows.shape[1], len(shift)
    wide = d - d % SHORT_LANES
    for i in range(count if wide else 0):
        for j in range(0, wide, SHORT_LANES):
            offset = simd.double(simd.load_short(rows, i * d + j)) + simd.load_short(shift, j)
            if masses is not None:  # which is settled when it is compiled
                offset = offset * item(masses, start + i)
            at = item(labels, i) * width + j
            store(sums, at, simd.load_short(sums, at) + offset)
    for j in range(wide, d + 1, 4):
        factor, term = simd.load_quad(keep, j), simd.load_quad(shift, j)
        for i in range(count):
            offset = multiply_add(simd.load_quad(rows, i * d + j), factor, term)
            if masses is not None:
                offset = offset * item(masses, start + i)
            at = item(labels, i) * width + j
            store(sums, at, simd.load_quad(sums, at) + offset)


@subroutine
def _label(
    rows: Floats,
    count: int,
    origin: Floats,
    weights: Floats,
    columns: Doubles,
    sieve: Any,
    credit: int,
    tile: Floats,
    scratch: Doubles,
    labels: Labels,
) -> int:
    """`credit` is how many more distances the sieve may measure. Gives what is left of it."""
    d, k = columns.shape
    if sieve is not None and credit > 0:
        credit += count * k // _DEARER - sift(rows, count, sieve, labels)
    elif not _score(rows, count, origin, weights, d, tile, labels):
        return credit
    for i in range(count):
        if labels[i] < 0:
            labels[i] = label_by_definition(rows, i * d, columns, scratch)
    return credit


@subroutine
def _score(
    rows: Floats, count: int, origin: Floats, weights: Floats, d: int, tile: Floats, labels: Labels
) -> bool:
    """Labels the rows, with −1 where it is too close to call. Says whether there is any such."""
    lanes, undecided = simd.lanes(rows), False
    # Rounding moves a score by under (d + 4) ε (|x|² + |x − c|²) × 2; see docs/kmeans.md.
    slack = 4 * (d + 4) * np.finfo(rows.dtype).eps
    floor = (d + 4) * np.finfo(rows.dtype).tiny
    line = CACHE_LINE // rows.itemsize
    lines_per_group = -(-lanes * d // (line * len(weights)))
    for first in range(0, count, lanes):
        _transpose(rows, first * d, d, origin, tile)
        upcoming = (first + 2 * lanes) * d
        best = second = simd.fill(tile, np.inf)
        label = square = simd.fill(tile, 0)
        for group in range(len(weights)):
            for _ in range(lines_per_group):
                simd.prefetch(rows, upcoming)
                upcoming += line
            at = 4 * group * (d + 1)
            x = load(tile, 0)
            score0 = multiply_add(x, item(weights, at + 4), item(weights, at))
            score1 = multiply_add(x, item(weights, at + 5), item(weights, at + 1))
            score2 = multiply_add(x, item(weights, at + 6), item(weights, at + 2))
            score3 = multiply_add(x, item(weights, at + 7), item(weights, at + 3))
            for j in range(1, d):
                x, w = load(tile, j * lanes), at + 4 * (j + 1)
                score0 = multiply_add(x, item(weights, w), score0)
                score1 = multiply_add(x, item(weights, w + 1), score1)
                score2 = multiply_add(x, item(weights, w + 2), score2)
                score3 = multiply_add(x, item(weights, w + 3), score3)
            best, second, label = _rank(score0, 4 * group, best, second, label)
            best, second, label = _rank(score1, 4 * group + 1, best, second, label)
            best, second, label = _rank(score2, 4 * group + 2, best, second, label)
            best, second, label = _rank(score3, 4 * group + 3, best, second, label)
        for j in range(d):
            x = load(tile, j * lanes)
            square = multiply_add(x, x, square)
        # |x|² + |x − c|² = 2 (|x|² + score). Going by way of 64 × makes the margin infinite
        # wherever a score that matters may have overflowed.
        margin = (square + best) * 64 * (slack / 32) + floor
        label = simd.if_less(margin, second - best, label, -1)
        store(labels, first, label)
        undecided |= bool(simd.lanes_less(label, 0))
    return undecided


@subroutine
def _rank(score: Any, center: int, best: Any, second: Any, label: Any) -> tuple[Any, Any, Any]:
    return (
        simd.minimum(score, best),
        simd.minimum(simd.maximum(score, best), second),
        simd.if_less(score, best, center, label),
    )


@subroutine
def _transpose(rows: Floats, start: int, d: int, origin: Floats, tile: Floats) -> None:
    """tile[j, lane] = rows[lane, j] − origin[j]. Rows past d hold junk, and are never read."""
    lanes = simd.lanes(rows)
    for lane in range(0, lanes, simd.block_rows(rows)):
        for j in range(0, d, 4):
            a, b, c, e = simd.load_columns(rows, start + lane * d + j, d)
            store(tile, j * lanes + lane, a - item(origin, j))
            store(tile, (j + 1) * lanes + lane, b - item(origin, j + 1))
            store(tile, (j + 2) * lanes + lane, c - item(origin, j + 2))
            store(tile, (j + 3) * lanes + lane, e - item(origin, j + 3))


@subroutine
def _workspace(points: Floats, k: int) -> tuple[int, Floats, Doubles]:
    """The rows in a run, a tile that starts on a cache line, and room for k distances."""
    d = points.shape[1]
    run = _round_up(1 + _RUN_BYTES // (d * points.itemsize), _LONGEST_TILE)
    spare = np.empty(_round_up(d, 4) * simd.lanes(points) + CACHE_LINE, points.dtype)
    return run, simd.aligned(spare), np.empty(k)


@subroutine
def _rows_with_room(points: Floats, start: int, count: int) -> Floats:
    """These rows, with room to read whole tiles and quads: at the array's end, a padded copy."""
    n, d = points.shape
    room = _round_up(count, _LONGEST_TILE) + 3
    if start + room <= n:
        return points[start:]
    padded = np.zeros((room, d), points.dtype)
    for i in range(count):
        for j in range(d):
            padded[i, j] = points[start + i, j]
    return padded


@subroutine
def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step
