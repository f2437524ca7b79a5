"""Hidden folders in which outputs are made, and the clearing up of those that killed runs left.

A draft lies beside its output, so that a rename publishes it. Its writer holds a lock on it, which
the kernel drops if the writer dies. Then the guardian discards it, or failing that a later run.
"""

import fcntl
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from dryas.system.forks import keep_private
from dryas.system.guardian import Cleanup

NEW = "new"  # in a draft: the folder that is to be published
EARLIER = "earlier"  # and a folder that holds, under its own name, the output that made way for it
ATTEMPTS = "attempts"  # and one in which tasks write

_NAME = re.compile(r"\.dryas-draft-(?P<host>.*)-[0-9a-f]{12}")
_IDLE_ELSEWHERE = 7 * 24 * 3600  # seconds
_CROWDED = 64 << 10  # bytes of a folder's entries, which is a few thousand files


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, which is removed afterwards."""
    if folder.stat().st_size < _CROWDED:
        clear_abandoned(folder)
    else:
        _clear_once(folder, minute=int(time.monotonic() // 60))
    while True:
        draft = folder / f".dryas-draft-{_host()}-{os.urandom(6).hex()}"
        lock, removal = None, Cleanup(_discard, draft.absolute())
        try:
            draft.mkdir(0o700)
            if (lock := _lock_own(draft)) is not None:
                yield draft
                return
        finally:
            removal.finish()
            if lock is not None:
                os.close(lock)


def clear_abandoned(folder: Path) -> None:
    """Remove this user's drafts that have no writer, and put back any output that they hold."""
    names = []
    with suppress(OSError):  # one may write in a folder that one may not list
        names = os.listdir(folder)
    for name in filter(None, map(_NAME.fullmatch, names)):
        draft = folder / name[0]
        with suppress(OSError):  # in use, just removed, or on a file system without locks
            lock = os.open(draft, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(lock).st_uid != os.geteuid():
                    continue
                # Another host's lock may not reach this one.
                if name["host"] == _host() or _idle_seconds(draft) > _IDLE_ELSEWHERE:
                    _discard(draft)
                else:
                    _restore(draft)
            finally:
                os.close(lock)


@lru_cache(maxsize=64)
def _clear_once(folder: Path, *, minute: int) -> None:
    """To list a folder for each of its many outputs would take quadratic time."""
    clear_abandoned(folder)


def drop_earlier(draft: Path) -> None:
    """It is renamed first, so that a kill leaves no half of it to be restored."""
    with suppress(FileNotFoundError):
        shutil.rmtree((draft / EARLIER).rename(draft / os.urandom(6).hex()), ignore_errors=True)


def _lock_own(draft: Path) -> int | None:
    """None if another writer, which found it not yet locked, has cleared it away."""
    try:
        keep_private(lock := os.open(draft, os.O_RDONLY))
    except FileNotFoundError:
        return None
    with suppress(OSError):  # where there are no locks, nothing is cleared either
        fcntl.flock(lock, fcntl.LOCK_EX)
    if draft.exists():
        return lock
    os.close(lock)
    return None


def _discard(draft: Path) -> None:
    with suppress(OSError):  # an earlier output that cannot be put back is kept here
        _restore(draft)
        drop_earlier(draft)
        with suppress(OSError):  # tasks may still be running, and will now find no folder
            (draft / ATTEMPTS).rename(draft / os.urandom(6).hex())
        for _ in range(3):  # though one may have found it just before
            shutil.rmtree(draft, ignore_errors=True)


def _restore(draft: Path) -> None:
    """Undo the first of a folder's two renames, unless an output has taken the place since."""
    if (draft / NEW).exists():
        for earlier in draft.glob(f"{EARLIER}/*"):
            if not os.path.lexists(target := draft.with_name(earlier.name)):
                earlier.rename(target)


def _idle_seconds(draft: Path) -> float:
    return time.time() - max(each.lstat().st_mtime for each in [draft, *draft.rglob("*")])


def _host() -> str:
    return os.uname().nodename
