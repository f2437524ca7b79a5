"""Publishes a file or a folder of parts at a URL. `formats.parts` has the rule for a folder."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from dryas.errors import InputError, MissingFileError, warn
from dryas.formats.parts import PLAIN, Version, published, version_of
from dryas.formats.urls import concurrently, remote

_ATTEMPTS = 3  # against writers that overtake this one
_IDLE_DRAFT = 7 * 24 * 3600  # seconds; a URL has no lock to tell whether a writer lives
# The second kind is that of dryas 0.1.
_DRAFT = re.compile(r"(.*/)?\.dryas-[0-9a-f]{12}-(.*)|\.[0-9a-f]{12}/(part-.*)")
_SHELF = re.compile(r"\.dryas-[0-9a-f]{12}-shelf-(\d+)-[0-9a-f]*")  # with when it was made

Send: TypeAlias = Callable[[Any, Mapping[str, str]], None]  # to each path, from its source


def new_shelf_name() -> str:
    return f".dryas-{os.urandom(6).hex()}-shelf-{int(time.time())}-"


def is_remote_folder(url: str) -> bool:
    with destination(url) as (system, path):
        return bool(system.isdir(path))


def remote_contents(url: str) -> list[str]:
    """The files that a folder in this place would supersede, without drafts."""
    with destination(url) as (system, path):
        if system.isfile(path) and not system.isdir(path):
            return [url.rstrip("/")]
        return [name for name in names_in(system, path) if not _DRAFT.fullmatch(name)]


def publish_file(file: Path, url: str) -> None:
    with destination(url) as (system, path):
        _upload(system, file, path)
        if _has_rename(system):
            with suppress(OSError, NotImplementedError):
                _clear_idle_drafts(system, os.path.dirname(path))


def upload_all(system: Any, files: Mapping[str, str]) -> None:
    concurrently(system, lambda path: _upload(system, files[path], path), files)


def publish_folder(parts: Sequence[str], shelf: str, suffix: str, url: str, send: Send) -> None:
    """Only a write that is whole removes another's parts, and only those of earlier versions."""
    folders = list(map(os.path.dirname, parts))
    sources = [f"{shelf}/{os.path.basename(part)}" for part in parts]
    with destination(url) as (system, folder):
        for _ in range(_ATTEMPTS):
            latest = max(filter(None, map(_version, names_in(system, folder))), default=PLAIN)
            version = Version(latest.number + 1, os.urandom(6).hex(), len(parts))
            own = dict(zip(version.names_in(folders, suffix), sources, strict=True))
            if names := _commit(system, folder, own, send):
                break
        else:
            raise InputError(f"other writers keep replacing {url}; give each an output of its own")
        superseded = [name for name in names if (_version(name) or version) < version]
        superseded += filter(_is_of_abandoned_shelf, names)
        try:
            remove(system, folder, superseded)
        except Exception as error:  # each service's library has types of its own
            warn(
                f"{url} is written, but earlier parts could not be removed ({error}); dryas skips "
                "them, and other tools will not until it is written again"
            )


def _commit(system: Any, folder: str, own: Mapping[str, Any], send: Send) -> list[str] | None:
    """The folder's files once these parts are its output; None if a later write overtook them."""
    is_output = False
    try:
        send(system, {f"{folder}/{name}": part for name, part in own.items()})
        names = names_in(system, folder)
        with suppress(MissingFileError):
            is_output = set(published(folder, names)) == own.keys()
        return names if is_output else None
    finally:
        if not is_output:
            with suppress(Exception):  # the next write will remove them
                remove(system, folder, [name for name in names_in(system, folder) if name in own])


@contextmanager
def destination(url: str) -> Iterator[tuple[Any, str]]:
    from fsspec.implementations.cached import CachingFileSystem

    with remote(url, "written") as (system, path):
        while isinstance(system, CachingFileSystem):
            system = system.fs
        yield system, path.rstrip("/")


def _upload(system: Any, file: Path | str, path: str) -> None:
    """An object store shows an upload only once it is whole. SFTP and its like need a draft."""
    if not _has_rename(system):
        system.put_file(str(file), path)
        return
    folder, name = os.path.split(path)
    draft = f"{folder}/.dryas-{os.urandom(6).hex()}-{name}"
    system.makedirs(folder, exist_ok=True)
    try:
        system.put_file(str(file), draft)
        system.mv(draft, path)
    except BaseException:
        with suppress(Exception):
            system.rm_file(draft)
        raise


def _has_rename(system: Any) -> bool:
    """fsspec's own `mv` is a copy, which may not have finished when it removes the original."""
    from fsspec import AbstractFileSystem

    return not system.async_impl and type(system).mv is not AbstractFileSystem.mv


def _clear_idle_drafts(system: Any, folder: str) -> None:
    for path in system.ls(folder, detail=False):
        is_draft = _DRAFT.fullmatch(os.path.basename(path))
        if is_draft and time.time() - system.modified(path).timestamp() > _IDLE_DRAFT:
            system.rm_file(path)


def _is_of_abandoned_shelf(name: str) -> bool:
    shelf = _SHELF.fullmatch(name)
    return shelf is not None and time.time() - int(shelf[1]) > _IDLE_DRAFT


def names_in(system: Any, folder: str) -> list[str]:
    """Of the files at any depth, without the empty object by which a console marks a folder."""
    system.invalidate_cache()
    names = (path[len(folder) :].strip("/") for path in system.find(folder))
    return list(filter(None, names))


def _version(name: str) -> Version | None:
    """Of a part, or of a draft of one."""
    draft = _DRAFT.fullmatch(name)
    return version_of(draft[3] or (draft[1] or "") + draft[2] if draft else name)


def remove(system: Any, folder: str, names: list[str]) -> None:
    def remove_one(name: str) -> None:
        with suppress(FileNotFoundError):  # by a racing writer
            system.rm_file(f"{folder}/{name}")

    concurrently(system, remove_one, names)
