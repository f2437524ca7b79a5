"""Smith-Waterman with Gotoh's affine gaps: the best value of a local alignment, for many pairs.

    E[i, j] = max(E[i, j − 1] − extend, H[i, j − 1] − open)
    F[i, j] = max(F[i − 1, j] − extend, H[i − 1, j] − open)
    H[i, j] = max(H[i − 1, j − 1] + gain(query[i], target[j]), E[i, j], F[i, j], 0)

Each lane has a target of its own. A band of the targets' columns sweeps down the query, one
antidiagonal a step, and leaves its last column for the next band: memory is linear.

Every value is held with (i + j) × extend added. Extending a gap then takes no instruction, and the
price is that zero rises: it is `floor`, the same all along an antidiagonal. That leaves eight
instructions a cell.

Where a pair is known to reach some score, a cell is *dead* if it would fall short of that even were
all the letters after it to match. So are the later cells of its diagonal, since each step along one
adds at most a match (Ukkonen). After each band, the outer diagonals that are dead in every lane
are dropped. The best alignment has no dead cell, so its value stays exact. A band may read what an
earlier one left of a dropped diagonal, but nothing that comes of a dead cell reaches the score.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.kernels.band import (
    DEPTH,
    aligned,
    equal_lanes,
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

_EXTEND, _OPENING, _REWARDED_OPENING = range(3)  # the steps
_FAR = 2**40


class Costs(NamedTuple):
    """A scoring scheme, in the type that the lanes will have."""

    gains: NDArray[Any]  # (codes, codes), each with open + extend added; 0 with PADDING
    steps: NDArray[Any]  # extend, open − extend, and the value that stands for zero at first
    point: Any  # the value of one of score
    match: int  # the most that a pair of letters scores, or 0


class Corridor(NamedTuple):
    """The diagonals with `low` ≤ j − i ≤ `high`: numbers, or (queries, targets) arrays."""

    low: Any
    high: Any


EVERYWHERE = Corridor(-_FAR, _FAR)


class _Tables(NamedTuple):
    steps: NDArray[Any]
    floors: NDArray[Any]  # of each antidiagonal, from the one before the first
    lacks: NDArray[Any]  # the most that so many letters can add to a value, negated


def best_values(
    queries: Sequences,
    targets: Sequences,
    costs: Costs,
    wanted: NDArray[np.bool_],
    *,
    within: Corridor = EVERYWHERE,
    known: NDArray[np.int64] | None = None,
    bounty_outside: Corridor = EVERYWHERE,
) -> NDArray[Any]:
    """(queries, targets), as is `wanted`. Values that are not wanted mean nothing.

    The targets ascend in length. Either only the cells `within` a corridor and a few beside them
    are computed, or each pair has a score that it is `known` to reach. An alignment gains 1 at each
    H that it has outside `bounty_outside`, so that one of the known score there shows as more.
    """
    dtype = costs.gains.dtype
    lanes = REGISTER_BYTES // dtype.itemsize
    longest, widest = (int(each.lengths.max()) for each in (queries, targets))
    firsts = np.arange(0, wanted.shape[1], lanes)
    best = np.zeros((len(wanted), len(firsts) * lanes), dtype)
    lacks = (np.arange(min(longest, widest) + 1) * -costs.match * costs.point).astype(dtype)
    dead = np.full(best.shape, -lacks[-1])  # of each pair, the highest value with too low a score
    short = -1 if known is None else np.maximum(known, 1) - 1
    np.copyto(dead[:, : wanted.shape[1]], short * costs.point, "unsafe", where=wanted)
    if known is not None:
        pairs = short // max(costs.match, 1) + 1  # of letters, which an alignment then needs
        within = Corridor(pairs - queries.lengths[:, None], targets.lengths - pairs)
    widths, lows, highs = (
        np.maximum.reduceat(np.where(wanted, each, -_FAR), firsts, axis=1)
        for each in (targets.lengths, -within.low, within.high)
    )
    shapes = np.stack([widths, -lows, highs], axis=-1)
    profile = aligned((widest // DEPTH + 1, len(costs.gains) + 1, DEPTH, lanes), dtype)
    border = aligned((longest + 2 * DEPTH, 2, lanes), dtype)
    extend, opening, zero = costs.steps
    floors = zero + extend * np.arange(longest + widest + 3 * DEPTH).astype(dtype)
    tables = _Tables(np.array([extend, opening, opening - 1], dtype), floors, lacks)
    plain = tuple(bounty_outside)
    _all_pairs(queries, targets, shapes, plain, dead, costs.gains, tables, profile, border, best)
    return best[:, : wanted.shape[1]]


@kernel
def _all_pairs(
    queries: Sequences,
    targets: Sequences,
    shapes: Any,
    plain: tuple[int, int],
    dead: Any,
    gains: Any,
    tables: _Tables,
    profile: Any,
    border: Any,
    best: Any,
) -> None:
    """shapes[query, group] has the columns and diagonals that it needs of a register of targets."""
    lanes, padded = profile.shape[3], np.empty(len(border), np.intp)
    for group in range(shapes.shape[1]):
        starts = targets.starts[group * lanes : (group + 1) * lanes + 1]
        filled = False
        for query in range(len(best)):
            columns, low, high = shapes[query, group]
            if columns <= 0:
                continue
            if not filled:
                _fill_profile(profile, gains, tables.lacks, targets.codes, starts)
                filled = True
            start = queries.starts[query]
            length = queries.starts[query + 1] - start
            for i in range(length + 2 * DEPTH):
                inside = DEPTH <= i < DEPTH + length
                code = queries.codes[start + i - DEPTH] if inside else PADDING
                padded[i] = code * profile.strides[1]
            shape, short = (length, columns, low, high), load(dead[query], group)
            value = _sweep(padded, shape, plain, short, profile, tables, border)
            store_last(best[query], group, value)


@subroutine
def _fill_profile(profile: Any, gains: Any, lacks: Any, codes: Any, starts: Any) -> None:
    """profile[band, code, d, lane] is the gain of `code` at column band × DEPTH + d of a target.

    After the codes comes the target's lack: the most that its later bands can add, negated.
    """
    for band in range((starts[-1] - starts[-2] + DEPTH - 1) // DEPTH):
        for lane in range(profile.shape[3]):
            left = starts[lane + 1] - starts[lane] - band * DEPTH if lane + 1 < len(starts) else 0
            for d in range(DEPTH):
                letter = codes[starts[lane] + band * DEPTH + d] if d < left else PADDING
                for code in range(len(gains)):
                    profile[band, code, d, lane] = gains[letter, code]
            profile[band, len(gains), 0, lane] = lacks[min(max(left - DEPTH, 0), len(lacks) - 1)]


@subroutine
def _sweep(
    query: Any, shape: Any, plain: Any, dead: Any, profile: Any, tables: _Tables, border: Any
) -> Any:
    """One query, as offsets into a band's gains, against a register of targets.

    border[DEPTH − 1 + i] is row i's `opened` and E.
    """
    (length, columns, low, high), (steps, floors, lacks) = shape, tables
    extend, best = fill(steps, _EXTEND), dead - dead
    for row in range(length + DEPTH + 1):
        edge = fill(floors, row) - fill(steps, _OPENING)
        store_last(border, 2 * (row + DEPTH - 1), edge)
        store_last(border, 2 * (row + DEPTH - 1) + 1, edge)

    def is_dead(row: int, column: int, lack: Any) -> Any:
        """In every lane. The column is the last of a band, and `lack` is the targets' there."""
        value = load(border, 2 * (row + DEPTH - 1)) + fill(steps, _OPENING)
        needed = maximum(fill(lacks, min(length - 1 - row, len(lacks) - 1)), lack) + dead
        alike = equal_lanes(maximum(value - fill(floors, row + column + 1), needed), needed)
        return alike == (1 << profile.shape[3]) - 1

    for first in range(0, columns, DEPTH):
        gains, last = profile[first // DEPTH], first + DEPTH - 1
        start, stop = max(first - high - 1, 0), min(last + 1 - low, length) + DEPTH - 1
        enter = min(max(first + 2 * DEPTH - plain[1], start), stop)
        zones = start, enter, min(max(first - plain[0], enter), stop), stop
        floor = fill(floors, first + start)
        opened = spread(floor - fill(steps, _OPENING))  # H, less what a gap from there would cost
        pairing = opened - extend + look_up(gains, query, start + DEPTH)
        E = F = opened
        for zone in range(3):  # above the plain corridor, in it, and below it
            opening = fill(steps, _OPENING if zone == 1 else _REWARDED_OPENING)
            for step in range(zones[zone], zones[zone + 1]):
                floor = floor + extend
                left = shift_in(load(border, 2 * (step + DEPTH - 1)), opened)
                E = maximum(shift_in(load(border, 2 * (step + DEPTH - 1) + 1), E), left)
                F = maximum(F, opened)
                paired = maximum(pairing, floor)
                best = maximum(best, highest(paired) - floor)  # the best never ends in a gap
                pairing = left + look_up(gains, query, step + DEPTH + 1)  # for the next step
                opened = maximum(maximum(paired, F), E) - opening
                store_last(border, 2 * step, opened)
                store_last(border, 2 * step + 1, E)

        low, lack = max(low, last + 1 - length), load(gains, (len(gains) - 1) * DEPTH)
        while low <= min(high, last) and is_dead(last - low, last, lack):
            low += 1
        while low <= high <= last and is_dead(last - high, last, lack):
            high -= 1
        if low > high:
            break
    return best
