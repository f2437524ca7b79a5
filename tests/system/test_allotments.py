"""The cores and the memory that SLURM and cgroups allow."""

import os
import re
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from dryas.system import cgroups, slurm
from tests.needs import need
from tests.programs import output_of, python

MB = 1 << 20
LIMITS = """
from dryas.system import cores
from dryas.system import memory
print(cores.allotted_cores(), memory.default_limit() >> 20)
"""


def slurm_variables(settings):
    return dict(f"SLURM_{each}".split("=") for each in settings.split())


@pytest.mark.parametrize(
    ("settings", "cores", "megabytes"),
    [
        ("", None, None),
        ("MEM_PER_CPU=2048", None, 2048),
        ("MEM_PER_CPU=500 CPUS_ON_NODE=4", 4, 2000),
        ("MEM_PER_CPU=500 CPUS_ON_NODE=8 CPUS_PER_TASK=2", 2, 1000),
        ("MEM_PER_NODE=0 CPUS_ON_NODE=8", 8, None),
        ("MEM_PER_GPU=300 GPUS_ON_NODE=2", None, 600),
        # A batch script is one process, however many tasks its job may start.
        ("MEM_PER_NODE=800 CPUS_ON_NODE=8 TASKS_PER_NODE=4", 8, 800),
        ("MEM_PER_NODE=800 CPUS_ON_NODE=8 STEP_TASKS_PER_NODE=4 PTY_PORT=1", 8, 800),
        ("MEM_PER_NODE=800 CPUS_ON_NODE=8 STEP_TASKS_PER_NODE=4(x2),2 NODEID=1", 2, 200),
        ("MEM_PER_NODE=800 CPUS_ON_NODE=8 STEP_TASKS_PER_NODE=4(x2),2 NODEID=2", 4, 400),
        ("MEM_PER_CPU=100 CPUS_ON_NODE=2 STEP_TASKS_PER_NODE=4", 1, 100),
        ("MEM_PER_CPU=much CPUS_ON_NODE= STEP_TASKS_PER_NODE=0", None, None),
    ],
)
def test_slurms_grant_is_shared_among_the_tasks_on_a_node(settings, cores, megabytes, monkeypatch):
    monkeypatch.setattr(os, "environ", slurm_variables(settings))
    assert (slurm.cores(), slurm.memory()) == (cores, megabytes and megabytes * MB)


def test_the_default_limit_is_half_the_grant():
    assert python(LIMITS, **slurm_variables("MEM_PER_CPU=600 CPUS_ON_NODE=1")) == "1 300\n"


def test_the_grant_of_srun_itself_is_known_by_the_limit_on_resident_memory():
    source = f"import resource; resource.setrlimit(resource.RLIMIT_RSS, [{800 * MB}] * 2){LIMITS}"
    step = "CPUS_ON_NODE=2 STEP_TASKS_PER_NODE=2"
    assert python(source, **slurm_variables(f"{step} JOB_ID=7")) == "1 200\n"
    assert python(source, **slurm_variables(step)) == python(LIMITS, **slurm_variables(step))


def test_ranks_that_srun_did_not_start_share_the_grant_too():
    source = "from dryas.system.memory import default_limit\nprint(default_limit(4) >> 20)"
    assert python(source, **slurm_variables("MEM_PER_NODE=800 CPUS_ON_NODE=8")) == "100\n"
    assert python(source, **slurm_variables("MEM_PER_CPU=100 CPUS_ON_NODE=8")) == "100\n"


def test_the_ranks_of_a_step_do_not_share_out_their_shares_again():
    source = "from dryas.system.memory import for_each_task\nprint(for_each_task(None, 64) >> 20)"
    rank = slurm_variables("MEM_PER_CPU=160 CPUS_ON_NODE=4 STEP_TASKS_PER_NODE=4(x16)")
    assert python(source, **rank) == "10\n"


