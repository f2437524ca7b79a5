"""One round's pass over a batch of points, with the bounds that its last round left."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from dryas.kernels.bounds import Bounds, bounded_totals, bounds_pay
from dryas.kernels.nearest import Codebook, Doubles, Floats
from dryas.kernels.totals import cluster_totals


class Kept(NamedTuple):
    bounds: Bounds
    weights: Doubles | None
    fit: tuple[int, bytes]  # k, and the origin


Memory: TypeAlias = Callable[[], dict[int, Kept]]  # a process's own, by the id of a batch


@dataclass(frozen=True)
class Sweep:
    """A batch's bounds last while it stays in this process. They save time, and change no bit.

    A task takes them away as it works, so a second run of it at the same time starts afresh.
    """

    book: Codebook
    memory: Memory

    def __call__(self, points: Floats, weights: Doubles | None = None) -> list[Doubles]:
        k, memory = self.book.columns.shape[1], self.memory()
        if not bounds_pay(points, k):
            return [cluster_totals(points, self.book, weights)]
        fit, bounds = (k, self.book.origin.tobytes()), None
        if (kept := memory.pop(id(points), None)) is None:
            weakref.finalize(points, memory.pop, id(points), None)
        elif kept.fit == fit and kept.weights is weights:
            bounds = kept.bounds
        totals, bounds = bounded_totals(points, self.book, weights, bounds)
        memory[id(points)] = Kept(bounds, weights, fit)
        return [totals]
