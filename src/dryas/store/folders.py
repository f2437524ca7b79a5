"""A folder on a disk or behind an fsspec URL, in which a file appears whole or not at all.

On a disk, a lock that the kernel drops when its holder dies tells a killed writer from a slow one.
A lock may not reach across a network. So a locked file bears its host's name, and only that host
trusts the lock; elsewhere a writer is taken for dead once it has long been silent.
"""

import errno
import fcntl
import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path as LocalPath
from typing import IO, Any, Self, TypeAlias

from dryas.errors import InputError
from dryas.formats.files import Path, is_url, local_name

_CHUNK = 8 << 20  # bytes
_DRAFT = re.compile(r"\.[0-9a-f]{16}(\.(?P<host>.*))?\.draft")
SILENT_SECONDS = 3600  # after which another host's draft is taken to have no writer


@dataclass(frozen=True)
class _Location:
    base: str
    inner: tuple[str, ...] = ()

    def __truediv__(self, name: str) -> Self:
        return replace(self, inner=(*self.inner, name))


class Local(_Location):
    def __str__(self) -> str:
        return os.path.join(self.base, *self.inner)

    def listing(self) -> list[str]:
        """Empty, if there is no such folder."""
        with suppress(FileNotFoundError):
            return sorted(os.listdir(str(self)))
        return []

    def read(self, name: str) -> bytes:
        return LocalPath(str(self), name).read_bytes()

    def chunks(self, name: str) -> Iterator[bytes]:
        with open(str(self / name), "rb") as file:
            yield from iter(partial(file.read, _CHUNK), b"")

    def write(self, name: str, chunks: Iterable[Any]) -> None:
        with self._draft(chunks) as draft:
            draft.replace(draft.with_name(name))

    def claim(self, name: str, content: bytes) -> None:
        """Raises `FileExistsError` for all but the first writer."""
        with self._draft([content]) as draft:
            os.link(draft, draft.with_name(name))

    def remove(self, name: str) -> None:
        """A file, or a folder with all that it holds."""
        try:
            if stat.S_ISDIR(os.lstat(path := str(self / name)).st_mode):
                shutil.rmtree(path, ignore_errors=True)  # on past what a racing remover has taken
                shutil.rmtree(path)  # for the error, if there was another
            else:
                os.unlink(path)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):  # gone, or a writer is busy
                raise

    def clear_drafts(self, silent_seconds: float = SILENT_SECONDS) -> list[str]:
        """Remove those that killed writers left, and give their names."""
        cleared = []
        for draft in filter(None, map(_DRAFT.fullmatch, self.listing())):
            with suppress(OSError), open(path := str(self / draft[0]), "rb") as file:
                is_silent = os.stat(path).st_mtime <= time.time() - silent_seconds
                if is_silent or (draft["host"] == os.uname().nodename and _is_unlocked(file)):
                    os.unlink(path)
                    cleared.append(draft[0])
        return cleared

    @contextmanager
    def attended(self) -> Iterator[None]:
        """Says that this process is at work in the folder, for `is_deserted` to see."""
        os.makedirs(str(self), exist_ok=True)
        with open(self._badge, "wb") as file:
            _lock(file)
            yield

    def is_deserted(self) -> bool:
        """Whether a process of this host attended it, and no longer does."""
        with suppress(OSError), open(self._badge, "rb") as file:
            return _is_unlocked(file)
        return False

    @property
    def _badge(self) -> str:
        return str(self / f".{os.uname().nodename}.writer")

    @contextmanager
    def _draft(self, chunks: Iterable[Any]) -> Iterator[LocalPath]:
        _clear_drafts_once(self)
        is_written = False
        while not is_written:
            draft = LocalPath(str(self), f".{os.urandom(8).hex()}.{os.uname().nodename}.draft")
            draft.parent.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("wb") as file:
                    _lock(file)
                    if is_written := draft.exists():  # or it was cleared before it was locked
                        file.writelines(chunks)
                        file.flush()
                        os.fsync(file.fileno())
                        yield draft
            finally:
                draft.unlink(missing_ok=True)
        with suppress(OSError):  # not every file system can, and the folder may be gone already
            folder = os.open(draft.parent, os.O_RDONLY)
            try:
                os.fsync(folder)  # so that the name, too, outlasts a power cut
            finally:
                os.close(folder)


