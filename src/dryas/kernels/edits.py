"""Whether two sequences have any alignment that is long enough and has few enough errors.

This is the edit distance, with a row for each letter of the shorter sequence. A row is held as
the bits of its rises and falls, 64 columns to a word (Myers, 1999), and only the words in a band
are computed. An alignment may start late, and is charged for the rows that it skips at the rate
that is allowed. It then passes at any row where its errors are within that rate. Both are looked
at only every few rows, and each rounding favours the pair. So one that fails is not close.
"""

from typing import Any

import numpy as np

from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.simd import count_bits

_STOPS = 48  # along the shorter sequence
_CODES = 32
_ONE, _LAST = np.uint64(1), np.uint64(63)


@kernel
def may_be_close(
    a_codes: Any,
    a_starts: Any,
    b_codes: Any,
    b_starts: Any,
    pairs: Any,
    diagonals: Any,
    covered: Any,
    error_rates: Any,
) -> Any:
    """A pair's alignment stays between its two diagonals, and has `covered` columns with no gap."""
    passes = np.empty(len(pairs), np.bool_)
    for pair in range(len(pairs)):
        a = a_codes[a_starts[pairs[pair, 0]] : a_starts[pairs[pair, 0] + 1]]
        b = b_codes[b_starts[pairs[pair, 1]] : b_starts[pairs[pair, 1] + 1]]
        low, high = diagonals[pair, 0], diagonals[pair, 1]
        if len(a) > len(b):
            a, b, low, high = b, a, -high, -low
        start = max(low, 0)
        b, low, high = b[start : max(len(a) + high, 0)], low - start, high - start
        passes[pair] = low <= high and _passes(a, b, low, high, covered[pair], error_rates[pair])
    return passes


@subroutine
def _passes(a: Any, b: Any, low: int, high: int, covered: int, error_rate: float) -> bool:
    m, words = len(a), len(b) // 64 + 1
    places = np.zeros((_CODES, words), np.uint64)  # where b has each letter
    for j in range(np.uint64(len(b))):
        places[b[j], j >> np.uint64(6)] |= _ONE << (j & _LAST)
    rises, falls = np.full(words, ~np.uint64(0)), np.zeros(words, np.uint64)
    first, edge, stride = 0, 0, max(min(m // _STOPS, covered), 1)  # edge is left of the first word
    for stop in range(0, m + 1, stride):
        earliest, latest = max(stop - stride + 1, 0), min(stop + stride - 1, m)
        end = min((latest + high) // 64 + 1, words)
        while first < min((stop + low) // 64, end):
            edge, first = edge + count_bits(rises[first]) - count_bits(falls[first]), first + 1
        if earliest <= m - covered:
            edge = _capped(rises, falls, first, end, edge, int(error_rate * earliest))
        allowed = int(error_rate * (latest if latest >= covered else m))
        if _has_at_most(rises, falls, first, end, edge, allowed, latest >= covered):
            if latest >= covered:
                return True
        elif m - covered <= stop < covered - stride:
            return False
        for i in range(np.uint64(stop), np.uint64(min(stop + stride, m))):
            rise_in, fall_in = _ONE, np.uint64(0)
            for word in range(np.uint64(first), np.uint64(max(end, 0))):
                rise, fall, same = rises[word], falls[word], places[a[i], word]
                chained = same | fall_in
                chained |= ((chained & rise) + rise) ^ rise
                up, down = fall | ~(chained | rise), rise & chained  # from the row before
                rise_in, up = up >> _LAST, up << _ONE | rise_in
                fall_in, down = down >> _LAST, down << _ONE | fall_in
                rises[word], falls[word] = down | ~(same | fall | up), up & (same | fall)
            edge += 1
    return False


@subroutine
def _capped(rises: Any, falls: Any, first: int, end: int, edge: int, cap: int) -> int:
    """Lowers each value of the row to the cap at most, and returns the edge."""
    value = np.int64(edge)
    for word in range(first, end):
        rise, fall, over = rises[word], falls[word], np.uint64(0)
        for bit in range(np.uint64(64)):
            before = value
            value += np.int64(rise >> bit & _ONE) - np.int64(fall >> bit & _ONE)
            over |= np.uint64(max(before, value) > cap) << bit
        rises[word], falls[word] = rise & ~over, fall & ~over
    return min(edge, cap)


@subroutine
def _has_at_most(
    rises: Any, falls: Any, first: int, end: int, value: Any, most: int, exactly: bool
) -> bool:
    """Whether the row has a value so low; or if not `exactly`, whether it may."""
    for word in range(first, end):
        rise, fall = rises[word], falls[word]
        if value - count_bits(fall) <= most:
            lowest = own = value
            for bit in range(np.uint64(64 * exactly)):
                own += np.int64(rise >> bit & _ONE) - np.int64(fall >> bit & _ONE)
                lowest = min(lowest, own)
            if lowest <= most or not exactly:
                return True
        value += count_bits(rise) - count_bits(fall)
    return bool(value <= most)
