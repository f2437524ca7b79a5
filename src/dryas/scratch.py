"""A private folder for files in the making, which never outlasts its owner for long."""

import fcntl
import os
import shutil
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

_PREFIX = "dryas-scratch-"


class Scratch:
    """Made on first use. Its owner holds a lock on it, which the kernel drops if the owner dies."""

    def __init__(self, parent: Path | None = None) -> None:
        self._parent = parent
        self._creating = threading.Lock()
        self._path: str | None = None
        self._lock = -1

    @property
    def path(self) -> str:
        with self._creating:
            if self._path is None:
                # It takes the name that a sweep looks for only once it is locked.
                draft = Path(tempfile.mkdtemp(prefix="dryas-", dir=self._parent))
                self._lock = os.open(draft, os.O_RDONLY)
                with suppress(OSError):  # where there are no locks, nothing is swept either
                    fcntl.flock(self._lock, fcntl.LOCK_EX)
                name = draft.name.replace("dryas-", f"{_PREFIX}{os.uname().nodename}-", 1)
                self._path = str(draft.rename(draft.with_name(name)))
            return self._path

    def remove(self) -> None:
        with self._creating:
            if self._path is not None:
                shutil.rmtree(self._path, ignore_errors=True)
                os.close(self._lock)
                self._path = None


def sweep_abandoned(parent: Path | None = None) -> None:
    """Remove what killed runs left. Only this host's: locks may not reach across a network."""
    for folder in Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}{os.uname().nodename}-*"):
        with suppress(OSError):  # in use, another user's, or just removed
            lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
            finally:
                os.close(lock)
