"""The best local alignment of chosen pairs, in time that follows their differences.

This is Smith-Waterman-Gotoh on keys, a row at a time, but a sweep seeks only alignments of some
least score. A cell is *dead* if its value falls short of that even when all the letters after it
match, and a row spans only the live cells of the one above. Close sequences leave a narrow band.
The least score starts near that of a perfect match, and is lowered until a sweep reaches it. No
better alignment can have passed through a dead cell, so the result is exact.
"""

from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.keys import Keys, Scheme, radices_of, unpacked, weighed
from dryas.kernels.sequences import Sequences

MOST_TRACED_CELLS = 10**9  # a traceback keeps a byte for each live one

# A move says where a cell's H came from, and whether its F and its E go on with a gap.
_START, _PAIRED, _DOWN, _ACROSS, _GOES_ON_DOWN, _GOES_ON_ACROSS = 0, 1, 2, 3, 4, 8
_MATCH, _MISMATCH, _INSERTION, _DELETION = b"=XID"
_SWAPPED = bytes.maketrans(b"ID", b"DI")


class Path(NamedTuple):
    a_start: int  # from 0
    b_start: int
    steps: bytes  # for each column: = or X; I for a letter of a alone, or D for one of b


class PairAligner:
    """For sequences of up to the two lengths."""

    def __init__(self, scheme: Scheme, m: int, n: int) -> None:
        radices, scores = radices_of(scheme, m, n), scheme.counts[0]
        reach = int(np.abs(scores).max()) * (min(m, n) + 2) + 2 * scheme.gap_open + 4
        self._keys = Keys(radices, np.int64 if prod(radices) * reach < 2**62 else np.complex128)
        weights = weighed(scheme, self._keys)
        point = int(weights.point.real)
        gaps: Any = np.array([weights.gap_open, weights.gap_extend, 0]).astype(self._keys.dtype)
        tops = scores.max(axis=1).clip(0) * point  # the most that each letter can add
        self._costs: Any = weights.gains.astype(self._keys.dtype), gaps, tops, point

    def counts(
        self, a: Sequences, b: Sequences, pairs: NDArray[np.int64], least: NDArray[np.int64]
    ) -> list[NDArray[np.int64]]:
        """For each wanted count, a value for each row of `pairs`, which number an a and a b.

        A pair that cannot score its `least` gets the counts of some worse alignment.
        """
        best = np.zeros(len(pairs), self._costs[0].dtype)
        _best_keys(*a, *b, pairs, least, self._costs, best)
        return unpacked(best, self._keys)

    def path(self, a: NDArray[np.uint8], b: NDArray[np.uint8], score: int) -> Path:
        """Of the best alignment, which has this score."""
        if len(a) > len(b):
            b_start, a_start, steps = self.path(b, a, score)
            return Path(a_start, b_start, steps.translate(_SWAPPED))
        a_start, b_start, columns = _traced(a, b, self._costs, score)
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
    best: Any,
) -> None:
    _, _, tops, point = costs
    for pair in range(len(pairs)):
        a = a_codes[a_starts[pairs[pair, 0]] : a_starts[pairs[pair, 0] + 1]]
        b = b_codes[b_starts[pairs[pair, 1]] : b_starts[pairs[pair, 1] + 1]]
        if len(a) > len(b):  # the band is then narrow for all but the first few rows
            a, b = b, a
        a_rest, b_rest = _rests(a, tops), _rests(b, tops)
        perfect = min(a_rest[0], b_rest[0]) // point
        slack, known = 8 + perfect // 32, max(least[pair], 1)
        while True:
            sought = max(perfect - slack, known) if least[pair] <= 0 else known
            best[pair] = _sweep(a, b, a_rest, b_rest, costs, sought, None, None)[0]
            score = -(-np.int64(best[pair].real) // point)
            if score >= sought or sought == known:
                break
            slack, known = 2 * slack, max(known, score)


@subroutine
def _rests(codes: Any, tops: Any) -> Any:
    """For each place, the most that the letters from there on can add to a key."""
    rests, total = np.zeros(len(codes) + 1, np.int64), 0
    for place in range(len(codes) - 1, -1, -1):
        total += tops[codes[np.uint64(place)]]
        rests[np.uint64(place)] = total
    return rests


@subroutine
def _beats(key: Any, other: Any) -> Any:
    return (key.real > other.real) | ((key.real == other.real) & (key.imag > other.imag))


@subroutine
def _higher(key: Any, other: Any) -> Any:
    return other if _beats(other, key) else key


@subroutine
def _sweep(
    a: Any, b: Any, a_rest: Any, b_rest: Any, costs: Any, sought: int, moves: Any, rows: Any
) -> Any:
    """The best key, and its cell if the moves are kept. That of (i, j) is `moves[rows[i] + j]`."""
    gains, (gap_open, extend, zero), _, point = costs
    dead = (sought - 1) * point  # the highest key with a lower score
    H, F = np.full(len(b) + 1, zero), np.full(len(b) + 1, zero)  # zero right of the live cells
    best, best_i, best_j, kept = zero, 0, 0, 0
    first, last = 0, np.searchsorted(-b_rest, -dead) - 1
    for i in range(1, len(a) + 1):
        if first > last:
            break
        gain, rest, j = gains[a[i - 1]], a_rest[i], max(first, 1)
        diagonal = E = zero
        goes_on = False
        if moves is not None:
            rows[i] = kept - j
        while j <= len(b):
            at = np.uint64(j)
            above, extended = H[at], F[at] - extend
            paired = _higher(zero, diagonal + gain[b[np.uint64(j - 1)]])
            F[at] = down = _higher(extended, above - gap_open)
            inward = _higher(paired, down)
            H[at] = here = _higher(inward, E)
            if moves is not None:
                move = _ACROSS if here != inward else _DOWN if here != paired else _PAIRED
                move += _GOES_ON_DOWN * (down == extended) + _GOES_ON_ACROSS * goes_on
                moves[kept], kept = move, kept + 1
                goes_on = not _beats(inward - gap_open, E - extend)
                if _beats(paired, best):
                    best_i, best_j = i, j
            best, diagonal, E = _higher(best, paired), above, _higher(E - extend, inward - gap_open)
            j += 1
            if j > last + 1 and here.real + min(rest, b_rest[at]) <= dead:
                break
        last = j - 1
        while last >= first and H[np.uint64(last)].real + min(rest, b_rest[last]) <= dead:
            H[np.uint64(last)] = F[np.uint64(last)] = zero
            last -= 1
        while first < last and H[np.uint64(first)].real + min(rest, b_rest[first]) <= dead:
            first += 1
    return best, best_i, best_j


@kernel
def _traced(a: Any, b: Any, costs: Any, score: int) -> Any:
    moves, rows = np.empty(len(a) * len(b), np.uint8), np.empty(len(a) + 1, np.int64)
    _, _, tops, _ = costs
    key, i, j = _sweep(a, b, _rests(a, tops), _rests(b, tops), costs, max(score, 1), moves, rows)
    gains, (gap_open, extend, zero), _, _ = costs
    steps, place, move = np.empty(len(a) + len(b), np.uint8), len(a) + len(b), _START
    while key != zero:  # what is left of it is the key of the columns before these
        place, own = place - 1, moves[rows[i] + j]
        move = own & 3 if move == _START else move
        if move == _PAIRED:
            steps[place] = _MATCH if a[i - 1] == b[j - 1] else _MISMATCH
            key, i, j, move = key - gains[a[i - 1], b[j - 1]], i - 1, j - 1, _START
            continue
        if move == _DOWN:
            steps[place], i, goes_on = _INSERTION, i - 1, own & _GOES_ON_DOWN
        else:
            steps[place], j, goes_on = _DELETION, j - 1, own & _GOES_ON_ACROSS
        key, move = (key + extend, move) if goes_on else (key + gap_open, _START)
    return i, j, steps[place:]
