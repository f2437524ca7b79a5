"""However a program ends, it leaves no process and no file of dryas's behind."""

import os
import signal
import subprocess
import sys

import pytest

from dryas.system.scratch import sweep_abandoned
from tests.endings import like_macos, stop, under_way
from tests.programs import BIN, eventually, python

ON_THE_POOL = "with dryas.engine(workers=1, isolate=True): dryas.range(1).map(nap).count()"
PROGRAM = '["sh", "-c", "sleep 600 & touch began; wait"]'


@pytest.mark.parametrize(
    "source",
    [
        ON_THE_POOL.replace("nap", "hold_the_gil"),
        "dryas.range(1).try_map(hold_the_gil, timeout=600).count()",
        f"dryas.range(1).pipe({PROGRAM}).count()",
        f"with dryas.engine(workers=1, isolate=True): dryas.range(1).pipe({PROGRAM}).count()",
    ],
    ids=["worker", "sandbox", "program", "a worker's program"],
)
def test_orphans_die_without_the_kernels_help(tmp_path, source):
    with under_way(tmp_path, source, **like_macos(tmp_path)) as driver:
        stop(driver, signal.SIGKILL)
    eventually(lambda: not os.listdir(tmp_path / "tmp"))


def test_a_forked_child_keeps_no_orphan_alive(tmp_path):
    source = """
        with dryas.engine(workers=1, isolate=True):
            dryas.range(1).map(lambda x: int(str(x))).count()
            if not os.fork():
                if not os.fork():  # so it is not among the driver's family
                    while not os.path.exists("done"):
                        time.sleep(0.05)
                os._exit(0)
            os.wait()
            dryas.range(1).map(hold_the_gil).count()
    """
    try:
        with under_way(tmp_path, source) as driver:
            stop(driver, signal.SIGKILL)
        eventually(lambda: not os.listdir(tmp_path / "tmp"))
    finally:
        (tmp_path / "done").touch()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("command", [[sys.executable], [BIN / "dryas", "run"]], ids=["own", "run"])
def test_a_signal_ends_the_program_once_all_is_cleared_up(tmp_path, number, command):
    slow = "from dryas.system.guardian import Cleanup; Cleanup(time.sleep, 0.3)"
    source = f"""
        with dryas.engine(workers=1, isolate=True):
            dryas.range(1).map(lambda x: int(str(x))).count()
            {slow}
            dryas.range(1).map(nap).count()
    """
    with under_way(tmp_path, source, *command) as driver:
        assert os.listdir(tmp_path / "tmp")
        assert (stop(driver, number), os.listdir(tmp_path / "tmp")) == (-number, [])


def test_a_signal_ends_a_program_that_is_deep_in_calls(tmp_path):
    source = """
        def deep(left):
            return deep(left - 1) if left else dryas.range(1).try_map(nap).count()
        deep(90)
    """
    with under_way(tmp_path, source) as driver:
        assert stop(driver, signal.SIGTERM) == -signal.SIGTERM


def test_an_engine_that_was_opened_off_the_main_thread_is_cleared_up(tmp_path):
    source = f"def work():\n    {ON_THE_POOL}\nthreading.Thread(target=work).start()"
    with under_way(tmp_path, source) as driver:
        assert stop(driver, signal.SIGTERM) == -signal.SIGTERM
    eventually(lambda: not os.listdir(tmp_path / "tmp"))


def test_a_driver_in_native_code_does_not_outlive_the_signal(tmp_path):
    source = ON_THE_POOL.replace("nap", "lambda x: int(str(x))") + "; hold_the_gil(0)"
    with under_way(tmp_path, source) as driver:
        assert stop(driver, signal.SIGTERM) in (-signal.SIGKILL, -signal.SIGTERM)
    eventually(lambda: not os.listdir(tmp_path / "tmp"))


def test_with_nothing_to_clear_up_a_signal_acts_at_once():
    source = "import dryas; dryas.range(1).sum(); print(flush=True); sum(range(10**13))"
    with subprocess.Popen([sys.executable, "-c", source], stdout=subprocess.PIPE) as driver:
        try:
            driver.stdout.readline()
            assert stop(driver, signal.SIGTERM) == -signal.SIGTERM
        finally:
            driver.kill()


def test_the_users_handlers_stay_whenever_they_were_set():
    source = """
        import os, signal, dryas
        def work():
            dryas.range(1).map(lambda x: int(str(x))).count()
        def mine(number, frame):
            print("mine")
            if callable(earlier):
                earlier(number, frame)
        with dryas.engine(workers=1, isolate=True):
            work()
        print(signal.getsignal(signal.SIGTERM) is signal.SIG_DFL)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        with dryas.engine(workers=1, isolate=True):
            work()
            earlier = signal.signal(signal.SIGTERM, mine)
            signal.raise_signal(signal.SIGHUP), signal.raise_signal(signal.SIGTERM)
        with dryas.engine(workers=1, isolate=True):
            work()
            signal.raise_signal(signal.SIGHUP), signal.raise_signal(signal.SIGTERM)
    """
    assert python(source).split() == ["True", "mine", "mine"]


def test_a_sweep_removes_scratch_whose_guardian_died_with_it(tmp_path):
    source = """
        import os, dryas.system.scratch
        dryas.system.scratch.remove_folder = len  # so the guardian does nothing
        print((scratch := dryas.system.scratch.Scratch()).path, flush=True)
        dryas.system.scratch.sweep_abandoned()
        os._exit(0)
    """
    left = python(source, TMPDIR=str(tmp_path)).strip()
    assert os.path.isdir(left)
    sweep_abandoned(tmp_path)
    assert os.listdir(tmp_path) == []


def test_a_terminated_write_leaves_the_earlier_output_and_no_draft(tmp_path, write):
    earlier = write("earlier", "out/a.txt")
    source = "dryas.range(1).try_map(nap).map(str).write_text('out/a.txt')"
    with under_way(tmp_path, source) as driver:
        assert len(os.listdir(earlier.parent)) == 2
        assert stop(driver, signal.SIGTERM) == -signal.SIGTERM
        assert (os.listdir(earlier.parent), earlier.read_text()) == (["a.txt"], "earlier")
