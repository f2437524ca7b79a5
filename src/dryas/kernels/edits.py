"""Whether two sequences have any alignment that is long enough and has few enough errors.

For each number of errors in turn, this finds how far along the shorter sequence each diagonal can
reach (Ukkonen, 1985). An alignment may start late, and is charged for the letters that it skips at
the rate that is allowed. Then it passes wherever its errors are within that rate of its reach.
Each rounding favours the pair, so one that fails is certainly not close.
"""

from typing import Any

import numpy as np

from dryas.kernels import simd
from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.unaligned import word_at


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
        a, b = a_codes[a_starts[pairs[pair, 0]] :], b_codes[b_starts[pairs[pair, 1]] :]
        m = a_starts[pairs[pair, 0] + 1] - a_starts[pairs[pair, 0]]
        n = b_starts[pairs[pair, 1] + 1] - b_starts[pairs[pair, 1]]
        low, high = diagonals[pair, 0], diagonals[pair, 1]
        if m > n:
            a, b, m, n, low, high = b, a, n, m, -high, -low
        passes[pair] = _reaches(a, b, m, n, low, high, covered[pair], error_rates[pair])
    return passes


@subroutine
def _reaches(
    a: Any, b: Any, m: int, n: int, low: int, high: int, covered: int, error_rate: float
) -> bool:
    reach = np.full(max(high - low, 0) + 2, -2)
    for errors in range(int(error_rate * m) + 1):
        latest_start = min(int((errors + 1) / error_rate), m - covered)
        furthest = before = -1
        for diagonal in range(low, high + 1):
            slot, end = np.uint64(diagonal - low), min(m, n - diagonal)
            by_an_error = max(before, max(reach[slot], reach[slot + np.uint64(1)]) + 1)
            i = min(max(by_an_error, latest_start, -diagonal), end)
            alike = 8
            while alike == 8 and i < end:
                alike = simd.lowest_bit(word_at(a, i) ^ word_at(b, i + diagonal)) >> 3
                i = min(i + alike, end)
            before, reach[slot], furthest = reach[slot], i, max(furthest, i)
        if furthest >= covered and errors <= error_rate * furthest:
            return True
    return False
