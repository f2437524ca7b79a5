"""Finds which rows of a column are equal, as a dict would, but with all NaNs equal too."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from functools import partial
from itertools import chain, count
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.columns import kinds
from dryas.columns.arrow import Arrow, as_numbers, text_buffers, to_arrow, to_numpy
from dryas.columns.from_python import FEWEST_ROWS
from dryas.columns.kinds import Coded, Column, Lists, Mixed, Numbers, NumPyRows, Objects, Repeated
from dryas.columns.large import frozen, kernels
from dryas.columns.records import Records

SAMPLE = 2048
_CACHED_BITS = 16, 18  # hash tables of this many slots stay in the nearer and the farther cache
_NEVER_NAN = frozenset({str, int, bytes, bool, type(None)})


class Distinct(NamedTuple):
    """Values are numbered in the order of their first appearance."""

    codes: kinds.Rows  # the number of each row's value
    firsts: kinds.Rows  # the row in which each value first appears

    def counts(self) -> NDArray[np.int64]:
        """Of each value's rows."""
        if loops := kernels.for_values(0):
            return loops.count_codes(frozen(self.codes), len(self.firsts))  # type: ignore[no-any-return]
        return np.bincount(self.codes)


def distinct(column: Column) -> Distinct:
    """Raises Python's `TypeError` for values that cannot be hashed."""
    if len(column) < FEWEST_ROWS:
        return _by_dict(column)
    if isinstance(column, Arrow) and column.kind is str:
        return _of_text(column.array)
    return _renumbered(labels_of(column))


