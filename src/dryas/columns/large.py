"""What pays only on large columns: above all Numba's loops, which give the results of NumPy's.

A process first does 16 million values without them, so that a small job never waits for them to
load, or to compile on a new machine.
"""

from importlib import import_module
from typing import Any

from numpy.typing import NDArray


class _Kernels:
    def __init__(self) -> None:
        self.patience = 1 << 24

    def for_values(self, count: int, module: str = "tallies") -> Any:
        """That module of `kernels`, or else None."""
        self.patience -= count
        return import_module(f"dryas.kernels.{module}") if self.patience < 0 else None


kernels = _Kernels()


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Numba would compile a kernel again for each mix of read-only and writable arguments."""
    view = array.view() if array.flags.c_contiguous and array.flags.aligned else array.copy()
    view.flags.writeable = False
    return view
