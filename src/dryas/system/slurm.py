"""What SLURM has granted this process, by the variables that `sbatch` and `srun` set.

Not every site enforces a grant with cgroups. Some only watch a job, and kill it if it takes more.
"""

import os
import re
import resource


def tasks_on_node() -> int:
    """How many processes `srun` started on this node, which share what the node has."""
    if "SLURM_PTY_PORT" in os.environ:  # an interactive shell, whose other tasks are idle
        return 1
    # "2(x3),1" is two tasks on each of three nodes, and one on the fourth.
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))
    counts = [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]
    node = _number("NODEID")
    return max(1, counts[node]) if node < len(counts) else 1


def cores(tasks: int = 0) -> int | None:
    """For each of so many tasks on the node; by default, of those of `srun`. None outside a job."""
    on_node = _number("CPUS_ON_NODE")
    share = on_node and max(1, on_node // (tasks or tasks_on_node()))
    return min(filter(None, [_number("CPUS_PER_TASK"), share]), default=None)


def memory(tasks: int = 0) -> int | None:
    """Bytes for each task. None if none was asked for, or if `--mem=0` asked for the whole node."""
    tasks = tasks or tasks_on_node()
    on_node = _number("MEM_PER_NODE"), _number("MEM_PER_GPU") * _number("GPUS_ON_NODE")
    grants = [(megabytes << 20) // tasks for megabytes in on_node]
    grants.append((_number("MEM_PER_CPU") << 20) * (cores(tasks) or 1))
    if _number("JOB_ID"):  # `srun` puts its own grant in no variable, but in `ulimit -m`
        resident = resource.getrlimit(resource.RLIMIT_RSS)[0]
        grants.append(0 if resident == resource.RLIM_INFINITY else resident // tasks)
    return min(filter(None, grants), default=None)


def _number(name: str) -> int:
    """0 if it is not set."""
    text = os.environ.get(f"SLURM_{name}", "")
    return int(text) if text.isdecimal() else 0
