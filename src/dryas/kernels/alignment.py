"""The counts of the best local alignment, for all the pairs of two sets.

`gotoh` finds the best of their `keys`, in the narrowest lanes that fit. Each set ascends in length.

It skips most cells of a related pair, once it knows a score that the pair reaches. So a scout first
takes a glimpse along the main diagonal, in the narrow lanes that a score alone needs.

Long sequences need wide lanes, which are slow. So their keys are first sought only in a corridor
about the main diagonal. Then the scout finds the best score anywhere, with a bounty on leaving the
corridor. If the two scores are equal, no alignment outside can even tie.
"""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.kernels.band import DEEPEST, DEPTH
from dryas.kernels.gotoh import Corridor, Costs, best_values
from dryas.kernels.keys import Keys, Scheme, radices_of, score_only, unpacked, weighed
from dryas.kernels.sequences import PADDING, Sequences
from dryas.kernels.target import REGISTER_BYTES

_STRAYING = 16  # a corridor allows for net gaps of one letter in this many
_WORTHWHILE = 0.6  # of a whole search's work, for the corridor and the scout together
_DEAREST_GLIMPSE = 0.3  # of the same
_SAMPLED = 16  # one query in this many shows whether the sequences are related
_RANGES: dict[type, int] = {np.int16: 2**15, np.int32: 2**31, np.float64: 2**52, np.int64: 2**63}


def best_counts(
    rows: Sequences, columns: Sequences | None, scheme: Scheme
) -> list[NDArray[np.int64]]:
    """For each wanted count, a (rows, columns) table. Without `columns`, of rows against rows."""
    if columns is None:
        lower = _counts(rows, rows, scheme, np.tri(len(rows.starts) - 1, dtype=np.bool_))
        return [np.tril(table) + np.tril(table, -1).T for table in lower]
    keys = _choose_keys(scheme, _longest(rows), _longest(columns))
    everything = np.ones((len(rows.starts) - 1, len(columns.starts) - 1), np.bool_)
    if _steps(rows, columns, keys) <= _steps(columns, rows, keys):
        return _counts(rows, columns, scheme, everything)
    return [table.T for table in _counts(columns, rows, scheme, everything.T)]


def key_bytes(scheme: Scheme, length: int) -> int:
    """The width of the lanes in which two sequences of this length meet, on every CPU."""
    return np.dtype(_choose_keys(scheme, length, length).dtype).itemsize


def _counts(
    queries: Sequences, targets: Sequences, scheme: Scheme, wanted: NDArray[np.bool_]
) -> list[NDArray[np.int64]]:
    m, n = _longest(queries), _longest(targets)
    keys, scout_keys = _choose_keys(scheme, m, n), _choose_keys(score_only(scheme), m, n, m + n)
    search = partial(best_values, queries, targets, _costs(scheme, keys))

    def scout(pairs: NDArray[np.bool_], **limits: Any) -> NDArray[Any]:
        return best_values(
            queries, targets, _costs(score_only(scheme), scout_keys), pairs, **limits
        )

    scouting = _steps(queries, targets, scout_keys) / max(_steps(queries, targets, keys), 1)
    corridor, match = _corridor(queries, targets), scheme.counts[0].max()
    if scouting + _share(corridor, m, n) > _WORTHWHILE:
        known = _glimpse(scout, scouting, queries.lengths[:, None], targets.lengths, match, wanted)
        return unpacked(search(wanted, known=known), keys)

    best = search(wanted, within=corridor)
    score = unpacked(best, keys)[0]
    # The bounty would outweigh a low score. And an alignment of one column may collect none.
    hopeful = wanted & (score > min(m, n) + match)
    settled = hopeful & (score == scout(hopeful, known=score, bounty_outside=corridor))
    return unpacked(np.where(settled, best, search(wanted & ~settled, known=score)), keys)


def _glimpse(
    scout: Callable[..., Any], scouting: float, m: Any, n: Any, match: int, wanted: NDArray[Any]
) -> NDArray[np.int64] | None:
    """A score that each pair of these lengths reaches, or None if finding one would not pay.

    A score that is some share of a perfect one saves about that share of the search, or more.
    """
    shorter = np.minimum(m, n)
    room = shorter // (2 * _STRAYING)
    narrow = Corridor(np.minimum(n - m, 0) - room, np.maximum(n - m, 0) + room)
    cost, sample = scouting * _share(narrow, m, n), np.zeros_like(wanted)
    sample[::-_SAMPLED] = wanted[::-_SAMPLED]
    if cost > _DEAREST_GLIMPSE or not sample.any():
        return None
    sampled = scout(sample, within=narrow)
    shares = np.sort(sampled[sample] / np.maximum(match * shorter[sample], 1))
    if shares[len(shares) // 16] < cost:  # a register is as slow as its worst lane
        return None
    known: NDArray[np.int64] = np.where(sample, sampled, scout(wanted & ~sample, within=narrow))
    return known.astype(np.int64)


def _share(corridor: Corridor, m: Any, n: Any) -> float:
    """Of all the cells, about how many a search of the corridor computes."""
    return float(np.mean((corridor.high - corridor.low + 2 * DEPTH) / np.maximum(m, n).clip(1)))


def _corridor(queries: Sequences, targets: Sequences) -> Corridor:
    """Wide enough for either sequence of any pair to be a part of the other."""
    m, n = _longest(queries), _longest(targets)
    low, high = int(targets.starts[1]) - m, n - int(queries.starts[1])
    room = min(m, n) // _STRAYING
    return Corridor(min(low, 0) - room, max(high, 0) + room)


def _longest(sequences: Sequences) -> int:
    return int(sequences.starts[-1] - sequences.starts[-2])


def _steps(queries: Sequences, targets: Sequences, keys: Keys) -> int:
    """The work with `targets` in the lanes, where each group is as wide as its longest."""
    lanes = REGISTER_BYTES // np.dtype(keys.dtype).itemsize
    widths = targets.lengths[lanes - 1 : -1 : lanes].sum() + _longest(targets)
    return int(widths) * (queries.letters + DEPTH * len(queries.starts))


def _choose_keys(scheme: Scheme, m: int, n: int, bounty: int = 0) -> Keys:
    radices = radices_of(scheme, m, n)
    unit, scores = prod(radices), scheme.counts[0]
    # The kernel holds keys from a step below its zero up to the best one over its highest floor.
    step = unit * (int(np.abs(scores).max()) + 2 * scheme.gap_open + 4)
    best = unit * max(0, int(scores.max())) * min(m, n) + step + bounty
    slope = unit * scheme.gap_extend + (unit // radices[0] if radices else 0)
    rise = (m + n + 4 * DEEPEST) * slope
    for dtype, limit in _RANGES.items():
        if dtype is np.float64 and REGISTER_BYTES == 64:
            continue  # it is for CPUs that lack a 64-bit integer maximum
        if best < limit and step + rise + best < 2 * limit:
            return Keys(radices, dtype, step - limit)
    return Keys(radices, np.complex128)


def _costs(scheme: Scheme, keys: Keys) -> Costs:
    weights = weighed(scheme, keys)
    gains = weights.gains + weights.gap_open + weights.gap_extend
    gains[PADDING] = gains[:, PADDING] = 0
    steps = np.array([weights.gap_extend, weights.gap_open - weights.gap_extend, keys.zero])
    match = max(0, int(scheme.counts[0].max()))
    return Costs(gains.astype(keys.dtype), steps.astype(keys.dtype), weights.point, match)
