"""How one round makes a shard's new ranks from what flows into its nodes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.columns.large import frozen
from dryas.kernels.graphs import Doubles, settle


class Seeds(NamedTuple):
    numbers: NDArray[np.intp]  # of nodes, ascending
    chances: Doubles  # of a jump to each, which add up to 1

    def chances_of(self, first: int, count: int) -> Doubles:
        """For a run of nodes."""
        own, chances = slice(*self.numbers.searchsorted([first, first + count])), np.zeros(count)
        chances[self.numbers[own] - first] = self.chances[own]
        return chances


class Step(NamedTuple):
    damping: float
    base: float  # the rank that jumps to each node, or else to all the seeds together
    seeds: Seeds | None = None

    def settle(
        self, first: int, inflow: Doubles, portions: Doubles, ranks: Doubles, shares: Doubles
    ) -> Any:
        chances = self.seeds.chances_of(first, len(inflow)) if self.seeds else np.empty(0)
        inflow, portions = frozen(inflow), frozen(portions)
        return settle(inflow, self.damping, self.base, chances, portions, ranks, shares)
