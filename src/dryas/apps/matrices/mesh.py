"""How a product is cut into blocks. That follows from the shapes alone, so the bits do too."""

import math
from itertools import pairwise, product
from typing import NamedTuple

MOST_SIDE = 256  # of a square mesh, whose blocks are the most partitions that a query may have
# The product's blocks are wide, since its rows lie whole in memory and in its file. On blocks of
# under half these sides, BLAS spends much of its time on laying them out.
_TALLEST, _WIDEST = 1024, 4096
_BLOCK = _TALLEST * _WIDEST  # elements at the most, so a task's three blocks take 100 MB
_SMALL_WORK = 1 << 27  # multiply-adds, which take a few milliseconds
_LARGE_WORK = 1 << 31
_FEW_PLACES = 4
_DEEP = 16  # times the product's longer side


class Mesh(NamedTuple):
    """The product has `rows` × `columns` blocks, and each is a sum of `steps` × `layers` terms.

    A place is the partition that adds up one block's `steps` terms in one layer.
    """

    rows: int
    columns: int
    steps: int
    layers: int = 1  # which share out the work of a small product of long rows
    by_columns: bool = False  # the order of the places, which changes no bit

    @property
    def places(self) -> int:
        return self.rows * self.columns * self.layers

    def place(self, row: int, column: int, layer: int) -> int:
        block = column * self.rows + row if self.by_columns else row * self.columns + column
        return block * self.layers + layer

    def blocks(self) -> list[tuple[int, int]]:
        """The row and the column of each, in the order of their places."""
        blocks = product(range(self.rows), range(self.columns))
        return sorted(blocks, key=lambda block: self.place(block[0], block[1], 0))


def default_mesh(rows: int, inner: int, columns: int) -> Mesh:
    """Halves a side while that pays, so the places share evenly among 2 or 4 workers."""
    mesh = Mesh(1, 1, 1)
    while True:
        m, k, n = rows / mesh.rows, inner / mesh.layers, columns / mesh.columns
        is_coarse = mesh.places < _FEW_PLACES
        is_small = m * k * n < (_SMALL_WORK if is_coarse else _LARGE_WORK)
        if (is_small and max(m * k, k * n, m * n) <= _BLOCK) or mesh.places == MOST_SIDE**2:
            break
        if k > _DEEP * max(rows, columns):
            mesh = mesh._replace(layers=2 * mesh.layers)
        elif m > _TALLEST or (is_coarse and 2 * m >= n):
            mesh = mesh._replace(rows=2 * mesh.rows)
        elif n > _WIDEST or is_coarse:
            mesh = mesh._replace(columns=2 * mesh.columns)
        else:
            break
    return mesh._replace(steps=max(1, math.ceil(k * max(m, n) / _BLOCK)))


def cut(length: int, pieces: int) -> list[range]:
    return [range(*ends) for ends in pairwise(length * at // pieces for at in range(pieces + 1))]
