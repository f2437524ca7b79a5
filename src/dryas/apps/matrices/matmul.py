"""`matmul`: checks the request, chooses the mesh, and puts the product's blocks together."""

from functools import reduce
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps.matrices import fox
from dryas.apps.matrices.mesh import MOST_SIDE, Mesh, cut, default_mesh
from dryas.apps.matrices.operands import Operand, Reference, operand, refuse_other_orders
from dryas.apps.matrices.products import Terms
from dryas.apps.matrices.results import Delivery, InFile, InMemory
from dryas.apps.options import check_whole
from dryas.apps.outputs import Output, path_of
from dryas.errors import InputError
from dryas.formats import npy
from dryas.system.atomic import check_space, check_writable, replacing


def matmul(a: Any, b: Any, *, mesh: int | None = None, output: Output = None) -> NDArray[Any]:
    """Return the product `a @ b` of two arrays or `.npy` files, computed in blocks.

    It is float32 if both factors are, complex if either is, and otherwise float64.

    Args:
        a: The left factor.
        b: The right factor.
        mesh: Cut each matrix into `mesh` × `mesh` blocks. By default it follows from the shapes.
        output: A `.npy` file to write, from which the result is then mapped. With it, neither the
            product nor a factor's file has to fit in memory.

    >>> dryas.apps.matmul([[1, 2], [3, 4]], [[1], [1]], mesh=2)
    array([[3.],
           [7.]])
    """
    refuse_other_orders(a, b)
    left, right = operand(a, "left"), operand(b, "right")
    (rows, inner), (other_inner, columns) = left.source.shape, right.source.shape
    if inner != other_inner:
        raise InputError(
            f"{left.name} has shape {left.shape} and {right.name} has {right.shape}, but "
            f"{inner:,} columns do not match {other_inner:,} rows; check their order"
        )
    if mesh is not None:
        check_whole("mesh", mesh, 1, MOST_SIDE)
    chosen = Mesh(q, q, q) if (q := int(mesh or 0)) else default_mesh(rows, inner, columns)
    given = left.source.dtype, right.source.dtype
    dtype = np.result_type(*(each if each.kind in "fc" else float for each in given), np.float32)
    shape = *left.shape[:-1], *right.shape[1:]
    if (path := path_of(output, [".npy"])) is None:
        try:
            result = np.empty((rows, columns), dtype)
        except MemoryError:
            raise InputError(
                f"a product of {rows:,} × {columns:,} does not fit in memory; give an output file"
            ) from None
        # Blocks side by side share their pages, for whose first use one task would wait on another.
        _multiply(left, right, chosen._replace(by_columns=True), dtype, InMemory(result))
        return result.reshape(shape)

    check_writable([path], [left.name, right.name])
    check_space(path.resolve().parent, rows * columns * dtype.itemsize, "write to a larger disk")
    with replacing([path]) as (draft,), draft.open("w+b") as file:
        header = npy.Header((rows, columns), False, dtype, npy.write_header(file, dtype, shape))
        file.flush()
        _multiply(left, right, chosen, dtype, InFile(draft, header))
        return npy.mapped(file, header.offset, dtype, shape)


def _multiply(
    left: Operand, right: Operand, mesh: Mesh, dtype: np.dtype[Any], result: InMemory | InFile
) -> None:
    rows, columns = cut(left.source.shape[0], mesh.rows), cut(right.source.shape[1], mesh.columns)
    delivery = Delivery(result, [(rows[i], columns[j]) for i, j in mesh.blocks()])
    c = fox.each(_terms(left, right, mesh, dtype), delivery if mesh.layers == 1 else Terms.total)
    # Cached, so that all the workers start at once, though the driver takes a block at a time.
    blocks = (block for (block,) in c.cache().partitions(progress=True))
    for place, block in enumerate(blocks):
        if block is not None:
            with np.errstate(all="ignore"):
                delivery.put(place, reduce(np.add, islice(blocks, mesh.layers - 1), block))


def _terms(left: Operand, right: Operand, mesh: Mesh, dtype: np.dtype[Any]) -> dryas.Query[Terms]:
    """Workers pass blocks on only where the driver would otherwise send each many times."""
    depth = mesh.layers * mesh.steps
    a, b = left.blocks(mesh.rows, depth, dtype), right.blocks(depth, mesh.columns, dtype)
    sent = left.in_the_driver * mesh.columns + right.in_the_driver * mesh.rows
    if sent > 2 * (left.in_the_driver + right.in_the_driver):
        tiles = fox.on_mesh(a, b, mesh)
        if any(fox.each(tiles[0].concat(tiles[1]), _has_left_the_driver).collect()):
            return fox.step_by_step(*tiles, mesh)
    return fox.all_steps_at_once(a, b, mesh)


def _has_left_the_driver(tile: fox.Tile) -> bool:
    return not isinstance(tile.values, Reference)
