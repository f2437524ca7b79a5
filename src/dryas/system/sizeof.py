"""A quick estimate of the memory that a value takes."""

import sys
from typing import Any


def weigh(value: Any, depth: int = 5) -> int:
    """Bytes, from a sample of each list or tuple."""
    if isinstance(nbytes := getattr(value, "nbytes", None), int):
        return nbytes
    size = sys.getsizeof(value)
    if depth and isinstance(value, list | tuple) and value:
        sample = value[:: len(value) // 8 + 1]
        size += len(value) * sum(weigh(item, depth - 1) for item in sample) // len(sample)
    return size
