"""An open engine with the data that it holds, and how an engine is found by its name."""

import inspect
import sys
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import replace
from importlib import import_module
from typing import Any
from weakref import WeakKeyDictionary

from dryas.errors import InputError, warn
from dryas.runtime.engine import Engine, Settings
from dryas.runtime.events import Event, JobEnded, TaskFinished
from dryas.runtime.job import Handle
from dryas.runtime.memory import for_each_task

# Also entry points, but a search of the installed packages would slow every small program.
_QUICK_ENGINES = {"local": "LocalEngine", "serial": "SerialEngine"}


class Session:
    def __init__(self, name: str, settings: Settings, options: Mapping[str, Any]) -> None:
        factory = find_engine(name)
        self._warnings: list[str] = []  # from tasks, on any thread
        self._listener, settings = settings.emit, replace(settings, emit=self.emit)
        if options:
            try:
                inspect.signature(factory).bind(settings, **options)
            except TypeError as error:
                raise InputError(f"engine {name!r} {error}; see docs/engines.md") from None
        self.engine: Engine = factory(settings, **options)
        self.task_memory = for_each_task(settings.memory, self.engine.workers)
        self.resident: WeakKeyDictionary[object, Handle] = WeakKeyDictionary()

    def emit(self, event: Event) -> None:
        if type(event) is TaskFinished:
            self._warnings += event.warnings
        self._listener(event)
        if type(event) is JobEnded and self._warnings:
            messages, self._warnings = self._warnings, []
            for message in dict.fromkeys(messages):
                warn(message)

    def close(self) -> None:
        self.resident.clear()
        self.engine.close()
        if sandboxes := sys.modules.get("dryas.runtime.sandbox"):  # or else there are none
            sandboxes.dismiss_all()


chosen_session: ContextVar[Session | None] = ContextVar("dryas session", default=None)


def find_engine(name: str) -> Any:
    if name in _QUICK_ENGINES:
        return getattr(import_module(f"dryas.engines.{name}"), _QUICK_ENGINES[name])

    from importlib.metadata import entry_points

    registered = entry_points(group="dryas.engines")
    if name not in registered.names:
        known = ", ".join(sorted(registered.names | _QUICK_ENGINES.keys()))
        raise InputError(f"there is no engine {name!r}; choose one of {known}")
    try:
        return registered[name].load()
    except ImportError as error:
        entry = registered[name]
        ours = entry.module.startswith("dryas.")
        remedy = f"install dryas with its [{name}] extra" if ours else f"reinstall {entry.module}"
        raise InputError(f"engine {name!r} cannot load ({error}); {remedy}") from None
