"""Chooses the engine that queries run on."""

import atexit
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from dryas.errors import InputError
from dryas.runtime.engine import Engine, Settings
from dryas.runtime.events import Listener, ignore
from dryas.runtime.session import Session, chosen_session
from dryas.runtime.task import inside_task

MOST_WORKERS = 4096


@contextmanager
def engine(
    name: str = "local",
    *,
    workers: int | None = None,
    memory: int | str | None = None,
    **options: Any,
) -> Iterator[Engine]:
    """Run the queries inside this block on the named engine, and stop it afterwards.

    `workers` and `memory` (bytes, or text such as "4GB") default to `DRYAS_WORKERS` and
    `DRYAS_MEMORY`. Other keywords are the engine's own.

    >>> with dryas.engine("local", workers=2):
    ...     dryas.range(5).sum()
    10
    """
    session = _serial_session() if inside_task() else _open(name, workers, memory, options)
    token = chosen_session.set(session)
    try:
        yield session.engine
    finally:
        chosen_session.reset(token)
        if not inside_task():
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
    name: str, workers: int | None, memory: int | str | None, options: dict[str, Any]
) -> Session:
    return Session(name.strip().lower(), settings_of(workers, memory), options)


def settings_of(workers: int | None, memory: int | str | None) -> Settings:
    return Settings(
        _parse_workers(os.environ.get("DRYAS_WORKERS") or None if workers is None else workers),
        _parse_memory(os.environ.get("DRYAS_MEMORY") or None if memory is None else memory),
        _listener(),
    )


def _parse_workers(workers: int | str | None) -> int | None:
    if workers is None:
        return None
    if not str(workers).strip().isdecimal() or not 1 <= int(workers) <= MOST_WORKERS:
        raise InputError(f"workers must be a whole number from 1 to {MOST_WORKERS}: {workers!r}")
    return int(workers)


def _parse_memory(memory: int | str | None) -> int | None:
    if memory is None:
        return None
    size = re.fullmatch(r"(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?", str(memory).strip().lower())
    if size is None or not float(size[1]):
        raise InputError(f"memory must be a size such as 500MB or 4GiB: {memory!r}")
    power = " kmgt".index(size[2] or " ")
    return int(float(size[1]) * (1024 if size[3] else 1000) ** power)


def _listener() -> Listener:
    if os.environ.get("DRYAS_PROGRESS") == "0" or not (sys.stderr and sys.stderr.isatty()):
        return ignore
    from dryas.report.progress import ProgressBar

    return ProgressBar()
