"""Sorting, by NumPy's own functions so that ties fall as they do there; and what builds on it."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.arrays.layouts import MISFIT
from dryas.compiler.library.arrays.making import (
    arange,
    as_array,
    as_numpy,
    zeros,
)
from dryas.compiler.library.arrays.native import address_of, call_at
from dryas.compiler.library.arrays.ndarray import (
    Array,
    as_kind,
    assign,
    broadcast_copy,
    contiguous,
    copy_by_rows,
    copy_of,
    flat,
    function,
    items_of,
    new_array,
    require_writable,
)
from dryas.compiler.library.arrays.reductions import axis_from, axis_last, c_function, mean, part_of
from dryas.compiler.library.arrays.scalars import (
    Float32,
    Float64,
    Int64,
    for_each_type,
    kind_of,
    number_in,
)
from dryas.compiler.library.arrays.ufuncs import as_operand
from dryas.compiler.library.numbers import LEAST, bits_of, floor, is_finite, truncated
from dryas.compiler.lowering.primitives import folded, give_up, unsupported
from dryas.compiler.lowering.records import joined
from dryas.compiler.lowering.traps import TOO_MUCH_MEMORY
from dryas.compiler.registry import bounded, outlined

NOT_FINITE = "it has a NaN or an infinity, or no numbers at all"


@folded
def _sorter(name: str, algorithm: Any) -> str:
    if algorithm not in (None, "quicksort", "stable", "mergesort"):
        raise NotImplementedError
    return name if algorithm in (None, "quicksort") else f"stable_{name}"


@bounded
def _sort_rows(rows: Array, name: Any, order: Any = None) -> None:
    """They are contiguous. With an `order`, it is that which is sorted."""
    sort, length, at = address_of(c_function(name, rows.kind)), rows.shape[-1], 0
    while at < rows.size:
        start = rows.layout.address + at * rows.kind.width
        if order is None:
            status = call_at(None, sort, start, length, 0)
        else:
            status = call_at(None, sort, start, order.layout.address + 8 * at, length, 0)
        if status < 0:
            give_up(TOO_MUCH_MEMORY)
        at += length


def _sorted_rows(a: Array, axis: Any, name: Any = "sort") -> Array:
    """A copy, in which that axis is the last."""
    rows = copy_by_rows(flat(a) if axis is None else axis_last(a, axis_from(axis, a.ndim)))
    _sort_rows(rows, name)
    return rows


@function(np.sort)
def in_order(a: Any, axis: Any = -1, kind: Any = None) -> Array:
    a = as_array(a)
    if axis is None or a.ndim == 1:
        return _sorted_rows(a, axis, _sorter("sort", kind))
    sort(made := copy_of(a, a.kind), axis, kind)
    return made


@function(method="sort")
def sort(a: Array, axis: Any = -1, kind: Any = None) -> None:
    require_writable(a)
    assign(axis_last(a, axis_from(axis, a.ndim)), _sorted_rows(a, axis, _sorter("sort", kind)))


@function(np.argsort, method="argsort")
def argsort(a: Any, axis: Any = -1, kind: Any = None) -> Array:
    a = as_array(a)
    along = axis_from(axis, a.ndim)
    rows = contiguous(axis_last(a, along))
    order = arange(rows.shape[-1])
    if a.ndim > 1:
        order = broadcast_copy(order, rows.shape)
    _sort_rows(rows, _sorter("argsort", kind), order)
    if along == a.ndim - 1:
        return order
    assign(axis_last(made := new_array(Int64, a.shape), along), order)
    return made


@function(np.lexsort)
def sort_by_keys(keys: Any) -> Any:
    """The last key decides first."""
    if not isinstance(keys, (tuple, list)) or len(keys) == 0:
        give_up(MISFIT)
    order = arange(len(keys[0]))
    for key in keys:
        order = _resorted(order, as_array(key))
    return order


@for_each_type
def _resorted(order: Array, key: Array) -> Any:
    if key.shape != order.shape:
        give_up(MISFIT)
    return order[argsort(key[order], kind="stable")]


@function(np.median)
def median(a: Any, axis: Any = None) -> Any:
    rows = _sorted_rows(as_array(a), axis)
    if rows.ndim > 2:
        unsupported("")
    length, last = rows.shape[-1], rows.ndim - 1
    if length == 0 or (rows.kind.is_float and _has_a_nan(rows)):
        give_up(NOT_FINITE)
    return mean(part_of(rows, last, (length - 1) // 2, 2 - length % 2), last)


@bounded
def _has_a_nan(rows: Array) -> bool:
    """They are sorted, so any come last."""
    items, length = items_of(rows), rows.shape[-1]
    at = length - 1
    while 0 <= at < rows.size:
        if items[at] != items[at]:
            return True
        at += length
    return False


def _quantiles(a: Any, q: Any, whole: float, axis: Any) -> Any:
    found = _quantiles_of(_sorted_rows(a := as_array(a), axis), as_operand(q), whole)
    if a.kind.is_float:
        _require_one_zero(flat(as_array(found)), flat(a))
    return found


@outlined
def _require_one_zero(found: Array, numbers: Array) -> None:
    """Sorting may even change the signs of zeros, and so it is the unsorted that are looked at."""
    for quantile in found:
        if quantile.value == 0.0:
            for each in numbers:
                if bits_of(each.value) == LEAST:
                    give_up("it has zeros of both signs, which NumPy leaves in any order")


def _quantiles_of(ordered: Array, q: Any, whole: float) -> Any:
    if (ordered.kind is not Float64 and ordered.kind is not Int64) or kind_of(q) is Float32:
        unsupported("")
    if ordered.ndim > 1:
        return _quantiles_of_rows(ordered, as_array(q, float), whole)
    if not isinstance(q, Array):
        return Float64(_quantile(ordered, number_in(q) / whole))
    made = copy_by_rows(as_kind(q, Float64)) if q.ndim == 1 else unsupported("")
    for at in range(made.length):
        items_of(made)[at] = _quantile(ordered, items_of(made)[at] / whole)
    return made


def _quantiles_of_rows(rows: Array, q: Array, whole: float) -> Array:
    if rows.ndim != 2 or q.ndim > 1:
        unsupported("")
    made, at = new_array(Float64, joined(q.shape, (rows.length,))), 0
    if made.size == 0:
        give_up(NOT_FINITE)
    for share in flat(q):
        for row in rows:
            items_of(made)[at] = _quantile(row, share.value / whole)
            at += 1
    return made


@outlined
def _quantile(ordered: Array, share: float) -> float:
    items, last = items_of(ordered), ordered.length - 1
    if last < 0 or not 0.0 <= share <= 1.0 or not is_finite(float(items[last] - items[0])):
        give_up(NOT_FINITE)
    place = last * share
    at, part = truncated(place), place - floor(place)
    low, high = items[at], items[min(at + 1, last)]
    return high - (high - low) * (1.0 - part) if part >= 0.5 else low + (high - low) * part


@function(np.percentile)
def percentile(a: Any, q: Any, axis: Any = None) -> Any:
    return _quantiles(a, q, 100.0, axis)


@function(np.quantile)
def quantile(a: Any, q: Any, axis: Any = None) -> Any:
    return _quantiles(a, q, 1.0, axis) if kind_of(as_numpy(q)) is Float64 else unsupported("")


@function(np.unique)
def unique(
    ar: Any, return_index: Any = False, return_inverse: Any = False, return_counts: Any = False
) -> Any:
    if not (return_index or return_inverse):
        return _distinct(ar, return_counts)
    a = as_array(ar)
    if a.ndim != 1:
        unsupported("")
    order, counts = argsort(a, kind="stable" if return_index else None), _distinct(a, True)[1]
    firsts = order[counts.cumsum() - counts]
    found: Any = (a[firsts], firsts) if return_index else (a[firsts],)
    if return_inverse:
        found = joined(found, (_groups(order, counts),))
    return joined(found, (counts,)) if return_counts else found


@bounded
def _groups(order: Array, counts: Array) -> Array:
    made, at = new_array(Int64, order.shape), 0
    for group, count in enumerate(counts):
        for _ in range(count.value):
            items_of(made)[items_of(order)[at]] = group
            at += 1
    return made


@bounded
def _distinct(ar: Any, return_counts: Any) -> Any:
    ordered = _sorted_rows(as_array(ar), None)
    if ordered.kind.is_float and _has_a_nan(ordered):
        give_up(NOT_FINITE)
    counts = zeros(ordered.length if return_counts else 0, int)
    items, at, kept = items_of(ordered), 0, 0
    while at < ordered.length:
        if kept == 0 or items[at] != items[kept - 1]:
            items[kept] = items[at]
            kept += 1
        if return_counts:
            items_of(counts)[kept - 1] += 1
        at += 1
    values = part_of(ordered, 0, 0, kept)
    return (values, part_of(counts, 0, 0, kept)) if return_counts else values
