"""A Dask cluster on this machine, in a process group of its own.

Started in the driver, its workers would import the user's script again, and could outlive it.
"""

import logging
import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection

from dryas.engines.dask import semaphores
from dryas.errors import EngineError
from dryas.system.python_child import PythonChild
from dryas.system.scratch import Scratch, sweep_abandoned

_WORKER_OVERHEAD = 500 << 20  # bytes; Dask's limit covers a worker's libraries too


@contextmanager
def local_cluster(workers: int, memory: int | None) -> Iterator[str]:
    """Yield the scheduler's address."""
    sweep_abandoned()
    limit = memory // workers + _WORKER_OVERHEAD if memory else 0
    with ExitStack() as started:
        started.callback((scratch := Scratch()).remove)
        child = PythonChild(serve, workers, limit, scratch.path, sockets=1, PYTHONUNBUFFERED="1")
        with child, child.connection:
            started.enter_context(semaphores.tracker(*child.sockets))
            try:
                address = child.connection.recv()
            except EOFError:
                raise EngineError(
                    "a local Dask cluster could not start; its own message is above"
                ) from None
            yield address


def serve(driver: Connection, tracker: int, workers: int, limit: int, scratch: str) -> None:
    semaphores.report_to(tracker)

    import dask.config
    from distributed import LocalCluster

    dask.config.set(
        {
            "temporary-directory": scratch,
            "distributed.worker.daemon": False,  # or else a task could not use multiprocessing
            "distributed.scheduler.worker-ttl": None,  # native code may hold the GIL for hours
            # Or else a worker that takes 15 s to start again is dropped, even the last one.
            "distributed.deploy.lost-worker-timeout": "3650 days",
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
    with suppress(EOFError, OSError):
        driver.send(cluster.scheduler_address)
        driver.recv()  # ends when the driver has gone, however it went
    os.killpg(0, signal.SIGKILL)
