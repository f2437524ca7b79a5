"""Finds and opens the files behind fsspec's URLs."""

import glob
import io
import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import accumulate, takewhile
from typing import Any, TypeVar

from dryas.errors import DryasError, InputError, MissingFileError, warn
from dryas.formats.job_folders import is_hidden, is_hidden_from, refuse_tables
from dryas.formats.parts import published, split_at_output, version_of

T = TypeVar("T")

_READ_AHEAD = 5 << 20  # bytes; Azure's and S3's libraries would add 50 MB to each read
_REQUESTS = 8  # at a time


def is_url(path: str) -> bool:
    return "://" in path and bool(re.match(r"([a-zA-Z][\w+.-]*::)*[a-zA-Z][\w+.-]*://", path))


@contextmanager
def remote(url: str, verb: str = "reached") -> Iterator[tuple[Any, str]]:
    """The fsspec file system of a URL, and the path in it."""
    from fsspec.core import url_to_fs

    with _blaming(url, "opened"):
        system, path = url_to_fs(url)
    with _blaming(url, verb):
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


def concurrently(system: Any, request: Callable[[str], T], names: Collection[str]) -> list[T]:
    """Several at a time, if the file system allows. After a failure none is still under way."""
    if not system.async_impl or len(names) < 2:
        return list(map(request, names))
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(_REQUESTS)
    try:
        return list(pool.map(request, names))
    finally:
        pool.shutdown(cancel_futures=True)


def remote_files(url: str, *, as_data: bool) -> list[str]:
    with remote(url) as (system, path):
        if "*" not in path and system.isfile(path) and not path.endswith("/"):
            return [url]
        is_pattern = "*" in path or (glob.has_magic(path) and not system.isdir(path))
        matches = sorted(system.glob(path)) if is_pattern else [path]
        files = [
            file
            for match in matches
            if not is_hidden_from(path, match)
            for file in sorted(system.find(match))
            if not any(map(is_hidden, file.removeprefix(match.rstrip("/")).split("/")))
            and not file.endswith("/")  # the empty object by which a console marks a folder
        ]
        files = _only_published(system, path, files)
        if as_data:
            refuse_tables(files, partial(concurrently, system, partial(_names_in, system)))
    if not files:
        raise MissingFileError(f"{url} does not exist, or holds no files; check the path")
    return [_url_of(file.lstrip("/"), url, path.strip("/")) for file in dict.fromkeys(files)]


def _only_published(system: Any, pattern: str, files: list[str]) -> list[str]:
    """Without the parts of unfinished and superseded writes."""
    from fsspec.utils import glob_translate

    parts: dict[str, list[str]] = {}  # by folder
    for folder, name in map(split_at_output, files):
        if version_of(name):
            parts.setdefault(folder, []).append(name)
    for folder, names in parts.items():
        # It may match only some of a write's parts, or be a folder within an output.
        if glob.has_magic(pattern) or len(folder) < len(pattern.rstrip("/")):
            system.invalidate_cache()
            names = [each[len(folder) :].lstrip("/") for each in system.find(folder)]
        parts[folder] = published(folder, names)
        if skipped := sorted(set(filter(version_of, names)).difference(parts[folder])):
            warn(
                f"{folder} also holds parts of an unfinished or earlier write, such as "
                f"{skipped[0]}, which are skipped; if they are data of yours, rename them"
            )
    is_match = re.compile(glob_translate(pattern := pattern.rstrip("/"))).match

    def is_named(file: str) -> bool:
        places = accumulate(file.split("/"), "{}/{}".format)
        return any(place == pattern or is_match(place) for place in places)

    chosen = []
    for file in files:
        folder, name = split_at_output(file)
        if not version_of(name):
            chosen.append(file)
        elif own := [f"{folder}/{each}" for each in parts.pop(folder, ())]:
            chosen += filter(is_named, own) if is_named(file) else own
    return chosen


def _names_in(system: Any, folder: str) -> list[str] | None:
    with suppress(Exception):  # a folder above the input may be closed to this user
        inside = [each for each in system.ls(folder, detail=False) if f"{folder}/" in each]
        return list(map(os.path.basename, inside)) or None
    return None


def _url_of(file: str, url: str, path: str) -> str:
    """Of a file found at `path`. The URL also names a host, an account, a cache or an archive."""
    links = url.split("::")
    if not path:
        return "::".join([links[0] + file, *links[1:]])
    index = naming_link(links)
    link = links[index].rstrip("/")
    # They end alike, but may begin otherwise: abfs://box@account/a has the path box/a.
    alike = sum(takewhile(bool, map(str.__eq__, reversed(link), reversed(path))))
    links[index] = link[: len(link) - alike] + file[len(path) - alike :]
    return "::".join(links)


def naming_link(links: list[str]) -> int:
    """Which link of a chain, such as `simplecache::zip://a.csv::s3://b/c.zip`, names the file."""
    return next((index for index, link in enumerate(links) if link.partition("://")[2]), 0)


@contextmanager
def open_remote(url: str) -> Iterator[Any]:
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
