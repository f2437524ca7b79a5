import os
import signal
import subprocess
import sys
import textwrap

import numpy as np
import psutil
import pytest

from tests.programs import (
    BIN,
    IS_OPEN_MPI,
    MPIEXEC,
    ROOT,
    dryas_command,
    eventually,
    is_running,
    output_of,
    run,
)

PRELUDE = "import glob, os, sys, time, threading, numpy as np, dryas\nfrom mpi4py import MPI\n"
PRELUDE += "def rank(_=None):\n    from mpi4py import MPI\n    return MPI.COMM_WORLD.rank\n"


@pytest.fixture
def command(write):
    def for_source(source, ranks=3, *flags):
        script = write(PRELUDE + textwrap.dedent(source), "script.py")
        launch = [*MPIEXEC, "-n", ranks, BIN / "dryas", "run", "--engine", "mpi", *flags, script]
        return list(map(str, launch))

    return for_source


def test_the_conformance_suite_passes():
    suite = [sys.executable, "-m", "pytest", "-q", "tests/conformance", "--engine", "mpi"]
    assert " passed" in output_of(*suite, "-p", "no:cacheprovider", cwd=ROOT)


def test_kmeans_runs_once_with_the_bits_of_local(tmp_path):
    random = np.random.default_rng(0)
    grid = 90_000 * random.integers(1, 11, size=(100_000, 2))
    np.savetxt(path := tmp_path / "grid.txt.gz", random.normal(grid, 20_000), "%10d")
    arguments = ["kmeans", path, "-k", 250]
    done = run(*MPIEXEC, "-n", 4, BIN / "dryas", *arguments, "--engine", "mpi")
    assert (done.returncode, done.stderr.count("250 clusters")) == (0, 1)
    assert done.stdout == dryas_command(*arguments).stdout


def test_a_script_may_open_the_engine_itself_and_more_than_once(write):
    source = """
        for _ in range(2):
            with dryas.engine("mpi"):
                print(dryas.range(3).map(rank).cache().collect())
    """
    script = write(PRELUDE + textwrap.dedent(source), "script.py")
    assert output_of(*MPIEXEC, "-n", 3, sys.executable, script) == "[0, 1, 2]\n" * 2
    assert output_of(sys.executable, script) == "[0, 0, 0]\n" * 2


def test_tasks_of_srun_that_find_themselves_alone_are_refused(write):
    command = "run", "--engine", "mpi", write("", "empty.py")
    done = dryas_command(*command, SLURM_STEP_NUM_TASKS="4")
    assert (done.returncode, "srun started 4 processes" in done.stderr) == (1, True)
    assert dryas_command(*command, SLURM_STEP_NUM_TASKS="4", SLURM_PTY_PORT="1").returncode == 0


def test_partitions_stay_on_their_rank_and_each_rank_may_use_threads(command):
    source = """
        homes = dryas.range(6).map(rank).cache()
        print([homes.map(lambda home: (home, rank())).collect() for _ in range(2)])
        def where(_):
            time.sleep(0.5)
            return [(rank(), threading.get_ident())]
        print(len(set(homes.map_batches(where, releases_gil=True).collect())))
    """
    placed = [(0, 0), (1, 1), (2, 2)] * 2
    assert output_of(*command(source, 3, "--workers", 2)) == f"{[placed, placed]}\n6\n"


def test_work_is_handed_out_on_demand_while_the_driver_computes(command, tmp_path):
    source = f"""
        def work(x):  # the driver spins in its first task until the others have done all the rest
            open(f"{tmp_path}/done{{x}}", "w").close()
            while rank() == 0 and len(glob.glob("{tmp_path}/done*")) < 40:
                pass
            return rank()
        print(dryas.range(40).map(work).collect().count(0))
    """
    assert int(output_of(*command(source))) <= 1


def test_arrays_past_two_gigabytes_travel_both_ways(command):
    source = """
        big = np.zeros(2_200_000_000, np.uint8)
        big[[0, 2**31, -1]] = 1, 2, 3
        there = dryas.from_partitions([[], [big]]).cache()
        ((where, back),) = there.map(lambda array: (rank(), array)).collect()
        print(where, len(back), back[[0, 2**31, -1]])
    """
    assert output_of(*command(source, 2)) == "1 2200000000 [1 2 3]\n"


def test_ranks_below_others_in_the_tree_spill_and_give_up_their_tasks(command, tmp_path):
    source = f"""
        def fail_once_all_sleep(x):
            open(f"{tmp_path}/nap{{x}}", "w").close()
            while x or len(glob.glob("{tmp_path}/nap*")) < 6:
                time.sleep(600 if x else 0.01)
            raise KeyError
        try:
            dryas.range(6).cache().map(fail_once_all_sleep).count()
        except KeyError:
            pairs = dryas.range(72, partitions=12).map(lambda x: (x % 9, np.full(20_000, x)))
            groups = pairs.cache().group_by(lambda pair: pair[0])
            print(sorted(groups.map(lambda g: [int(array[-1]) for _, array in g]).collect()))
            print(len(glob.glob("{tmp_path}/dryas-scratch-*")))
    """
    printed = output_of(*command(source, 6, "--memory", "1MB"), TMPDIR=str(tmp_path))
    assert printed == f"{[list(range(key, 72, 9)) for key in range(9)]}\n6\n"
    assert not list(tmp_path.glob("dryas-scratch-*"))


def test_an_error_on_one_rank_ends_all_with_one_message(command):
    source = (
        "dryas.range(3).cache().map(lambda x: time.sleep(600) if x == 2 else 1 / (x - 1)).sum()"
    )
    done = run(*command(source))
    assert done.returncode == 1
    assert done.stderr.count("Traceback") == 1
    assert done.stderr.endswith("partition 1, on record 1\n")


def test_the_drivers_exit_status_is_the_jobs_however_slowly_it_ends(command):
    done = run(*command("import atexit; atexit.register(time.sleep, 0.2); sys.exit(7)"))
    assert (done.returncode, done.stdout + done.stderr) == (7, "")


def test_a_rank_that_dies_ends_the_job(command):
    done = run(*command("dryas.range(3).cache().map(lambda x: x == 1 and os._exit(5)).sum()"))
    assert done.returncode != 0


def test_a_rank_with_another_dryas_is_named(command):
    other = "import dryas.version; dryas.version.__version__ = '0.0.0'\nwith dryas.engine('mpi'): 0"
    done = run(*command("print('ran')", 1), ":", "-n", 1, sys.executable, "-c", other)
    assert (done.returncode, done.stdout) == (1, "")
    assert "rank 1 has Python" in done.stderr
    assert "dryas 0.0.0" in done.stderr


def test_ctrl_c_ends_every_rank(command, tmp_path):
    source = f"""
        def nap(x):
            open(f"{tmp_path}/nap{{x}}", "w").close()
            time.sleep(600)
        dryas.range(3).cache().map(nap).count()
    """
    with subprocess.Popen(
        command(source),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as job:
        try:
            eventually(lambda: sum(name.startswith("nap") for name in os.listdir(tmp_path)) == 3)
            family = psutil.Process(job.pid).children(recursive=True)
            job.send_signal(signal.SIGINT)
            # Open MPI's launcher does not pass Ctrl-C on, but ends the ranks itself.
            last_words = "" if IS_OPEN_MPI else "dryas: interrupted\n"
            assert job.communicate(timeout=60)[1] == last_words
        finally:
            job.kill()
    eventually(lambda: not any(map(is_running, family)))
