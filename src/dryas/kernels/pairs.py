"""The best local alignment of chosen pairs, in time that follows their differences.

This is Smith-Waterman-Gotoh on keys, a row at a time, with neighbouring columns in the lanes. But
a sweep seeks only alignments of some least score. A cell is *dead* if it would fall short of that
even were all the letters after it to match, and a row spans only the live cells of the one above.
Close sequences leave a narrow band. The least score starts near that of a perfect match, and is
lowered until a sweep reaches it. No better alignment passes through a dead cell, so that is exact.
"""

from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.kernels.band import (
    aligned,
    equal_lanes,
    fill,
    last_lane,
    load,
    maximum,
    running_maximum,
    shift_lanes,
    store_last,
)
from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.keys import Keys, Scheme, radices_of, unpacked, weighed
from dryas.kernels.sequences import PADDING, Sequences
from dryas.kernels.simd import lowest_bit
from dryas.kernels.target import REGISTER_BYTES

MOST_TRACED_CELLS = 10**9

_FIRST_SLACK = 400  # at most; a band so narrow costs little more than its rows do
_EXACT = 2**52  # in a float64
_OPEN, _EXTEND, _ZERO, _A_REGISTER, _DEAD = range(5)  # the steps
_H, _F, _LACKS, _RAMP, _PROFILE = range(5)  # the rows of the work; a profile has one for each code
# For each register, a traceback keeps a bit a lane in each of four bytes.
_IS_PAIRED, _IS_DOWN, _GOES_ON_DOWN, _OPENS_ACROSS = range(4)
_MATCH, _MISMATCH, _INSERTION, _DELETION = b"=XID"
_SWAPPED = bytes.maketrans(b"ID", b"DI")


class Path(NamedTuple):
    a_start: int  # from 0
    b_start: int
    steps: bytes  # for each column: = or X; I for a letter of a alone, or D for one of b


