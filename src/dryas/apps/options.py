"""Options that several applications take."""

import math
import zlib
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.errors import InputError


def check_whole(name: str, value: object, least: int, most: float = math.inf) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        bounds = f", {least} or more" if most == math.inf else f" from {least} to {most}"
        raise InputError(f"{name} must be a whole number{bounds}, not {value!r}")


def check_tol(tol: float) -> None:
    if not 0 <= tol < math.inf:
        raise InputError(f"tol must be a finite number, 0 or more, not {tol!r}")


def column_names(columns: Sequence[str] | str | None) -> Sequence[str] | None:
    return columns.split(",") if isinstance(columns, str) else columns


def draw_sample(count: int, most: int, seed: int) -> NDArray[np.intp]:
    """Positions below `count`, ascending."""
    return np.sort(np.random.default_rng(seed).choice(count, min(most, count), replace=False))


def checksum(*arrays: Any) -> list[tuple[int, ...]]:
    """For a checkpoint's key, as one record. It guards against mistakes, so need only be quick."""
    return [tuple(zlib.crc32(np.ascontiguousarray(array).data) for array in arrays)]
