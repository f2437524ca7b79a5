"""What pays only on large columns: above all Numba's loops, which give the results of NumPy's.

Loading Numba takes about as long as it saves on 16 million values, so a process first does that
many without it. A small job therefore never waits for it.
"""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray


class _Kernels:
    def __init__(self) -> None:
        self.patience = 1 << 24

    def for_values(self, count: int) -> Any:
        """The module `kernels.tallies`, or else None."""
        self.patience -= count
        return import_module("dryas.kernels.tallies") if self.patience < 0 else None


kernels = _Kernels()


@cache
def keep_freed_memory() -> None:
    """glibc returns each batch's arrays to the system, and faults them in again for the next.

    It stops doing so for blocks up to the size of the largest that it has freed, to at most 32 MB.
    """
    np.empty(30 << 20, np.uint8)


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Numba would compile a kernel again for each mix of read-only and writable arguments."""
    view = np.require(array, requirements=["C_CONTIGUOUS", "ALIGNED"]).view()
    view.flags.writeable = False
    return view