class PairAligner:
    """For sequences of up to the two lengths, on one thread."""

    def __init__(self, scheme: Scheme, m: int, n: int) -> None:
        radices, scores = radices_of(scheme, m, n), scheme.counts[0]
        reach = int(np.abs(scores).max()) * (min(m, n) + 2) + REGISTER_BYTES * (scheme.gap_open + 1)
        self._keys = Keys(radices, np.float64 if prod(radices) * reach < _EXACT else np.complex128)
        dtype, weights = np.dtype(self._keys.dtype), weighed(scheme, self._keys)
        lanes, point = REGISTER_BYTES // dtype.itemsize, float(weights.point.real)
        steps = [weights.gap_open, weights.gap_extend, 0, lanes * weights.gap_extend, 0]
        tops = scores.max(axis=1).clip(0) * point  # the most that each letter can add
        self._costs = weights.gains.astype(dtype), np.array(steps, dtype), tops, point
        self._work = aligned((_PROFILE + len(scores), max(m, n) // lanes + 1, lanes), dtype)
        self._work[_RAMP, 0] = np.arange(lanes) * weights.gap_extend

    def counts(
        self, a: Sequences, b: Sequences, pairs: NDArray[np.int64], least: NDArray[np.int64]
    ) -> list[NDArray[np.int64]]:
        """For each wanted count, a value for each row of `pairs`, which number an a and a b.

        A pair that cannot score its `least` gets the counts of some worse alignment.
        """
        best = np.zeros(len(pairs), self._work.dtype)
        _best_keys(*a, *b, pairs, least, self._costs, self._work, best)
        return unpacked(best, self._keys)

    def path(self, a: NDArray[np.uint8], b: NDArray[np.uint8], score: int) -> Path:
        """Of the best alignment, which has this score."""
        if len(a) > len(b):
            b_start, a_start, steps = self.path(b, a, score)
            return Path(a_start, b_start, steps.translate(_SWAPPED))
        a_start, b_start, columns = _traced(a, b, max(score, 1), self._costs, self._work)
        return Path(a_start, b_start, columns.tobytes())


@kernel
def _best_keys(
    a_codes: Any,
    a_starts: Any,
    b_codes: Any,
    b_starts: Any,
    pairs: Any,
    least: Any,
    costs: Any,
    work: Any,
    best: Any,
) -> None:
    point = costs[3]
    for pair in range(len(pairs)):
        a = a_codes[a_starts[pairs[pair, 0]] : a_starts[pairs[pair, 0] + 1]]
        b = b_codes[b_starts[pairs[pair, 1]] : b_starts[pairs[pair, 1] + 1]]
        if len(a) > len(b):  # the band is then narrow for all but the first few rows
            a, b = b, a
        lacks = _prepare(a, b, costs, work)
        perfect = int(-max(lacks[0].real, work[_LACKS, 0, 0].real) / point)
        slack = perfect if least[pair] else min(24 + perfect // 20, _FIRST_SLACK)
        known = max(least[pair], 1)
        while True:
            sought = max(perfect - slack, known)
            best[pair] = _sweep(a, len(b), lacks, sought, costs, work, None, None)[0]
            score = int(np.ceil(best[pair].real / point))
            if score >= sought or sought == known:
                break
            slack, known = 2 * slack, max(known, score)


@subroutine
def _prepare(a: Any, b: Any, costs: Any, work: Any) -> Any:
    """Fills b's profile and lacks, and returns a's.

    The lack at a place is the most that the letters from there on can add to a key, negated. It
    counts the place's own letter, so that a cell lives if an alignment may start beside it.
    """
    gains, _, tops, _ = costs
    rows, lacks = work.reshape(len(work), -1), np.zeros(len(a) + 1, work.dtype)
    end = min(len(b) + work.shape[2], rows.shape[1])  # of the last register
    total, is_used = 0.0, np.zeros(len(tops), np.bool_)
    for i in range(len(a) - 1, -1, -1):
        lacks[np.uint64(i)] = total = total - tops[a[np.uint64(i)]]
        is_used[a[np.uint64(i)]] = True
    rows[_LACKS, len(b) : end] = total = 0.0
    for j in range(len(b) - 1, -1, -1):
        rows[_LACKS, np.uint64(j)] = total = total - tops[b[np.uint64(j)]]
    for code in range(len(tops)):
        if is_used[code]:
            profile, own = rows[_PROFILE + code], gains[code]
            for j in range(len(b)):
                profile[np.uint64(j)] = own[b[np.uint64(j)]]
            profile[len(b) : end] = own[PADDING]
    return lacks


@subroutine
def _sweep(
    a: Any, n: int, lacks: Any, sought: int, costs: Any, work: Any, moves: Any, rows: Any
) -> Any:
    """The best key, and its last cell if the moves are kept: row i has `moves[rows[i] + r]`."""
    _, steps, _, point = costs
    _, stride, lanes = work.shape
    steps[_DEAD] = (sought - 1) * point  # the highest key with a lower score
    gap_open, extend, zero = fill(steps, _OPEN), fill(steps, _EXTEND), fill(steps, _ZERO)
    dead, ramp = fill(steps, _DEAD), load(work, _RAMP * stride)
    a_register = fill(steps, _A_REGISTER)  # the cost of a gap across a whole one
    toll, every = ramp + gap_open - extend, (1 << lanes) - 1
    best, best_i, best_j, kept = zero, -1, -1, 0
    first, last, registers = 0, -1, (n + lanes - 1) // lanes
    for i in range(len(a)):
        profile, lack = (_PROFILE + a[i]) * stride, fill(lacks, i)
        before = carried = zero
        r, reached, first, last = first, last, registers, -1
        if moves is not None:
            rows[i] = kept - r
        while r < registers and r <= max(reached, last) + 1:
            above = load(work, _H * stride + r) if r <= reached else zero
            extended = (load(work, _F * stride + r) if r <= reached else zero) - extend
            paired = maximum(shift_lanes(before, above) + load(work, profile + r), zero)
            down = maximum(extended, above - gap_open)
            inward = maximum(paired, down)
            # With the ramp added, a gap across costs the same at any length.
            across = maximum(running_maximum(inward + ramp), carried)
            here = maximum(inward, across - toll)
            store_last(work, _H * stride + r, here)
            store_last(work, _F * stride + r, down)
            needed = maximum(lack, load(work, _LACKS * stride + r)) + dead
            if equal_lanes(maximum(here, needed), needed) != every:
                first, last = min(first, r), r
            if moves is not None:
                moves[kept, _IS_PAIRED] = equal_lanes(here, paired)
                moves[kept, _IS_DOWN] = equal_lanes(here, down)
                moves[kept, _GOES_ON_DOWN] = equal_lanes(down, extended)
                moves[kept, _OPENS_ACROSS] = equal_lanes(across, inward + ramp)
                kept += 1
                if equal_lanes(maximum(best, paired), best) != every:
                    best = last_lane(running_maximum(paired))
                    best_i, best_j = i, r * lanes + lowest_bit(equal_lanes(best, paired))
            best, before, carried = maximum(best, paired), above, last_lane(across) - a_register
            r += 1
        if last < 0:
            break
    store_last(work, 0, last_lane(running_maximum(best)))
    return work[0, 0, 0], best_i, best_j


@kernel
def _traced(a: Any, b: Any, score: int, costs: Any, work: Any) -> Any:
    (gains, steps, _, _), lanes = costs, work.shape[2]
    moves = np.empty((len(a) * (len(b) // lanes + 1), 4), np.uint8)
    rows, lacks = np.empty(len(a), np.int64), _prepare(a, b, costs, work)
    key, i, j = _sweep(a, len(b), lacks, score, costs, work, moves, rows)
    columns, place = np.empty(len(a) + len(b), np.uint8), len(a) + len(b)
    while key != 0:  # what is left of it is the key of the columns before these
        end = place
        if _has(moves, rows[i], j, lanes, _IS_PAIRED):
            place -= 1
            columns[place] = _MATCH if a[i] == b[j] else _MISMATCH
            key, i, j = key - gains[a[i], b[j]], i - 1, j - 1
            continue
        if _has(moves, rows[i], j, lanes, _IS_DOWN):
            while _has(moves, rows[i], j, lanes, _GOES_ON_DOWN):
                place, i = place - 1, i - 1
            place, i, step = place - 1, i - 1, _INSERTION
        else:
            while not _has(moves, rows[i], j, lanes, _OPENS_ACROSS):
                place, j = place - 1, j - 1
            step = _DELETION
        columns[place:end] = step
        key += steps[_OPEN] + (end - place - 1) * steps[_EXTEND]
    return i + 1, j + 1, columns[place:]


@subroutine
def _has(moves: Any, row: int, j: int, lanes: int, fact: int) -> Any:
    return moves[row + j // lanes, fact] >> j % lanes & 1
