"""Makes an array or a `.npy` file into a checked matrix, whose blocks are read inside the tasks."""

import os
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.apps.foreign import column_labels, dense
from dryas.apps.point_tables import names_rows
from dryas.errors import InputError
from dryas.formats import npy
from dryas.formats.files import find_files, is_compressed
from dryas.formats.stamps import stamped_now


@dataclass(frozen=True)
class _Unread:
    path: str
    header: npy.Header
    rows: range
    columns: range
    dtype: np.dtype[Any]

    def __array__(self, *_: Any, **__: Any) -> NDArray[Any]:
        block = npy.read_block(self.path, self.header, self.rows, self.columns)
        return block.astype(self.dtype, copy=False)


@dataclass(frozen=True)
class Operand:
    name: str  # its path, if it has one
    shape: tuple[int, ...]  # as given
    matrix_shape: tuple[int, int]  # a vector is a row on the left, and a column on the right
    dtype: np.dtype[Any]
    source: NDArray[Any] | npy.Header

    def blocks(self, q: int, dtype: np.dtype[Any]) -> list[Any]:
        spans = [(i, j) for i in cut(self.matrix_shape[0], q) for j in cut(self.matrix_shape[1], q)]
        if isinstance(self.source, npy.Header):
            header = self.source._replace(shape=self.matrix_shape)
            return [_Unread(self.name, header, *span, dtype) for span in spans]
        matrix = self.source.reshape(self.matrix_shape).astype(dtype, copy=False)
        return [matrix[i.start : i.stop, j.start : j.stop] for i, j in spans]


def cut(length: int, q: int) -> list[range]:
    return [range(*ends) for ends in pairwise(length * index // q for index in range(q + 1))]


def refuse_other_orders(a: Any, b: Any) -> None:
    """pandas would pair the columns of `a` with the rows of `b` by their labels."""
    if hasattr(a, "iloc") and hasattr(b, "iloc"):
        columns, rows = list(a.axes[-1]), list(b.axes[0])
        if columns != rows and set(columns) == set(rows):
            raise InputError(
                "the left matrix's columns and the right one's rows have the same labels in "
                "different orders; reindex one, or give their to_numpy()"
            )


def operand(given: Any, side: str) -> Operand:
    name: str
    source: Any
    if isinstance(given, str | os.PathLike):
        name, *others = stamped_now(find_files(given))
        if others:
            raise InputError(f"{given} names {len(others) + 1} files; give one matrix")
        if is_compressed(name):
            raise InputError(f"{name} is compressed, so it cannot be read in blocks; unpack it")
        source = npy.read_header(name)
    else:
        name = f"the {side} matrix"
        if np.ma.is_masked(given):
            raise InputError(f"{name} has masked values; fill them in first")
        names = column_labels(given) if hasattr(given, "columns") else []
        if names and names_rows(0, first := str(names[0])):
            raise InputError(f"the column {first!r} of {name} labels its rows; drop it")
        given = given.redundant_form() if hasattr(type(given), "redundant_form") else dense(given)
        try:
            source = np.asarray(given)
        except ValueError:
            raise InputError(f"the rows of {name} differ in length; give each the same") from None
    shape, dtype = source.shape, source.dtype
    if len(shape) not in (1, 2) or dtype.kind not in "biufc" or dtype.char in "gG":
        held = f"holds {dtype} of shape {shape}" if shape else f"is a {type(given).__name__}"
        raise InputError(f"{name} {held}; give a dense matrix of numbers")
    as_matrix: Any = shape if len(shape) == 2 else (1, *shape) if side == "left" else (*shape, 1)
    return Operand(name, shape, as_matrix, dtype, source)
