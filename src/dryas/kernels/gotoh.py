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
    aligned,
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
from dryas.kernels.sequences import PADDING, Sequences
from dryas.kernels.target import REGISTER_BYTES


class Costs(NamedTuple):
    """A scoring scheme, in the type that the lanes will have."""

    gains: NDArray[Any]  # (codes, codes), each with open + extend added; 0 with PADDING
    steps: NDArray[Any]  # extend, open − extend, and the value that stands for zero at first


class Corridor(NamedTuple):
    """The cells with `low` ≤ j − i ≤ `high`.

    When `confined`, only they and a few beside them are computed. Otherwise every cell is, and an
    alignment gains 1 at each H that it has outside.
    """

    low: int
    high: int
    confined: bool


EVERYWHERE = Corridor(-(2**40), 2**40, confined=True)


def best_values(
    queries: Sequences,
    targets: Sequences,
    costs: Costs,
    wanted: NDArray[np.bool_],
    corridor: Corridor = EVERYWHERE,
) -> NDArray[Any]:
    """(queries, targets), as is `wanted`. Values that are not wanted mean nothing.

    The targets ascend in length.
    """
    dtype = costs.gains.dtype
    lanes = REGISTER_BYTES // dtype.itemsize
    longest, widest = (int(each.lengths.max()) for each in (queries, targets))
    firsts = np.arange(0, wanted.shape[1], lanes)
    widths = np.maximum.reduceat(wanted * targets.lengths, firsts, axis=1)
    best = np.zeros((len(wanted), len(firsts) * lanes), dtype)
    profile = aligned((widest // DEPTH + 1, len(costs.gains), DEPTH, lanes), dtype)
    border = aligned((longest + 2 * DEPTH, 2, lanes), dtype)
    padded = np.empty(longest + 2 * DEPTH, np.uint8)
    steps = np.append(costs.steps, costs.steps[1:2] - 1)
    margin = 3 * DEPTH if corridor.confined else 0  # a step of a band spans 2 × DEPTH diagonals
    limits = corridor.low - margin, corridor.high + margin, int(corridor.confined)
    _all_pairs(
        *queries, *targets, costs.gains, steps, widths, limits, profile, border, padded, best
    )
    return best[:, : wanted.shape[1]]


@kernel
def _all_pairs(
    query_codes: Any,
    query_starts: Any,
    target_codes: Any,
    target_starts: Any,
    gains: Any,
    steps: Any,
    widths: Any,
    limits: Any,
    profile: Any,
    border: Any,
    padded: Any,
    best: Any,
) -> None:
    """widths[query, group] is how many columns that query needs of a register of targets."""
    lanes = profile.shape[3]
    for group in range(widths.shape[1]):
        starts = target_starts[group * lanes : (group + 1) * lanes + 1]
        filled = False
        for query in range(len(best)):
            if not widths[query, group]:
                continue
            if not filled:
                _fill_profile(profile, gains, target_codes, starts, starts[-1] - starts[-2])
                filled = True
            length = query_starts[query + 1] - query_starts[query]
            for i in range(length + 2 * DEPTH):
                inside = DEPTH <= i < DEPTH + length
                padded[i] = query_codes[query_starts[query] + i - DEPTH] if inside else PADDING
            value = _sweep(padded, length, profile, widths[query, group], steps, limits, border)
            store_last(best[query], group, value)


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
def _sweep(
    query: Any, length: int, profile: Any, columns: int, steps: Any, limits: Any, border: Any
) -> Any:
    """One query against a register of targets. border[DEPTH − 1 + i] is row i's `opened` and E."""
    extend, corner = fill(steps, 0), fill(steps, 2)
    best = corner - corner
    edge = corner - fill(steps, 1)
    for row in range(DEPTH - 1, length + 2 * DEPTH):
        store_last(border, 2 * row, edge)
        store_last(border, 2 * row + 1, edge)
        edge = edge + extend

    low, high, confined = limits
    end, corner_antidiagonal = length + DEPTH - 1, 0
    for band in range((columns + DEPTH - 1) // DEPTH):
        enter = min(max((band + 2) * DEPTH - high, 0), end)
        leave = min(max(band * DEPTH - low, enter), end)
        zones = (enter, enter, leave, leave) if confined else (0, enter, leave, end)
        while corner_antidiagonal < band * DEPTH + zones[0]:
            corner, corner_antidiagonal = corner + extend, corner_antidiagonal + 1
        gains, floor = profile[band], corner
        opened = spread(floor - fill(steps, 1))  # H, less what a gap from there would cost
        diagonal = opened - extend
        E = F = opened
        for zone in range(3):  # above the corridor, in it, and below it
            opening = fill(steps, 1 if zone == 1 else 3)
            for step in range(zones[zone], zones[zone + 1]):
                floor = floor + extend
                left = shift_in(load(border, 2 * (step + DEPTH - 1)), opened)
                E = maximum(shift_in(load(border, 2 * (step + DEPTH - 1) + 1), E), left)
                F = maximum(F, opened)
                paired = maximum(diagonal + look_up(gains, query, step + DEPTH), floor)
                best = maximum(best, highest(paired) - floor)  # the best never ends in a gap
                opened, diagonal = maximum(maximum(paired, F), E) - opening, left
                store_last(border, 2 * step, opened)
                store_last(border, 2 * step + 1, E)
    return best
