"""The measures, each made from the counts of the best alignment."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Table: TypeAlias = NDArray[Any]


class Measure(NamedTuple):
    counts: int  # how many of the kernel's COUNTS it needs
    formula: Callable[..., Table]  # of those by name, and of the `shorter` sequence's length
    dtype: type = np.float32
    nucleotide_only: bool = False
    ignores_overlap: bool = False  # so a few letters alike make a close pair

    @property
    def is_distance(self) -> bool:
        return self.dtype is np.float32


def _score(score: Table, **_: Table) -> Table:
    return score


def _identity(columns: Table, matches: Table, **_: Table) -> Table:
    return 1 - matches / np.maximum(columns, 1)


def _coverage_identity(shorter: Table, matches: Table, **_: Table) -> Table:
    return 1 - matches / np.maximum(shorter, 1)


def _jukes_cantor(matches: Table, mismatches: Table, **_: Table) -> Table:
    sites = matches + mismatches
    return 3 / 4 * _log_of_ratio(3 * sites, 3 * sites - 4 * mismatches)


def _kimura(matches: Table, mismatches: Table, transitions: Table, **_: Table) -> Table:
    sites, transversions = matches + mismatches, mismatches - transitions
    first = _log_of_ratio(sites, sites - 2 * transitions - transversions)
    return first / 2 + _log_of_ratio(sites, sites - 2 * transversions) / 4


def _log_of_ratio(above: Table, below: Table) -> Table:
    """Whole numbers decide where it is undefined, so rounding cannot."""
    logarithm: Table = np.log(above / np.where(below > 0, below, np.nan))
    return logarithm


MEASURES = {
    "identity": Measure(3, _identity, ignores_overlap=True),
    "coverage-identity": Measure(3, _coverage_identity),
    "score": Measure(1, _score, np.int32),
    "jukes-cantor": Measure(4, _jukes_cantor, nucleotide_only=True, ignores_overlap=True),
    "kimura": Measure(5, _kimura, nucleotide_only=True, ignores_overlap=True),
}
