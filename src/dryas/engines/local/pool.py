"""The driver's side of the process pool.

Workers are fresh interpreters that never import the user's script, so it needs no `__main__` guard.
Each has its own connection and process group: one can die, or be killed, without the others.
"""

import itertools
import socket
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress

from dryas.engines.local.worker import KEY_BYTES, Request, serve
from dryas.errors import EngineError
from dryas.runtime.holding.parcel import Parcel
from dryas.runtime.holding.shares import Shares
from dryas.runtime.holding.slot import Slot, is_reused
from dryas.runtime.job import Stage
from dryas.runtime.program import Program, current_program
from dryas.runtime.shipping import PackedFunction
from dryas.runtime.task import TaskResult
from dryas.system.environment import Surroundings
from dryas.system.python_child import PythonChild
from dryas.system.scratch import Scratch

_POLL_SECONDS = 0.05  # an abandoned task gets this long to finish before its process is killed


class WorkerLostError(Exception):
    """The process died, or was killed, in the middle of a task."""


class PoolProcess(PythonChild):
    def __init__(self, scratch: Scratch) -> None:
        super().__init__(serve, scratch.path, sockets=1)
        self._scratch = scratch
        self._surroundings: Surroundings | None = None
        self._program: Program | None = None
        self._keys = itertools.count(1)
        self._remembered: weakref.WeakKeyDictionary[Slot, int] = weakref.WeakKeyDictionary()
        (self._notices,) = self.sockets
        self._notices.setblocking(False)
        self.name = f"process {self.process.pid}"

    def run(
        self,
        stage: Stage,
        function: PackedFunction[Slot],
        inputs: dict[int, list[Sequence[Slot]]],
        sharers: int,
        surroundings: Surroundings,
        abandoned: Callable[[], bool],
    ) -> TaskResult:
        """Run one task, whose values come back in slots. The worker keeps what it will reuse."""
        reused = list(map(is_reused, stage.edges))
        remember: dict[int, Parcel] = {}

        def refer(slot: Slot, keep: bool) -> Parcel | int:
            if not keep or slot.spilled:
                return slot.parcel(self._scratch)
            if slot not in self._remembered:
                key = next(self._keys)
                remember[key] = slot.parcel(self._scratch)
                self._remembered[slot] = key
                weakref.finalize(slot, _tell_to_forget, self._notices, key).atexit = False
            return self._remembered[slot]

        try:
            referred = {
                partition: [
                    [refer(slot, keep) for slot in edge]
                    for edge, keep in zip(edges, reused, strict=True)
                ]
                for partition, edges in inputs.items()
            }
            sent = function.latest()  # which must outlive the task, or the worker would forget it
            key, program = refer(sent, True), current_program()
            request = Request(
                None if surroundings == self._surroundings else surroundings,
                None if program is self._program else program,
                remember,
                key,
                stage.splits,
                sharers,
                referred,
                stage.any_split,
            )
        except BaseException:
            self._remembered.clear()  # some of it was never sent
            raise
        self._surroundings, self._program = surroundings, program
        result, failure = self._call(request, abandoned)
        slots = list(map(Shares if stage.splits else _slot_of, result.values))
        return result._replace(values=slots, failure=failure and _slot_of(failure).value())

    def end(self) -> str:
        ending = super().end()
        self._notices.close()
        return ending

    def _call(
        self, request: Request, abandoned: Callable[[], bool]
    ) -> tuple[TaskResult, Parcel | None]:
        with suppress(EOFError, OSError):
            self.connection.send(request)
            while not self.has_replied(_POLL_SECONDS):
                if abandoned():
                    raise EOFError
            reply: tuple[TaskResult, Parcel | None] = self.connection.recv()
            return reply
        raise WorkerLostError(self.end())


def _slot_of(parcel: Parcel) -> Slot:
    return Slot(parcel=parcel)


def _tell_to_forget(notices: socket.socket, key: int) -> None:
    with suppress(OSError):  # a dead worker has forgotten already
        notices.send(key.to_bytes(KEY_BYTES))


class Pool:
    """Lends out up to `size` processes, one task at a time, and replaces those that die."""

    def __init__(self, size: int, scratch: Scratch) -> None:
        self.size = size
        self._scratch = scratch
        self._changed = threading.Condition()
        self._all: list[PoolProcess] = []
        self._idle: list[PoolProcess] = []
        self._closed = False

    def borrow(self) -> PoolProcess:
        """A process that is ready for a task; starting one takes a moment."""
        with self._changed:
            for dead in [each for each in self._idle if each.has_died]:
                dead.end()
                self._idle.remove(dead)
                self._all.remove(dead)
            self._changed.wait_for(lambda: self._idle or len(self._all) < self.size)
            if self._closed:
                raise EngineError("the engine was closed while a query was still being read")
            if self._idle:
                return self._idle.pop()
            self._all.append(process := PoolProcess(self._scratch))
        try:
            process.connection.recv()  # that it is ready
        except (EOFError, OSError):
            ending = process.end()
            self.give_back(process)
            raise WorkerLostError(f"{ending} as it started") from None
        return process

    def give_back(self, process: PoolProcess) -> None:
        with self._changed:
            if process.ended:
                self._all.remove(process)
            else:
                self._idle.append(process)
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for process in self._all:
                process.end()
