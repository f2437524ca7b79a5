"""Finds the hits of a few queries, inside a task.

A pair meets three tests, each dearer than the last: the pieces that it shares, its fewest errors,
and its alignment. The first two only drop pairs that the last would. Where they would cost more
than they save, every pair is aligned, and so is each pair with a sequence too short for the index.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.apps.alignment import bound
from dryas.apps.alignment.details import cigar_of
from dryas.apps.alignment.hits import NO_HITS, Found, Hits, kept_hits, only_top, places_in_runs
from dryas.apps.alignment.rule import Rule
from dryas.apps.alignment.strips import Place, strips_of
from dryas.kernels import pieces
from dryas.kernels.edits import may_be_close
from dryas.kernels.pairs import PairAligner
from dryas.kernels.pieces import HIGHEST_DIAGONAL, LOWEST_DIAGONAL, QUERY, SHARED, TARGET
from dryas.kernels.sequences import Sequences

_CELLS_A_STEP = 25  # that the kernel for all pairs fills, while one for single pairs takes a step
_FREE_STEPS = 1_000_000  # which take as long as that kernel needs to start
_WAVE_GROWTH = 4


class Block(NamedTuple):
    place: Place
    first_query: int
    queries: list[bytes]
    first_target: int
    bounds: NDArray[np.int64]  # each query meets the targets from the first up to its own bound


class _NotWorthwhileError(Exception):
    pass


def find(
    rule: Rule, targets: Sequences, index: pieces.Index | None, blocks: Iterator[Block]
) -> Iterator[tuple[Place, Found]]:
    for block in blocks:
        finder = _Finder(rule, targets, block)
        hits = (
            finder.among_all(block.bounds > block.first_target)
            if index is None
            else finder.by(index)
        )
        cigars = finder.trace(hits) if rule.details else []
        hits["query"] += block.first_query
        yield block.place, Found(hits, finder.aligned, cigars)


class _Finder:
    """Row `strands × i` of its queries is query i, and the next is its other strand, if any."""

    def __init__(self, rule: Rule, targets: Sequences, block: Block) -> None:
        self._rule, self._targets, self._block = rule, targets, block
        both = (strand for own in block.queries for strand in (own, rule.turned(own)))
        self._queries = Sequences.of(block.queries if rule.complement is None else list(both))
        self._lengths = self._queries.lengths
        self._steps_left = 0.0
        self.aligned = 0

    def by(self, index: pieces.Index) -> Hits:
        rule, strands, first = self._rule, self._rule.strands, 0
        bounds = np.repeat(self._block.bounds, strands)
        needs = bound.needs(rule, index.k, self._lengths, rule.max_distance)
        cells = self._lengths * self._targets.starts[bounds].astype(float)
        is_short, is_short_target = needs[::strands] <= 0, index.needs <= 0
        parts = [self.among_all(is_short), self.among_all(~is_short, is_short_target)]
        while first < len(bounds):
            found, after = pieces.candidates(index, self._queries, needs, bounds, strands, first)
            self._steps_left = _FREE_STEPS + cells[first:after].sum() / _CELLS_A_STEP
            aligned = self.aligned
            try:
                parts.append(self._in_waves(found, index))
            except _NotWorthwhileError:
                self.aligned, rows = aligned, np.arange(0, len(bounds), strands)
                is_own = (first <= rows) & (rows < after) & ~is_short
                parts.append(self.among_all(is_own, ~is_short_target))
            first = after
        return only_top(parts, rule)

    def among_all(self, is_asking: Any, is_met: Any = None) -> Hits:
        """Aligns each of these queries with each of those targets, or with all."""
        rule, block, parts = self._rule, self._block, []
        own = np.flatnonzero(is_asking)
        others = np.arange(block.first_target, block.bounds[own].max(initial=0))
        if not len(others := others if is_met is None else others[is_met[others]]):
            return NO_HITS
        strips = list(strips_of(self._queries, own * rule.strands, rule.scheme))
        for targets, columns in strips_of(self._targets, others, rule.scheme):
            for numbers, rows in strips:
                counts, is_reverse = rule.all_counts(rows, columns)
                shorter = np.minimum.outer(rows.lengths, columns.lengths)
                asking = numbers[:, None] // rule.strands
                hits = kept_hits(rule, asking, targets, is_reverse, counts, shorter)
                parts.append(only_top([hits[hits["target"] < block.bounds[hits["query"]]]], rule))
        self.aligned += int(np.searchsorted(others, block.bounds[own]).sum())
        return only_top(parts, rule)

    def trace(self, hits: Hits) -> list[str]:
        """Fills in their starts, and gives their CIGARs."""
        rows = hits["query"] * self._rule.strands + hits["is_reverse"]
        aligner, cigars = self._aligner(rows, hits["target"]), []
        for hit, row in zip(hits, rows, strict=True):
            a, b = self._queries.at(row), self._targets.at(hit["target"])
            hit["query_start"], hit["target_start"], steps = aligner.path(a, b, int(hit["score"]))
            cigars.append(cigar_of(steps))
        return cigars

    def _in_waves(self, candidates: Any, index: pieces.Index) -> Hits:
        """The likeliest go first. Once a query has its top, no hit beyond the last is wanted."""
        rule, hits, size = self._rule, NO_HITS, self._rule.top or len(candidates)
        order = np.lexsort([-candidates[:, SHARED], candidates[:, QUERY] // rule.strands])
        candidates = candidates[order]
        limits = np.full(len(self._block.queries), np.float32(rule.max_distance))
        while len(candidates):
            queries = candidates[:, QUERY] // rule.strands
            is_next = places_in_runs(queries) < size
            pairs = self._with_few_errors(candidates[is_next], limits[queries[is_next]])
            hits = only_top([hits, self._aligned(pairs)], rule)
            last = hits[places_in_runs(hits["query"]) + 1 == rule.top]
            limits[last["query"]] = -1 if rule.any_will_do else last["distance"]
            candidates, own = candidates[~is_next], limits[queries[~is_next]]
            shorter = np.minimum(*self._lengths_of(candidates[:, QUERY], candidates[:, TARGET]))
            has_enough = candidates[:, SHARED] >= bound.needs(rule, index.k, shorter, own)
            candidates, size = candidates[has_enough & (own >= 0)], size * _WAVE_GROWTH
        return hits

    def _with_few_errors(self, candidates: Any, limits: Any) -> Any:
        pairs = np.ascontiguousarray(candidates[:, [QUERY, TARGET]])
        m, n = self._lengths_of(*pairs.T)
        shorter = np.minimum(m, n)
        covered, rates = bound.covered(self._rule, shorter), bound.error_rates(limits)
        errors = (rates * shorter).astype(np.int64)
        # The alignment passes through a shared piece, and strays by a diagonal for each error.
        low = np.maximum(candidates[:, LOWEST_DIAGONAL] - errors, covered - m)
        high = np.minimum(candidates[:, HIGHEST_DIAGONAL] + errors, n - covered)
        self._spend(shorter * ((high - low).clip(0) // 64 + 3))
        diagonals = np.column_stack([low, high])
        passes = may_be_close(*self._queries, *self._targets, pairs, diagonals, covered, rates)
        self._spend(((errors + 2) * np.maximum(m, n) * self._rule.strands)[passes])
        return pairs[passes]

    def _aligned(self, pairs: NDArray[np.int64]) -> Hits:
        rule, (rows, targets) = self._rule, pairs.T
        aligner = self._aligner(rows, targets)
        counts = aligner.counts(self._queries, self._targets, pairs, np.zeros(len(pairs), np.int64))
        self.aligned += len(pairs)
        queries, strands = np.divmod(rows, rule.strands)
        shorter = np.minimum(*self._lengths_of(rows, targets))
        hits = kept_hits(rule, queries, targets, strands, counts, shorter)
        if rule.complement is None:
            return hits
        # Where the other strand is the pair's own, it is a candidate itself, or else not close.
        is_forward = ~hits["is_reverse"]
        rivals = np.column_stack([2 * hits["query"] + is_forward, hits["target"]]).astype(np.int64)
        to_win = hits["score"].astype(np.int64) + is_forward
        scores = aligner.counts(self._queries, self._targets, rivals, to_win)[0]
        return np.compress(scores < to_win, hits)

    def _lengths_of(self, rows: Any, targets: Any) -> tuple[Any, Any]:
        return self._lengths[rows], self._targets.lengths_at(targets)

    def _aligner(self, rows: Any, targets: Any) -> PairAligner:
        m, n = (int(each.max(initial=0)) for each in self._lengths_of(rows, targets))
        return PairAligner(self._rule.scheme, m, n)

    def _spend(self, steps: Any) -> None:
        self._steps_left -= steps.sum(dtype=float)
        if self._steps_left < 0:
            raise _NotWorthwhileError
