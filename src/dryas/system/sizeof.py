"""A quick estimate of the memory that a value takes."""

import sys
from collections.abc import Sequence
from dataclasses import fields
from itertools import islice
from typing import Any

_FEW_FIELDS = 16


def stated_bytes(value: Any) -> int | None:
    """Its `nbytes`. A record's own `__getattr__` is never asked, as it might make one up."""
    try:
        nbytes = object.__getattribute__(value, "nbytes")
    except AttributeError:
        return None
    return nbytes if isinstance(nbytes, int) else None


def weigh(value: Any, depth: int = 5) -> int:
    """Bytes, from a sample of each list, tuple, dict or dataclass."""
    if (nbytes := stated_bytes(value)) is not None:
        return nbytes
    size = sys.getsizeof(value)
    if not depth:
        return size
    if hasattr(type(value), "__dataclass_fields__"):
        return size + sum(weigh(getattr(value, f.name, None), depth - 1) for f in fields(value))
    if isinstance(value, dict):
        sample: Sequence[Any] = list(islice(dict.values(value), _FEW_FIELDS))
    else:
        sample = value[:: len(value) // 8 + 1] if isinstance(value, list | tuple) else ()
    if sample:
        size += len(value) * sum(weigh(item, depth - 1) for item in sample) // len(sample)
    return size
