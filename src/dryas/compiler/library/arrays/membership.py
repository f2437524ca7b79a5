"""Arrays as sets."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.arrays.bins import search_sorted
from dryas.compiler.library.arrays.joining import concatenate
from dryas.compiler.library.arrays.making import as_array
from dryas.compiler.library.arrays.ndarray import contiguous, function
from dryas.compiler.library.arrays.ordering import unique
from dryas.compiler.library.arrays.scalars import Int64, promoted
from dryas.compiler.lowering.primitives import unsupported


def _integers(a: Any) -> Any:
    """Of two equal floats, such as 0.0 and -0.0, either might be kept."""
    a = as_array(a)
    return a if a.ndim and promoted(a.kind, Int64) is Int64 else unsupported("")


@function(np.isin)
def is_in(element: Any, test_elements: Any, *, invert: bool = False) -> Any:
    keys, table = as_array(element), as_array(test_elements)
    if keys.kind is not table.kind and promoted(keys.kind, table.kind).is_float:
        keys, table = _wide(keys), _wide(table)
    keys, table = contiguous(keys), unique(table)
    return (search_sorted(table, keys) == search_sorted(table, keys, "right")) == invert


def _wide(a: Any) -> Any:
    return a if a.kind.width == 8 and (a.kind.is_float or a.kind is Int64) else unsupported("")


@function(np.union1d)
def union(ar1: Any, ar2: Any) -> Any:
    return unique(concatenate((_integers(ar1), _integers(ar2)), None))


@function(np.intersect1d)
def intersection(ar1: Any, ar2: Any) -> Any:
    a, b = unique(_integers(ar1)), _integers(ar2)
    return a[is_in(a, b)] if a.kind is b.kind else unsupported("")


@function(np.setdiff1d)
def difference(ar1: Any, ar2: Any) -> Any:
    a = unique(_integers(ar1))
    return a[is_in(a, _integers(ar2), invert=True)]
