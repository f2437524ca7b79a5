"""Smith-Waterman with Gotoh's affine gaps: the best value of a local alignment, for many pairs.

    E[i, j] = max(E[i, j − 1] − extend, H[i, j − 1] − open)
    F[i, j] = max(F[i − 1, j] − extend, H[i − 1, j] − open)
    H[i, j] = max(H[i − 1, j − 1] + gain(query[i], target[j]), E[i, j], F[i, j], 0)

Each lane has a target of its own. A band of the targets' columns sweeps down the query, one
antidiagonal a step, and leaves its last column for the next band: memory is linear.

Every value is held with (i + j) × extend added. Extending a gap then takes no instruction, and the
price is that zero rises: it is `floor`, the same all along an antidiagonal. That leaves eight
instructions a cell.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.kernels.band import (
    DEPTH,
    fill,
    highest,
    load,
    look_up,
    maximum,
    shift_in,
    spread,
    store_last,
)
from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.simd import CACHE_LINE, REGISTER_BYTES

PADDING = 0  # the code that lies beyond a sequence's ends; no alignment gains by it


class Sequences(NamedTuple):
    """Sequence i is `codes[starts[i] : starts[i + 1]]`. They ascend in length."""

    codes: NDArray[np.uint8]
    starts: NDArray[np.int64]


class Costs(NamedTuple):
    """A scoring scheme, in the type that the lanes will have."""

    gains: NDArray[Any]  # (codes, codes), each with open + extend added; 0 with PADDING
    steps: NDArray[Any]  # extend, open − extend, and the value that stands for zero at first


def best_values(
    queries: Sequences, targets: Sequences, costs: Costs, *, triangle: bool = False
) -> NDArray[Any]:
    """(queries, targets). With `triangle` the two are one set, and only j ≤ i is filled in."""
    dtype = costs.gains.dtype
    lanes = REGISTER_BYTES // dtype.itemsize
    longest, widest = (int(np.diff(each.starts).max()) for each in (queries, targets))
    groups = -(-(len(targets.starts) - 1) // lanes)
    best = np.zeros((len(queries.starts) - 1, groups * lanes), dtype)
    profile = _aligned((widest // DEPTH + 1, len(costs.gains), DEPTH, lanes), dtype)
    border = _aligned((longest + 2 * DEPTH, 2, lanes), dtype)
    padded = np.empty(longest + 2 * DEPTH, np.uint8)
    _all_pairs(*queries, *targets, *costs, triangle, profile, border, padded, best)
    return best[:, : len(targets.starts) - 1]


def _aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    size = int(np.prod(shape)) * dtype.itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


@kernel
def _all_pairs(
    query_codes: Any,
    query_starts: Any,
    target_codes: Any,
    target_starts: Any,
    gains: Any,
    steps: Any,
    triangle: bool,
    profile: Any,
    border: Any,
    padded: Any,
    best: Any,
) -> None:
    lanes, targets = profile.shape[3], len(target_starts) - 1
    for first in range(0, targets, lanes):
        starts = target_starts[first : first + lanes + 1]
        width = starts[-1] - starts[-2]
        _fill_profile(profile, gains, target_codes, starts, width)
        for query in range(first if triangle else 0, len(best)):
            length = query_starts[query + 1] - query_starts[query]
            for i in range(length + 2 * DEPTH):
                inside = DEPTH <= i < DEPTH + length
                padded[i] = query_codes[query_starts[query] + i - DEPTH] if inside else PADDING
            columns = min(width, length) if triangle else width
            value = _sweep(padded, length, profile, columns, steps, border)
            store_last(best[query], first // lanes, value)


@subroutine
def _fill_profile(profile: Any, gains: Any, codes: Any, starts: Any, width: int) -> None:
    """profile[band, code, d, lane] is the gain of `code` at column band × DEPTH + d of a target."""
    for band in range((width + DEPTH - 1) // DEPTH):
        for lane in range(profile.shape[3]):
            for d in range(DEPTH):
                letter = PADDING
                if lane + 1 < len(starts) and starts[lane] + band * DEPTH + d < starts[lane + 1]:
                    letter = codes[starts[lane] + band * DEPTH + d]
                for code in range(len(gains)):
                    profile[band, code, d, lane] = gains[letter, code]


@subroutine
def _sweep(query: Any, length: int, profile: Any, columns: int, steps: Any, border: Any) -> Any:
    """One query against a register of targets. border[DEPTH − 1 + i] is row i's `opened` and E."""
    extend, opening, corner = fill(steps, 0), fill(steps, 1), fill(steps, 2)
    best = corner - corner
    edge = corner - opening
    for row in range(DEPTH - 1, length + 2 * DEPTH):
        store_last(border, 2 * row, edge)
        store_last(border, 2 * row + 1, edge)
        edge = edge + extend

    for band in range((columns + DEPTH - 1) // DEPTH):
        gains, floor = profile[band], corner
        opened = spread(floor - opening)  # H, less what a gap from there would cost
        diagonal = opened - extend
        E = F = opened
        for step in range(length + DEPTH - 1):
            floor = floor + extend
            left = shift_in(load(border, 2 * (step + DEPTH - 1)), opened)
            E = maximum(shift_in(load(border, 2 * (step + DEPTH - 1) + 1), E), left)
            F = maximum(F, opened)
            paired = maximum(diagonal + look_up(gains, query, step + DEPTH), floor)
            best = maximum(best, highest(paired) - floor)  # the best never ends in a gap
            opened, diagonal = maximum(maximum(paired, F), E) - opening, left
            store_last(border, 2 * step, opened)
            store_last(border, 2 * step + 1, E)
        for _ in range(DEPTH):
            corner = corner + extend
    return best
