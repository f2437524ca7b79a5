"""A search of queries among targets, as the partitions of a query.

With an index, a block is a strip of the queries against all the targets. Without one the targets
are cut into strips too. The targets and their index are made once, and go to each worker once.
"""

from collections.abc import Container, Iterator
from functools import partial
from itertools import chain, pairwise, product

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps.alignment import bound
from dryas.apps.alignment.finder import Block, find
from dryas.apps.alignment.hits import Found
from dryas.apps.alignment.rule import Rule
from dryas.apps.alignment.strips import MOST_LETTERS, Place
from dryas.formats.files import MOST_PARTITIONS
from dryas.kernels.sequences import Sequences

_STRIPS = 32  # of queries, to balance
_FEWEST_LETTERS = 32_000  # in a strip of queries, which then outweighs a task's fixed cost


class Search:
    """With `bounds`, each query meets only that many of the first targets."""

    def __init__(
        self,
        queries: list[bytes],
        targets: list[bytes],
        rule: Rule,
        bounds: NDArray[np.intp] | None = None,
    ) -> None:
        self._queries, self._targets, self._rule = queries, Sequences.of(targets), rule
        self._bounds = np.full(len(queries), len(targets)) if bounds is None else bounds
        self.pairs = int(self._bounds.sum())
        self._lengths = np.array([len(each) for each in queries], np.int64)
        lengths = self._lengths, self._targets.lengths
        self._k = bound.piece_length(rule, *lengths) if self.pairs else None

    @property
    def has_index(self) -> bool:
        return self._k is not None

    @property
    def cells(self) -> float:
        """Of aligning every pair."""
        letters = self._targets.starts[self._bounds].astype(float)
        return float((letters * self._lengths).sum()) * self._rule.strands

    def cut(self) -> list[list[int]]:
        """The borders of the queries' strips, and of the targets'."""
        letters = int(self._lengths.sum())
        height = min(max(letters // _STRIPS, _FEWEST_LETTERS), MOST_LETTERS)
        rows = _borders(self._lengths, letters // height)
        wanted = 1 if self.has_index else self._targets.letters // MOST_LETTERS
        return [rows, _borders(self._targets.lengths, min(wanted, MOST_PARTITIONS // len(rows)))]

    def _blocks(self, borders: list[list[int]]) -> list[Block]:
        rows, columns = (enumerate(pairwise(each)) for each in borders)
        return [
            Block(
                (i, j),
                top,
                self._queries[top:bottom],
                left,
                self._bounds[top:bottom].clip(0, right),
            )
            for (i, (top, bottom)), (j, (left, right)) in product(rows, columns)
            if self._bounds[top:bottom].max() > left
        ]

    def compute(
        self, borders: list[list[int]], done: Container[Place] = ()
    ) -> Iterator[tuple[Place, Found]]:
        if not (blocks := [each for each in self._blocks(borders) if each.place not in done]):
            return iter(())
        k = self._k if len(borders[1]) == 2 else None  # an earlier run may have cut the targets
        index = bound.index_of(self._rule, k, self._targets) if k else None
        query = dryas.from_iterable(blocks, partitions=min(len(blocks), MOST_PARTITIONS))
        found = query.map_partitions(
            partial(find, self._rule, self._targets, index), releases_gil=True
        )
        return chain.from_iterable(found.partitions(progress=True))

    def found(self) -> Found:
        return Found.joined((found for _, found in self.compute(self.cut())), self._rule)


def _borders(lengths: NDArray[np.int64], strips: int) -> list[int]:
    """Of at most so many strips, but at least one, with about as many letters in each."""
    shares = np.arange(1, strips) * lengths.sum() // max(strips, 1)
    return sorted({0, *np.searchsorted(lengths.cumsum(), shares, "right").tolist(), len(lengths)})
