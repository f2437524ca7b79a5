"""The programs that this process has compiled, for any function that they fit."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, NamedTuple

from dryas.compiler.passes import lower
from dryas.compiler.program import Opened, Program

_MOST_VARIANTS = 8  # of one function, for captured values of different types

_compiling = threading.Lock()


class Request(NamedTuple):
    family: Hashable  # functions that may share code
    driver: Callable[..., None]
    signatures: tuple[Hashable, ...]


def opened(function: Any, request: Request) -> Opened | None:
    """If it has been compiled."""
    found = (Opened.of(program, function) for program in list(_variants(request)))
    return next(filter(None, found), None)


def compiled(function: Any, request: Request) -> Opened | None:
    """None only if what it captures changed meanwhile. Raises `NotCompiledError`."""
    with _compiling:
        if code := opened(function, request):  # another thread was at it
            return code
        program = Program(lower(function, request.driver, request.signatures))
        variants = _variants(request)
        variants[:] = [program, *variants][:_MOST_VARIANTS]
        return Opened.of(program, function)


@lru_cache(maxsize=256)
def _variants(request: Request) -> list[Program]:
    return []


def _unlock() -> None:
    global _compiling
    _compiling = threading.Lock()


os.register_at_fork(after_in_child=_unlock)
