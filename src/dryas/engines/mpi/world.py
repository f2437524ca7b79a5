"""The driver's view of the ranks. There is one for the process, however many engines it opens."""

import atexit
import itertools
import os
import threading
import time
from collections import deque
from contextlib import suppress
from functools import cache
from typing import Any

from mpi4py import MPI

from dryas.engines.mpi.messages import Compute, Delivery, Reply, Ship, Stop, Task
from dryas.engines.mpi.post import Post
from dryas.engines.mpi.rank import Rank
from dryas.engines.mpi.server import serve
from dryas.errors import EngineError
from dryas.runtime.program import VERSIONS, Program, check_versions, current_program
from dryas.runtime.shipping import Packed
from dryas.system.cores import allotted_cores

_STOP_SECONDS = 5  # for an unwanted task to end, before the job is aborted


class World:
    def __init__(self, own: Rank, cores: int) -> None:
        self.own = own
        self.size = own.ranks
        self.cores = cores  # of all the ranks together
        self.lock = threading.RLock()  # one stage at a time has the ranks
        self.serials = itertools.count()  # of holdings and of tasks
        self._unanswered = 0
        self._deliveries = [0] * self.size  # that each rank has been promised
        self._programs: list[Program | None] = [None] * self.size
        self._functions: list[Packed | None] = [None] * self.size
        self._forgotten: list[deque[int]] = [deque() for _ in range(self.size)]

    def assign(self, rank: int, task: Task, function: Packed, given: Packed | None) -> None:
        program = current_program()
        order = Compute(
            task,
            None if function is self._functions[rank] else function,
            given,
            self._deliveries[rank],
            None if program is self._programs[rank] else program,
            self._to_forget(rank),
        )
        self._functions[rank], self._programs[rank] = function, program
        self.own.post.send(rank, order)
        self._unanswered += 1

    def move(self, holding: int, moves: dict[int, dict[int, list[int]]], is_exchange: bool) -> None:
        """Have partitions sent from rank to rank; `moves` is by sender, then by receiver."""
        for sender in sorted(moves, reverse=True):  # the driver's own share last
            for receiver in moves[sender]:
                self._deliveries[receiver] += 1
            order = Ship(holding, moves[sender], is_exchange, self._to_forget(sender))
            if sender:
                self.own.post.send(sender, order)
            else:
                self.own.ship(order)
        self.own.post.flush()
        while self.own.deliveries < self._deliveries[0]:
            self.reply(wait=True)  # any reply now is to a task that was abandoned

    def reply(self, *, wait: bool) -> tuple[int, Reply] | None:
        """Take in one message, and return it with its sender if it is a reply."""
        letter = self.own.post.receive() if wait else self.own.post.poll()
        if letter is None:
            return None
        if isinstance(letter[1], Delivery):
            self.own.accept(letter[1])
            return None
        self._unanswered -= 1
        return letter

    def forget(self, holding: int) -> None:
        """A finalizer calls this at any moment, so the ranks hear of it with their next order."""
        self.own.forget(holding)
        for pending in self._forgotten[1:]:
            pending.append(holding)

    def settle(self) -> None:
        """End unwanted tasks, and free what has been forgotten, without waiting for either."""
        with self.lock:
            for rank in range(1, self.size):
                self.own.post.send(rank, Ship(-1, {}, False, self._to_forget(rank)))
            self._functions = [None] * self.size

    def stop(self) -> None:
        for rank in range(1, self.size):
            self.own.post.send(rank, Stop())
        deadline = time.monotonic() + _STOP_SECONDS
        while self._unanswered:
            if self.reply(wait=False) is None:
                time.sleep(0.001)
            if time.monotonic() > deadline:
                MPI.COMM_WORLD.Abort(1)
        self.own.post.flush()

    def _to_forget(self, rank: int) -> list[int]:
        pending = self._forgotten[rank]
        return [pending.popleft() for _ in range(len(pending))]


@cache
def join() -> World:
    """The world, on rank 0. On every other rank this serves, and never returns."""
    everyone = MPI.COMM_WORLD.Dup()  # apart from any messages of the user's own
    if everyone.size == 1:
        _check_launched_alone()
    own = Rank(everyone.rank, everyone.size, _own_cores(everyone), Post(everyone))
    introductions: Any = everyone.gather((VERSIONS, own.cores))
    if own.number:
        serve(own)
    world = World(own, sum(cores for _, cores in introductions))
    atexit.register(world.stop)
    os.register_at_fork(after_in_child=lambda: atexit.unregister(world.stop))
    for rank, (versions, _) in enumerate(introductions):
        check_versions(f"rank {rank}", versions)
    return world


def _check_launched_alone() -> None:
    """Under another MPI's launcher, each process would run the whole program by itself."""
    if launched := os.environ.get("PMI_SIZE") or os.environ.get("OMPI_COMM_WORLD_SIZE"):
        launcher, remedy = "mpiexec", "use the mpiexec of the MPI that mpi4py loads"
    elif "SLURM_PTY_PORT" not in os.environ:  # which would mean an interactive shell
        launched = os.environ.get("SLURM_STEP_NUM_TASKS")
        launcher, remedy = "srun", "give srun the --mpi= that suits the MPI that mpi4py loads"
    if launched not in (None, "", "1"):
        raise EngineError(
            f"{launcher} started {launched} processes, but each finds itself alone; {remedy}"
        )


def _own_cores(everyone: MPI.Intracomm) -> int:
    """The cores that this rank may use, shared out among the ranks that may use them too."""
    allowed = set(range(os.cpu_count() or 1))
    with suppress(AttributeError):  # macOS has no affinity
        allowed = os.sched_getaffinity(0)
    neighbours = everyone.Split_type(MPI.COMM_TYPE_SHARED).allgather(allowed)
    sharers = sum(not allowed.isdisjoint(theirs) for theirs in neighbours)
    return max(1, min(allotted_cores(), len(allowed) // sharers))
