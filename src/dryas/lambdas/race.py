"""Lets machine code overtake a long call that began in Python, before anything was compiled.

Machine code that gets through a record has shown that the call has no effects, so the call may be
abandoned. It is ended by an exception, as Ctrl-C would end it.
"""

from __future__ import annotations

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from types import CodeType
from typing import Any, Protocol, TypeAlias

from dryas.reflection.authorship import is_own_code
from dryas.system.workload import workload

Lines: TypeAlias = set[tuple[CodeType, int]]

_LOOK_SECONDS = 0.01
_IDLE_LOOKS = 20  # after which the watchdog ends
_SHORT_TURN_SECONDS = 1e-4


class Rival(Protocol):
    def would_race(self, seconds: float) -> bool:
        """Against a call that has run so long."""

    def race(self, record: Any, seconds: float, lines: Callable[[], Lines]) -> list[Any]:
        """The result, if it has one. `lines` tells where in the user's code the call now is."""


class _Overtaken(BaseException):
    pass


class Race:
    """The rival gets `record`, which is the call's own or a copy. If it wins, it has `results`."""

    __slots__ = "_lock", "_record", "_rival", "_task", "is_over", "results", "seconds", "started"

    def __init__(self, rival: Rival, record: Any) -> None:
        self._rival, self._record, self._task = rival, record, workload.get()
        self._lock: threading.Lock | None = None  # once the rival has set off
        self.is_over = False
        self.results: list[Any] = []
        self.started, self.seconds = time.perf_counter(), 0.0  # of the call alone

    def run(self, call: Callable[[Any], Any], record: Any) -> Any:
        thread = threading.get_ident()
        try:
            try:
                _races[thread] = self
                if not _watchdog:
                    _start_watchdog()
                self.started = time.perf_counter()
                return call(record)
            finally:
                self.seconds = time.perf_counter() - self.started
                self.is_over = True
                _races.pop(thread, None)
                if self._lock:
                    with self._lock:
                        pass
                    _let_an_exception_arrive()
        except _Overtaken:
            _races.pop(thread, None)
            return self.results[0]

    def look(self, thread: int) -> None:
        seconds = time.perf_counter() - self.started
        if not self._lock and self._task.may_race and self._rival.would_race(seconds):
            self._lock = threading.Lock()
            # Not a daemon, which the end of the program might find inside LLVM.
            rival = threading.Thread(None, self._chase, "dryas", (thread, seconds), daemon=False)
            with suppress(RuntimeError):  # the program is ending
                rival.start()

    def _chase(self, thread: int, seconds: float) -> None:
        assert self._lock
        workload.set(self._task._replace(check=self._check, while_compiling=nullcontext))
        with suppress(_Overtaken):
            with _short_turns():
                results = self._rival.race(self._record, seconds, partial(_lines_of, thread))
            with self._lock:
                if results and not self.is_over:
                    self.results = results
                    arguments = ctypes.c_ulong(thread), ctypes.py_object(_Overtaken)
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(*arguments)

    def _check(self) -> None:
        if self.is_over:
            raise _Overtaken


_races: dict[int, Race] = {}  # by thread
_watchdog: list[threading.Thread] = []
_chasers: list[float] = []  # the length of a turn, as each found it


def _lines_of(thread: int) -> Lines:
    lines, frame = set(), sys._current_frames().get(thread)
    while frame and frame.f_code is not Race.run.__code__:
        if is_own_code(frame.f_globals):
            lines.add((frame.f_code, frame.f_lineno))
        frame = frame.f_back
    return lines


def _let_an_exception_arrive() -> None:
    """The interpreter looks for one as it enters a function."""


def _start_watchdog() -> None:
    _watchdog.append(thread := threading.Thread(target=_watch, name="dryas", daemon=True))
    with suppress(RuntimeError):
        thread.start()


def _watch() -> None:
    idle = 0
    while idle < _IDLE_LOOKS:
        time.sleep(_LOOK_SECONDS)
        idle = 0 if _races else idle + 1
        for thread, race in list(_races.items()):
            race.look(thread)
    _watchdog.clear()
    if _races:
        _start_watchdog()


@contextmanager
def _short_turns() -> Iterator[None]:
    """The compiler lets go of the GIL hundreds of times, and would wait 5 ms for it after each."""
    _chasers.append(usual := _chasers[0] if _chasers else sys.getswitchinterval())
    sys.setswitchinterval(_SHORT_TURN_SECONDS)
    try:
        yield
    finally:
        _chasers.pop()
        if not _chasers:
            sys.setswitchinterval(usual)


def _forget_threads() -> None:
    _races.clear()
    _watchdog.clear()


os.register_at_fork(after_in_child=_forget_threads)
