"""The inner loops of PageRank: reading ids, sorting edges into blocks, and a round's sums.

A packed edge is `source << 16 | target`, where the target is a position in its block of nodes.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dryas.kernels.jit import kernel
from dryas.kernels.simd import item, prefetch

Doubles: TypeAlias = NDArray[np.float64]
Packed: TypeAlias = NDArray[np.uint64]

_LF, _CR, _TAB, _SPACE, _HASH, _PERCENT, _ZERO = b"\n\r\t #%0"
_MOST_DIGITS = 18
_AHEAD, _BURST = 256, 16  # edges: how early a share is fetched; the sources in a cache line


@kernel
def scan_integers(text: NDArray[np.uint8], wanted: int) -> tuple[Any, Any, bool]:
    """The first `wanted` fields of each line; each line's count of fields; and whether it worked.

    It gives up at a wanted field that is not a plain number. The text ends with a line end.
    """
    values, widths = np.empty(len(text) // 2, np.int64), np.empty(len(text) // 2, np.int32)
    one = np.uint64(1)
    at = count = lines = np.uint64(0)
    width = 0
    while at < len(text):
        start, byte = at, text[at]
        if byte <= _SPACE:
            at += one
        elif width == 0 and byte in (_HASH, _PERCENT):
            while text[at] != _LF and text[at] != _CR:
                at += one
        elif width < wanted:
            value = np.int64(0)
            while np.uint8(text[at] - _ZERO) < 10:
                value = 10 * value + (np.int64(text[at]) - _ZERO)
                at += one
            digits = np.int64(at - start)
            if (text[at] > _SPACE) | (digits > _MOST_DIGITS) | ((byte == _ZERO) & (digits > 1)):
                return values, widths, False
            values[count] = value
            count, width, byte = count + one, width + 1, text[at]
            at += one
        else:
            while text[at] > _SPACE:
                at += one
            width += 1
        if (byte == _LF) | (byte == _CR):
            widths[lines] = width
            lines, width = lines + np.uint64(width > 0), 0
        elif byte < _SPACE and byte != _TAB:
            return values, widths, False
    return values[:count], widths[:lines], True


@kernel
def pack_by_block(
    ends: NDArray[np.int32], weights: Doubles, places: Packed, blocks: int
) -> tuple[Packed, Doubles, NDArray[np.int64]]:
    """Packed edges and any weights, block by block, and where each block's begin.

    `places[id]` is `block << 48 | number << 16 | position in the block`.
    """
    number, position = np.uint64(0xFFFFFFFF0000), np.uint64(0xFFFF)
    unsorted, homes = np.empty(len(ends), np.uint64), np.empty(len(ends), np.uint16)
    for edge in range(len(ends)):
        source, target = places[np.uint32(ends[edge, 0])], places[np.uint32(ends[edge, 1])]
        unsorted[edge], homes[edge] = source & number | target & position, target >> np.uint64(48)
    starts = np.zeros(blocks + 1, np.int64)
    for home in homes:
        starts[home + 1] += 1
    starts = np.cumsum(starts)
    free, packed, moved = starts.astype(np.uint64), np.empty_like(unsorted), np.empty(len(weights))
    for edge in range(len(ends)):
        place = free[homes[edge]]
        packed[place], free[homes[edge]] = unsorted[edge], place + np.uint64(1)
        if len(weights):
            moved[place] = weights[edge]
    return packed, moved, starts


@kernel
def unpack(packed: Packed, keep_repeats: bool) -> tuple[Any, Any]:
    """The sources and the targets of sorted edges."""
    sources, targets = np.empty(len(packed), np.uint32), np.empty(len(packed), np.uint16)
    count = 0
    for edge in range(len(packed)):
        if keep_repeats or edge == 0 or packed[edge] != packed[edge - 1]:
            sources[count], targets[count] = packed[edge] >> np.uint64(16), packed[edge]
            count += 1
    return sources[:count], targets[:count]


@kernel
def runs(nodes: NDArray[np.uint32]) -> tuple[Any, Any]:
    """The distinct values of a sorted array, and how often each occurs."""
    count = min(len(nodes), 1)
    for at in range(1, len(nodes)):
        count += nodes[at] != nodes[at - 1]
    distinct, ends = np.empty(count, np.uint32), np.zeros(count + 1, np.uint32)
    run = np.uint64(0)
    for at in range(len(nodes)):  # every value is stored, since a run's end defeats prediction
        run += np.uint64(nodes[at] != nodes[max(at - 1, 0)])
        distinct[run], ends[run + np.uint64(1)] = nodes[at], at + 1
    return distinct, ends[1:] - ends[:-1]


@kernel
def add_at(totals: Doubles, nodes: NDArray[np.uint32], amounts: Any) -> None:
    for at in range(len(nodes)):
        totals[nodes[at]] += amounts[at]


@kernel
def pull(nodes: int, sources: Any, targets: Any, weights: Doubles, shares: Doubles) -> Doubles:
    """What flows into each node of a block: its sources' shares, each by its edge's weight."""
    inflow = np.zeros(nodes)

    def flow(edge: int) -> None:
        share = shares[item(sources, edge)]
        if len(weights):
            share *= item(weights, edge)
        inflow[item(targets, edge)] += share

    # The sources ascend, but in steps too uneven for the CPU to foresee.
    foreseen = max(len(sources) - _AHEAD, 0) // _BURST * _BURST
    for first in range(0, foreseen, _BURST):
        prefetch(sources, first + 4 * _AHEAD)
        prefetch(targets, first + 4 * _AHEAD)
        for edge in range(_BURST):
            prefetch(shares, item(sources, first + edge + _AHEAD))
            flow(first + edge)
    for edge in range(foreseen, len(sources)):
        flow(edge)
    return inflow


@kernel
def settle(
    inflow: Doubles,
    damping: float,
    base: float,
    chances: Doubles,
    portions: Doubles,
    ranks: Doubles,
    shares: Doubles,
) -> tuple[float, float, float]:
    """Updates `ranks` and fills `shares`. Gives the sinks' rank, and the squared step and norm.

    Each node gets `base`, times its chance if there are any.
    """
    stranded = step = norm = 0.0
    for node in range(len(inflow)):
        rank = (base * chances[node] if len(chances) else base) + damping * inflow[node]
        stranded += rank * (portions[node] == 0)
        step += (rank - ranks[node]) * (rank - ranks[node])
        norm += rank * rank
        ranks[node], shares[node] = rank, rank * portions[node]
    return stranded, step, norm
