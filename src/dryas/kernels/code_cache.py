"""Finds a kernel's machine code on disk, or else has Numba compile it and keeps it there.

Numba's own cache will not do. It needs all of Numba to be loaded, fails where nothing is writable
or the disk is full, and watches only the kernel's own file. And it numbers its files through a
shared index, so that of two unlike machines that compile at once, one may later load the other's
code. Here a file is named for all that its code depends on, and needs no index.
"""

import logging
import os
import pickle
import sys
import threading
import zlib
from collections.abc import Callable, Hashable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import llvmlite

from dryas.kernels.linker import ObjectCode, linked, numba_folder
from dryas.kernels.target import CPU, FEATURES, TRIPLE
from dryas.system import machine_code
from dryas.version import __version__

_SOURCES = Path(__file__).parent

_loading = threading.Lock()
_loaded: dict[str, Callable[..., Any]] = {}


def variant(name: str, kinds: Hashable, compiled: Callable[[], ObjectCode]) -> Callable[..., Any]:
    """A kernel for arguments of these kinds."""
    file = f"{name}-{sha256(f'{_BUILD} {kinds}'.encode()).hexdigest()[:24]}.kernel"
    with _loading:
        if file not in _loaded:  # or else another thread was at it
            if (saved := machine_code.load(file, _SOURCES)) is None:
                _say_why_it_pauses()
                saved = pickle.dumps(compiled())
                if _build() == _BUILD:  # or else the sources have changed since they were imported
                    machine_code.save(file, saved, _SOURCES)
            _loaded[file] = linked(name, pickle.loads(saved))
        return _loaded[file]


@cache
def _say_why_it_pauses() -> None:
    logging.getLogger("dryas").warning("dryas: compiling kernels, once for this machine")


def _build() -> str:
    files = *sorted(_SOURCES.glob("*.py")), numba_folder() / "_version.py"
    sources = zlib.crc32(b"".join(map(Path.read_bytes, files)))
    versions = __version__, llvmlite.__version__, sys.implementation.cache_tag
    debugging = os.environ.get("NUMBA_OPT"), os.environ.get("NUMBA_BOUNDSCHECK")
    return repr((sources, versions, TRIPLE, CPU, FEATURES, debugging))


_BUILD = _build()
