"""Finds input files, opens them compressed or not, and shares their bytes among partitions."""

import glob
import os
import pathlib
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias

from dryas.errors import InputError, MissingFileError
from dryas.formats.compression import decompressed, packing_of, split_name, zip_member
from dryas.formats.job_folders import is_hidden, is_hidden_from, refuse_tables
from dryas.formats.stamps import StampedPath, unchanged
from dryas.formats.urls import is_url as is_url
from dryas.formats.urls import naming_link, open_remote, remote, remote_files
from dryas.system.drafts import clear_abandoned

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]

MOST_PARTITIONS = 65_536  # of any source
_FINE_SPLIT = 64  # partitions of a small input
_LARGEST_PIECE = 16 << 20  # bytes
_MOST_TO_CHECKSUM = 1 << 30  # bytes


class Piece(NamedTuple):
    """The lines of a file that begin in the bytes [start, stop); by default, all of them."""

    path: str
    start: int = 0
    stop: int | None = None


class Listing:
    """The files that some paths name at the time of asking, wherever the working folder then is."""

    def __init__(self, paths: Paths, *, as_data: bool = True) -> None:
        self._as_data = as_data
        self.paths = list(
            map(local_name, [paths] if isinstance(paths, str | os.PathLike) else paths)
        )
        self.base = "" if all(os.path.isabs(p) or is_url(p) for p in self.paths) else os.getcwd()

    def __iter__(self) -> Iterator[str]:
        return iter(find_files(self.paths, self.base, as_data=self._as_data))

    def names_files(self, files: list[str]) -> bool:
        """Whether the paths are these very files, with no folder or glob among them."""
        return files == [p if is_url(p) else os.path.join(self.base, p) for p in self.paths]


def is_paths(source: object) -> bool:
    if isinstance(source, list | tuple):
        return bool(source) and all(isinstance(each, str | os.PathLike) for each in source)
    return isinstance(source, str | os.PathLike)


def find_files(paths: Paths, base: str = "", *, as_data: bool = True) -> list[str]:
    """Absolute paths or URLs, in the order given; those of a folder or a glob sorted by name.

    Relative paths start from `base`, or else from the working folder. Unless the files are
    only copied or passed on, a folder or a glob may not take those of a Delta table or the like.
    """
    found: list[str] = []
    for each in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if is_url(name := local_name(each)):
            found += remote_files(name, as_data=as_data)
            continue
        matches = _matches(name, base) or _matches_after_recovery(name, base)
        # The matches of `**` hold the folders' files already.
        nested = "**" in name and matches != [os.path.join(base, name)]
        files = [
            os.path.abspath(file)
            for match in matches
            if not (nested and os.path.isdir(match))
            for file in _files_under(match)
        ]
        if not files:
            if "\n" in name:
                raise MissingFileError(f"{name[:40]!r} is text, not a path; save it to a file")
            problem = "holds no files" if matches else "does not exist"
            raise MissingFileError(f"{name} {problem}; check the path")
        if as_data and not os.path.isfile(os.path.join(base, name)):
            refuse_tables(files, partial(map, _names_in))
        found += files
    if not found:
        raise InputError("no input files were given")
    return found


def _matches(name: str, base: str) -> list[str]:
    if name and os.path.exists(path := os.path.join(base, name)):
        return [path]
    found = glob.glob(name, root_dir=base or None, recursive=True)
    return [os.path.join(base, each) for each in sorted(found) if not is_hidden_from(name, each)]


def _names_in(folder: str) -> list[str] | None:
    try:
        return os.listdir(folder)
    except OSError:
        return None


def _matches_after_recovery(name: str, base: str) -> list[str]:
    """A folder whose writer was killed between two renames lies in the draft."""
    path = pathlib.Path(os.path.realpath(os.path.join(base, name)))
    clear_abandoned(next(filter(os.path.isdir, path.parents), path))
    return _matches(name, base)


def local_name(path: Path) -> str:
    """With `~` and `file://` resolved."""
    return os.path.expanduser(os.fspath(path).removeprefix("file://"))


def size_of(path: str) -> int:
    if isinstance(path, StampedPath):
        return path.stamp.size
    if not is_url(path):
        return os.path.getsize(path)
    with remote(path) as (system, name):
        return int(system.size(name) or 0)


def identify(files: Iterable[str], *options: Any) -> list[Any]:
    """Checksums of the files, or if they are large their sizes and times; and how they are read."""
    from hashlib import file_digest

    files = list(files)
    sizes = list(map(size_of, files))
    marks = []
    for path in files:
        if sum(sizes) <= _MOST_TO_CHECKSUM:
            with open_remote(path) if is_url(path) else open(path, "rb") as file:
                marks.append(file_digest(file, "sha256").hexdigest())
        elif is_url(path):
            with remote(path) as (system, name):
                marks.append(system.ukey(name))
        else:
            marks.append(str(int(os.path.getmtime(path))))
    return [sizes, marks, *options]


