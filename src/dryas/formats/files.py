"""Finds input files, opens them whether gzipped or not, and shares their bytes among partitions."""

import glob
import gzip
import os
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

from dryas.errors import InputError, MissingFileError

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]

_FINE_SPLIT = 64  # partitions of a small input
_LARGEST_PIECE = 16 << 20  # bytes
_MOST_PIECES = 65_536


class Piece(NamedTuple):
    """The lines of a file that begin in the bytes [start, stop); by default, all of them."""

    path: str
    start: int = 0
    stop: int | None = None


def is_paths(source: object) -> bool:
    if isinstance(source, list | tuple):
        return bool(source) and all(isinstance(each, str | os.PathLike) for each in source)
    return isinstance(source, str | os.PathLike)


def find_files(paths: Paths) -> list[str]:
    """Absolute paths, in the order given; the files of a folder or a glob come sorted by name."""
    found: list[str] = []
    for each in [paths] if isinstance(paths, str | os.PathLike) else paths:
        name = os.path.expanduser(each)
        matches = [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))
        nested = "**" in name and matches != [name]  # its matches hold the folders' files already
        files = [
            file
            for match in matches
            if not (nested and os.path.isdir(match))
            for file in _files_under(match)
        ]
        if not files:
            problem = "holds no files" if matches else "does not exist"
            raise MissingFileError(f"{name} {problem}; check the path")
        found += map(os.path.abspath, files)
    if not found:
        raise InputError("no input files were given")
    return found


def _files_under(path: str) -> Iterator[str]:
    if os.path.isdir(path):
        for name in sorted(os.listdir(path)):
            if not name.startswith((".", "_")):  # .DS_Store, _SUCCESS
                yield from _files_under(os.path.join(path, name))
    elif os.path.isfile(path):
        yield path
    else:
        raise InputError(f"{path} is a pipe, a device or a broken link; save its data to a file")


@contextmanager
def open_bytes(path: str) -> Iterator[Any]:
    """The file's content, unzipped. A fault in reading it becomes an `InputError`."""
    try:
        with gzip.open(path) if is_gzipped(path) else open(path, "rb") as file:
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}); copy it again") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from None


def is_gzipped(path: str) -> bool:
    return path.lower().endswith(".gz")


def split_bytes(
    files: Sequence[str],
    partitions: int | None,
    smallest: int,
    place_cuts: Callable[[str, list[int]], list[int] | None],
) -> list[list[Piece]]:
    """Partitions of about equal bytes; by default none below `smallest`.

    `place_cuts(path, offsets)` moves each cut forward to where the file may be cut, or returns
    None if the file must be read whole.
    """
    sizes = [os.path.getsize(path) for path in files]
    total = sum(sizes)
    fine = max(total // smallest, len(files))
    count = partitions or max(min(fine, _FINE_SPLIT), min(total // _LARGEST_PIECE, _MOST_PIECES))
    borders = [total * index // count for index in range(1, count)]
    parts: list[list[Piece]] = [[] for _ in range(count)]
    offset = 0
    for path, size in zip(files, sizes, strict=True):
        first = bisect_right(borders, offset)
        cuts = [border - offset for border in borders[first : bisect_left(borders, offset + size)]]
        placed = place_cuts(path, cuts) if cuts and not is_gzipped(path) else None
        if placed is None:
            parts[bisect_right(borders, offset + size // 2)].append(Piece(path))
        else:
            for index, (start, stop) in enumerate(pairwise([0, *placed, size]), first):
                if start < stop:
                    parts[index].append(Piece(path, start, stop))
        offset += size
    return parts if partitions else [part for part in parts if part]
