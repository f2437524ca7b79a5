"""An open engine with the data that it holds, and how an engine is found by its name."""

import inspect
import os
import sys
from collections.abc import Generator, Mapping
from contextvars import ContextVar
from dataclasses import replace
from importlib import import_module
from typing import Any, Protocol
from weakref import WeakKeyDictionary, WeakSet

from dryas.errors import EngineError, InputError, warn
from dryas.runtime.engine import Engine, Settings, task_memory
from dryas.runtime.events import Event, JobEnded, JobStarted, TaskFinished
from dryas.runtime.job import Handle, Job
from dryas.runtime.state.portable import with_state

# Also entry points, but a search of the installed packages would slow every small program.
OWN_ENGINES = {"local": "LocalEngine", "serial": "SerialEngine"}
# Their libraries keep one connection for the whole process, which a fork leaves in pieces.
_ONE_FOR_A_PROCESS = ("mpi", "ray")


class Leaver(Protocol):
    """Data that must be fetched from its engine if it outlives the engine's block."""

    def leave(self) -> None: ...


class Session:
    def __init__(self, name: str, settings: Settings, options: Mapping[str, Any]) -> None:
        if name in _ONE_FOR_A_PROCESS and _first_users.setdefault(name, os.getpid()) != os.getpid():
            raise EngineError(
                f"this process was forked from one that has used the {name} engine, and so cannot "
                "use it; use threads, or start processes with multiprocessing's 'spawn' method"
            )
        factory = find_engine(name)
        self.name, self.settings, self.options = name, settings, options
        self.outer: Session | None = None  # of the block around this one's
        self.has_ended = False  # its block has, though it may not be closed yet
        self.jobs: list[None] = []  # an item for each that is running, on any thread
        self._warnings: list[str] = []  # from tasks, on any thread
        settings = replace(settings, emit=self.emit)
        if options:
            try:
                inspect.signature(factory).bind(settings, **options)
            except TypeError as error:
                raise InputError(f"engine {name!r} {error}; see docs/engines.md") from None
        self.engine: Engine = factory(settings, **options)
        self.task_memory = task_memory(self.engine, settings.memory)
        self.resident: WeakKeyDictionary[object, Handle] = WeakKeyDictionary()
        self.leavers: WeakSet[Leaver] = WeakSet()
        _sessions.add(self)

    def emit(self, event: Event) -> None:
        if type(event) is TaskFinished:
            self._warnings += event.warnings
        elif type(event) is JobStarted:
            self.jobs.append(None)
        elif type(event) is JobEnded:
            del self.jobs[-1:]
        self.settings.emit(event)
        if type(event) is JobEnded and self._warnings:
            messages, self._warnings = self._warnings, []
            for message in dict.fromkeys(messages):
                warn(message)

    def stream(self, job: Job, *, quiet: bool) -> Generator[Any, None, None]:
        self.emit(JobStarted(job, quiet))
        try:
            yield from self.engine.stream(with_state(job))
        finally:
            self.emit(JobEnded())

    def keep(self, job: Job) -> Handle:
        self.emit(JobStarted(job, quiet=False))
        try:
            return Handle(self.engine.keep(with_state(job)).parts, job.result.name)
        finally:
            self.emit(JobEnded())

    def close(self) -> None:
        _sessions.discard(self)
        self.resident.clear()
        self.engine.close()
        if sandboxes := sys.modules.get("dryas.runtime.sandbox"):  # or else there are none
            sandboxes.dismiss(lambda: any(each.jobs for each in list(_sessions)))


chosen_session: ContextVar[Session | None] = ContextVar("dryas session", default=None)

_sessions: set[Session] = set()  # that are open
_first_users: dict[str, int] = {}
_inherited: list[object] = []


def _disown() -> None:
    """A forked child holds on to its parent's data, since to drop it would free the parent's."""
    _inherited.extend((each, list(each.resident.values())) for each in _sessions)
    _sessions.clear()


os.register_at_fork(after_in_child=_disown)


def find_engine(name: str) -> Any:
    if name in OWN_ENGINES:
        return getattr(import_module(f"dryas.engines.{name}"), OWN_ENGINES[name])

    from importlib.metadata import entry_points

    registered = entry_points(group="dryas.engines")
    if name not in registered.names:
        known = ", ".join(sorted(registered.names | OWN_ENGINES.keys()))
        raise InputError(f"there is no engine {name!r}; choose one of {known}")
    entry = registered[name]
    try:
        return entry.load()
    except ImportError as error:
        ours = entry.module.startswith("dryas.")
        remedy = f"install dryas with its [{name}] extra" if ours else f"reinstall {entry.module}"
        raise InputError(f"engine {name!r} cannot load ({error}); {remedy}") from None
