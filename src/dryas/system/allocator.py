"""Tunes the C library's allocator. See M_MMAP_THRESHOLD in mallopt(3)."""

from functools import cache

import numpy as np


@cache
def keep_freed_memory() -> None:
    """glibc returns a batch's or a message's memory to the system, and faults it in for the next.

    It stops doing so for blocks up to the size of the largest that it has freed, to at most 32 MB.
    """
    np.empty(30 << 20, np.uint8)