def seems_above(column: Column, fewest: float) -> bool:
    """Whether it has more distinct values than that, going by the repeats in a sample.

    Among n values drawn evenly from d, about n² / 2d pairs are equal.
    """
    if len(column) < 4 * SAMPLE:
        return False
    sample = column.take(np.arange(SAMPLE) * len(column) // SAMPLE)
    # Neighbours too, since sorted values repeat only there.
    neighbours = column[len(column) // 2 : len(column) // 2 + SAMPLE // 4]
    repeats, near = (len(each) - len(distinct(each).firsts) for each in (sample, neighbours))
    return near < len(neighbours) / 2 and 2 * repeats * fewest < SAMPLE**2


def canonical(key: Any) -> Hashable:
    """The key with each NaN replaced by one object, which a dict then finds by identity."""
    if type(key) in _NEVER_NAN:
        return key  # type: ignore[no-any-return]
    if isinstance(key, tuple):
        if _NEVER_NAN.issuperset(map(type, key)):
            return key
        items = tuple(map(canonical, key))
        unchanged = all(new is old for new, old in zip(items, key, strict=True))
        return key if unchanged else tuple.__new__(type(key), items)
    return math.nan if isinstance(key, Number | np.generic) and key != key else key


def may_hold_nan(keys: Column) -> bool:
    """Whether `canonical` might change any of them."""
    return _may_be_nan(keys.values) if isinstance(keys, Objects) else has_nan(keys)


def _may_be_nan(keys: Collection[Any]) -> bool:
    if not (types := set(map(type, keys)) - _NEVER_NAN):
        return False
    if types != {tuple}:
        return True
    items = chain.from_iterable(each for each in keys if type(each) is tuple)
    return _may_be_nan(list(items))


def has_nan(column: Column) -> bool:
    match column:
        case Numbers() | NumPyRows():
            return column.array.dtype.kind == "f" and bool(np.isnan(column.array).any())
        case Records():
            return any(map(has_nan, column.fields))
        case Mixed():
            return any(map(has_nan, column.parts))
        case Lists() | Coded():
            return has_nan(column.items if isinstance(column, Lists) else column.values)
    return False


def labels_of(column: Column) -> NDArray[np.int64]:
    """An integer for each row, equal for equal values."""
    if (numbers := as_numbers(column)) is not None and numbers.dtype.kind != "f":
        return numbers.astype(np.int64, copy=False)
    match column:
        case Repeated():
            hash(column.value)
            return np.zeros(len(column), np.int64)
        case Numbers() | NumPyRows() if numbers is not None and numbers.itemsize <= 8:
            return float_labels(numbers.astype(np.float64, copy=False))
        case Arrow() if column.kind is str:
            return _of_text(column.array).codes
        case Coded() if len(column.values) <= len(column):
            return distinct(column.values).codes.take(column.codes)
        case Coded():
            return labels_of(column.decoded())
        case Records() if issubclass(column.shape.cls, tuple):
            return _labels_of_tuples(column)
        case Mixed():
            return _labels_of_parts(column)
    return _by_dict(column).codes


def float_labels(values: NDArray[Any]) -> NDArray[np.int64]:
    return np.where(np.isnan(values), np.nan, values + 0.0).view(np.int64)  # −0 + 0 is 0


def as_words(data: NDArray[np.uint8]) -> NDArray[np.uint64]:
    """Element i is the eight bytes from byte i on."""
    padded = np.concatenate([data, np.zeros(8, np.uint8)])
    return np.ndarray(len(data) + 1, "<u8", padded, strides=(1,))


def _labels_of_tuples(column: Records) -> NDArray[np.int64]:
    combined, span = np.zeros(len(column), np.int64), 1
    for labels in map(labels_of, column.fields):
        least = int(labels.min())
        if (width := int(labels.max()) - least + 1) * span >= 2**62:
            combined, labels = _renumbered(combined).codes, _renumbered(labels).codes
            least, span, width = 0, len(column), len(column)
        combined, span = combined * width + (labels - least), span * width
    return combined


def _labels_of_parts(column: Mixed) -> NDArray[np.int64]:
    """Values of different kinds can be equal, as 1 and 1.0 are."""
    labels = np.full(len(column), -1)  # for None
    parts = {index: part for index, part in enumerate(column.parts) if part.kind is not type(None)}
    numbers: dict[Any, int] = {None: -1}
    for index, part in parts.items():
        codes, firsts = distinct(part)
        if len(parts) > 1 or isinstance(part, Objects):
            shared = [numbers.setdefault(canonical(key), len(numbers)) for key in part.take(firsts)]
            codes = np.array(shared, np.intp)[codes]
        labels[column.rows_of(index)] = codes
    return labels


def _renumbered(labels: NDArray[np.int64]) -> Distinct:
    rows, least = len(labels), int(labels.min())
    if (span := int(labels.max()) - least + 1) > 4 * rows:
        if compiled := kernels.for_values(4 * rows):
            return _in_a_table(partial(compiled.number_sparse_integers, frozen(labels)), rows)
        return _by_arrow(to_arrow(labels))
    if compiled := kernels.for_values(rows):
        return Distinct(*compiled.number_integers(frozen(labels), least, span))
    slots = labels - least if least else labels
    firsts = np.sort(first_rows(slots, span))
    firsts = firsts[: np.searchsorted(firsts, rows)]
    numbers = np.empty(span, np.intp)
    numbers[slots[firsts]] = np.arange(len(firsts))
    return Distinct(numbers.take(slots), firsts)


def _of_text(text: Any) -> Distinct:
    if not (compiled := kernels.for_values(len(text))):
        return _by_arrow(text)
    offsets, data = text_buffers(text)
    return _in_a_table(partial(compiled.number_strings, frozen(offsets), as_words(data)), len(text))


def _in_a_table(number: Callable[[int], Any], rows: int) -> Distinct:
    """It tries tables that stay in a cache, and then one with room for all."""
    roomy = (2 * rows).bit_length()
    tries = (Distinct(*number(min(roomy, bits))) for bits in (*_CACHED_BITS, roomy))
    return next(each for each in tries if len(each.firsts))


def _by_arrow(array: Any) -> Distinct:
    coded = array.dictionary_encode()
    codes = to_numpy(coded.indices).astype(np.intp)
    return Distinct(codes, first_rows(codes, len(coded.dictionary)))


def first_rows(slots: NDArray[Any], span: int) -> kinds.Rows:
    firsts = np.full(span, len(slots))
    np.minimum.at(firsts, slots, np.arange(len(slots)))
    return firsts


def _by_dict(column: Column) -> Distinct:
    numbers: dict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(numbers.__getitem__, column), np.intp, len(column))
    if _may_be_nan(numbers):
        merged: dict[Any, int] = defaultdict(count().__next__)
        codes, numbers = np.array([merged[canonical(key)] for key in numbers])[codes], merged
    return Distinct(codes, first_rows(codes, len(numbers)))
