"""The order that Python's stable `sorted` gives a column, but with NaN after every number."""

from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import Arrow, as_numbers, pc, to_numpy
from dryas.columns.concat import spread
from dryas.columns.from_python import FEWEST_ROWS, lift
from dryas.columns.kinds import Column, Objects, Rows
from dryas.columns.large import kernels
from dryas.columns.records import Records

_SIGN = np.uint64(1 << 63)
_LONG_SORT = 1 << 16  # values


def sorted_rows(keys: Column, *, reverse: bool = False) -> Rows:
    """Raises Python's `TypeError` for keys that cannot be compared."""
    if reverse:  # equal keys keep their order all the same
        return len(keys) - 1 - sorted_rows(keys.take(np.arange(len(keys))[::-1]))[::-1]
    fields = _sortable_fields(keys) if len(keys) >= FEWEST_ROWS else None
    if not fields:
        values = list(map(with_nan_last, keys))
        return np.array(sorted(range(len(values)), key=values.__getitem__), np.intp)
    rows = _sorted(fields.pop())
    for field in reversed(fields):
        rows = rows.take(_sorted(field.take(rows)))
    return rows


def in_bulk(keys: Column) -> bool:
    """Whether arrays can put them in order, so that no comparison can fail."""
    return _sortable_fields(keys) is not None


def stable_argsort(values: NDArray[np.uint64]) -> Rows:
    """NumPy sorts plain integers with SIMD, so each row's number rides in its value's low bits."""
    if not len(values):
        return np.zeros(0, np.intp)
    row_bits = (len(values) - 1).bit_length()
    packed = values - values.min()
    dropped = max(0, int(packed.max()).bit_length() + row_bits - 64)
    packed >>= dropped
    packed <<= row_bits
    packed |= np.arange(len(values), dtype=np.uint64)
    packed = sort_unsigned(packed, row_bits)
    rows: Rows = (packed & (1 << row_bits) - 1).view(np.intp)
    if dropped and (is_tied := (packed[1:] ^ packed[:-1]) >> row_bits == 0).any():
        tied = np.flatnonzero(np.r_[is_tied, False] | np.r_[False, is_tied])
        rows[tied] = rows[tied][np.argsort(values[rows[tied]], kind="stable")]
    return rows


def sort_unsigned(values: NDArray[Any], sorted_bits: int = 0) -> NDArray[Any]:
    """It overwrites `values`, which must be in order already by their lowest `sorted_bits`."""
    is_slow = len(values) >= _LONG_SORT and _numpy_sorts_slowly()
    if is_slow and (loops := kernels.for_values(4 * len(values))):
        return loops.radix_sort(values, sorted_bits, int(values.max()).bit_length())  # type: ignore[no-any-return]
    values.sort()
    return values


@cache
def _numpy_sorts_slowly() -> bool:
    """Its AVX-512 sort compresses vectors into memory, which takes Zen 4 a sixfold time."""
    from llvmlite.binding import get_host_cpu_name

    return bool(get_host_cpu_name() == "znver4")


def _sortable_fields(keys: Column) -> list[NDArray[Any] | Column] | None:
    """Arrays of numbers and columns of text, the most significant first."""
    keys = spread(keys)
    if isinstance(keys, Objects) and keys.types == {tuple} and len(set(map(len, keys))) == 1:
        parts = list(map(lift, zip(*keys, strict=True)))
    elif isinstance(keys, Records) and keys.shape.is_sequence:
        parts = keys.fields
    elif (numbers := as_numbers(keys)) is not None:
        return [numbers] if numbers.itemsize <= 8 else None
    elif (ranks := _ranks_of_decimals(keys)) is not None:
        return [ranks]
    else:
        return [keys] if keys.kind is str else None
    nested = list(map(_sortable_fields, parts))
    return None if None in nested else [field for fields in nested for field in fields or ()]


def _ranks_of_decimals(keys: Column) -> NDArray[np.int64] | None:
    if not isinstance(keys, Objects) or keys.types != {Decimal} or any(map(Decimal.is_nan, keys)):
        return None
    values = np.array(keys.values, object)
    rows = np.array(sorted(range(len(keys)), key=keys.values.__getitem__))
    ranks = np.zeros(len(keys), np.int64)
    ranks[rows[1:]] = np.cumsum(values[rows[1:]] != values[rows[:-1]])
    return ranks


def _sorted(values: Any) -> Rows:
    if isinstance(values, Arrow):  # UTF-8 sorts as code points do
        return to_numpy(pc.array_sort_indices(values.array)).view(np.intp)
    if values.dtype.kind in "bu":
        return stable_argsort(values.astype(np.uint64, copy=False))
    if values.dtype.kind == "i":
        return stable_argsort(values.astype(np.int64, copy=False).view(np.uint64) ^ _SIGN)
    floats = np.add(values, 0.0, dtype=np.float64)  # which turns −0 into 0
    floats[np.isnan(floats)] = np.nan  # the positive one
    bits = floats.view(np.uint64)
    bits ^= (floats.view(np.int64) >> 63).view(np.uint64) | _SIGN
    return stable_argsort(bits)


class _Last:
    __array_priority__ = 1.0  # so that a NumPy scalar leaves the comparison to it

    def __lt__(self, other: object) -> bool:
        return False

    def __gt__(self, other: object) -> bool:
        return other is not self


_LAST = _Last()


def with_nan_last(key: Any) -> Any:
    if type(key) is str or type(key) is int:
        return key
    if isinstance(key, float | np.floating | np.datetime64 | np.timedelta64):
        return key if key == key else _LAST
    if isinstance(key, tuple | list) and type(key).__lt__ in (tuple.__lt__, list.__lt__):
        return (list if isinstance(key, list) else tuple)(map(with_nan_last, key))
    return key
