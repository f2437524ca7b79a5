"""`bisect`. It looks at the same items as CPython, so a sequence need not be in order."""

from __future__ import annotations

import bisect
from typing import Any

from dryas.compiler.library.numbers import shifted_right
from dryas.compiler.lowering.primitives import select, unsupported
from dryas.compiler.registry import bounded, implements


@implements(bisect.bisect_left)
def leftmost(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
    return _boundary(a, lo, hi, key, lambda item: bool(item < x))


@implements(bisect.bisect_right)
def rightmost(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
    return _boundary(a, lo, hi, key, lambda item: not x < item)


@implements(bisect.insort_left)
def insert_leftmost(a: Any, x: Any, lo: int = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(leftmost(a, x if key is None else key(x), lo, hi, key=key), x)


@implements(bisect.insort_right)
def insert_rightmost(a: Any, x: Any, lo: int = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(rightmost(a, x if key is None else key(x), lo, hi, key=key), x)


@bounded
def _boundary(items: Any, low: int, end: int | None, key: Any, comes_before: Any) -> int:
    if isinstance(items, dict):
        unsupported("a dict is not a sequence")
    if low < 0:
        raise ValueError
    high = len(items) if end is None or end == -1 else end
    while low < high:
        middle = shifted_right(low + high, 1)
        is_before = comes_before(items[middle] if key is None else key(items[middle]))
        low, high = select(is_before, middle + 1, low), select(is_before, high, middle)
    return low
