"""Holds BLAS to one thread while tasks run.

Its threads would multiply with dryas's workers, and their number can change a product's last bits.
"""

import os
import sys
import threading
from typing import Any, TypeAlias

_Before: TypeAlias = list[tuple[Any, int]]  # libraries, and the threads that they had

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


class _OneThread:
    """A context that many threads may be in.

    Most libraries have one setting for the process: the first thread in sets it, and the last one
    out puts it back. MKL and OpenMP builds of OpenBLAS have one for each thread.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._modules_seen = 0
        self._for_process: list[Any] = []
        self._for_thread: list[Any] = []
        self._holders = 0
        self._process_before: _Before = []
        self._threads_before: dict[int, list[_Before]] = {}  # a stack each, since tasks can nest

    def __enter__(self) -> None:
        with self._lock:
            self._find_new_libraries()
            if self._holders == 0:
                self._process_before = _limit(self._for_process)
            self._holders += 1
            self._threads_before.setdefault(threading.get_ident(), []).append(
                _limit(self._for_thread)
            )

    def __exit__(self, *_: object) -> None:
        with self._lock:
            _restore(self._threads_before[threading.get_ident()].pop())
            self._holders -= 1
            if self._holders == 0:
                _restore(self._process_before)

    def find_spec(self, name: str, *_: object) -> None:
        """`import` asks it first. A function may load SciPy's own BLAS, and use it at once.

        SciPy imports several modules for LAPACK after its BLAS, and before any use of either.
        """
        if self._holders and "lapack" in name:
            with self._lock:
                self._find_new_libraries()

    def forget_other_threads(self) -> None:
        """In a forked child, where they will never leave, nor release the lock."""
        own = self._threads_before.get(threading.get_ident(), [])
        self._lock, self._threads_before = threading.Lock(), {threading.get_ident(): own}
        if self._holders and not own:
            _restore(self._process_before)
        self._holders = len(own)

    def _find_new_libraries(self) -> None:
        if len(sys.modules) == self._modules_seen:  # the search takes milliseconds
            return
        from threadpoolctl import ThreadpoolController

        self._for_process, self._for_thread = [], []
        for library in ThreadpoolController().select(user_api="blas").lib_controllers:
            kind = library.internal_api, getattr(library, "threading_layer", None)
            per_thread = kind[0] == "mkl" or kind == ("openblas", "openmp")
            (self._for_thread if per_thread else self._for_process).append(library)
        self._modules_seen = len(sys.modules)
        if self._holders:
            self._process_before += _limit(self._for_process)


def _limit(libraries: list[Any]) -> _Before:
    before = [(each, threads) for each in libraries if (threads := each.get_num_threads()) != 1]
    for library, _ in before:
        _set_threads(library, 1)
    return before


def _restore(before: _Before) -> None:
    for library, threads in before:
        _set_threads(library, threads)


def _set_threads(library: Any, threads: int) -> None:
    # For OpenBLAS, the public method obeys only the first thread that ever called it.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(threads)


single_threaded_blas = _OneThread()
sys.meta_path.insert(0, single_threaded_blas)
os.register_at_fork(after_in_child=single_threaded_blas.forget_other_threads)
