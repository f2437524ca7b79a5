"""An index that finds every pair of sequences that could be close, by the pigeonhole principle.

Each target is cut into pieces of k letters. An error, which is a mismatch or a column of a gap,
spoils at most one piece. So a long alignment with few errors leaves some number of them whole, and
those lie in the query too, none over another. A target with fewer there cannot be close.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.sequences import SPARE_CODES, Sequences
from dryas.kernels.unaligned import word_at

LONGEST_PIECE = SPARE_CODES
# The columns of a candidate. A diagonal is a place in the target less one in the query.
QUERY, TARGET, SHARED, LOWEST_DIAGONAL, HIGHEST_DIAGONAL = range(5)

_FAR = 1 << 30
_MOST_CANDIDATES = 1 << 20  # at a time, unless one query has more


def whole_pieces(k: int, shorter: Any, covered: Any, error_rate: Any) -> Any:
    """How many pieces an alignment must leave whole.

    It spans at least `covered` letters of the target, and has at most `error_rate` errors for each
    match. With k × error_rate ≤ 1, k more letters bring a piece and at most one more error. So the
    worst is the longest span that has no more pieces than the shortest.
    """
    spanned = (covered - k + 1) // k
    errors = np.floor(error_rate * np.minimum((spanned + 2) * k - 2, shorter))
    return np.where(k * error_rate <= 1, spanned - errors, 0).astype(np.int64)


class Index(NamedTuple):
    """Bucket h has `entries[buckets[h] : buckets[h + 1]]`, in the targets' order."""

    k: int
    buckets: NDArray[np.int64]
    entries: NDArray[np.int32]  # (pieces, 3): the rest of its hash, its target, its place there
    lengths: NDArray[np.int64]
    needs: NDArray[np.int64]  # of each target: the pieces to share if it is the shorter of a pair
    needless: NDArray[np.intp]  # the targets that need none


def index_of(targets: Sequences, k: int, needs: NDArray[np.int64]) -> Index:
    count = int((targets.lengths // k).sum())
    buckets = np.zeros(2 ** count.bit_length() + 2, np.int64)
    entries = np.empty((count, 3), np.int32)
    _fill(*targets, k, buckets, entries)
    return Index(k, buckets[:-1], entries, targets.lengths, needs, np.flatnonzero(needs <= 0))


def candidates(
    index: Index,
    queries: Sequences,
    needs: NDArray[np.int64],
    bounds: NDArray[np.int64],
    strands: int,
    first: int,
) -> tuple[NDArray[np.int32], int]:
    """Those of some queries from `first` on, and the number of the next query.

    A query is compared with the targets before its bound. Each run of `strands` stays together.
    """
    found = np.empty((_MOST_CANDIDATES + strands * len(index.lengths), 5), np.int32)
    tallies = np.zeros((len(index.lengths), 4), np.int32)
    count, after = _find(*index, *queries, needs, bounds, strands, first, tallies, found)
    return found[:count], after


@subroutine
def _hash(codes: Any, place: int, k: int) -> Any:
    """Of k codes. The two halves of the result choose a bucket, and tell its entries apart."""
    low = word_at(codes, place) << 8 * max(8 - k, 0)
    high = word_at(codes, place + 8) << 8 * (16 - k) if k > 8 else 0
    mixed = np.uint64(low) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(high)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return mixed >> np.uint64(32), np.int32(mixed >> np.uint64(8))


@subroutine
def _bucket(hashed: Any, count: int) -> Any:
    return np.int64(hashed * np.uint64(count) >> np.uint64(32))


@kernel
def _fill(codes: Any, starts: Any, k: int, buckets: Any, entries: Any) -> None:
    """A counting sort."""
    count = len(buckets) - 2
    for target in range(len(starts) - 1):
        for place in range(starts[target], starts[target + 1] - k + 1, k):
            buckets[_bucket(_hash(codes, place, k)[0], count) + 2] += 1
    for bucket in range(count):
        buckets[bucket + 2] += buckets[bucket + 1]
    for target in range(len(starts) - 1):
        for place in range(starts[target], starts[target + 1] - k + 1, k):
            hashed, mark = _hash(codes, place, k)
            free = _bucket(hashed, count) + 1  # which ends as the start of the next bucket
            entry, buckets[free] = buckets[free], buckets[free] + 1
            entries[entry, 0], entries[entry, 1] = mark, target
            entries[entry, 2] = place - starts[target]


@kernel
def _find(
    k: int,
    buckets: Any,
    entries: Any,
    lengths: Any,
    target_needs: Any,
    needless: Any,
    codes: Any,
    starts: Any,
    needs: Any,
    bounds: Any,
    strands: int,
    first: int,
    tallies: Any,
    found: Any,
) -> tuple[int, int]:
    met, count = np.empty(len(lengths), np.int32), 0
    for query in range(first, len(needs)):
        if count >= _MOST_CANDIDATES and query % strands == 0:
            return count, query
        length, bound, meetings = starts[query + 1] - starts[query], bounds[query], 0
        for number in range(bound if needs[query] <= 0 else np.searchsorted(needless, bound)):
            met[meetings] = target = number if needs[query] <= 0 else needless[number]
            tallies[target, 0], tallies[target, 1] = _FAR, 0  # enough, on any diagonal
            tallies[target, 2], tallies[target, 3] = -_FAR, _FAR
            meetings += 1
        own = codes[starts[query] :]
        meetings = _tally(k, buckets, entries, own, length, bound, tallies, met, meetings)
        for target in met[:meetings]:
            shared, tallies[target, 0] = tallies[target, 0], 0
            if shared >= (needs[query] if length <= lengths[target] else target_needs[target]):
                found[count, QUERY], found[count, TARGET] = query, target
                found[count, SHARED] = shared
                found[count, LOWEST_DIAGONAL] = tallies[target, 2]
                found[count, HIGHEST_DIAGONAL] = tallies[target, 3]
                count += 1
    return count, len(needs)


@subroutine
def _tally(
    k: int,
    buckets: Any,
    entries: Any,
    codes: Any,
    length: int,
    bound: int,
    tallies: Any,
    met: Any,
    meetings: int,
) -> int:
    """A target's tally: its pieces in the query, where the last one ends, and their diagonals.

    Taking each piece that clears the last gives the most that can lie apart.
    """
    for place in range(length - k + 1):
        hashed, mark = _hash(codes, place, k)
        bucket = np.uint64(_bucket(hashed, len(buckets) - 1))
        for entry in range(np.uint64(buckets[bucket]), np.uint64(buckets[bucket + np.uint64(1)])):
            if entries[entry, 1] >= bound:
                break
            if entries[entry, 0] != mark:
                continue
            target, diagonal = np.uint64(entries[entry, 1]), entries[entry, 2] - place
            if not tallies[target, 0]:
                met[np.uint64(meetings)], meetings = target, meetings + 1
                tallies[target, 1] = 0
                tallies[target, 2] = tallies[target, 3] = diagonal
            is_clear = place >= tallies[target, 1]
            tallies[target, 0] += is_clear
            tallies[target, 1] = place + k if is_clear else tallies[target, 1]
            tallies[target, 2] = min(tallies[target, 2], diagonal)
            tallies[target, 3] = max(tallies[target, 3], diagonal)
    return meetings
