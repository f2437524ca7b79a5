"""Where numbers fall in a sorted table, and how many fall in each bin."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.arrays.layouts import MISFIT
from dryas.compiler.library.arrays.making import (
    as_array,
    as_numpy,
    axis_length,
    linspace,
    zeros,
)
from dryas.compiler.library.arrays.ndarray import (
    Array,
    as_kind,
    contiguous,
    flat,
    function,
    items_of,
    new_array,
)
from dryas.compiler.library.arrays.ordering import NOT_FINITE
from dryas.compiler.library.arrays.roundings import require_separate_roundings
from dryas.compiler.library.arrays.scalars import (
    Bool,
    Float32,
    Float64,
    Int64,
    converted,
    kind_of,
    number_in,
    promoted,
)
from dryas.compiler.library.arrays.ufuncs import as_operand
from dryas.compiler.library.numbers import divided, truncated
from dryas.compiler.lowering.primitives import folded, give_up, select, unsupported
from dryas.compiler.registry import bounded

_UNSORTED = "its table is not in order, or is too long to check"
_BLOCK = 65536  # items, whose weights NumPy adds up before it goes on to the next
_LONGEST_TABLE = 2048  # that is checked for the sake of one key


@bounded
def _table(a: Any, kind: Any, keys: int) -> Array:
    """What NumPy finds in a table that is out of order depends on its version."""
    table = contiguous(as_kind(as_array(a), kind))
    if table.ndim != 1:
        unsupported("")
    if table.length > _LONGEST_TABLE + 16 * keys:
        give_up(_UNSORTED)
    items, at = items_of(table), 1
    is_sorted = table.length == 0 or items[0] == items[0]
    while at < table.length:
        is_sorted &= items[at - 1] <= items[at]
        at += 1
    if not is_sorted:
        give_up(_UNSORTED)
    return table


@bounded
def _rank(key: Any, table: Array, passes_equals: bool) -> int:
    """A NaN comes last."""
    items, low, high = items_of(table), 0, table.length
    while low < high:
        middle = (low + high) >> 1
        is_before = items[middle] > key if passes_equals else items[middle] >= key
        low, high = select(is_before, (low, middle), (middle + 1, high))
    return low


@bounded
def _for_each(compute: Any, kind: Any, keys: Any, of_keys: Any, *others: Any) -> Any:
    """`compute(key, *others)`, as a scalar or an array like the keys."""
    if not isinstance(keys, Array):
        return kind(compute(converted(number_in(keys), of_keys), *others))
    keys = contiguous(as_kind(keys, of_keys)) if keys.ndim else unsupported("")
    made, at = new_array(kind, keys.shape), 0
    while at < keys.size:
        items_of(made)[at] = compute(items_of(keys)[at], *others)
        at += 1
    return made


_is_right = folded(lambda side: {"left": False, "right": True}[side])


def _ranks(a: Any, keys: Any, passes_equals: bool) -> Any:
    a, keys = as_array(a), as_numpy(keys)
    kind = promoted(a.kind, kind_of(keys))
    if kind is Bool:
        unsupported("")
    return _for_each(_rank, Int64, keys, kind, _table(a, kind, keys.size), passes_equals)


@function(np.searchsorted, method="searchsorted")
def search_sorted(a: Any, v: Any, side: Any = "left") -> Any:
    return _ranks(a, v, _is_right(side))


@function(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    return _ranks(bins, x, not right)


@function(np.interp)
def interpolate(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    require_separate_roundings()
    x, values = as_numpy(x), contiguous(as_array(fp, float))
    table = _table(xp, Float64, x.size)
    if values.shape != table.shape or table.length == 0:
        give_up(MISFIT)
    left, right = values.at(0) if left is None else left, values[-1] if right is None else right
    return _for_each(_between, Float64, x, Float64, table, values, left, right)


@bounded
def _between(x: float, table: Array, values: Array, left: float, right: float) -> float:
    xs, ys, at = items_of(table), items_of(values), _rank(x, table, True) - 1
    if x != x:
        give_up(NOT_FINITE)
    if at < 0:
        return left
    if xs[at] == x:
        return ys[at]
    if at == table.length - 1:
        return right
    result = divided(ys[at + 1] - ys[at], xs[at + 1] - xs[at]) * (x - xs[at]) + ys[at]
    return result if result == result else give_up(NOT_FINITE)


@function(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Array:
    x = as_array(x)
    if x.ndim != 1 or promoted(x.kind, Int64) is not Int64:
        unsupported("")
    bins, length = contiguous(as_kind(x, Int64)), axis_length(minlength)
    if bins.length == 0 or bins.min().value < 0:
        give_up("it counts no numbers, or negative ones")
    made = zeros(max(length, bins.max().value + 1), int if weights is None else float)
    amounts = None if weights is None else as_array(weights, float)
    if amounts is not None and amounts.shape != bins.shape:
        give_up(MISFIT)
    for at, each in enumerate(bins):
        items_of(made)[each.value] += 1 if amounts is None else amounts.at(at).value
    return made


@function(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = False, weights: Any = None
) -> Any:
    amounts = None if weights is None else _weights_for(as_array(a), as_array(weights))
    a, bins = flat(as_array(a)), as_operand(bins)
    if a.kind is Float32 or a.kind is Bool:
        unsupported("")
    if isinstance(bins, Array):
        edges = bins if range is None and weights is None else unsupported("")
        kind = promoted(a.kind, edges.kind)
    else:
        edges, kind = _even_edges(a, axis_length(bins), range), Float64
    table = _table(edges, kind, edges.length)
    counts, last = zeros(table.length - 1, int if weights is None else float), table.length - 1
    for index, each in enumerate(as_kind(a, kind)):
        rank = (
            _rank(each.value, table, True)
            if isinstance(bins, Array)
            else _even_rank(each.value, table)
        )
        at = rank - 1 - (each.value == items_of(table)[last])
        if 0 <= at < last:
            items_of(counts)[at] += 1 if amounts is None else amounts.at(index).value
    if density:
        return counts / as_kind(edges[1:] - edges[:-1], Float64) / counts.sum(), edges
    return counts, edges


@bounded
def _even_rank(x: float, edges: Array) -> int:
    """As `_rank`, but from a good guess."""
    items, last = items_of(edges), edges.length - 1
    if not items[0] <= x < items[last]:
        return 0 if x < items[0] else last + 1
    rank = min(truncated(divided(x - items[0], items[last] - items[0]) * last) + 1, last)
    while x < items[rank - 1]:
        rank -= 1
    while x >= items[rank]:
        rank += 1
    return rank


def _weights_for(a: Array, weights: Array) -> Array:
    if weights.kind is not Float64:
        unsupported("")
    if weights.shape != a.shape or a.size > _BLOCK:
        give_up(MISFIT)
    return flat(weights)


def _even_edges(a: Array, count: int, span: Any) -> Array:
    low, high = (a.min().value, a.max().value) if span is None else span
    if count < 1 or not -1e15 < low <= high < 1e15:
        give_up(NOT_FINITE)
    margin = 0.5 if low == high else 0.0
    edges = linspace(low - margin, high + margin if margin else high, count + 1)
    if not (high - low + margin) / count > 1e-12 * max(abs(low), abs(high), 1e-290):
        give_up("its bins are too narrow")
    return edges
