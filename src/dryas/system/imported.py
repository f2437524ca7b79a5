"""Finds a library without importing it."""

import sys
from typing import Any


def if_imported(name: str) -> Any:
    """None if it is not loaded, and then nothing came from it."""
    if sys.modules.get(name) is None:
        return None
    __import__(name)  # which waits, if another thread is part of the way through it
    return sys.modules[name]


def is_masked_array(value: object) -> bool:
    """NumPy loads its masked arrays on first use, which takes as long as a small job."""
    return (masked := if_imported("numpy.ma")) is not None and isinstance(value, masked.MaskedArray)
