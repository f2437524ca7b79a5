"""What a pair's value is, and which pairs are kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.apps.alignment.measures import MEASURES, Measure, Table
from dryas.kernels.alignment import best_counts
from dryas.kernels.keys import COUNTS, Scheme
from dryas.kernels.sequences import Sequences

SHORT_OVERLAP = 0.5  # of the shorter sequence


@dataclass(frozen=True)
class Rule:
    """With both strands, a pair's alignment is on the one that scores more, or else forward."""

    scheme: Scheme
    measure_name: str
    max_distance: float | None = None
    min_coverage: float | None = None
    complement: bytes | None = None  # of each code, if both strands are searched
    top: int | None = None  # keep only each query's nearest; of equals, the first targets
    details: bool = False
    any_will_do: bool = False  # the top need not be the nearest

    @property
    def measure(self) -> Measure:
        return MEASURES[self.measure_name]

    @property
    def strands(self) -> int:
        return 1 if self.complement is None else 2

    @property
    def settings(self) -> list[Any]:
        """For a fingerprint. Options that are not in use leave it as 0.1.0 had it."""
        added = [self.min_coverage, self.complement, self.top, self.details or None]
        limit = None if self.max_distance is None else float(self.max_distance)
        own = [self.scheme.counts.tolist(), *self.scheme[1:], self.measure_name, limit]
        return own + added * any(each is not None for each in added)

    def turned(self, encoded: bytes) -> bytes:
        return encoded[::-1].translate(self.complement)

    def all_counts(self, rows: Sequences, columns: Sequences | None) -> tuple[list[Table], Table]:
        """As `best_counts` gives them, and whether each is of the reverse strand."""
        counts = best_counts(rows, columns, self.scheme)
        if self.complement is None:
            return counts, np.zeros(counts[0].shape, bool)
        turned = Sequences.of([self.turned(rows.at(i).tobytes()) for i in range(len(counts[0]))])
        others = best_counts(turned, columns or rows, self.scheme)
        is_reverse = others[0] > counts[0]
        return list(np.where(is_reverse, others, counts)), is_reverse

    def values(self, counts: Sequence[Table], shorter: Table) -> Table:
        named = dict(zip(COUNTS, counts, strict=False))
        return self.measure.formula(shorter=shorter, **named).astype(self.measure.dtype)

    def keeps(self, values: Table, counts: Sequence[Table], shorter: Table) -> NDArray[np.bool_]:
        kept = np.ones(values.shape, bool)
        if self.top is not None:  # a hit has an alignment, and a place in the order
            kept &= (counts[0] > 0) & ~np.isnan(values)
        if self.max_distance is not None:
            kept &= values <= np.float32(self.max_distance)
        if self.min_coverage is not None:
            kept &= (counts[2] + counts[3]) / np.maximum(shorter, 1) >= self.min_coverage
        return kept

    def rests_on_little(self, counts: Sequence[Table], shorter: Table) -> NDArray[np.bool_]:
        """Whether the value is of a short overlap, which neither it nor the user allowed for."""
        if self.min_coverage is not None or not self.measure.ignores_overlap:
            return np.zeros(shorter.shape, bool)
        return (counts[1] > 0) & (counts[1] < SHORT_OVERLAP * shorter)
