"""A fresh interpreter that works for this process, and the connection between the two."""

import os
import socket
import subprocess
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection

from dryas.system.blas import SINGLE_THREADED_ENVIRONMENT
from dryas.system.children import Child
from dryas.system.forks import keep_private, no_fork


class PythonChild(Child):
    """It has this process's import path, and one thread for BLAS.

    It calls `main` with its end of the connection, the descriptors of its ends of any further
    `sockets`, and then the arguments. Other keywords are added to its environment.
    """

    def __init__(
        self, main: Callable[..., None], *arguments: int | str, sockets: int = 0, **variables: str
    ) -> None:
        with no_fork:
            ours, theirs = zip(*(socket.socketpair() for _ in range(1 + sockets)), strict=True)
            keep_private(*(end.fileno() for end in (*ours, *theirs)))
        for end in *ours, *theirs:
            end.setblocking(True)  # whatever the default time-out
        descriptors = [end.fileno() for end in theirs]
        boot = (
            "import gc, os, sys; sys.path[:] = sys.argv[1:]\n"
            f"for each in {descriptors}: os.set_inheritable(each, False)\n"
            "gc.disable()\n"  # imports make many objects, and no garbage
            "from multiprocessing.connection import Connection\n"
            f"from {main.__module__} import {main.__name__} as main\n"
            "gc.freeze(); gc.enable()\n"
            f"main(Connection({descriptors[0]}), *{[*descriptors[1:], *arguments]!a})"
        )
        command = [sys.executable, "-c", boot, *sys.path]
        environment = {**os.environ, **SINGLE_THREADED_ENVIRONMENT, **variables}
        try:
            super().__init__(command, descriptors, stdin=subprocess.DEVNULL, env=environment)
        finally:
            for end in theirs:
                end.close()
        self.connection, self.sockets = Connection(ours[0].detach()), ours[1:]

    @property
    def has_died(self) -> bool:
        return self.process.poll() is not None

    def has_replied(self, seconds: float) -> bool:
        """Wait that long for a message. Raises `EOFError` if none can come."""
        if self.connection.poll(seconds):
            return True
        if self.has_died:  # its own children may hold the socket open
            raise EOFError
        return False
