"""Finds input files, opens them whether gzipped or not, and shares their bytes among partitions."""

import glob
import gzip
import io
import os
import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from fnmatch import fnmatchcase
from itertools import pairwise, takewhile
from typing import Any, NamedTuple, TypeAlias

from dryas.errors import DryasError, InputError, MissingFileError

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]

_FINE_SPLIT = 64  # partitions of a small input
_LARGEST_PIECE = 16 << 20  # bytes
_MOST_PIECES = 65_536
_MOST_TO_CHECKSUM = 1 << 30  # bytes
_READ_AHEAD = 5 << 20  # bytes; Azure's and S3's libraries would add 50 MB to each read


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
    """Absolute paths or URLs, in the order given; those of a folder or a glob sorted by name."""
    found: list[str] = []
    for each in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if is_url(name := local_name(each)):
            found += _remote_files(name)
            continue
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


def is_url(path: str) -> bool:
    return re.match(r"([a-zA-Z][\w+.-]*::)*[a-zA-Z][\w+.-]*://", path) is not None


def local_name(path: Path) -> str:
    """With `~` and `file://` resolved."""
    return os.path.expanduser(os.fspath(path).removeprefix("file://"))


@contextmanager
def remote(url: str) -> Iterator[tuple[Any, str]]:
    """The fsspec file system of a URL, and the path in it."""
    from fsspec.core import url_to_fs

    with _blaming(url, "opened"):
        system, path = url_to_fs(url)
    with _blaming(url, "reached"):
        system.invalidate_cache()  # a listing's names and sizes are otherwise kept for good
        yield system, path


@contextmanager
def _blaming(url: str, verb: str) -> Iterator[None]:
    try:
        yield
    except (DryasError, MemoryError):
        raise
    except Exception as error:  # each service's library has types of its own
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"{url} cannot be {verb}: {reason}") from None


def _remote_files(url: str) -> list[str]:
    with remote(url) as (system, path):
        if "*" not in path and system.isfile(path) and not path.endswith("/"):
            return [url]
        matches = sorted(system.glob(path)) if glob.has_magic(path) else [path]
        files = [
            file
            for match in matches
            if not _is_hidden_from(path, match)
            for file in sorted(system.find(match))
            if not re.search(r"/[._]", file.removeprefix(match.rstrip("/")))
        ]
    if not files:
        raise MissingFileError(f"{url} does not exist, or holds no files; check the path")
    return [_url_of(file.lstrip("/"), url, path.strip("/")) for file in dict.fromkeys(files)]


def _is_hidden_from(pattern: str, match: str) -> bool:
    """As on a disk, and unlike in fsspec, a wildcard does not match a name's leading dot."""
    wanted, found = (re.findall(r"(?<![^/])\.[^/]*", each) for each in (pattern, match))
    return not all(any(name == w or fnmatchcase(name, w) for w in wanted) for name in found)


def _url_of(file: str, url: str, path: str) -> str:
    """Of a file found at `path`. The URL also names a host, an account, a cache or an archive."""
    links = url.split("::")
    if not path:
        return "::".join([links[0] + file, *links[1:]])
    index = _naming_link(links)
    link = links[index].rstrip("/")
    # They end alike, but may begin otherwise: abfs://box@account/a has the path box/a.
    alike = sum(takewhile(bool, map(str.__eq__, reversed(link), reversed(path))))
    links[index] = link[: len(link) - alike] + file[len(path) - alike :]
    return "::".join(links)


def _naming_link(links: list[str]) -> int:
    """Which link of a chain, such as `simplecache::zip://a.csv::s3://b/c.zip`, names the file."""
    return next((index for index, link in enumerate(links) if link.partition("://")[2]), 0)


def size_of(path: str) -> int:
    if not is_url(path):
        return os.path.getsize(path)
    with remote(path) as (system, name):
        return int(system.size(name) or 0)


def identify(files: Sequence[str], *options: Any) -> list[Any]:
    """Checksums of the files, or if they are large their sizes and times; and how they are read."""
    from hashlib import file_digest

    sizes = list(map(size_of, files))
    marks = []
    for path in files:
        if sum(sizes) <= _MOST_TO_CHECKSUM:
            with _open_remote(path) if is_url(path) else open(path, "rb") as file:
                marks.append(file_digest(file, "sha256").hexdigest())
        elif is_url(path):
            with remote(path) as (system, name):
                marks.append(system.ukey(name))
        else:
            marks.append(str(int(os.path.getmtime(path))))
    return [sizes, marks, *options]


@contextmanager
def _open_remote(url: str) -> Iterator[Any]:
    with remote(url) as (system, path):
        file = system.open(path, "rb", block_size=_READ_AHEAD)
    with file:
        yield io.BufferedReader(_RemoteFile(file, url), 64 << 10)


class _RemoteFile(io.RawIOBase):
    """For `BufferedReader`, since a stream of fsspec's gives short reads, and cannot read lines."""

    def __init__(self, file: Any, url: str) -> None:
        self._file, self._url = file, url

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return int(self._file.tell())

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with _blaming(self._url, "read out of order"):
            self._file.seek(offset, whence)
        return self.tell()

    def readinto(self, buffer: Any) -> int:
        with _blaming(self._url, "read"):
            content = self._file.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)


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
        with (
            _open_remote(path) if is_url(path) else open(path, "rb") as raw,
            gzip.open(raw) if is_gzipped(path) else nullcontext(raw) as file,
        ):
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}); copy it again") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from None


def suffix_of(path: str) -> str:
    """In lower case, and under any `.gz`."""
    return os.path.splitext(_own_name(path).removesuffix(".gz"))[1]


def is_gzipped(path: str) -> bool:
    return _own_name(path).endswith(".gz")


def _own_name(path: str) -> str:
    """In lower case, without an archive that holds the file, or a web address's query."""
    if is_url(path):
        links = path.split("::")
        path = links[_naming_link(links)]
    return (path.partition("?")[0] if re.match("https?://", path) else path).lower()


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
    sizes = list(map(size_of, files))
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
