"""The owner's side: it starts its guardian when it first has something to leave behind."""

import itertools
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial

from dryas.errors import PACKAGE_FOLDER
from dryas.system.forks import keep_private, no_fork
from dryas.system.guardian import signals

# It is deaf to what ends its owner, and nobody's child, so no `wait` of the user's meets it.
_DETACHED = ("/bin/sh", "-c", 'trap "" HUP INT TERM; "$@" &', "dryas")
_PROGRAM = os.path.join(os.path.dirname(__file__), "process.py")


class _Guardian:
    def __init__(self) -> None:
        import socket
        import subprocess

        self.duties: set[Duty] = set()
        ours, theirs = socket.socketpair()
        heard, alarm = socket.socketpair()
        with ours, theirs, heard, alarm:
            for end in ours, theirs, heard:
                end.setblocking(True)  # whatever the default time-out
            descriptors = theirs.fileno(), heard.fileno()
            path = [*sys.path, os.path.dirname(os.path.dirname(PACKAGE_FOLDER))]
            arguments = [*map(str, (*descriptors, os.getpid())), *map(os.path.abspath, path)]
            subprocess.call(
                [*_DETACHED, sys.executable, "-I", "-S", _PROGRAM, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=descriptors,
                start_new_session=True,
                cwd="/",
            )
            self._orders, self._alarm = ours.detach(), alarm.detach()
        keep_private(self._orders, self._alarm)
        signals.arm(self._orders, self._alarm)

    def tell(self, number: int, duty: object) -> None:
        unsent = pickle.dumps((number, duty))
        with suppress(ConnectionError):  # somebody has killed it
            while unsent:
                unsent = unsent[os.write(self._orders, unsent) :]

    def dismiss(self) -> None:
        signals.disarm()
        os.close(self._orders)
        os.close(self._alarm)


_guardian: _Guardian | None = None
_numbers = itertools.count()


def summon() -> _Guardian:
    """Start it, unless it runs already. Call this while holding `no_fork`."""
    global _guardian
    signals.reserve_signals()
    _guardian = _guardian or _Guardian()
    return _guardian


class Duty:
    """What the guardian does if this process ends before `cancel`."""

    def __init__(self, duty: bytes | tuple[int, int]) -> None:
        with no_fork:
            guardian, self._number = summon(), next(_numbers)
            guardian.duties.add(self)
            guardian.tell(self._number, duty)

    @property
    def is_pending(self) -> bool:
        """Never in a forked child, which owns nothing of its parent's."""
        return _guardian is not None and self in _guardian.duties

    def cancel(self) -> None:
        with no_fork:
            if _guardian is not None and self.is_pending:
                _guardian.duties.remove(self)
                _guardian.tell(self._number, None)


class Cleanup(Duty, AbstractContextManager["Cleanup"]):
    """A call that is made when its `with` ends, or else by the guardian, the latest first.

    The function must be importable, paths absolute, and a second call harmless.
    """

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self._call = partial(function, *arguments)
        super().__init__(pickle.dumps(self._call))

    def __exit__(self, *_: object) -> None:
        self.finish()

    def finish(self) -> None:
        """If Ctrl-C cuts the call short, it is still the guardian's to make."""
        if self.is_pending:
            try:
                self._call()
            except Exception:  # the guardian would fare no better
                self.cancel()
                raise
            self.cancel()


def stop_after_death(group: int, ending: int) -> Duty:
    """Send a process group this signal, before any call is made."""
    return Duty((group, int(ending)))


def retire() -> None:
    """Unless a duty is left, let the guardian go, and put the signals back as they were."""
    with no_fork:
        if _guardian is None or not _guardian.duties:
            _forget()


def _forget() -> None:
    global _guardian
    if _guardian is not None:
        _guardian.dismiss()
    _guardian = None
    signals.release_signals()


os.register_at_fork(after_in_child=_forget)
