"""How many cores this process may use."""

import os
import sys
from functools import cache

from dryas.system import cgroups, slurm


def allotted_cores() -> int:
    """The least of the CPU affinity, the cgroups' quotas and SLURM's allocation."""
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(filter(None, [allowed, _quota(), slurm.cores()]))


def share_of_cores(tasks: int) -> int:
    """For each of so many tasks that run on this machine at once."""
    return max(1, allotted_cores() // tasks)


@cache
def _quota() -> int | None:
    return min(cgroups.core_limits(), default=None)
