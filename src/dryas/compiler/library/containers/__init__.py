"""`collections`, `heapq`, `bisect` and `dataclasses`."""
