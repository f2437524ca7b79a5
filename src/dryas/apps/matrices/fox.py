"""Fox's algorithm on a q × q mesh of blocks, where partition i q + j holds block (i, j).

In step k, each row of the mesh gets one block of A, from k places right of the diagonal. Every
partition multiplies that by the block of B that it holds, and adds the result to its block of C.
Then the blocks of B roll up one row.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import dryas


class Tile(NamedTuple):
    """One block of a matrix."""

    place: int  # its partition
    values: Any  # an array, or something that `np.asarray` loads


Mesh: TypeAlias = dryas.Query[Tile]


def on_mesh(values: Iterable[Any]) -> Mesh:
    """Of the blocks, row by row."""
    return dryas.from_partitions([Tile(place, each)] for place, each in enumerate(values))


def fox(a: Mesh, b: Mesh, q: int) -> Mesh:
    """All steps but the last are run now, so that the reader can take C a block at a time."""

    def one_step(state: tuple[int, Mesh, Mesh]) -> tuple[int, Mesh, Mesh]:
        step, b, c = state
        return step + 1, roll(b, q), multiply(broadcast(a, step, q), b, c)

    step, b, c = dryas.iterate(one_step, (0, b, on_mesh([None] * q**2)), max_rounds=q - 1).state
    return multiply(broadcast(a, step, q), b, c)


def broadcast(a: Mesh, step: int, q: int) -> Mesh:
    return _sent(a.map_partitions(partial(_along_row, step, q), releases_gil=True), q)


def roll(b: Mesh, q: int) -> Mesh:
    return _sent(b.map_partitions(partial(_one_row_up, q), releases_gil=True), q)


def multiply(a: Mesh, b: Mesh, c: Mesh) -> Mesh:
    return c.zip(a.zip(b)).map_partitions(_add_products, releases_gil=True)


def _sent(blocks: Mesh, q: int) -> Mesh:
    return blocks.partition_by(itemgetter(0), q**2)


def _along_row(step: int, q: int, blocks: Iterable[Tile]) -> Iterator[Tile]:
    for place, values in blocks:
        row, column = divmod(place, q)
        if column == (row + step) % q:
            yield from (Tile(row * q + j, values) for j in range(q))


def _one_row_up(q: int, blocks: Iterable[Tile]) -> list[Tile]:
    return [Tile((place - q) % q**2, values) for place, values in blocks]


def _add_products(triples: Iterable[tuple[Tile, tuple[Tile, Tile]]]) -> Iterator[Tile]:
    for c, (a, b) in triples:
        with np.errstate(all="ignore"):
            total = np.asarray(a.values) @ np.asarray(b.values)
            if c.values is not None:
                total += c.values  # and not the other way round, since a task may run twice
        yield Tile(c.place, total)
