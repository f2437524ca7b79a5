"""Keeps machine code on disk, wherever it can. A file's name says all that it depends on."""

import logging
import os
import stat
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from dryas.system.atomic import replacing


def load(name: str, package: Path | None = None) -> bytes | None:
    """Code that is a part of a `package` is kept beside that, if it can be."""
    for folder in _folders(package):
        with suppress(OSError, zlib.error):  # it is not there, or it is damaged
            return zlib.decompress((folder / name).read_bytes())
    return None


def save(name: str, code: bytes, package: Path | None = None) -> None:
    for folder in _folders(package):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            with replacing([folder / name]) as (draft,):
                draft.write_bytes(zlib.compress(code, level=0))  # only for its checksum
            return
    _say_that_nothing_is_kept()


def keep_newest(suffix: str, most: int) -> None:
    """Of the files that end so, in each folder. One that is wanted again is compiled again."""
    for folder in _folders(None):
        with suppress(OSError):  # another process is at it too, or the folder is read-only
            if len(files := list(folder.glob(f"*{suffix}"))) > most:
                for each in sorted(files, key=os.path.getmtime)[: -most * 3 // 4]:
                    each.unlink()


def _folders(package: Path | None) -> Iterator[Path]:
    """In order of preference. One that is read-only may still hold what an installer compiled."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, "dryas")
    elif package:
        yield package / "__pycache__"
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
