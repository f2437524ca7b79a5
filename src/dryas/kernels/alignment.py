"""What the best local alignment is made of, without a traceback.

An alignment's counts are the digits of one number, its *key*, whose order is the tie rule: the
highest score, then the fewest columns, the most matches, the fewest mismatches, and the most
transitions. Each column adds a fixed amount to the key, so `gotoh` finds the best key as it would
the best score. Keys have only as many digits as are asked for, and the narrowest lanes that fit.

Long sequences need wide lanes, which are slow. So their keys are first sought only in a corridor
about the main diagonal. Then a scout finds the best score anywhere, in narrow lanes, with a bounty
on leaving the corridor. If the two scores are equal, no alignment outside can even tie.
"""

from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.kernels.band import DEEPEST, DEPTH
from dryas.kernels.gotoh import PADDING, Corridor, Costs, Sequences, best_values
from dryas.kernels.target import REGISTER_BYTES

COUNTS = ("score", "columns", "matches", "mismatches", "transitions")
# Within these limits, every key fits a pair of float64.
LONGEST_SEQUENCE = 200_000
LARGEST_SCORE = 1000

_STRAYING = 16  # a corridor allows for net gaps of one letter in this many
_WORTHWHILE = 0.6  # of a whole search's work, for the corridor and the scout together
_SIGNS = (1, -1, 1, -1, 1)
_HIGH_DIGITS = 2  # in the real part of a complex key; the others are in the imaginary part
_RANGES: dict[type, int] = {np.int16: 2**15, np.int32: 2**31, np.float64: 2**52, np.int64: 2**63}


class Scheme(NamedTuple):
    """A gap of length L costs `gap_open + (L − 1) × gap_extend`."""

    counts: NDArray[np.int64]  # (wanted COUNTS, codes, codes): what a pair of letters adds to each
    gap_open: int
    gap_extend: int


class _Keys(NamedTuple):
    radices: list[int]  # of each digit below the score
    dtype: type
    zero: int  # starting low doubles the room to rise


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


def score_only(scheme: Scheme) -> Scheme:
    return scheme._replace(counts=scheme.counts[:1])


def _counts(
    queries: Sequences, targets: Sequences, scheme: Scheme, wanted: NDArray[np.bool_]
) -> list[NDArray[np.int64]]:
    m, n = _longest(queries), _longest(targets)
    keys, scout_keys = _choose_keys(scheme, m, n), _choose_keys(score_only(scheme), m, n, m + n)
    search = partial(best_values, queries, targets, _costs(scheme, keys))
    corridor = _corridor(queries, targets)
    scouting = _steps(queries, targets, scout_keys) / _steps(queries, targets, keys)
    if scouting + (corridor.high - corridor.low + 6 * DEPTH) / max(m, n, 1) > _WORTHWHILE:
        return _unpacked(search(wanted), keys)

    best = search(wanted, corridor)
    score = _unpacked(best, keys)[0]
    # The bounty would outweigh a low score. And an alignment of one column may collect none.
    hopeful = wanted & (score > min(m, n) + scheme.counts[0].max())
    scout = partial(best_values, queries, targets, _costs(score_only(scheme), scout_keys))
    settled = hopeful & (score == scout(hopeful, corridor._replace(confined=False)))
    return _unpacked(np.where(settled, best, search(wanted & ~settled)), keys)


def _corridor(queries: Sequences, targets: Sequences) -> Corridor:
    """Wide enough for either sequence of any pair to be a part of the other."""
    m, n = _longest(queries), _longest(targets)
    low, high = int(targets.starts[1]) - m, n - int(queries.starts[1])
    room = min(m, n) // _STRAYING
    return Corridor(min(low, 0) - room, max(high, 0) + room, confined=True)


def _longest(sequences: Sequences) -> int:
    return int(sequences.starts[-1] - sequences.starts[-2])


def _steps(queries: Sequences, targets: Sequences, keys: _Keys) -> int:
    """The work with `targets` in the lanes, where each group is as wide as its longest."""
    lanes = REGISTER_BYTES // np.dtype(keys.dtype).itemsize
    widths = np.diff(targets.starts)[lanes - 1 : -1 : lanes].sum() + _longest(targets)
    return int(widths) * (len(queries.codes) + DEPTH * len(queries.starts))


def _choose_keys(scheme: Scheme, m: int, n: int, bounty: int = 0) -> _Keys:
    radices = [m + n + 1, *[min(m, n) + 1] * 3][: len(scheme.counts) - 1]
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
            return _Keys(radices, dtype, step - limit)
    return _Keys(radices, np.complex128, 0)


def _costs(scheme: Scheme, keys: _Keys) -> Costs:
    digits = range(len(scheme.counts))
    if keys.dtype is np.complex128:
        high = [keys.radices[0], 1]
        places = [*high, *(1j * prod(keys.radices[digit:]) for digit in digits[_HIGH_DIGITS:])]
    else:
        places = [prod(keys.radices[digit:]) for digit in digits]
    weights = np.array([sign * place for sign, place in zip(_SIGNS, places, strict=False)])
    a_column = -weights[1] if len(weights) > 1 else 0
    gap_open, extend = (cost * weights[0] + a_column for cost in scheme[1:])
    gains = (weights[:, None, None] * scheme.counts).sum(axis=0) + gap_open + extend
    gains[PADDING] = gains[:, PADDING] = 0
    steps = np.array([extend, gap_open - extend, keys.zero])
    return Costs(gains.astype(keys.dtype), steps.astype(keys.dtype))


def _unpacked(best: NDArray[Any], keys: _Keys) -> list[NDArray[np.int64]]:
    if keys.dtype is np.complex128:
        high = _digits(best.real, keys.radices[:1])
        return [*high, *_digits(best.imag, keys.radices[_HIGH_DIGITS:])]
    return _digits(best, keys.radices)


def _digits(keys: NDArray[Any], radices: list[int]) -> list[NDArray[np.int64]]:
    """Highest first. Signs alternate, from + at the top, so a digit may borrow from the next."""
    rest, digits = keys.astype(np.int64), []
    for radix, sign in reversed(list(zip(radices, _SIGNS[1:], strict=False))):
        digits.append(sign * rest % radix)
        rest = (rest - sign * digits[-1]) // radix
    return [rest, *reversed(digits)]
