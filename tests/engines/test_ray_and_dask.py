import multiprocessing
import os
import signal
import socket
import sys
import textwrap

import pytest

import dryas
from tests.endings import like_macos, stop, under_way
from tests.needs import need
from tests.programs import BIN, dryas_command, eventually, output_of, python, run

BOTH = ["ray", "dask"]


@pytest.fixture(scope="class", params=BOTH)
def engine(request):
    with dryas.engine(request.param, workers=2):
        yield


def die_once(marker):
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.usefixtures("engine")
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
    need("Ray")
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


LEFTOVERS = """
    def note_leftovers():  # of this driver's cluster alone: other tests run beside this one
        import psutil
        family = psutil.Process().children(recursive=True)
        maps = [line for process in family for line in open(f"/proc/{process.pid}/maps")]
        inodes = {line.split()[4] for line in maps if "/dev/shm/sem." in line}
        found = [each.path for each in os.scandir("/dev/shm") if str(each.inode()) in inodes]
        if "ray" in sys.modules:
            found.append(sys.modules["ray"]._private.worker._global_node.get_session_dir_path())
        open("leftovers", "w").write("\\n".join(found))
    dryas.range(1).count()
    note_leftovers()
"""


@pytest.mark.parametrize("engine", BOTH)
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_driver(engine, sent, tmp_path):
    source = f"{LEFTOVERS}    dryas.range(1).map(hold_the_gil).count()"
    command = BIN / "dryas", "run", "--engine", engine, "--workers", "1"
    # Ray's sockets need a short path.
    with under_way(tmp_path, source, *command, RAY_TMPDIR="/tmp", **like_macos(tmp_path)) as driver:
        made = (tmp_path / "leftovers").read_text().split()
        assert made
        assert stop(driver, sent) == (130 if sent == signal.SIGINT else -sent)
    eventually(lambda: not any(map(os.path.exists, made)) and not os.listdir(tmp_path / "tmp"))


def test_ray_outlasts_the_thread_and_the_block_that_started_it_and_spares_a_handler():
    need("Ray")
    source = """
        import signal, dryas
        from concurrent.futures import ThreadPoolExecutor
        signal.signal(signal.SIGTERM, lambda *_: print("mine"))
        first = dryas.engine("ray", workers=1)
        with ThreadPoolExecutor(1) as thread:
            thread.submit(first.__enter__).result()
        with dryas.engine("ray"):
            first.__exit__(None, None, None)
            signal.raise_signal(signal.SIGTERM)
            print(dryas.range(5).map(lambda x: int(str(x))).sum())
    """
    done = run(sys.executable, "-c", textwrap.dedent(source))
    assert (done.stdout, done.stderr) == ("mine\n10\n", "")


def test_a_dask_worker_that_is_slow_to_start_again_is_waited_for(tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT", "1ms")  # 15 s by default
    with dryas.engine("dask", workers=1):
        assert dryas.range(1).map(lambda x: die_once(tmp_path / "died") or 7).collect() == [7]
