"""Sorting, by NumPy's own functions so that ties fall as they do there; and what builds on it."""

from __future__ import annotations

from typing import Any

import numpy as np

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
    kind_of,
    number_in,
)
from dryas.compiler.library.arrays.ufuncs import as_operand
from dryas.compiler.library.numbers import LEAST, bits_of, floor, is_finite, truncated
from dryas.compiler.lowering.primitives import folded, give_up, unsupported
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
            give_up("it needs too much memory")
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
        assign(order := new_array(Int64, rows.shape), arange(rows.shape[-1]))
    _sort_rows(rows, _sorter("argsort", kind), order)
    if along == a.ndim - 1:
        return order
    assign(axis_last(made := new_array(Int64, a.shape), along), order)
    return made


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


def _quantiles(a: Any, q: Any, whole: float) -> Any:
    ordered, q = _sorted_rows(as_array(a), None), as_operand(q)
    if (ordered.kind is not Float64 and ordered.kind is not Int64) or kind_of(q) is Float32:
        unsupported("")
    if not isinstance(q, Array):
        return Float64(_quantile(ordered, number_in(q) / whole))
    made = copy_by_rows(as_kind(q, Float64)) if q.ndim == 1 else unsupported("")
    for at in range(made.length):
        items_of(made)[at] = _quantile(ordered, items_of(made)[at] / whole)
    return made


@outlined
def _quantile(ordered: Array, share: float) -> float:
    items, last = items_of(ordered), ordered.length - 1
    if last < 0 or not 0.0 <= share <= 1.0 or not is_finite(float(items[last] - items[0])):
        give_up(NOT_FINITE)
    place = last * share
    at, part = truncated(place), place - floor(place)
    low, high = items[at], items[min(at + 1, last)]
    if ordered.kind.is_float and high == 0.0:
        for each in ordered:
            if bits_of(each.value) == LEAST:
                give_up("it has zeros of both signs, which NumPy leaves in any order")
    return high - (high - low) * (1.0 - part) if part >= 0.5 else low + (high - low) * part


@function(np.percentile)
def percentile(a: Any, q: Any) -> Any:
    return _quantiles(a, q, 100.0)


@function(np.quantile)
def quantile(a: Any, q: Any) -> Any:
    return _quantiles(a, q, 1.0) if kind_of(as_numpy(q)) is Float64 else unsupported("")


@function(np.unique)
@bounded
def unique(ar: Any, *, return_counts: Any = False) -> Any:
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
