"""An index that finds every pair of sequences that could be close, by the pigeonhole principle.

Each target is cut into pieces of k letters. An error, which is a mismatch or a column of a gap,
spoils at most one piece. So a long alignment with few errors leaves some number of them whole, and
those lie in the query too. A target with fewer there cannot be close.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.sequences import SPARE_CODES, Sequences
from dryas.kernels.simd import prefetch
from dryas.kernels.unaligned import word_at

LONGEST_PIECE = SPARE_CODES
# The columns of a candidate. A diagonal is a place in the target less one in the query.
QUERY, TARGET, SHARED, LOWEST_DIAGONAL, HIGHEST_DIAGONAL = range(5)

_HALF = np.uint64(32)
_TALLY_BITS = 40  # enough for the product of two lengths
_MOST_CANDIDATES = 1 << 18  # at a time, unless one query has more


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
    """Bucket h has the entries from `buckets[h]` to `buckets[h + 1]`."""

    k: int
    buckets: NDArray[np.int64]
    entries: NDArray[np.uint64]  # of each piece: its hash in the high half, its target in the low
    targets: Sequences
    needs: NDArray[np.int64]  # of each target: the pieces to share if it is the shorter of a pair
    least_need: int  # of those above 0


def index_of(targets: Sequences, k: int, needs: NDArray[np.int64]) -> Index:
    count = int((targets.lengths // k).sum())
    buckets, entries = np.zeros(count + 2, np.int64), np.empty(count, np.uint64)
    _list_pieces(*targets, k, entries)
    entries.sort()
    _count_buckets(entries, buckets[1:])
    least_need = int(needs.min(where=needs > 0, initial=count + 1))
    return Index(k, buckets.cumsum(out=buckets), entries, targets, needs, least_need)


def candidates(
    index: Index,
    queries: Sequences,
    needs: NDArray[np.int64],
    bounds: NDArray[np.int64],
    strands: int,
    first: int,
) -> tuple[NDArray[np.int64], int]:
    """Those of some queries from `first` on, and the number of the next query.

    A query is compared with the targets before its bound. Each run of `strands` stays together.
    A sequence that needs no piece is too short for the index, and is left out.
    """
    found = np.empty((_MOST_CANDIDATES + strands * len(index.needs), 5), np.int64)
    parts = (*index[:3], *index.targets, *index[4:])  # Numba is slow to take a named tuple
    count, after = _find(*parts, *queries, needs, bounds, strands, first, found)
    return found[:count], after


@subroutine
def _hash(codes: Any, place: int, k: int) -> Any:
    """Of k codes, in 32 bits. A collision can only let a pair pass."""
    low = word_at(codes, place) << 8 * max(8 - k, 0)
    high = word_at(codes, place + 8) << 8 * (16 - k) if k > 8 else 0
    mixed = np.uint64(low) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(high)
    return (mixed ^ mixed >> _HALF) * np.uint64(0xD6E8FEB86659FD93) >> _HALF


@subroutine
def _bucket(hashed: Any, count: int) -> Any:
    return hashed * np.uint64(count) >> _HALF


@kernel
def _list_pieces(codes: Any, starts: Any, k: int, entries: Any) -> None:
    count = 0
    for target in range(len(starts) - 1):
        for place in range(starts[target], starts[target + 1] - k + 1, k):
            entries[count] = _hash(codes, place, k) << _HALF | np.uint64(target)
            count += 1


@kernel
def _count_buckets(entries: Any, sizes: Any) -> None:
    for entry in entries:
        sizes[_bucket(entry >> _HALF, len(sizes))] += 1


@kernel
def _find(
    k: int,
    buckets: Any,
    entries: Any,
    target_codes: Any,
    target_starts: Any,
    target_needs: Any,
    least_need: int,
    codes: Any,
    starts: Any,
    needs: Any,
    bounds: Any,
    strands: int,
    first: int,
    found: Any,
) -> tuple[int, int]:
    """The index tallies each target's pieces roughly, and those with enough get a closer look."""
    tallies, met = np.zeros(len(target_needs), np.int64), np.empty(len(target_needs), np.int64)
    count = 0
    for query in range(first, len(needs)):
        if count >= _MOST_CANDIDATES and query % strands == 0:
            return count, query
        if needs[query] <= 0:
            continue
        length = starts[query + 1] - starts[query]
        hashes = np.empty(max(length - k + 1, 0), np.uint64)
        for place in range(len(hashes)):
            hashes[place] = _hash(codes, starts[query] + place, k)
            prefetch(buckets, _bucket(hashes[place], len(buckets) - 1))
        zero = query << _TALLY_BITS  # so that the tallies need no clearing
        enough = zero + min(needs[query], least_need)
        meetings = _tally(buckets, entries, hashes, bounds[query], tallies, zero, enough, met)
        places = np.empty((0, 2), np.int32)
        for target in met[:meetings]:
            start, stop = target_starts[target], target_starts[target + 1]
            need = needs[query] if length <= stop - start else target_needs[target]
            if target_needs[target] > 0 and tallies[target] - zero >= need:
                places = places if len(places) else _places_of(hashes)
                shared, low, high = _shared(target_codes, start, stop, k, hashes, places)
                found[count] = query, target, shared, low, high
                count += shared >= need
    return count, len(needs)


@subroutine
def _tally(
    buckets: Any,
    entries: Any,
    hashes: Any,
    bound: int,
    tallies: Any,
    zero: int,
    enough: int,
    met: Any,
) -> int:
    """Lists the targets that reach `enough` in `met`, and returns their number."""
    meetings = 0
    for hashed in hashes:  # a large index is mostly not in the cache
        prefetch(entries, buckets[_bucket(hashed, len(buckets) - 1)])
    for hashed in hashes:
        bucket, high = _bucket(hashed, len(buckets) - 1), hashed << _HALF
        for entry in range(np.uint64(buckets[bucket]), np.uint64(buckets[bucket + np.uint64(1)])):
            target = entries[entry] ^ high  # past any bound, if the hashes differ
            if target < np.uint64(bound):
                tallies[target] = tally = max(tallies[target], zero) + 1
                if tally == enough:
                    met[meetings], meetings = target, meetings + 1
    return meetings


@subroutine
def _places_of(hashes: Any) -> Any:
    """A hash table of where each first and last occurs."""
    places = np.full((4 * len(hashes) + 1, 2), -1, np.int32)
    for place, hashed in enumerate(hashes):
        slot = _slot(hashed, hashes, places)
        places[slot, 0], places[slot, 1] = place if places[slot, 0] < 0 else places[slot, 0], place
    return places


@subroutine
def _slot(hashed: Any, hashes: Any, places: Any) -> Any:
    slot = int(np.int64(_bucket(hashed, len(places))))
    while places[slot, 0] >= 0 and hashes[places[slot, 0]] != hashed:
        slot = slot + 1 if slot + 1 < len(places) else 0
    return slot


@subroutine
def _shared(codes: Any, start: int, stop: int, k: int, hashes: Any, places: Any) -> Any:
    """How many of a target's pieces the query has, and their lowest and highest diagonals."""
    shared, low, high = 0, stop - start, -len(hashes)
    for place in range(0, stop - start - k + 1, k):
        slot = _slot(_hash(codes, start + place, k), hashes, places)
        if places[slot, 0] >= 0:
            low, high = min(low, place - places[slot, 1]), max(high, place - places[slot, 0])
            shared += 1
    return shared, low, high
