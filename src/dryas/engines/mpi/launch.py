"""Joins the ranks that a launcher has started, and gives each its share of its machine."""

import atexit
import ctypes
import os
import sys
import traceback
from contextlib import suppress
from functools import cache
from typing import Any, NoReturn

from mpi4py import MPI

from dryas.engines.mpi.post import Post
from dryas.engines.mpi.rank import Rank
from dryas.engines.mpi.server import Server
from dryas.engines.mpi.world import World
from dryas.errors import EngineError
from dryas.runtime.program import VERSIONS, check_versions, keep_imported_modules
from dryas.system.cores import allotted_cores
from dryas.system.memory import default_limit
from dryas.system.scratch import sweep_abandoned


@cache
def join() -> World:
    """The world, on rank 0. On every other rank this serves, and never returns."""
    everyone = MPI.COMM_WORLD.Dup()  # apart from any messages of the user's own
    if everyone.size == 1:
        _check_launched_alone()
    machine = everyone.Split_type(MPI.COMM_TYPE_SHARED)
    if machine.rank == 0:
        sweep_abandoned()
    cores = _own_cores(machine)
    post = Post(everyone, is_crowded=cores == 0)
    own = Rank(everyone.rank, everyone.size, max(1, cores), post)
    introductions: Any = everyone.gather((VERSIONS, own.cores, default_limit(machine.size)))
    if own.number:
        _serve(own)
    all_versions, all_cores, memories = zip(*introductions, strict=True)
    world = World(own, list(all_cores), min(memories))
    atexit.register(world.stop)
    os.register_at_fork(after_in_child=lambda: atexit.unregister(world.stop))
    for rank, versions in enumerate(all_versions):
        check_versions(f"rank {rank}", versions)
    return world


def _serve(rank: Rank) -> NoReturn:
    """It never returns, so the rest of the user's program runs on the driver alone."""
    try:
        keep_imported_modules()
        Server(rank).run()
        rank.shelf.clear()
        rank.post.close()
    except BaseException:
        traceback.print_exc()
        rank.post.abort()
    sys.stdout.flush()
    MPI.Finalize()
    # `sys.exit` would run the user's `finally` blocks here, and `os._exit` would skip MPICH's
    # farewell to mpiexec, which then kills the driver and loses its exit status.
    ctypes.CDLL(None).exit(0)
    raise AssertionError("exit returned")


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


def _own_cores(machine: MPI.Comm) -> int:
    """Its share of the cores that it may use: 0, if there are more ranks than cores."""
    allowed = set(range(os.cpu_count() or 1))
    with suppress(AttributeError):  # macOS has no affinity
        allowed = os.sched_getaffinity(0)
    neighbours = machine.allgather(allowed)
    sharers = sum(not allowed.isdisjoint(theirs) for theirs in neighbours)
    return min(allotted_cores(), len(allowed) // sharers)
