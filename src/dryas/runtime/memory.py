"""How much memory a run may use, and how that is shared."""

import os
import resource
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def default_limit() -> int:
    """Half the least of the machine's memory, the cgroup's limit, `ulimit -v` and SLURM's grant."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # there is none, or it says "max"
            limits.append(int(Path(path).read_text()))
    if (megabytes := os.environ.get("SLURM_MEM_PER_NODE", "")).isdigit():
        limits.append(int(megabytes) << 20)
    return min(limit for limit in limits if limit > 0) // 2


def peak_memory() -> int:
    """Of this process so far, in bytes."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def for_held_data(limit: int | None) -> int:
    """Caches, and the output of stages that later ones have yet to read."""
    return (limit or default_limit()) // 2


def for_each_task(limit: int | None, workers: int) -> int:
    """Of its input. While it merges that, a task takes about four times as much."""
    return max(64 << 10, (limit or default_limit()) // (8 * max(1, workers)))
