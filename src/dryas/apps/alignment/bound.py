"""What a limit on identity and one on coverage prove about a pair, and the index that uses it.

An error is a mismatch or a column of a gap. At an identity distance of d or less, an alignment has
at most d / (1 − d) errors for each match.
"""

from typing import Any

import numpy as np

from dryas.apps.alignment.rule import Rule
from dryas.kernels import pieces
from dryas.kernels.sequences import Sequences

_ROUNDING = 1e-6  # far more than float32's, in a distance or a share
_WHOLE_SHARE = 0.6  # of an alignment, to lie in whole pieces; with less, too many pairs pass
_RARITY = 16  # a piece is to lie by chance in only one of so many sequences
_SHORTER_SHARE = 0.1  # of the letters, which may lie in sequences shorter than the usual
_LOOSEST = 0.25  # distance


def error_rates(distances: Any) -> Any:
    allowed = np.asarray(distances, np.float64) + _ROUNDING
    return allowed / (1 - allowed)


def covered(rule: Rule, shorter: Any) -> Any:
    """The fewest columns without a gap."""
    return np.ceil((rule.min_coverage or 0) * shorter - _ROUNDING).astype(np.int64)


def needs(rule: Rule, k: int, shorter: Any, distances: Any) -> Any:
    """The pieces that a pair must share to be so close."""
    return pieces.whole_pieces(k, shorter, covered(rule, shorter), error_rates(distances))


def is_bounded(rule: Rule) -> bool:
    """The other measures do not count gaps, any one of which may spoil a piece."""
    limits = rule.max_distance is not None and rule.min_coverage is not None
    return limits and rule.measure_name == "identity"


def piece_length(rule: Rule, query_lengths: Any, target_lengths: Any) -> int | None:
    """What suits the usual pair. None if no index would rule it out."""
    if not is_bounded(rule) or (rule.max_distance or 0) > _LOOSEST:
        return None
    shorter, longer = sorted(map(_usual, (query_lengths, target_lengths)))
    letters = 20 if rule.scheme.counts.shape[1] > 18 else 4  # more codes than DNA has
    indexed, spanned = target_lengths.sum(), covered(rule, shorter)
    for k in range(pieces.LONGEST_PIECE, 1, -1):
        whole = needs(rule, k, shorter, rule.max_distance)
        is_shortest = letters ** (k - 1) < _RARITY * longer
        # In a large index, short pieces would be met by chance more often than for cause.
        is_crowded = letters ** (k - 1) < _RARITY * indexed / k
        if is_shortest or k * whole >= _WHOLE_SHARE * spanned / (1 + is_crowded):
            return k if whole > 0 else None
    return None


def _usual(lengths: Any) -> int:
    """By letters, as is the cost of the sequences that are too short for the index."""
    ascending = np.sort(lengths)
    return int(ascending[np.searchsorted(ascending.cumsum(), _SHORTER_SHARE * ascending.sum())])


def index_of(rule: Rule, k: int, targets: Sequences) -> pieces.Index:
    return pieces.index_of(targets, k, needs(rule, k, targets.lengths, rule.max_distance))
