"""The program of a pool process: it runs the tasks that its driver sends, and dies with it."""

import os
import signal
import sys
import threading
from collections.abc import Sequence
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, cast

from dryas.runtime.events import Slowest
from dryas.runtime.holding.parcel import Opened, Parcel, bale_of, wrap
from dryas.runtime.job import Output
from dryas.runtime.program import Program
from dryas.runtime.task import TaskResult, run_task
from dryas.runtime.together import Together
from dryas.system.cores import share_of_cores
from dryas.system.environment import Surroundings

KEY_BYTES = 8


class Request(NamedTuple):
    """A task. A value is a parcel, or the key of one that the worker was told to remember."""

    surroundings: Surroundings | None  # None: as before
    program: Program | None
    remember: dict[int, Parcel]
    function: Parcel | int
    splits: int
    sharers: int  # tasks that run at once
    inputs: dict[int, list[list[Parcel | int]]]  # by partition, then by edge
    any_split: bool


class Worker:
    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._parcels: dict[int, Parcel] = {}
        self._opened: dict[int, Any] = {}

    def run(self, request: Request) -> tuple[TaskResult, Parcel | None]:
        """The result, whose values are parcels or bales, and apart from it any failure."""
        if request.program is not None:
            request.program.adopt()
        if request.surroundings is not None:
            request.surroundings.adopt()
        self._parcels.update(request.remember)

        def inputs(partition: int) -> list[Sequence[Any]]:
            return [Opened(edge, self._open) for edge in request.inputs[partition]]

        def compute(partition: int, inputs: Sequence[Sequence[Any]]) -> Output:
            return cast(Output, self._open(request.function)(partition, inputs))

        run = range(min(request.inputs), max(request.inputs) + 1)
        is_joined = request.any_split and request.splits and len(run) > 1
        function = Together(compute, run, inputs) if is_joined else compute

        def compute_and_wrap(partition: int, inputs: Sequence[Sequence[Any]]) -> Output:
            value, records, nbytes = function(partition, inputs)
            return Output(
                (bale_of if request.splits else wrap)(value, self._scratch), records, nbytes
            )

        result = run_task(
            compute_and_wrap, request.inputs, inputs, partial(share_of_cores, request.sharers)
        )
        failure = None if result.failure is None else wrap(result.failure, self._scratch)
        slowest = Slowest() if is_joined else result.slowest
        return result._replace(failure=None, slowest=slowest), failure

    def forget_until_orphaned(self, notices: int) -> None:
        with open(notices, "rb") as keys:
            while key := int.from_bytes(keys.read(KEY_BYTES)):
                self._parcels.pop(key, None)
                self._opened.pop(key, None)
        os.killpg(0, signal.SIGKILL)  # with any children that a task started

    def _open(self, value: Parcel | int) -> Any:
        if isinstance(value, Parcel):
            return value.open(mapped=False)
        if value not in self._opened:
            self._opened[value] = self._parcels[value].open(mapped=True)
        return self._opened[value]


def serve(driver: Connection, notices: int, scratch: str) -> None:
    worker = Worker(scratch)
    threading.Thread(target=worker.forget_until_orphaned, args=(notices,), daemon=True).start()
    try:
        driver.send("ready")
        while True:
            reply = worker.run(driver.recv())
            sys.stdout.flush()
            driver.send(reply)
    except (EOFError, ConnectionError):
        os.killpg(0, signal.SIGKILL)
