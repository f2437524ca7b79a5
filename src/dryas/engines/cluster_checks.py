"""Checks on a cluster that someone else started."""

import socket
from urllib.parse import urlsplit

from dryas.errors import EngineError, InputError, warn
from dryas.runtime.engine import Settings

_CONNECT_SECONDS = 5


def check_reachable(address: str, remedy: str) -> None:
    """Ray's and Dask's own clients try again for a long time before they say anything."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if host is None or port is None:
        raise InputError(f"the address {address!r} must have the form HOST:PORT")
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise EngineError(f"nothing answers at {address} ({error}); {remedy}") from None


def warn_of_unused(settings: Settings) -> None:
    if settings.workers or settings.memory:
        warn("a running cluster sets its own workers and memory, so dryas's are not used")