NESTED_V2 = {
    "proc/self/cgroup": "0::/slurm/job:7/step/task",
    "proc/self/mountinfo": r"30 1 0:26 / /my\040groups rw shared:4 - cgroup2 none rw,nsdelegate",
    "my groups/slurm/memory.max": "9000",
    "my groups/slurm/job:7/memory.max": "2000",
    "my groups/slurm/job:7/cpu.max": "250000 100000",
    "my groups/slurm/job:7/step/task/memory.max": "max",
    "my groups/slurm/job:7/step/task/cpu.max": "max 100000",
    "my groups/slurm/job:8/memory.max": "1",
}
NESTED_V1 = {
    "proc/self/cgroup": "5:cpuset:/other\n4:memory:/job/step\n3:cpu,cpuacct:/user/job\n0::/",
    "proc/self/mountinfo": "31 1 0:27 / /cg/m rw - cgroup cgroup rw,memory\n"
    "32 1 0:28 / /cg/c rw - cgroup cgroup rw,cpu,cpuacct\n"
    "33 1 0:29 / /cg/unified rw - cgroup2 cgroup2 rw",
    "cg/m/job/memory.limit_in_bytes": "2000",
    "cg/m/job/step/memory.limit_in_bytes": "9223372036854771712",
    "cg/c/user/cpu.cfs_quota_us": "150000",
    "cg/c/user/cpu.cfs_period_us": "50000",
    "cg/c/user/job/cpu.cfs_quota_us": "-1",
    "cg/c/user/job/cpu.cfs_period_us": "100000",
}
CONTAINER_V1 = {
    "proc/self/cgroup": "4:memory:/pod/box\n3:cpu:/pod/box/inner",
    "proc/self/mountinfo": "31 1 0:27 /pod/box /cg/m ro - cgroup cgroup rw,memory\n"
    "32 1 0:28 /pod/box /cg/c ro - cgroup cgroup rw,cpu\n"
    "33 1 0:27 /another /cg/x ro - cgroup cgroup rw,memory",
    "cg/m/memory.limit_in_bytes": "9223372036854771712",
    "cg/m/memory.stat": "cache 0\nhierarchical_memory_limit 2000\nhierarchical_memsw_limit 1",
    "cg/c/inner/cpu.cfs_quota_us": "300000",
    "cg/c/inner/cpu.cfs_period_us": "100000",
    "cg/x/memory.limit_in_bytes": "1",
}
WITHOUT_PROC = {"sys/fs/cgroup/memory.high": "2000", "sys/fs/cgroup/cpu.max": "300000 100000"}


@pytest.mark.parametrize("files", [NESTED_V2, NESTED_V1, CONTAINER_V1, WITHOUT_PROC])
def test_the_tightest_ancestor_binds(files, write, tmp_path):
    for name, content in files.items():
        write(content + "\n", name)
    assert (min(cgroups.memory_limits(tmp_path)), cgroups.core_limits(tmp_path)) == (2000, [3])


def test_a_system_without_cgroups_has_no_limits(tmp_path):
    assert cgroups.memory_limits(tmp_path) == cgroups.core_limits(tmp_path) == []


def test_real_limits_on_a_parent_group_are_found():
    """Its groups are made inside those that the test runs in, whose own limits still hold."""
    need("root")
    settings = {"memory": ("limit_in_bytes", 400 * MB), "cpu": ("cfs_quota_us", 100_000)}
    with ExitStack() as made:
        script = ""
        try:
            memberships = Path("/proc/self/cgroup").read_text()
            for controller, (file, value) in settings.items():
                own = re.findall(rf"[:,]{controller}(?:,\w+)*:/(.*)", memberships)[0]
                job = Path("/sys/fs/cgroup", controller, own, f"dryas-test-{os.getpid()}")
                for group in job, job / "step":
                    group.mkdir()
                    made.callback(group.rmdir)
                (job / f"{controller}.{file}").write_text(str(value))
                script += f"echo $$ > '{job}/step/cgroup.procs' && "
        except (OSError, IndexError):
            pytest.skip("this machine has no cgroups of version 1 in which a test can make its own")
        assert (
            output_of("sh", "-c", script + 'exec "$0" -c "$1"', sys.executable, LIMITS) == "1 200\n"
        )
