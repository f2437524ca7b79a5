"""A quick estimate of the memory that a value takes."""

import sys
from collections.abc import Sequence
from dataclasses import fields
from itertools import islice
from typing import Any

_FEW_FIELDS = 16


def weigh(value: Any, depth: int = 5) -> int:
    """Bytes, from a sample of each list, tuple, dict or dataclass."""
    if isinstance(nbytes := getattr(value, "nbytes", None), int):
        return nbytes
    size = sys.getsizeof(value)
    if not depth:
        return size
    if hasattr(type(value), "__dataclass_fields__"):
        return size + sum(weigh(getattr(value, f.name, None), depth - 1) for f in fields(value))
    if isinstance(value, dict):
        sample: Sequence[Any] = list(islice(value.values(), _FEW_FIELDS))
    else:
        sample = value[:: len(value) // 8 + 1] if isinstance(value, list | tuple) else ()
    if sample:
        size += len(value) * sum(weigh(item, depth - 1) for item in sample) // len(sample)
    return size
