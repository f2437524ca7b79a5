"""Hamerly's bounds: a round of Lloyd's algorithm that skips the points that cannot have moved.

A point's *gap* is at most how much farther its second center is than its own. When centers drift,
the gap shrinks by no more than the drifts of its own center and of the liveliest one within reach.
While it stays above zero the label stands, and only the other points are judged again. A cluster
that neither gains nor loses a point keeps its sums.

So the totals are those of `cluster_totals`, bit for bit, whatever the bounds were last used for.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.kernels import simd
from dryas.kernels.distances import distances_by_definition
from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.nearest import (
    LONGEST_TILE,
    Codebook,
    Doubles,
    Floats,
    Labels,
    centers_of,
    judge,
    rows_with_room,
    workspace,
)
from dryas.kernels.scores import Verdicts
from dryas.kernels.simd import SHORT_LANES, item, load, multiply_add, store
from dryas.kernels.totals import Tally, add_up, empty_tally

Singles = NDArray[np.float32]
Positions = NDArray[np.int32]

_SAFETY = 2**-20  # a share of each length, which outweighs all rounding
_LEAST_SQUARE, _GREATEST_SQUARE = 1e-37, 1e37  # beyond these, float32 may have lost a square
_LEAST_GAP = 1e-30
_AHEAD = 16  # points, by which their fetching leads their picking
_LOCAL_DIMENSIONS = 8  # with more, nearly every center is within reach of every other
_RUN_BYTES = 1 << 17  # longer than usual, so that its few doubtful points still fill tiles
_UPKEEP = 24  # what bounds cost a point, in instructions on a register of points
_LEAST_WORK = 1 << 22  # a tenth of a millisecond, which is less than a task costs


class Bounds(NamedTuple):
    """What one batch of points remembers of its last round. The origin and the masses are fixed."""

    columns: Doubles  # (d, k): where the centers were
    labels: Labels
    gaps: Singles
    reaches: Doubles  # of each center: at least gap + 2 × distance, for each of its points
    tally: Tally


def bounds_pay(points: Floats, k: int) -> bool:
    n, work = len(points), k * (points.shape[1] + 4)
    return bool(work >= _UPKEEP * SHORT_LANES and n * work >= _LEAST_WORK and n >= 8 * k)


def bounded_totals(
    points: Floats, book: Codebook, masses: Doubles | None, bounds: Bounds | None
) -> tuple[Doubles, Bounds]:
    """The totals, and the bounds to give next time. Those that were given are changed."""
    is_new, bounds = bounds is None, bounds or _new_bounds(len(points), book)
    _update(points, book, masses, bounds, is_new)
    return bounds.tally.sums[:, : points.shape[1] + 1].copy(), bounds


@kernel
def _new_bounds(n: int, book: Codebook) -> Bounds:
    labels, gaps = np.zeros(n, np.int32), np.zeros(n + LONGEST_TILE, np.float32)
    (d, k), tally = book.columns.shape, empty_tally(book)
    return Bounds(np.zeros((d, k)), labels, gaps, np.zeros(k), tally)


@kernel
def _update(points: Floats, book: Codebook, masses: Any, bounds: Bounds, is_new: bool) -> None:
    (n, d), k = points.shape, len(bounds.reaches)
    run, verdicts, credits = workspace(points, book, _RUN_BYTES)
    losses, movers = _follow_centers(book, bounds, is_new)
    # When most sums will be done again anyway, it is done while their points are in the cache.
    is_busy = is_new or 2 * movers > k
    has_changed = np.full(k, is_busy)
    _clear(bounds.tally, has_changed)
    positions = np.empty(run + 1, np.int32)
    picked = np.zeros((run + SHORT_LANES, d), points.dtype)
    for start in range(0, n, run):
        count = min(run, n - start)
        rows = rows_with_room(points, start, count)
        labels, gaps = bounds.labels[start:], bounds.gaps[start:]
        doubtful = _in_doubt(count, labels, gaps, losses, verdicts.leads, positions)
        doubts = len(doubtful)
        if doubts:
            judged = rows if doubts == count else _pick(rows, doubtful, picked)
            judge(judged, doubts, credits, verdicts, book, book.sieve, book.grid, book.singles)
            if not is_busy:
                _note_changes(doubtful, verdicts.labels, labels, has_changed)
            _record(doubtful, verdicts, labels, gaps)
            if d <= _LOCAL_DIMENSIONS:
                _extend(bounds.reaches, doubts, verdicts)
        if is_busy:
            add_up(rows, count, None, labels, masses, start, bounds.tally)
    if not is_busy and _clear(bounds.tally, has_changed):
        for start in range(0, n, run):
            count, labels = min(run, n - start), bounds.labels[start:]
            members = _members(count, labels, has_changed, positions)
            rows = rows_with_room(points, start, count)
            add_up(rows, len(members), members, labels, masses, start, bounds.tally)


@subroutine
def _follow_centers(book: Codebook, bounds: Bounds, is_new: bool) -> tuple[Singles, int]:
    """What each center's points lose of their gaps, and how many centers have moved.

    A center beyond another's reach cannot be nearer to any of its points than their gaps allow.
    """
    (d, k), reaches = book.columns.shape, bounds.reaches
    drifts, rivals, limits, apart = np.zeros(k), np.zeros(k), np.empty(k), np.zeros(k)
    for j in range(d):
        for center in range(k):
            step = book.columns[j, center] - bounds.columns[j, center]
            if not is_new:
                drifts[center] += step * step
            bounds.columns[j, center] = book.columns[j, center]
    for center in range(k):
        drifts[center] = np.sqrt(drifts[center]) * (1 + _SAFETY)
        if np.isnan(drifts[center]):
            drifts[center] = np.inf
        limit = reaches[center] + drifts[center]
        limits[center] = limit * limit * (1 + _SAFETY)
    centers, movers = centers_of(book), 0
    for mover in range(k):
        drift = drifts[mover]
        if drift > 0:
            movers += 1
            if d <= _LOCAL_DIMENSIONS:
                distances_by_definition(centers, mover * d, book.columns, apart)
            for center in range(k):
                is_harmless = (apart[center] > limits[center]) | (center == mover)
                threat = 0.0 if is_harmless else drift
                rivals[center] = max(rivals[center], threat)
    losses = np.empty(k, np.float32)
    for center in range(k):
        losses[center] = drifts[center] + rivals[center]
        reaches[center] += drifts[center] - rivals[center]
    return losses, movers


@subroutine
def _in_doubt(
    count: int, labels: Labels, gaps: Singles, losses: Singles, scratch: Singles, out: Positions
) -> Positions:
    """Shrinks the gaps, and gives the positions of those that have closed, or else of all."""
    for i in range(count):
        scratch[i] = item(losses, item(labels, i))
    found = 0
    for first in range(0, count, LONGEST_TILE):
        closed = np.uint64(0)
        for lane in range(0, LONGEST_TILE, simd.lanes(gaps)):
            gap = load(gaps, first + lane) * (1 - _SAFETY) - load(scratch, first + lane)
            store(gaps, first + lane, gap)
            closed |= simd.lanes_less(gap, _LEAST_GAP) << np.uint64(lane)
        closed &= ~np.uint64(0) >> np.uint64(max(0, first + LONGEST_TILE - count))
        while closed:
            out[np.uint64(found)] = first + simd.lowest_bit(closed)
            found, closed = found + 1, closed & closed - np.uint64(1)
    if 4 * found > 3 * count:  # picking them out would cost more than it saves
        found = count
        for i in range(count):
            out[i] = i
    return out[:found]


@subroutine
def _pick(rows: Floats, chosen: Positions, picked: Floats) -> Floats:
    """Copies whole quads, so what spills past the end of one row is overwritten by the next."""
    d = rows.shape[1]
    wide = d - d % SHORT_LANES
    for place in range(len(chosen)):
        source, target = chosen[place] * d, place * d
        simd.prefetch(rows, chosen[min(place + _AHEAD, len(chosen) - 1)] * d)
        for j in range(0, wide, SHORT_LANES):
            store(picked, target + j, simd.load_short(rows, source + j))
        for j in range(wide, d, 4):
            store(picked, target + j, simd.load_quad(rows, source + j))
    return picked


@subroutine
def _note_changes(
    chosen: Positions, new: Labels, old: Labels, has_changed: NDArray[np.bool_]
) -> None:
    for place in range(len(chosen)):
        label = item(old, chosen[place])
        if label != new[place]:
            has_changed[label] = has_changed[new[place]] = True


@subroutine
def _record(chosen: Positions, verdicts: Verdicts, labels: Labels, gaps: Singles) -> None:
    new_labels, leads, squares = verdicts  # the last two become gaps and reaches
    for at in range(0, len(chosen), simd.lanes(leads)):
        square = load(squares, at) + _LEAST_SQUARE
        second = simd.minimum(_GREATEST_SQUARE, multiply_add(load(leads, at), 2, square))
        own = simd.sqrt(square)
        gap = simd.maximum(simd.sqrt(second) * (1 - _SAFETY) - own, 0)
        store(leads, at, gap)
        store(squares, at, simd.if_less(0, gap, multiply_add(own, 2, gap) * (1 + _SAFETY), 0))
    for place in range(len(chosen)):
        i = np.uint32(chosen[place])
        labels[i], gaps[i] = item(new_labels, place), item(leads, place)


@subroutine
def _extend(reaches: Doubles, count: int, recorded: Verdicts) -> None:
    for place in range(count):
        label, reach = np.uint32(item(recorded.labels, place)), item(recorded.squares, place)
        if reach > reaches[label]:
            reaches[label] = reach


@subroutine
def _members(count: int, labels: Labels, is_chosen: NDArray[np.bool_], out: Positions) -> Positions:
    """The positions of the chosen clusters' points. All are stored, to spare a branch."""
    found = np.uint64(0)
    for i in range(count):
        out[found] = i
        found += np.uint64(is_chosen[np.uint32(labels[i])])
    return out[:found]


@subroutine
def _clear(tally: Tally, is_chosen: NDArray[np.bool_]) -> bool:
    """Empties the chosen clusters' sums, and says whether there are any."""
    is_any = False
    for center in range(len(is_chosen)):
        if is_chosen[center]:
            is_any = True
            for j in range(len(tally.shift)):
                tally.sums[center, j] = 0
    return is_any
