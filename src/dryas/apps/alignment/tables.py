"""Prints columns and rows of numbers as delimited text, a run at a time, through Arrow."""

from collections.abc import Iterable
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import encoded, pa, pc, scalar, text_buffers, to_arrow
from dryas.formats.names import as_cell

VALUES_AT_A_TIME = 1 << 18


def cells(names: Iterable[str], separator: str) -> list[str]:
    return [as_cell(name, separator) for name in names]


def as_text(values: NDArray[Any]) -> Any:
    """Arrow writes the shortest digits that read back as the same float32."""
    if values.dtype.kind == "U":
        return encoded(values.tolist())
    return to_arrow(values).cast(pa.large_string())


def print_header(file: IO[bytes], names: Iterable[str], separator: str) -> None:
    file.write(f"{separator.join(names)}\n".encode())


def print_columns(file: IO[bytes], columns: list[Any], separator: str) -> None:
    rows = pc.binary_join_element_wise(*columns, scalar(separator))
    lines = pc.binary_join_element_wise(rows, scalar(""), scalar("\n"))
    file.write(text_buffers(lines)[1].data)


def print_rows(file: IO[bytes], labels: list[Any], values: NDArray[Any], separator: str) -> None:
    """Each row of a matrix, after its cell from each column of labels."""
    width = values.shape[1]
    height = max(1, VALUES_AT_A_TIME // width)
    for start in range(0, len(values), height):
        rows = values[start : start + height]
        offsets = to_arrow(np.arange(len(rows) + 1, dtype=np.int32) * width)
        lists = pa.ListArray.from_arrays(offsets, as_text(rows.reshape(-1)))
        own = [each[start : start + height] for each in labels]
        print_columns(file, [*own, pc.binary_join(lists, scalar(separator))], separator)
