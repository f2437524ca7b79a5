"""Frees the named semaphores of a Dask that is killed.

`multiprocessing` reports each to a tracker process, which frees them once all who report to it have
gone. The tracker that it would start by itself is in the cluster's group, and dies with it.
"""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_TRACK = "from multiprocessing.resource_tracker import main; main(0)"
_FREEING_SECONDS = 5  # a process that has left the group may keep the tracker waiting


@contextmanager
def tracker(reports: socket.socket) -> Iterator[None]:
    """It outlives a killed driver for as long as its work takes."""
    command = [sys.executable, "-I", "-S", "-W", "ignore", "-c", _TRACK]  # it warns of each leak
    with reports:
        process = subprocess.Popen(command, stdin=reports.fileno(), start_new_session=True)
    try:
        yield
    finally:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_FREEING_SECONDS)


def report_to(descriptor: int) -> None:
    """As `multiprocessing.spawn` tells a child of its parent's tracker; there is no public way."""
    from multiprocessing import resource_tracker

    resource_tracker._resource_tracker._fd = descriptor  # type: ignore[attr-defined]
