"""Keeps the kernels' machine code on disk, wherever that can be done.

Numba's own cache will not do. It fails where nothing is writable or the disk is full, and watches
only the kernel's own file. And it numbers its files through a shared index, so that of two unlike
machines that compile at once, one may later load the other's code. Here a file is named for all
that its code depends on, and needs no index.
"""

import pickle
import sys
import zlib
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from dryas.kernels.target import CPU, FEATURES, TRIPLE
from dryas.system import machine_code
from dryas.version import __version__

_SOURCES = Path(__file__).parent


class CodeCache(NullCache):  # type: ignore[misc]
    """Of one kernel. Its dispatcher calls these methods, once for each signature."""

    def __init__(self, kernel_name: str) -> None:
        self._kernel_name = kernel_name

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Saved code needs only Numba's runtime. Its compiler takes a third of a second to load.
        rtsys.initialize(context)
        saved = machine_code.load(self._file(signature), _SOURCES)
        return saved and CompileResult._rebuild(context, *pickle.loads(saved))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        machine_code.save(self._file(signature), dumps(compiled._reduce()), _SOURCES)

    def _file(self, signature: Any) -> str:
        digest = sha256(f"{_build()} {list(map(str, signature))}".encode())
        return f"{self._kernel_name}-{digest.hexdigest()[:24]}.kernel"


@cache
def _build() -> str:
    sources = zlib.crc32(b"".join(map(Path.read_bytes, sorted(_SOURCES.glob("*.py")))))
    versions = __version__, numba.__version__, llvmlite.__version__, sys.implementation.cache_tag
    return repr((sources, versions, TRIPLE, CPU, FEATURES))
