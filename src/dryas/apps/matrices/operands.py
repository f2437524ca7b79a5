"""Makes an array or a `.npy` file into a checked matrix, whose blocks are read inside the tasks."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.apps.foreign import column_labels, dense
from dryas.apps.matrices.mesh import cut
from dryas.apps.matrices.products import packed
from dryas.apps.point_tables import names_rows
from dryas.errors import InputError
from dryas.formats import npy
from dryas.formats.files import find_files, is_compressed
from dryas.formats.stamps import stamped_now
from dryas.system.imported import is_masked_array


class Reference:
    """A block that stays where it is, in a file or an array, until `np.asarray` asks for it."""

    __slots__ = "_columns", "_of", "_rows", "dtype"

    def __init__(self, of: "Operand", rows: range, columns: range, dtype: np.dtype[Any]) -> None:
        self._of, self._rows, self._columns, self.dtype = of, rows, columns, dtype

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._rows), len(self._columns)

    def __array__(self, *_: Any, **__: Any) -> NDArray[Any]:
        source, rows, columns = self._of.source, self._rows, self._columns
        if isinstance(source, npy.Header):
            block = npy.read_block(self._of.name, source, rows, columns)
        else:
            block = source[rows.start : rows.stop, columns.start : columns.stop]
        return block.astype(self.dtype, copy=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process can read a file, but must be sent an array's values."""
        if isinstance(self._of.source, npy.Header):
            return Reference, (self._of, self._rows, self._columns, self.dtype)
        return np.asarray, (packed(np.asarray(self)),)


@dataclass(frozen=True)
class Operand:
    name: str  # its path, if it has one
    shape: tuple[int, ...]  # as given
    source: NDArray[Any] | npy.Header  # a vector is a row on the left, and a column on the right

    @property
    def in_the_driver(self) -> int:
        """Its elements that a task in another process must be sent."""
        return 0 if isinstance(self.source, npy.Header) else self.source.size

    def blocks(self, down: int, across: int, dtype: np.dtype[Any]) -> list[list[Reference]]:
        rows, columns = map(cut, self.source.shape, (down, across))
        return [[Reference(self, i, j, dtype) for j in columns] for i in rows]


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
        if is_masked_array(given) and np.ma.is_masked(given):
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
    if isinstance(source, npy.Header):
        return Operand(name, shape, source._replace(shape=as_matrix))
    return Operand(name, shape, source.reshape(as_matrix))
