import multiprocessing
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

import dryas
from tests.programs import BIN, dryas_command, eventually, is_running, output_of, python, run

BOTH = ["ray", "dask"]


@pytest.fixture(scope="class", params=BOTH)
def cluster(request):
    with dryas.engine(request.param, workers=2):
        yield


def die_once(marker):
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.usefixtures("cluster")
class TestLosingAWorker:
    def test_in_the_middle_of_an_exchange(self, tmp_path):
        def total(group):
            if group.key == 3:
                die_once(tmp_path / "died")
            return group.key, group.sum()

        totals = dryas.range(1000, partitions=8).group_by(lambda x: x % 7).map(total)
        assert dict(totals) == {key: sum(range(key, 1000, 7)) for key in range(7)}
        assert (tmp_path / "died").exists()

    def test_in_a_loop_whose_history_has_been_cut(self, tmp_path):
        static = dryas.range(4).map(lambda x: x + 1)

        def advance(weights, state):
            (number, value), *_ = state
            with open(tmp_path / f"round{number}", "a") as calls:
                calls.write(".")
            if number == 40:
                die_once(tmp_path / "died")
            return [(number + 1, value + sum(weights))]

        def step(state):
            return static.map_partitions(advance, state)

        loop = dryas.iterate(step, dryas.from_iterable([(0, 0)]), max_rounds=45)
        assert loop.state.collect() == [(45, 44 + weight) for weight in (1, 2, 3, 4)]
        assert (tmp_path / "died").exists()
        assert {(tmp_path / f"round{number}").read_text() for number in range(30)} == {"...."}

    def test_again_and_again_ends_the_job_with_a_message(self):
        with pytest.raises(dryas.EngineError, match=r"gave up on a task|kept killing"):
            dryas.range(1).map(lambda _: os._exit(1)).collect()
        assert dryas.range(4).map(abs).sum() == 6


@pytest.mark.parametrize("engine", BOTH)
def test_an_address_where_nothing_answers_is_named(engine, write):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        done = dryas_command("run", "--engine", engine, "--address", address, write("", "s.py"))
    assert done.returncode == 1
    assert done.stderr.startswith(f"dryas: nothing answers at {address}")
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("engine", "module"), [("ray", "ray"), ("dask", "dask"), ("mpi", "mpi4py")]
)
def test_a_missing_extra_is_named(engine, module):
    source = (
        f"import sys, dryas; sys.modules[{module!r}] = None; dryas.engine({engine!r}).__enter__()"
    )
    assert f"install dryas with its [{engine}] extra" in run(sys.executable, "-c", source).stderr


USERS_CLUSTERS = {
    "ray": (
        "import ray; from dryas.engines.ray.launcher import local_ray\n"
        "running = local_ray(1); running.__enter__(); options = {}",
        "ray.get(ray.remote(lambda: 7).remote())",
    ),
    "dask": (
        "from distributed import Client\n"
        "here = {'host': '127.0.0.1', 'dashboard_address': '127.0.0.1:0'}\n"
        "options = {'client': Client(n_workers=1, **here)}",
        "options['client'].submit(int, '7').result()",
    ),
}


@pytest.mark.parametrize("engine", BOTH)
def test_a_cluster_of_the_users_own_is_checked_used_and_left_running(engine):
    start, use = USERS_CLUSTERS[engine]
    source = f"""{start}
import dryas, dryas.runtime.program as program
with dryas.engine({engine!r}, **options):
    print(dryas.range(5).map(abs).sum())
program.check_versions.__defaults__ = (("3.0", "0.0.0"),)  # as if the driver were another
try:
    dryas.engine({engine!r}, **options).__enter__()
except dryas.EngineError as error:
    print(str(error).partition("but ")[2])
print({use})
"""
    mismatch = "the driver has Python 3.0 and dryas 0.0.0; install the same versions everywhere"
    assert python(source).splitlines()[-3:] == ["10", mismatch, "7"]


def test_ray_starts_under_uv_and_with_more_memory_than_there_is(write, tmp_path):
    source = "import dryas; print(dryas.range(5).map(lambda x: sum([x])).sum())"
    write(f"'{sys.executable}' -c '{source}'; exit", "run")
    settings = {"DRYAS_ENGINE": "ray", "DRYAS_WORKERS": "1", "DRYAS_MEMORY": "100TB"}
    # Ray looks for a parent whose command line is `uv run`.
    assert output_of("bash", "-c", "exec -a uv bash run", cwd=tmp_path, **settings) == "10\n"


def test_the_dask_that_dryas_starts_lets_a_task_take_long_and_have_children():
    def in_a_task(x):
        import dask.config

        with multiprocessing.get_context("fork").Pool(1) as pool:
            return pool.apply(abs, [x]), dask.config.get("distributed.scheduler.worker-ttl")

    with dryas.engine("dask", workers=1):
        assert dryas.from_iterable([-3]).map(in_a_task).collect() == [(3, None)]


def test_a_long_lived_worker_sees_an_edited_module(write):
    from dryas.engines.dask.launcher import local_cluster

    script = write(
        "import dryas, beside\nprint(dryas.range(1).map(beside.f).first())\n", "job/s.py"
    )
    with local_cluster(1, None) as address:
        for value in "first", "the second":
            write(f"def f(x):\n    return {value!r}\n", "job/beside.py")
            flags = ["--engine", "dask", "--address", address]
            assert output_of(BIN / "dryas", "run", *flags, script) == f"{value}\n"


@pytest.mark.parametrize("engine", BOTH)
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_driver(engine, sent, write, tmp_path):
    script = write(
        "import time, dryas\n"
        f"nap = lambda x: open('{tmp_path}/began', 'w') and time.sleep(600)\n"
        "dryas.range(2).map(nap).count()\n",
        "sleeper.py",
    )
    with subprocess.Popen(
        [BIN / "dryas", "run", "--engine", engine, "--workers", "2", script],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as driver:
        try:
            eventually((tmp_path / "began").exists, 120)
            family = psutil.Process(driver.pid).children(recursive=True)
            driver.send_signal(sent)
            assert driver.wait(60) in (130, -signal.SIGKILL)
        finally:
            driver.kill()
    assert len(family) >= 3
    eventually(lambda: not any(map(is_running, family)))
