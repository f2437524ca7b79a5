"""Finds the session that a query runs on, from any thread and in a forked child.

A scope is the time for which a session is open: a `with dryas.engine(...)` block, or for the
default engine the rest of the program. A query belongs to the innermost block of its own context,
which keeps threads and asyncio tasks apart. Python gives a new thread an empty context, and does
not record who started it or gave it work, so such a thread borrows a block that is open elsewhere.
"""

import atexit
import os
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from dryas.errors import task_warnings, warn
from dryas.runtime.engine import Settings
from dryas.runtime.events import Event, Listener
from dryas.runtime.task import inside_task, run_task
from dryas.sessions.session import OWN_ENGINES, Session, chosen_session
from dryas.sessions.settings import settings_of
from dryas.system.guardian import reserve_signals, retire
from dryas.system.stacks import any_in, is_in_dryas

_MAIN = threading.main_thread()  # which works for nobody, and so never borrows
_REMEDY = "to choose, give the thread its work through `contextvars.copy_context().run`"


class Scope:
    """It closes the session, and then whatever else was `opened` with it."""

    def __init__(self, session: Session, opened: ExitStack | None = None) -> None:
        self.session, self.thread = session, threading.current_thread()
        self._closing = opened or ExitStack()
        self._closing.callback(session.close)
        self._lock, self._process = threading.Lock(), os.getpid()
        self._heir: Scope | None = None
        reserve_signals()
        _unclosed[session] = self
        atexit.register(self._close, None)

    def begin_block(self) -> None:
        self.session.outer = _own_session()
        _blocks.append(self)
        chosen_session.set(self.session)

    def end_block(self, error: BaseException | None) -> None:
        """Other threads may finish the queries that they have begun, unless the user says stop."""
        self.session.has_ended = True
        _blocks.remove(self)
        chosen_session.set(_own_session())
        owner = threading.current_thread()
        if self._heir is not None:
            self._heir._close(None)
        if isinstance(error, Exception | None):
            for leaver in list(self.session.leavers):
                leaver.leave()
        if isinstance(error, Exception | None) and self._is_borrowed(owner):
            arguments = owner, error
            threading.Thread(target=self._linger, args=arguments, name="dryas", daemon=True).start()
        else:
            self._close(error)

    def usable(self) -> Session:
        """A forked child has none of the engine's threads or workers, so it opens another."""
        if self._process == os.getpid():
            return self.session
        with _opening:
            if self._heir is None:
                if (name := self.session.name) in OWN_ENGINES:
                    session = open_session(name, self.session.settings, self.session.options)
                else:
                    warn(
                        f"a forked process cannot use its parent's {name} engine, so its queries "
                        "run on the local one; use threads, or open an engine in a spawned process"
                    )
                    session = open_session("local", Settings(), {})
                self._heir = Scope(session)
            return self._heir.usable()

    def _is_borrowed(self, owner: threading.Thread) -> bool:
        users = (each for each in threading.enumerate() if _last_used.get(each) is self.session)
        return any(self.session.jobs or is_in_dryas(t) for t in users if t is not owner)

    def _linger(self, owner: threading.Thread, error: BaseException | None) -> None:
        while self._is_borrowed(owner):
            time.sleep(0.02)
        self._close(error)

    def _close(self, error: BaseException | None) -> None:
        if self._process != os.getpid():
            return
        with self._lock:
            try:
                if error is None:
                    self._closing.close()
                else:
                    self._closing.__exit__(type(error), error, error.__traceback__)
            finally:
                atexit.unregister(self._close)
                _unclosed.pop(self.session, None)
                if not _unclosed:
                    retire()


_unclosed: dict[Session, Scope] = {}
_blocks: list[Scope] = []  # that have not ended, oldest first
_default: Scope | None = None
_opening = threading.RLock()
_last_used: WeakKeyDictionary[threading.Thread, Session] = WeakKeyDictionary()


def in_a_task() -> bool:
    """Or on a thread to which a task has given its context."""
    return inside_task() or task_warnings.get() is not None


def find_session() -> Session:
    if in_a_task():
        return serial_session()
    thread = threading.current_thread()
    while True:
        if (session := _own_session()) is None:
            scope = None if thread is _MAIN else _block_to_borrow(thread)
            if thread is not _MAIN and _may_keep_a_task_waiting(thread, scope or _default):
                return serial_session()
            session = (scope or _default_scope()).session
        _last_used[thread] = session
        if not session.has_ended:  # or else the block may not have seen this thread in time
            return scope.usable() if (scope := _unclosed.get(session)) else session


def open_session(
    name: str, settings: Settings, options: Mapping[str, Any], recorder: Listener | None = None
) -> Session:
    from dryas.report.progress import progress_bar

    bar = None if os.environ.get("DRYAS_PROGRESS") == "0" else progress_bar()
    listeners = [each for each in (recorder, bar) if each is not None]

    def emit(event: Event) -> None:
        for listener in listeners:
            listener(event)

    return Session(name.strip().lower(), replace(settings, emit=emit), options)


@cache
def serial_session() -> Session:
    return Session("serial", Settings(), {})


def _own_session() -> Session | None:
    """A context can outlast its block, and blocks that were entered by hand end in any order."""
    session = chosen_session.get()
    while session is not None and session.has_ended:
        session = session.outer
    return session


def _block_to_borrow(thread: threading.Thread) -> Scope | None:
    """Not one of this very thread, which is another asyncio task's."""
    blocks = [each for each in list(_blocks) if each.thread is not thread]
    blocks = [each for each in blocks if not each.session.has_ended]
    enclosing = {each.session.outer for each in blocks}
    innermost = [each for each in blocks if each.session not in enclosing]
    if len(innermost) > 1:
        names = [each.session.name for each in innermost]
        warn(
            f"this thread has no engine of its own, and others have {' and '.join(names)} open, "
            f"so its query runs on the first; {_REMEDY}"
        )
    return innermost[0] if innermost else None


def _may_keep_a_task_waiting(thread: threading.Thread, scope: Scope | None) -> bool:
    """A task may have started this thread, and a cluster would wait for the task before its query.

    A thread that has used the session before is known to be none of those.
    """
    if scope is None:
        return any_in(run_task) and not _unclosed  # with no engine open, this process is a worker
    name = scope.session.name
    if name in OWN_ENGINES or _last_used.get(thread) is scope.session or not any_in(run_task):
        return False
    warn(
        f"this thread's query runs serially, and not on {name}, since a task that is running in "
        f"this process may be waiting for it; {_REMEDY}"
    )
    return True


def _default_scope() -> Scope:
    global _default
    if _default is None:
        with _opening:
            name = os.environ.get("DRYAS_ENGINE") or "local"
            _default = _default or Scope(open_session(name, settings_of(None, None), {}))
    return _default


def _unlock() -> None:
    global _opening
    _opening = threading.RLock()


os.register_at_fork(after_in_child=_unlock)
