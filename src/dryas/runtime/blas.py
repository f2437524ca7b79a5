"""Holds BLAS to one thread while tasks run.

Its threads would multiply with dryas's workers, and their number can change a product's last bits.
"""

import sys
import threading
from typing import Any

# For processes that dryas starts: libraries read these as they load.
SINGLE_THREADED_ENVIRONMENT = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "BLIS_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMEXPR_NUM_THREADS",
    ),
    "1",
)


class _Limit:
    """A context that many threads may be in: the first sets the limit and the last lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._modules_seen = 0
        self._libraries: list[Any] = []
        self._before: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._holders == 0:
                self._before = [(each, each.get_num_threads()) for each in self._loaded()]
                for library, threads in self._before:
                    if threads != 1:
                        library.set_num_threads(1)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                for library, threads in self._before:
                    if threads != 1:
                        library.set_num_threads(threads)

    def _loaded(self) -> list[Any]:
        if len(sys.modules) != self._modules_seen:  # the search takes milliseconds
            from threadpoolctl import ThreadpoolController

            self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
            self._modules_seen = len(sys.modules)
        return self._libraries


single_threaded_blas = _Limit()
