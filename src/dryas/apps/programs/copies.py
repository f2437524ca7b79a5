"""Gives a run copies of its files, and not links to them, so that it cannot change the originals.

A large file that several runs need is copied once, and they get hard links to that copy.
"""

import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from dryas.system.atomic import check_space

LARGE_BYTES = 8 << 20

Version: TypeAlias = tuple[int, int] | None  # a size and a time; None for no file
Shared: TypeAlias = Mapping[str, tuple[Path, Version]]  # by the original's path


def share(paths: Iterable[str], folder: Path) -> Shared:
    large = [path for path in paths if os.path.getsize(path) >= LARGE_BYTES]
    remedy = "name a large reference by its absolute path, which is used where it is"
    check_space(folder, sum(map(os.path.getsize, large)), remedy)
    copies = {path: _copy(path, folder / str(number)) for number, path in enumerate(large)}
    return {path: (copy, _version(copy)) for path, copy in copies.items()}


def unspoilt(shared: Shared) -> Shared:
    """Those that no program has changed."""
    return {path: each for path, each in shared.items() if _version(each[0]) == each[1]}


def copy_in(files: Mapping[str, str], work: Path, shared: Shared) -> dict[Path, Version]:
    """`files` are paths, by the names that they get."""
    work.mkdir()
    for name, source in files.items():
        (copy := work / name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(KeyError, OSError):  # some file systems have no hard links
            copy.hardlink_to(shared[source][0])
            continue
        _copy(source, copy)
    return {work / name: _version(work / name) for name in files}


def remove_unchanged(copies: dict[Path, Version], work: Path) -> None:
    for copy, version in copies.items():
        if _version(copy) == version:
            copy.unlink()
            with suppress(OSError):  # a folder that holds something else
                for folder in copy.relative_to(work).parents[:-1]:
                    (work / folder).rmdir()


def unshare(work: Path, shared: Shared) -> None:
    """A shared copy that the program has kept, under another name, must become its own."""
    inodes = {copy.stat().st_ino: copy for copy, _ in shared.values()}
    for path in list(work.rglob("*")) if shared else ():
        if (found := path.lstat()).st_nlink > 1 and found.st_ino in inodes:
            path.unlink()
            _copy(str(inodes[found.st_ino]), path)


def _copy(source: str, copy: Path) -> Path:
    shutil.copy2(source, copy)
    copy.chmod(copy.stat().st_mode | 0o200)
    return copy


def _version(path: Path) -> Version:
    with suppress(OSError):
        found = path.stat()
        return found.st_size, found.st_mtime_ns
    return None