@lru_cache(maxsize=1024)
def _clear_drafts_once(folder: Local) -> None:
    """To list a folder for each of its many files would take quadratic time."""
    folder.clear_drafts()


def _lock(file: IO[bytes]) -> None:
    """Until it is closed."""
    with suppress(OSError):  # where there are no locks, no file is found unlocked either
        fcntl.flock(file, fcntl.LOCK_EX)


def _is_unlocked(file: IO[bytes]) -> bool:
    """If so, it stays so until it is closed."""
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


class Remote(_Location):
    """An object store commits an upload at once, so it needs no draft."""

    def __str__(self) -> str:
        scheme, _, rest = self.base.partition("://")
        public = rest.partition("?")[0].rpartition("@")[2]  # without a password or a token
        return "/".join([f"{scheme}://{public}", *self.inner])

    def listing(self) -> list[str]:
        with suppress(FileNotFoundError), self._reached() as (system, path):
            found = (each.rstrip("/") for each in system.ls(path, detail=False))
            return sorted({os.path.basename(each) for each in found if each != path})
        return []

    def read(self, name: str) -> bytes:
        with (self / name)._reached() as (system, path):
            return bytes(system.cat_file(path))

    def chunks(self, name: str) -> Iterator[bytes]:
        with (self / name)._reached() as (system, path), system.open(path, "rb") as file:
            yield from iter(partial(file.read, _CHUNK), b"")

    def write(self, name: str, chunks: Iterable[Any]) -> None:
        with (self / name)._reached() as (system, path):
            system.makedirs(os.path.dirname(path), exist_ok=True)
            if isinstance(chunks, list):
                system.pipe_file(path, b"".join(chunks))
                return
            # fsspec's own file would commit what it had so far, even when the chunks fail.
            with tempfile.NamedTemporaryFile() as whole:
                whole.writelines(chunks)
                whole.flush()
                system.put_file(whole.name, path)

    def claim(self, name: str, content: bytes) -> None:
        with (self / name)._reached() as (system, path):
            system.makedirs(os.path.dirname(path), exist_ok=True)
            system.pipe_file(path, content, mode="create")

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError), (self / name)._reached() as (system, path):
            for file in system.find(path):  # `rm` would take the path for a glob
                system.rm_file(file)
            with suppress(OSError):  # only some systems have folders
                system.rmdir(path)

    @contextmanager
    def _reached(self) -> Iterator[tuple[Any, str]]:
        from fsspec.core import url_to_fs

        try:
            system, path = url_to_fs(self.base)
        except (ImportError, ValueError) as error:
            raise InputError(f"{self} cannot be opened: {error}") from None
        system.invalidate_cache()  # other processes write here too
        try:
            yield system, "/".join([path.rstrip("/"), *self.inner])
        except OSError:
            raise
        except Exception as error:  # each service's library has types of its own
            raise OSError(str(error).partition("\n")[0] or type(error).__name__) from error


Folder: TypeAlias = Local | Remote


def folder_at(path: Path) -> Folder:
    if not (name := local_name(path)):
        raise InputError("a folder's name is empty; give a path or a URL")
    return Remote(name.rstrip("/")) if is_url(name) else Local(os.path.realpath(name))


def reason(error: OSError) -> str:
    return error.strerror or str(error)


def is_full(error: OSError) -> bool:
    """Whether a disk or a quota has run out, of bytes or of inodes."""
    return error.errno in (errno.ENOSPC, errno.EDQUOT)
