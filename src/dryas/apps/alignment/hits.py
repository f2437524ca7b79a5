"""Pairs that were kept, among distinct sequences."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dryas.apps.alignment.measures import Table
from dryas.apps.alignment.rule import Rule

Hits: TypeAlias = NDArray[Any]

HIT = np.dtype(
    [
        *((name, "<i4") for name in ("query", "target", "score")),
        ("distance", "<f4"),  # or the score again, if that is the measure
        ("is_reverse", "?"),
        ("rests_on_little", "?"),
        *((name, "<i4") for name in ("query_start", "target_start")),  # only with details
    ]
)
NO_HITS = np.zeros(0, HIT)

_HEAD = struct.Struct("<2Q")


class Found(NamedTuple):
    """A block of a search."""

    hits: Hits
    aligned: int  # how many pairs that took
    cigars: list[str]  # only with details

    def to_bytes(self) -> bytes:
        cigars = "".join(f"{each}\n" for each in self.cigars).encode()
        return _HEAD.pack(len(self.hits), self.aligned) + self.hits.tobytes() + cigars

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        count, aligned = _HEAD.unpack_from(data)
        hits = np.frombuffer(data, HIT, count, _HEAD.size)
        return cls(hits, aligned, data[_HEAD.size + hits.nbytes :].decode().splitlines())

    @classmethod
    def joined(cls, blocks: Iterable[Self], rule: Rule) -> Self:
        """In the order of `ranked`."""
        parts = list(blocks)
        hits = np.concatenate([NO_HITS, *(each.hits for each in parts)])
        cigars = [cigar for each in parts for cigar in each.cigars]
        order = ranked(hits["query"], hits["target"], hits, rule)
        kept = [cigars[each] for each in order.tolist()] if cigars else []
        return cls(hits[order], sum(each.aligned for each in parts), kept)


def kept_hits(
    rule: Rule, queries: Any, targets: Any, is_reverse: Any, counts: Sequence[Table], shorter: Table
) -> Hits:
    """Of pairs in a list or in a table, which the numbers of queries and targets spread over."""
    values = rule.values(counts, shorter)
    kept = rule.keeps(values, counts, shorter)
    hits = np.zeros(np.count_nonzero(kept), HIT)
    columns = queries, targets, counts[0], values, is_reverse, rule.rests_on_little(counts, shorter)
    for name, column in zip(HIT.names or (), columns, strict=False):
        hits[name] = np.broadcast_to(column, kept.shape)[kept]
    return hits


def ranked(rows: Table, columns: Table, hits: Hits, rule: Rule) -> NDArray[np.intp]:
    """The order of pairs by row and column; or each row's top, nearest first."""
    if rule.top is None:
        return np.lexsort([columns, rows])
    order = np.lexsort(
        [columns, hits["distance"] if rule.measure.is_distance else -hits["score"], rows]
    )
    return order[places_in_runs(rows[order]) < rule.top]


def only_top(parts: Sequence[Hits], rule: Rule) -> Hits:
    hits = np.concatenate([NO_HITS, *parts])
    return hits if rule.top is None else hits[ranked(hits["query"], hits["target"], hits, rule)]


def places_in_runs(ascending: Table) -> NDArray[np.intp]:
    """For each value, how many equal ones stand before it."""
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending)