def _files_under(path: str) -> Iterator[str]:
    if os.path.isdir(path):
        for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
            if not is_hidden(entry.name):
                yield from [entry.path] if entry.is_file() else _files_under(entry.path)
    elif os.path.isfile(path):
        yield path
    else:
        raise InputError(f"{path} is a pipe, a device or a broken link; save its data to a file")


@contextmanager
def open_bytes(path: str) -> Iterator[Any]:
    """The file's content. If that has to be decompressed, it cannot seek."""
    codec = split_name(_own_name(path))[1]
    with (
        open_raw(path) as raw,
        decompressed(path, raw, codec) if codec else nullcontext(raw) as file,
    ):
        yield file


@contextmanager
def open_raw(path: str) -> Iterator[Any]:
    """The file as it is stored. A fault in reading it becomes an `InputError`."""
    try:
        with unchanged(path), open_remote(path) if is_url(path) else open(path, "rb") as file:
            if isinstance(path, StampedPath) and "cache::" in path:
                _require_current_copy(path, file)
            yield file
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from None


def _require_current_copy(url: StampedPath, copy: Any) -> None:
    """A plan has the size of the original, and fsspec's caches never look at that again."""
    if url.stamp.size not in (0, copy.seek(0, os.SEEK_END)):
        raise InputError(f"{url} has changed since its copy was cached; read it without the cache")
    copy.seek(0)


def suffix_of(path: str) -> str:
    """Of an input, in lower case: under that of any compression, or of the file in a zip."""
    suffix, codec = split_name(_own_name(path))
    if codec == "zip":
        # An archive of several files is for its reader to refuse, and may be stored whole.
        with suppress(InputError), open_raw(path) as file, zip_member(path, file) as member:
            return split_name(member.name)[0] or suffix
    return suffix


def is_compressed(path: str) -> bool:
    """Then it can only be read from its start. At a URL, the name is taken at its word."""
    if not split_name(_own_name(path))[1]:
        return False
    if is_url(path):
        return True
    with open_raw(path) as file:
        return packing_of(file) is not None


def _own_name(path: str) -> str:
    """In lower case, without an archive that holds the file, or a web address's query."""
    if is_url(path):
        links = path.split("::")
        path = links[naming_link(links)]
    return (path.partition("?")[0] if re.match("https?://", path) else path).lower()


def pieces_for(nbytes: int) -> int:
    """How many partitions keep so much input from making any of them large."""
    return min(nbytes // _LARGEST_PIECE, MOST_PARTITIONS)


class ByteSplit:
    """Partitions of about equal bytes; by default none below `smallest`.

    `cuts` has the offsets at which each file is to be cut, for those that are.
    """

    def __init__(
        self, files: Sequence[str], partitions: int | None, smallest: int, *, can_cut: bool = True
    ) -> None:
        sizes = list(map(size_of, files))
        total = sum(sizes)
        fine = min(max(total // smallest, len(files)), _FINE_SPLIT)
        self.count = partitions or max(fine, pieces_for(total))
        self._keeps_empty = partitions is not None
        borders = [total * index // self.count for index in range(1, self.count)]
        self._shares: list[_Share] = []
        for path, size, offset in zip(files, sizes, accumulate(sizes, initial=0), strict=False):
            first, last = bisect_right(borders, offset), bisect_left(borders, offset + size)
            is_cut = can_cut and first < last and not is_compressed(path)
            inside = borders[first:last] if is_cut else []
            cuts, middle = [each - offset for each in inside], offset + size // 2
            self._shares.append(_Share(path, size, cuts, first, bisect_right(borders, middle)))
        self.cuts = [(share.path, share.cuts) for share in self._shares if share.cuts]

    def parts(self, placed: Iterable[list[int] | None] | None = None) -> list[list[Piece]]:
        """`placed` has each file's `cuts` moved forward, or None if it must be read whole."""
        moved = (cuts for _, cuts in self.cuts) if placed is None else iter(placed)
        parts: list[list[Piece]] = [[] for _ in range(self.count)]
        for path, size, cuts, first, middle in self._shares:
            if not cuts or (borders := next(moved)) is None:
                parts[middle].append(Piece(path))
                continue
            for index, (start, stop) in enumerate(pairwise([0, *borders, size]), first):
                if start < stop:
                    parts[index].append(Piece(path, start, stop))
        return parts if self._keeps_empty else [part for part in parts if part]


class _Share(NamedTuple):
    path: str
    size: int
    cuts: list[int]
    first: int  # the partition of its first byte
    middle: int  # and that of the whole file, if it is not cut
