"""`collections`, `heapq`, `bisect` and `dataclasses`."""

from dryas.compiler.library.containers import bisection, counters, deques, heaps, mappings, records

__all__ = ["bisection", "counters", "deques", "heaps", "mappings", "records"]
