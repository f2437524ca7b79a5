"""Cuts the matrix into blocks, and computes them as the partitions of a query.

Each side of the matrix holds its distinct sequences in order of length, so that lanes are filled
alike. A side is cut into strips, and a block is where two strips cross.
"""

import zlib
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps.alignment.measures import Measure
from dryas.kernels.alignment import COUNTS, Scheme, best_counts, key_bytes, score_only
from dryas.kernels.gotoh import Sequences

Place: TypeAlias = tuple[int, int]  # of a block: its row and its column

_STRIPS = 64  # to a side, which makes some two thousand blocks to balance
_FEWEST_LETTERS = 16_000  # in a strip: a block then takes about 10 ms
_MOST_LETTERS = 160_000  # and about a second
_MOST_SEQUENCES = 512
_WIDEST_REGISTER = 64  # bytes
_MOST_PARTITIONS = 65_536


class Side:
    """`distinct[slots[i]]` is input sequence i."""

    def __init__(self, encoded: list[bytes]) -> None:
        self.distinct = sorted(dict.fromkeys(encoded), key=len)
        slot_of = {sequence: slot for slot, sequence in enumerate(self.distinct)}
        self.slots = np.array([slot_of[sequence] for sequence in encoded])
        self.lengths = np.array([len(sequence) for sequence in self.distinct])

    def cut(self, scheme: Scheme) -> list[int]:
        """The borders of strips, each a whole number of registers wide unless the lengths jump."""
        ends = np.cumsum(self.lengths)
        letters = np.clip(ends[-1] // _STRIPS, _FEWEST_LETTERS, _MOST_LETTERS)
        borders = [0]
        while (start := borders[-1]) < len(ends):
            shortest = int(self.lengths[start])
            lanes = _WIDEST_REGISTER // key_bytes(score_only(scheme), shortest)
            count = int(np.searchsorted(ends, ends[start] - shortest + letters)) + 1 - start
            jump = int(np.searchsorted(self.lengths, 2 * shortest + 64))
            borders.append(min(start + min(count + -count % lanes, _MOST_SEQUENCES), jump))
        return borders

    def strips(self, borders: list[int]) -> list[Sequences]:
        return [
            Sequences(
                np.frombuffer(b"".join(self.distinct[start:stop]), np.uint8),
                np.cumsum([0, *self.lengths[start:stop]]),
            )
            for start, stop in pairwise(borders)
        ]


@dataclass(frozen=True)
class Grid:
    """When `columns` is `rows`, only the upper triangle of blocks exists."""

    rows: Side
    columns: Side
    row_borders: list[int]
    column_borders: list[int]
    scheme: Scheme
    measure: Measure
    max_distance: float | None

    @property
    def symmetric(self) -> bool:
        return self.columns is self.rows

    @cached_property
    def places(self) -> list[Place]:
        rows, columns = range(len(self.row_borders) - 1), range(len(self.column_borders) - 1)
        return [(i, j) for i in rows for j in columns[i if self.symmetric else 0 :]]

    def compute(self, done: Container[Place]) -> Iterator[tuple[Place, bytes]]:
        """The missing blocks, largest first, so that the workers finish together."""
        rows = self.rows.strips(self.row_borders)
        columns = rows if self.symmetric else self.columns.strips(self.column_borders)
        blocks = [
            ((i, j), rows[i], None if self.symmetric and i == j else columns[j])
            for i, j in self.places
            if (i, j) not in done
        ]
        blocks.sort(key=lambda block: -_cells(*block[1:]))
        align = partial(_align, self.scheme, self.measure, self.max_distance)
        query = dryas.from_iterable(blocks, partitions=min(len(blocks), _MOST_PARTITIONS) or 1)
        results = query.map_partitions(align, releases_gil=True).partitions(progress=True)
        return chain.from_iterable(results)

    def input_rows(self, read: Callable[[Place], bytes]) -> Iterator[tuple[int, NDArray[Any]]]:
        """Each row of the matrix with its position, a strip at a time. Far pairs are infinite."""
        by_slot = np.argsort(self.rows.slots, kind="stable")
        firsts = np.searchsorted(self.rows.slots[by_slot], self.row_borders)
        for row, start in enumerate(self.row_borders[:-1]):
            blocks = [self._block(read, row, j) for j in range(len(self.column_borders) - 1)]
            strip = np.hstack(blocks)
            del blocks
            for position in by_slot[firsts[row] : firsts[row + 1]].tolist():
                values = strip[self.rows.slots[position] - start].take(self.columns.slots)
                if self.symmetric and self.measure.is_distance:
                    values[position] = 0
                yield position, values

    def _block(self, read: Callable[[Place], bytes], row: int, column: int) -> NDArray[Any]:
        if self.symmetric and row > column:
            return self._block(read, column, row).T
        stored = read((row, column))
        data = stored if self.max_distance is None else zlib.decompress(stored)
        height = self.row_borders[row + 1] - self.row_borders[row]
        return np.frombuffer(data, _stored(self.measure)).reshape(height, -1)


def _stored(measure: Measure) -> np.dtype[Any]:
    return np.dtype(measure.dtype).newbyteorder("<")


def _cells(rows: Sequences, columns: Sequences | None) -> int:
    return len(rows.codes) * (len(rows.codes) // 2 if columns is None else len(columns.codes))


def _align(
    scheme: Scheme,
    measure: Measure,
    max_distance: float | None,
    blocks: Iterator[tuple[Place, Sequences, Sequences | None]],
) -> Iterator[tuple[Place, bytes]]:
    for place, rows, columns in blocks:
        shorter = np.minimum.outer(np.diff(rows.starts), np.diff((columns or rows).starts))
        counts = dict(zip(COUNTS, best_counts(rows, columns, scheme), strict=False))
        values = measure.formula(shorter=shorter, **counts).astype(_stored(measure))
        if max_distance is None:
            yield place, values.tobytes()
        else:  # with the far pairs all alike, a block shrinks to little more than its close ones
            values[values > np.float32(max_distance)] = np.inf
            yield place, zlib.compress(values.tobytes(), 1)
