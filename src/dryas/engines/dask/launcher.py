"""A Dask cluster on this machine, in a process group of its own.

Started in the driver, its workers would import the user's script again, and could outlive it.
"""

import logging
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dryas.errors import EngineError
from dryas.runtime.blas import SINGLE_THREADED_ENVIRONMENT
from dryas.scratch import Scratch, sweep_abandoned

_BOOT = (
    "import sys; sys.path[:] = sys.argv[5:]; from dryas.engines.dask.launcher import serve; "
    "serve(*map(int, sys.argv[1:4]), sys.argv[4])"
)
_WORKER_OVERHEAD = 500 << 20  # bytes; Dask's limit covers a worker's libraries too


@contextmanager
def local_cluster(workers: int, memory: int | None) -> Iterator[str]:
    """Yield the scheduler's address."""
    sweep_abandoned()
    scratch = Scratch()
    limit = memory // workers + _WORKER_OVERHEAD if memory else 0
    ours, theirs = socket.socketpair()
    with theirs:
        numbers = map(str, (theirs.fileno(), workers, limit))
        process = subprocess.Popen(
            [sys.executable, "-c", _BOOT, *numbers, scratch.path, *sys.path],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
            env={**os.environ, **SINGLE_THREADED_ENVIRONMENT, "PYTHONUNBUFFERED": "1"},
        )
    try:
        with ours.makefile() as replies:
            address = replies.readline().strip()
        if not address:
            raise EngineError("a local Dask cluster could not start; its own message is above")
        yield address
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        ours.close()
        scratch.remove()


def serve(descriptor: int, workers: int, limit: int, scratch: str) -> None:
    import dask.config
    from distributed import LocalCluster

    os.set_inheritable(descriptor, False)
    dask.config.set({"temporary-directory": scratch})
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=limit or "auto",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )
    with socket.socket(fileno=descriptor) as driver, suppress(OSError):
        driver.sendall(f"{cluster.scheduler_address}\n".encode())
        driver.recv(1)  # returns when the driver has gone, however it went
    os.killpg(0, signal.SIGKILL)
