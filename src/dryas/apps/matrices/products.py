"""Adds up products of blocks, with the same bits wherever the blocks lie."""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_ROW_MAJOR, _AS_IT_IS, _TRANSPOSED = 101, 111, 112  # CBLAS's constants
_NARROW = 64  # BLAS has special loops for a narrow matrix that has no gaps between its rows


class Terms(NamedTuple):
    """The products `a[k] @ b[k]` that a place of the mesh adds up, from k = `first` round."""

    place: int
    a: Sequence[Any]  # arrays, or references to them
    b: Sequence[Any]
    first: int = 0
    earlier: NDArray[Any] | None = None  # the sum so far, which must last: a task may run twice

    def total(self, into: NDArray[Any] | None = None) -> NDArray[Any]:
        shape = self.a[0].shape[0], self.b[0].shape[1]
        total = np.empty(shape, self.a[0].dtype) if into is None else into
        total[:] = 0 if self.earlier is None else self.earlier
        for k in range(self.first - len(self.a), self.first):
            _add_product(total, np.asarray(self.a[k]), np.asarray(self.b[k]))
        return total


def _add_product(total: NDArray[Any], a: NDArray[Any], b: NDArray[Any]) -> None:
    """All have one dtype, and `total` lies by rows."""
    a, b = _for_blas(a), _for_blas(b)
    if min(total.shape) > 1 and a.size and (gemm := _gemm(total.dtype.char)):
        (a_order, a_stride), (b_order, b_stride) = _layout(a), _layout(b)
        factors = a.ctypes.data, a_stride, b.ctypes.data, b_stride
        target = total.ctypes.data, _layout(total)[1]
        gemm(_ROW_MAJOR, a_order, b_order, *total.shape, len(b), 1, *factors, 1, *target)
        return
    with np.errstate(all="ignore"):
        # NumPy has another routine for a block by its own transpose, if they share their memory.
        total += a @ (b.copy("K") if a.ctypes.data == b.ctypes.data else b)


def packed(block: NDArray[Any]) -> NDArray[Any]:
    """With no gaps, and still by rows or by columns, since BLAS may round those differently."""
    order: Any = "F" if _is_by_columns(block) else "C"
    return np.require(block.ravel(order), requirements="A").reshape(block.shape, order=order)


def _is_by_columns(block: NDArray[Any]) -> bool:
    return min(block.shape) > 1 and abs(block.strides[0]) < abs(block.strides[1])


def _for_blas(block: NDArray[Any]) -> NDArray[Any]:
    lines = block.T if _is_by_columns(block) else block
    between, within = lines.strides
    is_regular = within == block.itemsize and between % within == 0 and block.flags.aligned
    is_apart = between >= lines.shape[1] * within
    return block if is_regular and is_apart and min(block.shape) > _NARROW else packed(block)


def _layout(block: NDArray[Any]) -> tuple[int, int]:
    """Its order, and the elements from one row or column to the next."""
    if _is_by_columns(block):
        return _TRANSPOSED, block.strides[1] // block.itemsize
    return _AS_IT_IS, block.strides[0] // block.itemsize


@cache
def _gemm(dtype: str) -> Any:
    """That of the BLAS in NumPy's wheels, or else None.

    NumPy itself cannot add in place: it would clear, fill and read a new block for each product.
    """
    if dtype not in "fd":  # a complex product has four times the arithmetic to hide that
        return None
    letter, real = ("s", ctypes.c_float) if dtype == "f" else ("d", ctypes.c_double)
    library = ctypes.CDLL(np._core._multiarray_umath.__file__)  # type: ignore[attr-defined]
    if gemm := getattr(library, f"scipy_cblas_{letter}gemm64_", None):
        orders, sides = [ctypes.c_int] * 3, [ctypes.c_int64] * 3
        matrix = ctypes.c_void_p, ctypes.c_int64
        gemm.argtypes, gemm.restype = (*orders, *sides, real, *matrix, *matrix, real, *matrix), None
    return gemm
