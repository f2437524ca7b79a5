"""dryas under a real SLURM, which `make test-slurm` starts. pytest does not find this by itself."""

import os
import shutil
import subprocess
import sys
import textwrap
from collections import Counter

import pytest
from dask_jobqueue import SLURMCluster
from distributed import Client

import dryas
from tests.programs import BIN, OPEN_MPI, eventually, output_of, run
from tests.recipes import EXAMPLES, check_station_means, set_up

CORES = len(os.sched_getaffinity(0))  # the nodes claim more

ANALYSIS = """
import os, dryas

def place(_):
    return os.environ["SLURMD_NODENAME"], os.getpid()

numbers = dryas.range(6400, partitions=64).cache()
places = set(numbers.map(place).collect())
print(len(places), len({node for node, _ in places}))
print(sorted(numbers.group_by(lambda x: x % 3).map(lambda g: (g.key, g.sum())).collect()))
"""
SUMS = [(key, sum(range(key, 6400, 3))) for key in range(3)]

LIMITS = """
import dryas
from dryas.system.memory import default_limit

with dryas.engine("local") as engine:
    print(f"{engine.workers} {default_limit() >> 20}\\n", end="")
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    monkeypatch.setenv("MPI4PY_LIBMPI", OPEN_MPI)  # the cluster's own
    # The nodes have one host name, so their segments of shared memory would collide.
    monkeypatch.setenv("OMPI_MCA_btl", "self,tcp")
    monkeypatch.setenv("OMPI_MCA_btl_tcp_if_include", "lo")
    (tmp_path / "analysis.py").write_text(ANALYSIS)
    (tmp_path / "limits.py").write_text(LIMITS)


def batch_output(script, *flags):
    with open("job.sh", "w") as file:
        file.write(script)
    done = run("sbatch", "--wait", "--output", "out", "--error", "errors", *flags, "job.sh")
    with open("out") as out, open("errors") as errors:
        assert done.returncode == 0, done.stderr + errors.read()
        return out.read()


def test_the_manuals_script_runs_as_it_stands():
    _, shown = set_up("slurm")
    shutil.copy(EXAMPLES / "station_means.py", ".")
    assert batch_output((EXAMPLES / "station_means.sbatch").read_text()) == shown
    check_station_means()


def test_every_node_of_a_job_gets_work():
    script = "#!/bin/sh\nsrun dryas run --engine mpi analysis.py"
    flags = "--nodes=16", "--ntasks-per-node=1", "--cpus-per-task=32"
    assert batch_output(script, *flags) == f"16 16\n{SUMS}\n"


@pytest.mark.parametrize(
    ("library", "launch"),
    [
        ("Open MPI", "srun --nodes=2 --ntasks=4 --ntasks-per-node=2"),
        ("MPICH", "srun --nodes=2 --ntasks=4 --ntasks-per-node=2 --mpi=pmi2"),
        (
            "MPICH",
            "salloc --nodes=2 --ntasks=4 --ntasks-per-node=2 env SLURM_MPI_TYPE=none mpiexec",
        ),
    ],
)
def test_several_ranks_start_on_each_node(library, launch, monkeypatch):
    if library == "MPICH":
        monkeypatch.delenv("MPI4PY_LIBMPI")
    command = "dryas", "run", "--engine", "mpi", "--report", "run.html", "analysis.py"
    assert output_of(*launch.split(), *command) == f"4 2\n{SUMS}\n"
    assert os.path.getsize("run.html")


def test_tasks_that_cannot_find_one_another_are_refused(monkeypatch):
    monkeypatch.delenv("MPI4PY_LIBMPI")  # Open MPI would refuse by itself
    done = run("srun", "--mpi=none", "--ntasks=2", "dryas", "run", "--engine", "mpi", "analysis.py")
    assert (done.returncode, done.stdout) == (1, "")
    assert "srun started 2 processes, but each finds itself alone" in done.stderr


@pytest.mark.parametrize(
    ("flags", "tasks", "cores", "megabytes"),
    [
        ("--mem-per-cpu=500", 1, 1, 500),
        ("--mem-per-cpu=500 --cpus-per-task=2", 1, 2, 1000),
        ("--mem-per-cpu=500 --cpus-per-task=2 --ntasks=3", 3, 2, 1000),
        ("--mem=1200 --ntasks=3", 3, 1, 400),
    ],
)
def test_a_task_takes_its_cores_and_half_its_memory(flags, tasks, cores, megabytes):
    flags, expected = ["--nodes=1", *flags.split()], f"{min(cores, CORES)} {megabytes // 2}\n"
    assert output_of("srun", *flags, sys.executable, "limits.py") == expected * tasks
    assert batch_output(f"#!/bin/sh\nsrun {sys.executable} limits.py", *flags) == expected * tasks


def test_a_batch_script_has_its_whole_grant_and_a_step_only_its_own():
    script = (
        "#!/bin/sh\npython limits.py\nsrun --ntasks=1 --cpus-per-task=1 --mem=200 python limits.py"
    )
    flags = "--nodes=1", "--ntasks=2", "--mem=1000"
    assert batch_output(script, *flags) == f"{min(2, CORES)} 500\n1 100\n"


def test_a_rank_spills_what_outgrows_its_grant(write):
    source = """
        import glob, os, numpy as np, dryas
        arrays = dryas.range(60, partitions=60).map(lambda x: np.full(2**17, x)).cache()  # of 1 MB
        print(arrays.map(lambda array: int(array[-1])).sum(), len(glob.glob("dryas-scratch-*/*")))
    """
    script = write(textwrap.dedent(source), "spills.py")
    launch = "srun", "--nodes=1", "--ntasks=2", "--mem-per-cpu=82"  # a quarter is for held data
    printed = output_of(*launch, "dryas", "run", "--engine", "mpi", script, TMPDIR=os.getcwd())
    assert printed == f"{sum(range(60))} {2 * (30 - 20)}\n"
    assert not [name for name in os.listdir() if name.startswith("dryas-scratch")]


def test_scancel_leaves_no_process_and_no_file(write):
    source = """
        import time, numpy as np, dryas
        def nap(array):
            open(f"nap{array[0]}", "w").close()
            time.sleep(600)
        dryas.range(2).map(lambda x: np.full(2**20, x)).cache().map(nap).count()
    """
    script = write(textwrap.dedent(source), "naps.py")
    command = "dryas", "run", "--engine", "mpi", "--memory", "1MB", script
    launch = "srun", "--job-name=naps", "--nodes=1", "--ntasks=2"

    def files(prefix):
        return sum(name.startswith(prefix) for name in os.listdir())

    with subprocess.Popen([*launch, *command], env={**os.environ, "TMPDIR": os.getcwd()}) as job:
        eventually(lambda: files("nap0") and files("nap1"))
        assert files("dryas-scratch") == 2
        output_of("scancel", "--name=naps")
        assert job.wait(60) != 0
    eventually(lambda: not output_of("squeue", "--noheader"))
    assert files("dryas-scratch") == 0


def test_dask_jobqueue_supplies_workers():
    scheduler = {"host": "127.0.0.1", "dashboard_address": None}
    job = {
        "cores": 1,
        "memory": "2GB",
        "walltime": "3",
        "worker_extra_args": ["--host", "127.0.0.1"],
    }
    with (
        SLURMCluster(n_workers=2, scheduler_options=scheduler, **job) as cluster,
        Client(cluster) as client,
    ):
        client.wait_for_workers(2, timeout=120)
        with dryas.engine("dask", client=client):
            numbers = dryas.range(6400, partitions=64).cache()
            jobs = Counter(numbers.map(lambda _: os.environ["SLURM_JOB_ID"]).collect())
            sums = numbers.group_by(lambda x: x % 3).map(lambda g: (g.key, g.sum())).collect()
    assert (len(jobs), sorted(sums)) == (2, SUMS)
