"""What a cluster must offer, and the checks that go with joining one."""

import socket
from collections.abc import Sequence
from typing import Any, Protocol
from urllib.parse import urlsplit

from dryas.engines.futures.task_graph import Ref
from dryas.errors import EngineError, InputError, warn
from dryas.runtime.engine import Settings

_CONNECT_SECONDS = 5


class Cluster(Protocol):
    def count_workers(self) -> int: ...

    def put(self, value: object) -> Ref:
        """Store a value so that it survives the loss of any worker."""

    def submit(self, arguments: Sequence[Any], outputs: int, *, anywhere: bool) -> Sequence[Ref]:
        """Start `bundles.compute(*arguments)`, with a reference to each item of its result.

        `anywhere` says that the references among the arguments are what all the stage's tasks read.
        """

    def fetch(self, ref: Ref) -> Any:
        """Wait for a value. Raises `EngineError` once the cluster has given up on it."""

    def wait(self, refs: Sequence[Ref], seconds: float) -> list[bool]:
        """Which of them are done, once any is or the time is up."""

    def cancel(self, refs: Sequence[Ref]) -> None: ...

    def close(self) -> None: ...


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
