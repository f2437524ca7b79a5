"""How much memory a run may use, and how that is shared."""

import os
import resource
import sys
from functools import cache

from dryas.system import cgroups, slurm
from dryas.system.cores import allotted_cores


@cache
def default_limit(ranks: int = 1) -> int:
    """Half the least of the machine's memory, cgroups' limits, `ulimit -v` and SLURM's grant.

    The `ranks` on this machine, or the tasks that `srun` started on it, have equal shares.
    """
    tasks = max(ranks, slurm.tasks_on_node())
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    share = min([physical, *cgroups.memory_limits()]) // tasks
    limits = share, resource.getrlimit(resource.RLIMIT_AS)[0], slurm.memory(tasks) or 0
    return min(limit for limit in limits if limit > 0) // 2


def peak_memory() -> int:
    """Of this process so far, in bytes."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def resident_memory() -> int:
    """Of this process now, in bytes. Its peak will not do, as that starts at its parent's."""
    if sys.platform != "linux":
        return peak_memory()
    with open("/proc/self/statm", "rb", 0) as file:
        return int(file.read(128).split()[1]) * resource.getpagesize()


def for_held_data(limit: int | None) -> int:
    """Caches, and the output of stages that later ones have yet to read."""
    return (limit or default_limit()) // 2


def for_each_task(limit: int | None, workers: int) -> int:
    """Of its input. While it merges that, a task takes about four times as much."""
    if limit is None and slurm.tasks_on_node() > 1:
        workers = min(workers, allotted_cores())  # the other ranks' workers have their own shares
    return max(64 << 10, (limit or default_limit()) // (8 * max(1, workers)))
