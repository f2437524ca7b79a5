"""`kernel`: compiles a function without the GIL, once per machine."""

import logging
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

_PREFIX = "dryas.kernels."


def kernel(function: F) -> F:
    """For a function that Python calls. Its machine code is kept on disk."""
    # Numba watches only the kernel's own file. With this name, any edit here makes a new entry.
    function.__qualname__ += f"_{_fingerprint():08x}"
    return cast(F, njit(nogil=True, cache=True, error_model="numpy")(function))


def subroutine(function: F) -> F:
    """For a function that only kernels call."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return cast(F, njit(**options)(function))


@cache
def _fingerprint() -> int:
    return zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says, once, why the first run pauses."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith(_PREFIX):
            self.said = True
            logging.getLogger("dryas").warning("dryas: compiling kernels, once for this machine")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
