"""An engine's workers and memory, from arguments or else from the environment."""

import os
import re

from dryas.errors import InputError
from dryas.runtime.engine import Settings

_MOST_WORKERS = 4096


def settings_of(workers: int | None, memory: int | str | None) -> Settings:
    return Settings(
        _parse_workers(os.environ.get("DRYAS_WORKERS") or None if workers is None else workers),
        _parse_memory(os.environ.get("DRYAS_MEMORY") or None if memory is None else memory),
    )


def _parse_workers(workers: int | str | None) -> int | None:
    if workers is None:
        return None
    if not str(workers).strip().isdecimal() or not 1 <= int(workers) <= _MOST_WORKERS:
        raise InputError(f"workers must be a whole number from 1 to {_MOST_WORKERS}: {workers!r}")
    return int(workers)


def _parse_memory(memory: int | str | None) -> int | None:
    if memory is None:
        return None
    size = re.fullmatch(r"(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?", str(memory).strip().lower())
    if size is None or not float(size[1]):
        raise InputError(f"memory must be a size such as 500MB or 4GiB: {memory!r}")
    power = " kmgt".index(size[2] or " ")
    return int(float(size[1]) * (1024 if size[3] else 1000) ** power)
