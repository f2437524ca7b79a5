"""Fox's algorithm, on a mesh of partitions that each add up one block of the product C = A B.

In step t, each row of the mesh is sent one block of A, from t places right of the diagonal, and
the blocks of B have rolled up t rows. Every partition multiplies the two that it gets, and adds the
result to its block of C.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import dryas
from dryas.apps.matrices.mesh import Mesh
from dryas.apps.matrices.products import Terms


class Tile(NamedTuple):
    """One block of a factor."""

    row: int
    column: int
    values: Any  # an array, or a `Reference`


Tiles: TypeAlias = dryas.Query[Tile]
Blocks: TypeAlias = list[list[Any]]  # of a factor, row by row
_Sent: TypeAlias = tuple[int, Any]  # a place, and the block that it needs


def all_steps_at_once(a: Blocks, b: Blocks, mesh: Mesh) -> dryas.Query[Terms]:
    """Each place gets its whole row and column of blocks, to take in the order of the steps."""
    layers = [slice(at * mesh.steps, (at + 1) * mesh.steps) for at in range(mesh.layers)]
    rows = [[row[layer] for layer in layers] for row in a]
    columns = [[column[layer] for layer in layers] for column in zip(*b, strict=True)]
    return dryas.from_partitions(
        [Terms(mesh.place(i, j, layer), rows[i][layer], columns[j][layer], first=i % mesh.steps)]
        for i, j in mesh.blocks()
        for layer in range(mesh.layers)
    )


def on_mesh(a: Blocks, b: Blocks, mesh: Mesh) -> tuple[Tiles, Tiles]:
    """Each block stays in the row or the column of the mesh that will need it."""
    of_a: list[list[Tile]] = [[] for _ in range(mesh.places)]
    of_b: list[list[Tile]] = [[] for _ in range(mesh.places)]
    for inner in range(mesh.layers * mesh.steps):
        layer, k = divmod(inner, mesh.steps)
        for i in range(mesh.rows):
            of_a[mesh.place(i, k % mesh.columns, layer)].append(Tile(i, inner, a[i][inner]))
        for j in range(mesh.columns):
            of_b[mesh.place(k % mesh.rows, j, layer)].append(Tile(inner, j, b[inner][j]))
    return dryas.from_partitions(of_a).cache(), dryas.from_partitions(of_b).cache()


def step_by_step(a: Tiles, b: Tiles, mesh: Mesh) -> dryas.Query[Terms]:
    """Runs all steps but the last, and gives each place's terms for that."""

    def terms_of(step: int, c: dryas.Query[Any] | None) -> dryas.Query[Terms]:
        terms = communicate(a, b, mesh, step).map_partitions(_paired, releases_gil=True)
        return terms if c is None else each(c.zip(terms), _after)

    def one_step(state: tuple[int, Any]) -> tuple[int, Any]:
        return state[0] + 1, each(terms_of(*state), Terms.total)

    return terms_of(*dryas.iterate(one_step, (0, None), max_rounds=mesh.steps - 1).state)


def communicate(a: Tiles, b: Tiles, mesh: Mesh, step: int) -> dryas.Query[_Sent]:
    broadcast = a.map_partitions(partial(_along_rows, mesh, step), releases_gil=True)
    rolled = b.map_partitions(partial(_up_columns, mesh, step), releases_gil=True)
    return broadcast.concat(rolled).partition_by(itemgetter(0), mesh.places)


def each(records: dryas.Query[Any], function: Callable[[Any], Any]) -> dryas.Query[Any]:
    """A `map` that runs on threads."""
    return records.map_partitions(partial(map, function), releases_gil=True)


def _along_rows(mesh: Mesh, step: int, tiles: Iterable[Tile]) -> Iterator[_Sent]:
    for row, inner, values in tiles:
        layer, k = divmod(inner, mesh.steps)
        if k == (row + step) % mesh.steps:
            yield from ((mesh.place(row, j, layer), values) for j in range(mesh.columns))


def _up_columns(mesh: Mesh, step: int, tiles: Iterable[Tile]) -> Iterator[_Sent]:
    for inner, column, values in tiles:
        layer, k = divmod(inner, mesh.steps)
        rows = range((k - step) % mesh.steps, mesh.rows, mesh.steps)  # one, on a square mesh
        yield from ((mesh.place(i, column, layer), values) for i in rows)


def _paired(received: Iterable[_Sent]) -> list[Terms]:
    (place, a), (_, b) = received
    return [Terms(place, [a], [b])]


def _after(pair: tuple[Any, Terms]) -> Terms:
    return pair[1]._replace(earlier=pair[0])
