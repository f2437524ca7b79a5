"""Keeps the kernels' machine code on disk, wherever that can be done.

Numba's own cache will not do. It fails where nothing is writable or the disk is full, and watches
only the kernel's own file. And it numbers its files through a shared index, so that of two unlike
machines that compile at once, one may later load the other's code. Here a file is named for all
that its code depends on, and needs no index.
"""

import logging
import os
import pickle
import stat
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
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
from dryas.system.atomic import replacing
from dryas.version import __version__

_SOURCES = Path(__file__).parent


class CodeCache(NullCache):  # type: ignore[misc]
    """Of one kernel. Its dispatcher calls these methods, once for each signature."""

    def __init__(self, kernel_name: str) -> None:
        self._kernel_name = kernel_name

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Saved code needs only Numba's runtime. Its compiler takes a third of a second to load.
        rtsys.initialize(context)
        for folder in _folders():
            with suppress(OSError, zlib.error):  # it is not there, or it is damaged
                saved = zlib.decompress((folder / self._file(signature)).read_bytes())
                return CompileResult._rebuild(context, *pickle.loads(saved))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        saved = zlib.compress(dumps(compiled._reduce()), level=0)  # only for its checksum
        for folder in _folders():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                with replacing([folder / self._file(signature)]) as (draft,):
                    draft.write_bytes(saved)
                return
        _say_that_nothing_is_kept()

    def _file(self, signature: Any) -> str:
        digest = sha256(f"{_build()} {list(map(str, signature))}".encode())
        return f"{self._kernel_name}-{digest.hexdigest()[:24]}.kernel"


@cache
def _build() -> str:
    sources = zlib.crc32(b"".join(map(Path.read_bytes, sorted(_SOURCES.glob("*.py")))))
    versions = __version__, numba.__version__, llvmlite.__version__, sys.implementation.cache_tag
    return repr((sources, versions, TRIPLE, CPU, FEATURES))


def _folders() -> Iterator[Path]:
    """In order of preference. One that is read-only may still hold what an installer compiled."""
    chosen = numba.config.CACHE_DIR
    yield Path(chosen, "dryas") if chosen else _SOURCES / "__pycache__"
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if os.path.isabs(caches):  # a container's user may have no home
        yield from _if_private(Path(caches, "dryas-kernels"))
    with suppress(FileNotFoundError):  # no temporary folder is writable
        yield from _if_private(Path(tempfile.gettempdir(), f"dryas-kernels-{os.getuid()}"))


def _if_private(folder: Path) -> list[Path]:
    """Whoever can write there can have this process run any code."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        found = folder.lstat()
    except OSError:
        return []
    is_own = stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid()
    return [folder] if is_own and not found.st_mode & (stat.S_IWGRP | stat.S_IWOTH) else []


@cache
def _say_that_nothing_is_kept() -> None:
    logging.getLogger("dryas").warning(
        "dryas: no folder can keep the compiled kernels, so each run compiles them again; "
        "set NUMBA_CACHE_DIR to one that is writable and has room"
    )
