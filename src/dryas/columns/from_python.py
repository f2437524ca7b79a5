"""From Python's lists to columns."""

import datetime as dt
import struct
from collections.abc import Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import Arrow, encoded, pa, to_arrow
from dryas.columns.kinds import Column, Numbers, NumPyRows, Objects, Repeated, with_nones
from dryas.columns.records import Records

FEWEST_ROWS = 200  # Python is quicker with fewer, and need not load Arrow

DTYPES = {bool: np.bool_, int: np.int64, float: np.float64}
_EPOCH = dt.datetime(1970, 1, 1)


def lift(values: Sequence[Any]) -> Column:
    """Scalars of one type, or of one type and None, go into arrays. Others stay as they are."""
    match values:
        case range(start=start, stop=stop, step=step) if max(map(abs, (start, stop, step))) < 2**62:
            return Numbers(np.arange(len(values)) * step + start)
    objects = Objects(values)
    if objects.types == {type(None)}:
        return Repeated(None, len(values))
    if len(objects.types) == 2 and type(None) in objects.types:
        present = lift([value for value in values if value is not None])
        if not isinstance(present, Objects):
            return with_nones(np.array([value is None for value in values]), present)
    if len(objects.types) == 1:
        with suppress(OverflowError, UnicodeEncodeError):
            return _in_an_array(values, type(values[0])) or objects
    return objects


def lift_keys(keys: Sequence[Any]) -> Column:
    """Only to be hashed: tuples of one length are taken apart, and text stays out of Arrow."""
    if set(map(type, keys)) == {tuple} and len(set(map(len, keys))) == 1 and keys[0]:
        # Not by `zip(*keys)`, whose iterator for each key keeps Python's collector busy.
        fields = (list(map(itemgetter(at), keys)) for at in range(len(keys[0])))
        return Records.of_tuples(*map(lift_keys, fields))
    return Objects(keys) if type(keys[0]) is str else lift(keys)


def lift_if_many(values: Sequence[Any]) -> Column:
    """Or if they start with a number, which needs no Arrow."""
    is_worthwhile = len(values) >= FEWEST_ROWS or (values and type(values[0]) in DTYPES)
    return lift(values) if is_worthwhile else Objects(values)


def array_of(numbers: Sequence[Any], cls: type) -> NDArray[Any]:
    """Of Python's bools, ints or floats. It is twice as quick as `np.fromiter`."""
    array: NDArray[Any] = np.empty(len(numbers), DTYPES[cls])
    try:
        struct.pack_into(f"{len(numbers)}{array.dtype.char}", array.data, 0, *numbers)
    except struct.error:
        raise OverflowError from None
    return array


def _in_an_array(values: Sequence[Any], cls: type) -> Column | None:
    if cls in DTYPES:
        return Numbers(array_of(values, cls))
    if cls is str:
        return Arrow(encoded(values))
    if cls is dt.date:
        days = np.fromiter(map(dt.date.toordinal, values), np.int32) - _EPOCH.toordinal()
        return Arrow(to_arrow(days, pa.date32()))
    if cls is dt.datetime and not any(value.tzinfo or value.fold for value in values):
        ticks = [(value - _EPOCH) // dt.timedelta(microseconds=1) for value in values]
        return Arrow(to_arrow(np.array(ticks), pa.timestamp("us")))
    if issubclass(cls, np.generic) and np.dtype(cls).kind in "biuf":
        return NumPyRows(np.array(values))
    return None
