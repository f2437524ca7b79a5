import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

import dryas
from dryas.operators.aggregate.folds import Sum
from dryas.plan.execute import Executor
from dryas.runtime.engine import Settings
from dryas.runtime.events import TaskFinished
from dryas.sessions.session import Session
from tests.programs import BIN, eventually, is_running, output_of, python


@pytest.fixture
def pool():
    with dryas.engine(workers=2, isolate=True):
        yield


def test_short_work_starts_no_process_and_long_work_does():
    source = """
        import os, time, psutil, dryas
        dryas.range(4).map(lambda x: x).sum()
        print(len(psutil.Process().children()))
        pids = dryas.range(60).map(lambda x: time.sleep(0.1) or os.getpid()).collect()
        print(len(set(pids) - {os.getpid()}))
    """
    assert python(source, DRYAS_WORKERS="2") == "0\n2\n"


def test_a_stage_that_releases_the_gil_runs_on_threads_side_by_side():
    meeting = threading.Barrier(3, timeout=60)

    def meet(batch):
        meeting.wait()
        return [(os.getpid(), threading.get_ident())]

    with dryas.engine(workers=3):
        places = dryas.range(3).map_batches(meet, releases_gil=True).collect()
    assert len(set(places)) == 3
    assert {pid for pid, _ in places} == {os.getpid()}


def test_a_script_needs_no_main_guard_and_may_use_its_neighbours(write):
    write("import os\ndef where(x):\n    return os.getpid()\n", "job/beside.py")
    script = write(
        "import os, dryas, beside\nprint('once')\n"
        "with dryas.engine(workers=2, isolate=True):\n"
        "    print(os.getpid() in dryas.range(4).map(beside.where).collect())\n",
        "job/script.py",
    )
    assert output_of(sys.executable, script) == "once\nFalse\n"


def test_workers_start_whatever_the_sockets_default_time_out():
    source = """
        import socket, dryas
        socket.setdefaulttimeout(30)
        with dryas.engine(workers=2, isolate=True):
            print(dryas.range(3).map(lambda x: [x]).collect())
    """
    assert python(source) == "[[0], [1], [2]]\n"


def test_a_lambda_typed_in_a_notebook_runs_on_the_workers(tmp_path, monkeypatch):
    from jupyter_client.manager import start_new_kernel

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    manager, client = start_new_kernel()
    cells = [
        "import os, dryas\nscale = 3",
        "def scaled(x):\n    return x * scale",
        "with dryas.engine(workers=2, isolate=True):\n"
        "    got = dryas.range(3).map(lambda x: (scaled(x), os.getpid())).collect()",
        "assert [x for x, pid in got if pid != os.getpid()] == [0, 3, 6]",
    ]
    try:
        replies = [client.execute_interactive(cell, timeout=120)["content"] for cell in cells]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert [reply["status"] for reply in replies] == ["ok"] * 4, replies


def test_workers_follow_the_drivers_folder_and_environment(pool, tmp_path, monkeypatch):
    dryas.range(8).map(abs).sum()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DRYAS_TEST_VALUE", "later")
    seen = dryas.range(8).map(lambda _: (os.getcwd(), os.environ["DRYAS_TEST_VALUE"]))
    assert set(seen) == {(os.getcwd(), "later")}


@pytest.mark.parametrize("die", [lambda: os._exit(1), lambda: os.kill(os.getpid(), signal.SIGKILL)])
def test_a_task_whose_process_dies_is_retried(pool, tmp_path, die):
    def fragile(x):
        if x == 40 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            die()
        return x

    assert dryas.range(100).map(abs).cache().map(fragile).collect() == list(range(100))
    assert (tmp_path / "died").exists()


def test_a_task_that_always_dies_ends_the_job_with_a_message(pool):
    with pytest.raises(dryas.EngineError, match=r"partition 40 of .* 3 times.*status 9"):
        dryas.range(100).map(lambda x: os._exit(9) if x == 40 else x).collect()
    assert dryas.range(100).map(abs).sum() == 4950


def test_a_failure_does_not_wait_for_later_tasks(pool):
    with pytest.raises(ZeroDivisionError):
        dryas.range(4).map(lambda x: time.sleep(600) if x else time.sleep(1) or 1 / x).collect()
    assert dryas.range(4).map(abs).sum() == 6


def test_a_result_that_cannot_travel_is_explained(pool):
    with pytest.raises(dryas.CaptureError, match="generator"):
        dryas.range(2).map(lambda x: (y for y in [x])).collect()


class Loaded:
    """Leaves a file for each time that it is unpickled."""

    def __init__(self, folder):
        self.folder = folder

    def __setstate__(self, state):
        self.folder = state["folder"]
        (self.folder / f"{os.getpid()}-{os.urandom(8).hex()}").touch()


@pytest.mark.parametrize("use", ["cached", "captured", "side"])
def test_python_objects_load_once_per_worker(pool, tmp_path, use):
    value = Loaded(tmp_path)
    if use == "cached":
        static = dryas.from_iterable([value])
        dryas.iterate(lambda _: static.map(bool).sum(), 0, max_rounds=20)
    elif use == "captured":
        dryas.range(200).map(lambda _: bool(value)).sum()
    else:
        dryas.range(200).map_partitions(lambda _, side: [1], dryas.from_iterable([value])).sum()
    pids = [name.partition("-")[0] for name in os.listdir(tmp_path)]
    assert 0 < len(pids) == len(set(pids))


