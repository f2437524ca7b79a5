"""Chooses the engine that queries run on."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

from dryas.query.settings import settings_of
from dryas.runtime.engine import Engine, Settings
from dryas.runtime.events import Event, Listener
from dryas.runtime.session import Session, chosen_session
from dryas.runtime.task import inside_task


@contextmanager
def engine(
    name: str = "local",
    *,
    workers: int | None = None,
    memory: int | str | None = None,
    report: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Iterator[Engine]:
    """Run the queries inside this block on the named engine, and stop it afterwards.

    `workers` and `memory` (bytes, or text such as "4GB") default to `DRYAS_WORKERS` and
    `DRYAS_MEMORY`. `report` names an HTML page to write, which shows where the time went. Other
    keywords are the engine's own.

    >>> with dryas.engine("local", workers=2):
    ...     dryas.range(5).sum()
    10
    """
    if inside_task():
        yield _serial_session().engine
        return
    with _recording(report, name) as recorder:
        session = _open(name, workers, memory, options, recorder)
        token = chosen_session.set(session)
        try:
            if recorder is not None:
                recorder.started(session.engine.workers)
            yield session.engine
        finally:
            chosen_session.reset(token)
            session.close()


def current_session() -> Session:
    if inside_task():
        return _serial_session()
    return chosen_session.get() or _default_session()


@cache
def _default_session() -> Session:
    session = _open(os.environ.get("DRYAS_ENGINE") or "local", None, None, {})
    owner = os.getpid()

    @atexit.register
    def close() -> None:
        if os.getpid() == owner:  # and not a forked child
            session.close()

    return session


@cache
def _serial_session() -> Session:
    return Session("serial", Settings(), {})


def _open(
    name: str, workers: Any, memory: Any, options: dict[str, Any], recorder: Listener | None = None
) -> Session:
    listeners = [each for each in (recorder, _progress_bar()) if each is not None]

    def emit(event: Event) -> None:
        for listener in listeners:
            listener(event)

    return Session(name.strip().lower(), replace(settings_of(workers, memory), emit=emit), options)


@contextmanager
def _recording(page: str | os.PathLike[str] | None, name: str) -> Iterator[Any]:
    # Under mpiexec every rank comes this far, and only the first goes on to drive.
    ranks = (os.environ.get(each, "0") for each in ("PMI_RANK", "PMIX_RANK"))
    if page is None or (name.strip().lower() == "mpi" and set(ranks) != {"0"}):
        yield None
        return
    from pathlib import Path

    from dryas.report.recorder import Recorder

    recorder = Recorder(Path(page).expanduser(), name)
    try:
        yield recorder
    except BaseException as error:
        recorder.close(error)
        raise
    recorder.close(None)


def _progress_bar() -> Listener | None:
    from dryas.report.progress import progress_bar

    return None if os.environ.get("DRYAS_PROGRESS") == "0" else progress_bar()
