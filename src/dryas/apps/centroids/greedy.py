"""The sequential definition of greedy clusters, computed in parallel.

Each sequence in turn joins the nearest earlier centroid that is close to it, or else becomes one.
So whether it is a centroid depends only on the sequences before it. A round takes many of them.
They first search the old centroids, all at once. Those that are still *free* then choose new ones,
which the whole round searches too, until none is free.
"""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dryas.apps.alignment.hits import Hits
from dryas.apps.alignment.rule import Rule
from dryas.apps.alignment.search import Search

Numbers: TypeAlias = NDArray[np.intp]  # of sequences, in ascending order

MEMBER = np.dtype([("centroid", "<i4"), ("distance", "<f4"), ("is_reverse", "?")])

_ROUNDS = 50  # each is a step of progress, and is saved
_SMALLEST_ROUND, _LARGEST_ROUND = 1024, 16_384
_FEW = 256  # free sequences, all of whose pairs cost little
_FREE = -1


def rounds_of(count: int) -> list[int]:
    """Their borders."""
    return [*range(0, count, min(max(count // _ROUNDS, _SMALLEST_ROUND), _LARGEST_ROUND)), count]


class Greedy:
    """`members[i]` has the centroid of sequence i, which for a centroid is i."""

    def __init__(self, sequences: list[bytes], rule: Rule) -> None:
        self._sequences, self._rule = sequences, rule
        self.members = np.full(len(sequences), np.array((_FREE, np.inf, False), MEMBER))
        self.comparisons = self.aligned = 0

    def centroids(self) -> Numbers:
        return np.flatnonzero(self.members["centroid"] == np.arange(len(self.members)))

    def settle(self, start: int, stop: int) -> None:
        """One round. All the sequences before it are settled."""
        own, centroid = np.arange(start, stop), self.members["centroid"]
        known = len(old := self.centroids())
        self._join(own, old)
        is_stuck = False
        while len(free := own[centroid[own] == _FREE]):
            # Among no more free sequences than centroids, a search costs what the first one did.
            window = free[: _FEW if is_stuck else max(_FEW, known)]
            new = self._in_turn(window) if is_stuck else self._leaders(window)
            centroid[new], self.members["distance"][new], known = new, 0, known + len(new)
            self._join(own[centroid[own] != own], new)
            is_stuck = 2 * int((centroid[window] == _FREE).sum()) > len(window)

    def _leaders(self, free: Numbers) -> Numbers:
        """Those that are close to no earlier one, and so are centroids whatever the others are."""
        followers = self._search(free, free, top=1, any_will_do=True)["query"]
        return np.delete(free, followers)

    def _in_turn(self, free: Numbers) -> Numbers:
        """All their centroids, for a chain in which each is close to the last."""
        is_centroid = [True] * len(free)
        for later, earlier in self._search(free, free)[["query", "target"]].tolist():
            is_centroid[later] &= not is_centroid[earlier]
        return free[is_centroid]

    def _join(self, sequences: Numbers, centroids: Numbers) -> None:
        """Of two as near, the earlier wins, though it may be found later."""
        hits = self._search(sequences, centroids, top=1)
        asking, found = sequences[hits["query"]], centroids[hits["target"]]
        before, distance = self.members[asking], hits["distance"]
        is_better = distance < before["distance"]
        is_better |= (distance == before["distance"]) & (found < before["centroid"])
        for name, values in zip(
            MEMBER.names or (), (found, distance, hits["is_reverse"]), strict=True
        ):
            self.members[name][asking[is_better]] = values[is_better]

    def _search(self, queries: Numbers, targets: Numbers, **changes: Any) -> Hits:
        """Each query meets the targets before it."""
        asking, met = ([self._sequences[i] for i in each.tolist()] for each in (queries, targets))
        search = Search(
            asking, met, replace(self._rule, **changes), np.searchsorted(targets, queries)
        )
        found = search.found()
        self.comparisons += search.pairs
        self.aligned += found.aligned
        return found.hits
