"""Columns of numbers as lines of text, spelt as Python spells them, at Arrow's speed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import encoded, pa, pc, text_buffers, to_arrow


def number_lines(columns: Sequence[NDArray[Any]], delimiter: str) -> bytes:
    """The columns are of int64 or float64."""
    between, end, nothing = encoded([delimiter, "\n", ""])
    rows = pc.binary_join_element_wise(*map(_spelt, columns), between)
    return text_buffers(pc.binary_join_element_wise(rows, nothing, end))[1].tobytes()


def _spelt(values: NDArray[Any]) -> Any:
    text = to_arrow(values).cast(pa.large_string())
    if values.dtype.kind != "f":
        return text
    # Both give the shortest digits, but Arrow writes 1 for 1.0, 1e-7 for 1e-07, and chooses an
    # exponent at other sizes.
    with np.errstate(invalid="ignore"):
        size = np.abs(values)
        is_unlike = (np.trunc(size) == size) | ~(size < 1e10) | ((size >= 1e-6) & (size < 1e-4))
        is_short = (size >= 1e-9) & (size < 1e-6)
    if is_short.any():
        text = pc.if_else(to_arrow(is_short), pc.replace_substring(text, "e-", "e-0"), text)
    in_python = encoded(list(map(repr, values[is_unlike].tolist())))
    return pc.replace_with_mask(text, to_arrow(is_unlike), in_python)
