"""`matmul`: checks the request, chooses the mesh, and puts the product's blocks together."""

import math
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dryas.apps.matrices.fox import fox, on_mesh
from dryas.apps.matrices.operands import Operand, cut, operand, refuse_other_orders
from dryas.apps.options import check_whole
from dryas.apps.outputs import Output, path_of
from dryas.errors import InputError
from dryas.formats import npy
from dryas.system.atomic import check_space, check_writable, replacing

MOST_MESH = 256  # whose blocks are the most partitions that a query may have
_BLOCK_SIDE = 1536  # BLAS is near its peak here, and a task's four blocks take 75 MB
_SMALL_WORK = 1 << 27  # multiply-adds, which take a few milliseconds

_Blocks: TypeAlias = Iterator[tuple[range, range, NDArray[Any]]]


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
    (rows, inner), (other_inner, columns) = left.matrix_shape, right.matrix_shape
    if inner != other_inner:
        raise InputError(
            f"{left.name} has shape {left.shape} and {right.name} has {right.shape}, but "
            f"{inner:,} columns do not match {other_inner:,} rows; check their order"
        )
    if mesh is not None:
        check_whole("mesh", mesh, 1, MOST_MESH)
    q = int(mesh or default_mesh(rows, inner, columns))
    kinds = (each.dtype if each.dtype.kind in "fc" else np.float64 for each in (left, right))
    dtype, shape = np.result_type(*kinds, np.float32), (*left.shape[:-1], *right.shape[1:])
    blocks = _blocks(left, right, q, dtype)
    if (path := path_of(output, [".npy"])) is None:
        try:
            result = np.empty((rows, columns), dtype)
        except MemoryError:
            raise InputError(
                f"a product of {rows:,} × {columns:,} does not fit in memory; give an output file"
            ) from None
        for i, j, values in blocks:
            result[i.start : i.stop, j.start : j.stop] = values
        return result.reshape(shape)

    check_writable([path], [left.name, right.name])
    check_space(path.resolve().parent, rows * columns * dtype.itemsize, "write to a larger disk")
    return _write(path, blocks, shape, columns, dtype)


def default_mesh(rows: int, inner: int, columns: int) -> int:
    """It is even, so that the blocks share evenly among 2 or 4 workers."""
    largest = max(rows * inner, inner * columns, rows * columns)
    if rows * inner * columns < _SMALL_WORK and largest < _BLOCK_SIDE**2:
        return 1
    return min(2 * math.ceil(math.sqrt(largest) / (2 * _BLOCK_SIDE)), MOST_MESH)


def _blocks(left: Operand, right: Operand, q: int, dtype: np.dtype[Any]) -> _Blocks:
    c = fox(on_mesh(left.blocks(q, dtype)), on_mesh(right.blocks(q, dtype)), q)
    spans = product(cut(left.matrix_shape[0], q), cut(right.matrix_shape[1], q))
    for span, (block,) in zip(spans, c.partitions(progress=True), strict=True):
        yield *span, block.values


def _write(
    path: Path, blocks: _Blocks, shape: tuple[int, ...], width: int, dtype: np.dtype[Any]
) -> NDArray[Any]:
    with replacing([path]) as (draft,), draft.open("w+b") as file:
        start = npy.write_header(file, dtype, shape)
        band: list[NDArray[Any]] = []
        for rows, columns, values in blocks:
            if width * dtype.itemsize >= npy.WIDE_ROW:
                for row, own in zip(rows, values, strict=True):
                    file.seek(start + (row * width + columns.start) * dtype.itemsize)
                    file.write(own.tobytes())
            elif len(columns):
                band.append(values)
                if columns.stop == width:
                    file.write(np.hstack(band).tobytes())
                    band.clear()
        return npy.mapped(file, start, dtype, shape)
