"""Child processes that never outlive their owner, nor leave children of their own behind."""

import fcntl
import os
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from typing import IO, Any

from dryas.system.forks import keep_private, no_fork
from dryas.system.guardian import stop_after_death, summon

_TAIL_BYTES = 2000


class Child(AbstractContextManager["Child"]):
    """A process in a group of its own. Ctrl-C reaches the owner alone, which decides.

    The group gets the signal `when_orphaned` if the owner dies.
    """

    def __init__(
        self,
        argv: Sequence[str],
        pass_fds: Sequence[int] = (),
        when_orphaned: int = signal.SIGKILL,
        **options: Any,
    ) -> None:
        self._ending = threading.Lock()
        with no_fork:
            summon()  # or else the child would run unguarded for as long as that takes
            theirs, ours = os.pipe()
            self._lifeline = os.fdopen(ours, "wb")
            with os.fdopen(theirs, "rb"):
                self.process = subprocess.Popen(
                    argv, pass_fds=[*pass_fds, theirs], start_new_session=True, **options
                )
                _signal_on_close(theirs, self.process.pid, when_orphaned)
            pipes = self._lifeline, self.process.stdin, self.process.stdout, self.process.stderr
            keep_private(*(pipe.fileno() for pipe in pipes if pipe is not None))
            self._duty = stop_after_death(self.process.pid, when_orphaned)

    def __exit__(self, *_: object) -> None:
        self.end()

    @property
    def ended(self) -> bool:
        """Or else it belongs to the process from which this one was forked."""
        return not self._duty.is_pending

    def end(self) -> str:
        """End the process and its children, and say how it ended."""
        if not self.ended:
            with self._ending:
                if not self.ended:
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(self.process.pid, signal.SIGKILL)
                    self.process.wait()
                    self._lifeline.close()
                    self._duty.cancel()
        status = self.process.returncode or 0
        if status < 0:
            return f"was ended by signal {-status} ({signal.strsignal(-status)})"
        return f"exited with status {status}"


def _signal_on_close(pipe: int, group: int, ending: int) -> None:
    """Linux can signal the group by itself, which serves even if the guardian is killed too."""
    if hasattr(fcntl, "F_SETSIG"):
        with suppress(ProcessLookupError):
            fcntl.fcntl(pipe, fcntl.F_SETOWN, -group)
        fcntl.fcntl(pipe, fcntl.F_SETSIG, ending)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


def last_words(log: IO[bytes]) -> str:
    """The end of what a child wrote to a file."""
    log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
    return log.read().decode(errors="replace").strip()
