"""Tells whether an input has changed since its digest was taken, mostly without reading it."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from dryas.formats.files import identify, is_url

_TICK = 50_000_000  # nanoseconds, within which a file may be written twice and keep its time


@dataclass(frozen=True)
class Watched:
    origin: Callable[[], Any]  # as in `Source`
    found: Any  # what that gave
    stamps: list[tuple[int, int]] | None  # None if they are too recent to trust

    def has_changed(self) -> bool:
        with suppress(OSError):  # a file that is gone is cached, or else a task will say so
            return _stamps(self.origin) != self.stamps and self.origin() != self.found
        return False


def watched(origin: Callable[[], Any], found: Any) -> Watched:
    stamps, settled = _stamps(origin), time.time_ns() - _TICK
    return Watched(origin, found, stamps if all(when < settled for when, _ in stamps) else None)


def _stamps(origin: Callable[[], Any]) -> list[tuple[int, int]]:
    """The time and size of each local file. Unlike `st_mtime`, no copy can set that time back."""
    files = origin.args[0] if isinstance(origin, partial) and origin.func is identify else ()
    found = (os.stat(file) for file in files if not is_url(file))
    return [(each.st_ctime_ns, each.st_size) for each in found]
