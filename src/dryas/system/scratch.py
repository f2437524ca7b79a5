"""A private folder for files in the making, which never outlasts its owner for long."""

import fcntl
import os
import shutil
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from dryas.system.forks import keep_private, no_fork
from dryas.system.guardian import Cleanup, summon

_PREFIX = "dryas-scratch-"

remove_folder = partial(shutil.rmtree, ignore_errors=True)


class Scratch:
    """Made on first use. If its owner dies, the guardian removes it.

    Should they die together, the kernel drops the owner's lock on it, and a later sweep sees that.
    """

    def __init__(self, parent: Path | None = None) -> None:
        self._parent = parent
        self._made: tuple[str, int, Cleanup] | None = None  # its path, its lock, and its removal

    @property
    def path(self) -> str:
        return (self._made or self._make())[0]

    def remove(self) -> None:
        with no_fork:
            made, self._made = self._made, None
        if made is not None:
            _, lock, removal = made
            removal.finish()
            os.close(lock)

    def _make(self) -> tuple[str, int, Cleanup]:
        with no_fork:
            if self._made is None:
                summon()  # which takes long enough for a kill to come between
                # It takes the name that a sweep looks for only once it is locked.
                draft = Path(tempfile.mkdtemp(prefix="dryas-", dir=self._parent)).absolute()
                keep_private(lock := os.open(draft, os.O_RDONLY))
                with suppress(OSError):  # where there are no locks, nothing is swept either
                    fcntl.flock(lock, fcntl.LOCK_EX)
                name = draft.name.replace("dryas-", f"{_PREFIX}{os.uname().nodename}-", 1)
                path = str(draft.rename(draft.with_name(name)))
                self._made = path, lock, Cleanup(remove_folder, path)
            return self._made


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
