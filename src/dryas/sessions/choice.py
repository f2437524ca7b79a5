"""Chooses the engine that queries run on."""

import inspect
import os
import sys
import threading
import warnings
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

from dryas.errors import DryasWarning, warn
from dryas.runtime.engine import Engine
from dryas.sessions.scopes import Scope, find_session, in_a_task, open_session, serial_session
from dryas.sessions.session import Session, chosen_session
from dryas.sessions.settings import settings_of

P = ParamSpec("P")
T = TypeVar("T")


def engine(
    name: str = "local",
    *,
    workers: int | None = None,
    memory: int | str | None = None,
    report: str | os.PathLike[str] | None = None,
    **options: Any,
) -> "EngineChoice":
    """Run the queries inside a `with` block on the named engine, and stop it afterwards.

    It also works as a function's decorator. Threads with no block of their own use this one too.

    Args:
        name: "local", "serial", "mpi", "ray", "dask", "hadoop", "azure", or a plug-in's name.
        workers: How many workers to use. By default it is `DRYAS_WORKERS`, or one for each core.
        memory: The memory limit, in bytes or as text such as "4GB". By default it is
            `DRYAS_MEMORY`, or half of what the process is allowed.
        report: The path of an HTML page to write, which shows where the time went.
        **options: The engine's own, such as `address` for Ray and Dask.

    >>> with dryas.engine("local", workers=2):
    ...     dryas.range(5).sum()
    10
    """
    choice = EngineChoice(partial(_open, name, workers, memory, report, options))
    caller = sys._getframe(1)
    message = (
        f"dryas.engine({name!r}) has no effect by itself; write `with dryas.engine(...):` around "
        "the queries, or set DRYAS_ENGINE"
    )
    place = caller.f_code.co_filename, caller.f_lineno
    warning = partial(warnings.warn_explicit, message, DryasWarning, *place)
    complain = weakref.finalize(choice, warning)
    meant_for = threading.get_ident(), chosen_session.get()
    _unused[weakref.ref(choice, _unused.pop)] = complain, meant_for
    return choice


class EngineChoice(AbstractContextManager[Engine]):
    """For `with`, or to decorate a function."""

    def __init__(self, opener: Callable[[], Scope]) -> None:
        self._open = opener
        self._entered: list[Scope | None] = []

    def __enter__(self) -> Engine:
        self._mark_used()
        self._entered.append(scope := None if in_a_task() else self._open())
        if scope is None:
            return serial_session().engine
        scope.begin_block()
        return scope.session.engine

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._entered and (scope := self._entered.pop()):
            scope.end_block(error)

    def __call__(self, function: Callable[P, T]) -> Callable[P, T]:
        self._mark_used()
        kinds = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
        if any(is_of_kind(function) for is_of_kind in kinds):
            warn(
                "the body of a generator or an async function runs after its decorator's engine "
                "has closed; write `with dryas.engine(...):` inside it"
            )

        @wraps(function)
        def on_the_engine(*arguments: P.args, **keywords: P.kwargs) -> T:
            with EngineChoice(self._open):  # one for each call, on whatever thread
                return function(*arguments, **keywords)

        return on_the_engine

    def _mark_used(self) -> None:
        if unused := _unused.pop(weakref.ref(self), None):
            unused[0].detach()


# An unused choice warns when it is dropped, or at the first query that it was meant for: one on the
# thread that made it, with no other block begun since.
_unused: dict[weakref.ref[EngineChoice], tuple[Any, tuple[int, Session | None]]] = {}


def current_session() -> Session:
    for complain, meant_for in list(_unused.values()):
        if meant_for == (threading.get_ident(), chosen_session.get()):
            complain()
    return find_session()


def _open(name: str, workers: Any, memory: Any, report: Any, options: dict[str, Any]) -> Scope:
    with ExitStack() as opened:
        recorder = opened.enter_context(_recording(report, name))
        session = open_session(name, settings_of(workers, memory), options, recorder)
        if recorder is not None:
            recorder.started(session.engine.workers)
        return Scope(session, opened.pop_all())


def _recording(page: str | os.PathLike[str] | None, name: str) -> AbstractContextManager[Any]:
    # Under mpiexec every rank comes this far, and only the first goes on to drive.
    ranks = (os.environ.get(each, "0") for each in ("PMI_RANK", "PMIX_RANK"))
    if page is None or (name.strip().lower() == "mpi" and set(ranks) != {"0"}):
        return nullcontext()
    from pathlib import Path

    from dryas.report.recorder import Recorder

    return Recorder(Path(page).expanduser(), name)
