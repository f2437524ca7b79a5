"""A Dask cluster on this machine, in a process group of its own.

Started in the driver, its workers would import the user's script again, and could outlive it.
"""

import logging
import os
import signal
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from dryas.engines.dask import semaphores
from dryas.errors import EngineError
from dryas.system.blas import SINGLE_THREADED_ENVIRONMENT
from dryas.system.children import start_python
from dryas.system.scratch import Scratch, sweep_abandoned

_WORKER_OVERHEAD = 500 << 20  # bytes; Dask's limit covers a worker's libraries too


@contextmanager
def local_cluster(workers: int, memory: int | None) -> Iterator[str]:
    """Yield the scheduler's address."""
    sweep_abandoned()
    limit = memory // workers + _WORKER_OVERHEAD if memory else 0
    environment = {**os.environ, **SINGLE_THREADED_ENVIRONMENT, "PYTHONUNBUFFERED": "1"}
    with ExitStack() as started:
        started.callback((scratch := Scratch()).remove)
        child, (ours, reports) = start_python(
            serve, workers, limit, scratch.path, env=environment, sockets=2
        )
        with child, ours:
            started.enter_context(semaphores.tracker(reports))
            with ours.makefile() as replies:
                address = replies.readline().strip()
            if not address:
                raise EngineError("a local Dask cluster could not start; its own message is above")
            yield address


def serve(descriptor: int, tracker: int, workers: int, limit: int, scratch: str) -> None:
    semaphores.report_to(tracker)

    import dask.config
    from distributed import LocalCluster

    dask.config.set(
        {
            "temporary-directory": scratch,
            "distributed.worker.daemon": False,  # or else a task could not use multiprocessing
            "distributed.scheduler.worker-ttl": None,  # native code may hold the GIL for hours
        }
    )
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