def test_workers_map_one_copy_of_a_cached_array_and_it_goes_with_the_cache(pool):
    def backing_file(array):
        address = array.ctypes.data
        for region in psutil.Process().memory_maps(grouped=False):
            start, stop = (int(end, 16) for end in region.addr.split("-"))
            if start <= address < stop:
                return [region.path]
        return []

    cached = dryas.from_numpy(np.ones(10**6), partitions=1).cache()
    (path,) = {cached.map_batches(backing_file).first() for _ in range(5)}
    assert "dryas-scratch" in path
    del cached
    eventually(lambda: not os.path.exists(path))


def test_held_data_past_the_memory_limit_goes_to_scratch(tmp_path):
    source = """
        import glob, os, tempfile, numpy as np, dryas
        with dryas.engine(memory="20MB"):
            ones = dryas.range(10).map_batches(lambda _: np.ones(10**6), releases_gil=True).cache()
            print(ones.sum(), len(glob.glob(tempfile.gettempdir() + "/*/*")))
    """
    assert python(source, TMPDIR=str(tmp_path)) == "10000000.0 9\n"  # half the limit holds one


def test_a_result_past_two_gigabytes_arrives(pool):
    (got,) = dryas.range(1).map(lambda _: np.full(2_200_000_000, 7, np.uint8)).collect()
    assert (len(got), got[0], got[-1]) == (2_200_000_000, 7, 7)


SLEEPER = """
import os, subprocess, sys, time, dryas

def nap(x):
    if os.getpid() != driver:
        subprocess.Popen(["sleep", "600"])
        open(f"{sys.argv[1]}/{os.getpid()}", "w").close()
    {sleep}

driver = os.getpid()
dryas.range(8).map(nap).count()
"""


@pytest.mark.parametrize(
    ("sent", "sleep", "status"),
    [
        (signal.SIGINT, "time.sleep(600)", 130),
        (signal.SIGKILL, "time.sleep(600)", -9),
        (signal.SIGKILL, "time.sleep(600) if os.getpid() == driver else sum(range(10**12))", -9),
    ],
)
def test_nothing_outlives_an_interrupted_or_killed_driver(tmp_path, write, sent, sleep, status):
    scratch, started = tmp_path / "scratch", tmp_path / "started"
    scratch.mkdir()
    started.mkdir()
    script = write(SLEEPER.replace("{sleep}", sleep), "sleeper.py")
    with subprocess.Popen(
        [BIN / "dryas", "run", "--workers", "3", script, started],
        env={**os.environ, "TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as driver:
        try:
            eventually(lambda: len(os.listdir(started)) == 2)
            family = psutil.Process(driver.pid).children(recursive=True)
            driver.send_signal(sent)
            assert driver.wait(60) == status
        finally:
            driver.kill()
    assert len(family) >= 4
    eventually(lambda: not any(map(is_running, family)))
    if sent == signal.SIGKILL:  # the guardian clears up just afterwards
        eventually(lambda: not os.listdir(scratch))
    assert os.listdir(scratch) == []


WORKERS = "import dryas\nwith dryas.engine() as engine: print(engine.workers)"


def test_slurms_allocation_limits_the_workers():
    assert python(WORKERS, SLURM_CPUS_PER_TASK="1") == "1\n"


def test_the_cpu_affinity_limits_the_workers():
    confined = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert python(f"{confined}\n{WORKERS}") == "1\n"


def test_a_cgroups_quota_limits_the_workers(write):
    source = f"""
        import builtins, os, dryas
        real, exists, quota = open, os.path.exists, "/sys/fs/cgroup/cpu.max"
        own = {str(write("100000 100000", "cpu.max"))!r}
        builtins.open = lambda path, *a, **k: real(own if path == quota else path, *a, **k)
        os.path.exists = lambda path: path == quota or exists(path)
        os.cpu_count, os.sched_getaffinity = lambda: 8, lambda _: set(range(8))
        with dryas.engine() as engine:
            print(engine.workers)
    """
    assert python(source) == "1\n"


def test_a_blas_that_a_function_loads_has_one_thread_from_its_first_call():
    source = """
        import threadpoolctl, dryas

        def threads():
            return [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]

        def work(_):
            import scipy.linalg
            return threads()

        with dryas.engine("serial"):
            print(set(dryas.range(1).map(work).first()), len(set(threads())))
    """
    assert python(source, OPENBLAS_NUM_THREADS="2") == "{1} 1\n"


def test_blas_gets_its_threads_back_whichever_thread_finishes_last():
    source = """
        import threading, time, faiss, numpy, threadpoolctl, dryas  # faiss has an OpenMP OpenBLAS

        def threads():
            return {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}

        def work(batch):
            meeting.wait()
            time.sleep(0 if threading.current_thread() is threading.main_thread() else 0.2)
            return list(threads())

        meeting = threading.Barrier(2)
        threadpoolctl.threadpool_limits(2)
        print(set(dryas.range(2).map_batches(work, releases_gil=True)), threads())
    """
    assert python(source, DRYAS_WORKERS="2") == "{1} {2}\n"


def test_a_compiled_stage_moves_to_processes_once_most_batches_trip():
    def workers_for(factor):
        events = []
        session = Session("local", Settings(workers=2, emit=events.append), {})
        query = dryas.range(1 << 24, partitions=256).map(lambda x: x * factor % 7)
        try:
            total = Executor(session).fold(query._node, Sum())
        finally:
            session.close()
        assert total == sum(x * factor % 7 * len(range(x, 1 << 24, 7)) for x in range(7))
        return {event.worker.split()[0] for event in events if isinstance(event, TaskFinished)}

    assert workers_for(3) == {"thread"}
    assert workers_for(2**200) == {"thread", "process"}  # neither arrays nor machine code hold it
