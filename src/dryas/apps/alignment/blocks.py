"""The matrix that `align` gives: cut into blocks, which are the partitions of a query.

Each side of the matrix holds its distinct sequences in order of length, so that lanes are filled
alike. A side is cut into strips, and a block is where two strips cross.
"""

import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps.alignment import outputs
from dryas.apps.alignment.journal import Journal
from dryas.apps.alignment.rule import Rule
from dryas.apps.alignment.strips import Place, Side, cut
from dryas.formats.files import MOST_PARTITIONS
from dryas.kernels.sequences import Sequences
from dryas.system.atomic import check_space


class Matrix:
    """Of one set, only the upper triangle of blocks exists. A `max_distance` thins it to a list."""

    def __init__(self, encoded: list[list[bytes]], rule: Rule) -> None:
        self.sides, self.settings = [Side(each, key=len) for each in encoded], rule.settings
        self._rows, self._columns, self._rule = self.sides[0], self.sides[-1], rule
        self._is_symmetric = len(encoded) == 1
        rows, columns = len(self._rows.distinct), len(self._columns.distinct)
        self._pairs = rows * (rows + 1) // 2 if self._is_symmetric else rows * columns
        self._short_overlap: tuple[int, int] | None = None

    def cut(self) -> list[list[int]]:
        return [cut(side.lengths, self._rule.scheme) for side in self.sides]

    def compute(self, journal: Journal, folder: Path | None, kind: str | None) -> None:
        """The missing blocks, largest first, so that the workers finish together."""
        remedy = "write to a larger disk, or keep only the close pairs with --max-distance"
        check_space(folder, self._disk_needed(kind) - journal.nbytes, remedy)
        strips = [
            [Sequences.of(side.distinct[start:stop]) for start, stop in pairwise(borders)]
            for side, borders in zip(self.sides, journal.borders, strict=True)
        ]
        blocks = [
            ((i, j), rows, None if self._is_symmetric and i == j else strips[-1][j])
            for i, rows in enumerate(strips[0])
            for j in range(i if self._is_symmetric else 0, len(strips[-1]))
            if (i, j) not in journal.spans
        ]
        blocks.sort(key=lambda block: -_cells(*block[1:]))
        query = dryas.from_iterable(blocks, partitions=min(len(blocks), MOST_PARTITIONS) or 1)
        results = query.map_partitions(partial(_align, self._rule), releases_gil=True)
        for (i, j), data, short in chain.from_iterable(results.partitions(progress=True)):
            journal.add((i, j), data)
            if short and not self._short_overlap:
                row, column = journal.borders[0][i] + short[0], journal.borders[-1][j] + short[1]
                self._short_overlap = self._rows.firsts[row], self._columns.firsts[column]

    def assemble(self, journal: Journal, file: IO[bytes], folder: Path | None) -> outputs.Values:
        undefined = 0

        def rows() -> Iterator[tuple[int, NDArray[Any]]]:
            nonlocal undefined
            for position, values in self._input_rows(journal):
                undefined += int(np.count_nonzero(np.isnan(values)))
                yield position, values

        if self._rule.max_distance is None:
            shape = len(self._rows.slots), len(self._columns.slots)
            values = outputs.store_matrix(file, rows(), shape, self._rule.measure.dtype)
        else:
            close = ((position, self._close(position, values)) for position, values in rows())
            values = outputs.store_pairs(file, close, outputs.PAIR, folder)
        undefined //= 1 + self._is_symmetric
        return outputs.Values(values, undefined, self._short_overlap, self._pairs, self._pairs, [])

    def _disk_needed(self, kind: str | None) -> int:
        """For the journal, the matrix and its text. How many pairs are close is not known yet."""
        if self._rule.max_distance is not None:
            return self._pairs // 50
        each = 4 if kind in ("npy", None) else 4 + outputs.TEXT_BYTES
        return 4 * self._pairs + each * len(self._rows.slots) * len(self._columns.slots)

    def _input_rows(self, journal: Journal) -> Iterator[tuple[int, NDArray[Any]]]:
        """Each row of the matrix with its position, a strip at a time. Far pairs are infinite."""
        slots, row_borders = self._rows.slots, journal.borders[0]
        by_slot = np.argsort(slots, kind="stable")
        firsts = np.searchsorted(slots[by_slot], row_borders)
        for row, start in enumerate(row_borders[:-1]):
            blocks = [self._block(journal, row, j) for j in range(len(journal.borders[-1]) - 1)]
            strip = np.hstack(blocks)
            del blocks
            for position in by_slot[firsts[row] : firsts[row + 1]].tolist():
                values = strip[slots[position] - start].take(self._columns.slots)
                if self._is_symmetric and self._rule.measure.is_distance:
                    values[position] = 0
                yield position, values

    def _block(self, journal: Journal, row: int, column: int) -> NDArray[Any]:
        if self._is_symmetric and row > column:
            return self._block(journal, column, row).T
        stored = journal.read((row, column))
        data = stored if self._rule.max_distance is None else zlib.decompress(stored)
        height = journal.borders[0][row + 1] - journal.borders[0][row]
        return np.frombuffer(data, _stored(self._rule)).reshape(height, -1)

    def _close(self, position: int, values: NDArray[Any]) -> NDArray[Any]:
        first = position + 1 if self._is_symmetric else 0
        close = first + np.flatnonzero(np.isfinite(values[first:]))
        pairs = np.empty(len(close), outputs.PAIR)
        pairs["a"], pairs["b"], pairs["distance"] = position, close, values[close]
        return pairs


def _stored(rule: Rule) -> np.dtype[Any]:
    return np.dtype(rule.measure.dtype).newbyteorder("<")


def _cells(rows: Sequences, columns: Sequences | None) -> int:
    return rows.letters * (rows.letters // 2 if columns is None else columns.letters)


def _align(
    rule: Rule, blocks: Iterator[tuple[Place, Sequences, Sequences | None]]
) -> Iterator[tuple[Place, bytes, list[int]]]:
    """Each with the row and the column of a pair whose value rests on a short overlap, if any."""
    for place, rows, columns in blocks:
        shorter = np.minimum.outer(rows.lengths, (columns or rows).lengths)
        counts, _ = rule.all_counts(rows, columns)
        values = rule.values(counts, shorter).astype(_stored(rule), copy=False)
        is_short = rule.rests_on_little(counts, shorter) & rule.keeps(values, counts, shorter)
        short = np.argwhere(np.triu(is_short, 1) if columns is None else is_short)[:1].ravel()
        if rule.max_distance is None:
            yield place, values.tobytes(), short.tolist()
        else:  # with the far pairs all alike, a block shrinks to little more than its close ones
            values[values > np.float32(rule.max_distance)] = np.inf
            yield place, zlib.compress(values.tobytes(), 1), short.tolist()
