"""Holds back death by SIGTERM or SIGHUP until the guardian has finished.

Whoever sent the signal may look at once, and a batch system kills what is left of a job. A signal
that the user handles or ignores is left alone.

A handler in Python waits for any native call to return, so ours is in force only while there is a
guardian, which does not let it wait long. But only the main thread may set one, and any thread may
start the guardian. So the main thread *reserves* the signals, which tells Python of the handler
and leaves the system's default in force, and the other thread *arms* them.
"""

import ctypes
import faulthandler
import os
import signal
import sys
import threading
from contextlib import suppress

from dryas.system.forks import no_fork

_ENDINGS = (signal.SIGTERM, signal.SIGHUP)
_WAIT_AND_DIE = """
import signal, socket, sys
orders, number = map(int, sys.argv[1:])
try:
    guardian = socket.socket(fileno=orders)
    guardian.shutdown(socket.SHUT_WR)
    guardian.recv(1)
finally:
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    sys.exit(128 + number)  # a container's first process is deaf to that
"""

# The system's handlers, as addresses; None is the default. They also show those of native code.
_native = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_native = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(
    ("PyOS_setsig", ctypes.pythonapi)
)

_reserved: dict[int, int] = {}  # for each signal, the native handler that leads to Python's
_armed: dict[int, int] = {}  # and the one that `faulthandler` put in front of it
_sockets: list[int] = []  # to the guardian, while there is one: for orders, and for the alarm


def reserve_signals() -> None:
    if threading.current_thread() is threading.main_thread():
        with no_fork:
            for number in _ENDINGS:
                if _native(number) is None and number not in _armed:
                    signal.signal(number, _die_tidily)
                    _reserved[number] = _set_native(number, None)
            if _sockets:
                arm(*_sockets)


def release_signals() -> None:
    if threading.current_thread() is threading.main_thread():
        for number in filter(_is_ours, _ENDINGS):
            if _native(number) in (None, _reserved[number]):
                signal.signal(number, signal.SIG_DFL)


def arm(orders: int, alarm: int) -> None:
    _sockets[:] = orders, alarm
    os.set_blocking(alarm, False)  # nobody reads the traceback, and a long one would fill it
    for number in filter(_is_ours, _ENDINGS):
        if _native(number) is None:
            _set_native(number, _reserved[number])
            # Its traceback wakes the guardian, even while native code holds the GIL.
            faulthandler.register(number, alarm, all_threads=False, chain=True)
            signal.siginterrupt(number, True)  # or else the main thread would sleep on
            _armed[number] = _native(number)


def disarm() -> None:
    _sockets.clear()
    while _armed:
        number, ours = _armed.popitem()
        now = _native(number)
        faulthandler.unregister(number)
        _set_native(number, None if now == ours else now)


def _is_ours(number: int) -> bool:
    return signal.getsignal(number) is _die_tidily


def _die_tidily(number: int, _: object) -> None:
    """A new program takes this one's place, so that no thread makes anything more."""
    if not _is_ours(number):  # the user's handler calls the one that it replaced
        return
    if _sockets:
        for each in (*_ENDINGS, signal.SIGCHLD):  # the last, so that children leave no zombies
            signal.signal(each, signal.SIG_IGN)
        os.set_inheritable(_sockets[0], True)
        command = [sys.executable, "-I", "-S", "-c", _WAIT_AND_DIE, str(_sockets[0]), str(number)]
        with suppress(OSError):
            os.execv(sys.executable, command)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
