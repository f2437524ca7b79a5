"""Which records of a stream can be read ahead: whatever yields one may go on to change it."""

import datetime as dt
from collections.abc import Iterator
from typing import Any

import numpy as np

IMMUTABLE = frozenset(
    {type(None), bool, int, float, complex, str, bytes, range, slice, tuple, frozenset}
    | {dt.date, dt.datetime, dt.time, dt.timedelta}
    | {np.dtype(code).type for code in "?bhilqBHILQefd"}
)
FLAT = IMMUTABLE - {tuple}
_WIDEST = 256  # items of a tuple that are looked through


def is_frozen(value: Any) -> bool:
    if not isinstance(value, tuple):
        return type(value) in FLAT
    return FLAT.issuperset(map(type, value)) or (
        len(value) <= _WIDEST and all(map(is_frozen, value))
    )


def through_the_first_unfrozen(values: Iterator[Any]) -> Iterator[Any]:
    for value in values:
        yield value
        if type(value) not in FLAT and not is_frozen(value):
            return
