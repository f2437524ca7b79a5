"""`align`'s list of pairs: a search among distinct sequences, spread over their copies."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from dryas.apps.alignment.details import DETAILS, details_of
from dryas.apps.alignment.hits import Found, ranked
from dryas.apps.alignment.journal import Journal
from dryas.apps.alignment.outputs import NO_HIT, Values, store_pairs
from dryas.apps.alignment.rule import Rule
from dryas.apps.alignment.search import Search
from dryas.apps.alignment.strips import Side
from dryas.columns.kinds import offsets_of
from dryas.errors import warn
from dryas.system.atomic import check_space

_PAIRS_AT_A_TIME = 1 << 20
_LONG_JOB = 3e10  # cells, which take a few seconds


class Listing:
    """Within one set, a sequence is not its own hit, and without a top a pair is listed once."""

    def __init__(self, encoded: list[list[bytes]], rule: Rule) -> None:
        self._rule, self._is_one_set = rule, len(encoded) == 1
        self._queries = self._targets = Side(encoded[0])
        self._is_triangle = self._is_one_set and rule.top is None
        bounds = None
        if self._is_triangle:  # a query meets the targets that have a copy after it
            last = {sequence: position for position, sequence in enumerate(encoded[0])}
            self._targets = Side(encoded[0], key=lambda sequence: -last[sequence])
            ended = np.searchsorted(sorted(last.values()), self._queries.firsts, "right")
            bounds = len(last) - ended
        elif not self._is_one_set:
            self._targets = Side(encoded[1])
        # One more hit makes up for the query itself.
        self._wider = replace(rule, top=rule.top and rule.top + self._is_one_set)
        self._search = Search(self._queries.distinct, self._targets.distinct, self._wider, bounds)
        self.sides = [self._queries, self._targets]
        self.settings = [*self._wider.settings, "list", bounds is not None and bounds.tolist()]

    def cut(self) -> list[list[int]]:
        return self._search.cut()

    def compute(self, journal: Journal, folder: Path | None, kind: str | None) -> None:
        if not self._search.has_index and self._search.cells > _LONG_JOB:
            asked = self._rule.measure_name, self._rule.max_distance, self._rule.min_coverage
            warn(f"every pair will be aligned, since {why_no_index(*asked)}")
        for place, found in self._search.compute(journal.borders, done=journal.spans):
            journal.add(place, found.to_bytes())

    def assemble(self, journal: Journal, file: IO[bytes], folder: Path | None) -> Values:
        blocks = (Found.from_bytes(journal.read(place)) for place in journal.spans)
        found = Found.joined(blocks, self._wider)
        hits, dtype = found.hits, _dtype(self._rule)
        columns = {name: hits[name] for name in ("score", "distance")}
        columns["strand"] = np.where(hits["is_reverse"], "-", "+")
        if self._rule.details:
            details = details_of(hits, found.cigars, self._queries.lengths)
            columns |= {name: details[name] for name in DETAILS.names or ()}
        cigars: list[str] = []
        undefined, short_overlap = 0, None

        def records() -> Iterator[tuple[int, NDArray[Any]]]:
            nonlocal undefined, short_overlap
            for a, b, numbers in self._spread(hits, dtype.itemsize, folder):
                pairs, is_hit = np.zeros(len(a), dtype), b != NO_HIT
                pairs["a"], pairs["b"], own = a, b, numbers[is_hit]
                if self._rule.measure.is_distance:
                    pairs["distance"] = np.nan
                for name in (dtype.names or ())[2:]:
                    pairs[name][is_hit] = columns[name][own]
                if self._rule.details:
                    cigars.extend("" if n == NO_HIT else found.cigars[n] for n in numbers.tolist())
                if not short_overlap and (is_short := hits["rests_on_little"][own]).any():
                    short_overlap = pairs[["a", "b"]][is_hit][is_short.argmax()].item()
                undefined += int(np.count_nonzero(np.isnan(hits["distance"][own])))
                yield int(a[0]) if len(a) else -1, pairs

        values = store_pairs(file, records(), dtype, folder)
        return Values(values, undefined, short_overlap, self._search.pairs, found.aligned, cigars)

    def _spread(self, hits: Any, itemsize: int, folder: Path | None) -> Iterator[tuple[Any, ...]]:
        """Runs of the final list: the positions a and b, and the number of each pair's hit."""
        slots, targets, top = self._queries.slots, self._targets, self._wider.top
        copies = np.argsort(targets.slots, kind="stable")
        first_copies = np.searchsorted(targets.slots[copies], np.arange(len(targets.distinct) + 1))
        widths = np.diff(first_copies).clip(0, top)
        first_hits = np.searchsorted(hits["query"], np.arange(len(self._queries.distinct) + 1))
        sizes = np.diff(offsets_of(widths[hits["target"]])[first_hits])[slots]
        listed = sizes.clip(0, self._rule.top).sum() // (1 + self._is_triangle)
        check_space(folder, 2 * itemsize * int(listed), "keep fewer pairs, as with --top")
        runs = np.unique(sizes.cumsum() // _PAIRS_AT_A_TIME, return_index=True)[1]
        for start, stop in pairwise([*runs.tolist(), len(slots)]):
            own = slots[start:stop]
            a, numbers = _ranges(first_hits[own], np.diff(first_hits)[own])
            met = hits["target"][numbers]
            origins, places = _ranges(first_copies[met], widths[met])
            a, b, numbers = start + a[origins], copies[places], numbers[origins]
            if self._is_one_set:
                is_wanted = b > a if self._is_triangle else b != a
                a, b, numbers = a[is_wanted], b[is_wanted], numbers[is_wanted]
            rows = np.array([a, b, numbers])[:, ranked(a, b, hits[numbers], self._rule)]
            if top is not None:
                lone = np.setdiff1d(np.arange(start, stop), a)
                empty = [lone, *np.full((2, len(lone)), NO_HIT)]
                rows = np.insert(rows, np.searchsorted(rows[0], lone), empty, axis=1)
            yield tuple(rows)


def why_no_index(measure: str, max_distance: float | None, min_coverage: float | None) -> str:
    if max_distance is None or min_coverage is None:
        return "the index needs both --max-distance and --min-coverage"
    if measure != "identity":
        return "the index needs the measure identity"
    return "an index rules out too few of these sequences at these limits"


def _dtype(rule: Rule) -> np.dtype[Any]:
    fields = [("a", "<i4"), ("b", "<i4")]
    fields += [("distance", "<f4")] * rule.measure.is_distance
    fields += [("strand", "<U1")] * (rule.complement is not None)
    fields += [("score", "<i4")] * (rule.details or not rule.measure.is_distance)
    return np.dtype(fields + DETAILS.descr * rule.details)


def _ranges(starts: Any, sizes: Any) -> tuple[Any, Any]:
    """The ranges end to end: for each number, which range it is of, and the number itself."""
    origins = np.repeat(np.arange(len(sizes)), sizes)
    return origins, np.arange(len(origins)) + (starts - (sizes.cumsum() - sizes))[origins]
