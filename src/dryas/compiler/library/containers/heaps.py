"""`heapq`. A heap is a list that anyone may look at, so each item goes where CPython puts it."""

from __future__ import annotations

import heapq
import operator
from typing import Any

from dryas.compiler.library.lists import List, first_of
from dryas.compiler.library.sorting import in_any_order, require_total_order, sort_items
from dryas.compiler.lowering.primitives import give_up
from dryas.compiler.registry import bounded, implements, outlined


@implements(heapq.heappush)
def push(heap: List, item: Any, /) -> None:
    heap.append(item)
    if heap.length > 1:
        _settle(heap, 0, heap.length - 1)


@implements(heapq.heappop)
def pop(heap: List, /) -> Any:
    last = heap.pop()
    return replace(heap, last) if heap.length else last


@implements(heapq.heapreplace)
def replace(heap: List, item: Any, /) -> Any:
    least, heap[0] = heap[0], item
    _settle(heap, 0, 0)
    return least


@implements(heapq.heappushpop)
def push_and_pop(heap: List, item: Any, /) -> Any:
    return replace(heap, item) if heap.length and heap[0] < item else item


@implements(heapq.heapify)
def heapify(heap: List, /) -> None:
    for root in range(heap.length // 2 - 1, -1, -1):
        _settle(heap, root, root)


@outlined
@bounded
def _settle(heap: List, root: int, at: int) -> None:
    """The item at `at` sinks to a leaf, by the lesser children, and rises as far as it should."""
    items, count = heap.items, heap.length
    item = items[at]
    try:
        while (child := 2 * at + 1) < count:
            if child + 1 < count:
                child += not items[child] < items[child + 1]
            items[at], at = items[child], child
        while at > root and item < items[parent := (at - 1) >> 1]:
            items[at], at = items[parent], parent
    except Exception:
        give_up("it raises an exception while it orders a heap")
    items[at] = item
    if heap.length != count:
        give_up("a heap changes while its items are compared")


@implements(heapq.nsmallest)
def smallest(n: int, iterable: Any, key: Any = None) -> Any:
    return _best(n, iterable, key, operator.lt)


@implements(heapq.nlargest)
def largest(n: int, iterable: Any, key: Any = None) -> Any:
    return _best(n, iterable, key, operator.gt)


def _best(count: int, items: Any, key: Any, beats: Any) -> Any:
    """It keeps up to twice as many, and then sorts them to find the one that others must beat."""
    if count < 1:
        iter(items)
        return []
    kept, has_enough = List(8), False
    for item in in_any_order(items) if key is None else items:
        require_total_order(rank := item if key is None else key(item))
        if has_enough and not beats(rank, kept.at(count - 1)[0]):
            continue
        kept.append((rank, item))
        if kept.length >> 1 >= count:
            sort_items(kept.items, kept.length, first_of, beats is operator.gt)
            kept.length, has_enough = count, True
    if kept.length > 1:
        sort_items(kept.items, kept.length, first_of, beats is operator.gt)
    return [kept.at(at)[1] for at in range(min(count, kept.length))]
