"""How many cores this process may use."""

import os


def allotted_cores() -> int:
    """The least of the CPU affinity, the cgroup's quota and SLURM's allocation."""
    from loky import cpu_count

    cores: int = cpu_count()
    slurm = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    return max(1, min(cores, int(slurm))) if slurm.isdigit() else cores


def share_of_cores(tasks: int) -> int:
    """For each of so many tasks that run on this machine at once."""
    return max(1, allotted_cores() // tasks)
