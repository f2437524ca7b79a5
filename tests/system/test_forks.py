"""A forked child neither hangs on what it inherits, nor harms its parent."""

import pytest

from tests.programs import python

FORKED = """
        import os, signal, sys, threading, time, warnings, dryas
        warnings.simplefilter("ignore", DeprecationWarning)  # of a fork beside threads
        def forked(work, leave=os._exit):
            sys.stdout.flush()
            if not (child := os.fork()):
                signal.alarm(100)
                print(work(), flush=True)
                leave(0)
            # Ray's library crashes as a forked interpreter shuts down.
            assert os.waitpid(child, 0)[1] == 0 or "ray" in sys.modules
"""


def test_a_child_that_leaves_the_block_closes_nothing_of_its_parents(tmp_path):
    source = f"""{FORKED}
        import numpy as np
        with dryas.engine(workers=2, isolate=True, memory="1MB", report="run.html"):
            spilled = dryas.range(4).map(lambda n: np.full(200_000, n)).cache()
            before = spilled.map(np.sum).sum(), set(dryas.range(8).map(lambda _: os.getpid()))
            forked(spilled.map(np.sum).sum, sys.exit)
            print(spilled.map(np.sum).sum(), os.path.exists("run.html"))
            for worker in before[1]:
                os.kill(worker, 0)
    """
    (scratch := tmp_path / "scratch").mkdir()
    assert python(source, cwd=tmp_path, TMPDIR=str(scratch)) == "1200000\n1200000 False\n"
    assert list(scratch.iterdir()) == []


def test_a_child_has_sandboxes_and_values_of_its_own():
    source = f"""{FORKED}
        owner = dryas.range(1).try_map(lambda _: os.getppid(), timeout=60)
        value = dryas.per_worker(os.getpid)
        with dryas.engine("serial"):
            sandbox = dryas.range(1).try_map(lambda _: os.getpid(), timeout=60)
            before = sandbox.first(), value()
            forked(lambda: owner.first() == value() == os.getpid(), sys.exit)
            print((sandbox.first(), value()) == before)
    """
    assert python(source) == "True\nTrue\n"


def test_locks_that_other_threads_hold_at_the_fork_stop_nothing():
    source = f"""{FORKED}
        from dryas.sessions import scopes
        from dryas.system.blas import single_threaded_blas
        held, parent = threading.Event(), os.getpid()
        def load():
            if os.getpid() == parent:
                with single_threaded_blas, single_threaded_blas._lock, scopes._opening:
                    held.set()
                    time.sleep(600)
            return 7
        value = dryas.per_worker(load)
        threading.Thread(target=value, daemon=True).start()
        held.wait()
        forked(dryas.range(1).map(lambda _: value()).sum)
    """
    assert python(source, DRYAS_ENGINE="serial") == "7\n"


def test_a_fork_waits_for_a_module_that_a_query_is_importing(write, tmp_path):
    write("import __main__, time\n__main__.began.set()\ntime.sleep(0.3)\nVALUE = 7\n", "slow.py")
    source = f"""{FORKED}
        began = threading.Event()
        query = dryas.range(1).map(lambda _: __import__("slow").VALUE)
        threading.Thread(target=query.sum).start()
        began.wait()
        forked(query.sum)
    """
    assert python(source, cwd=tmp_path, DRYAS_ENGINE="serial") == "7\n"


def test_a_fork_waits_for_a_thread_that_is_loading_dryas_itself():
    source = f"""{FORKED}
        threading.Thread(target=lambda: dryas.range).start()
        while "dryas.api" not in sys.modules:
            time.sleep(0.001)
        forked(lambda: dryas.range(4).sum())
    """
    assert python(source) == "6\n"


def test_a_child_does_not_keep_an_outside_programs_input_open():
    source = f"""{FORKED}
        import subprocess
        from dryas.system.children import Child
        with Child(["cat"], stdin=subprocess.PIPE) as cat:
            if not (child := os.fork()):
                signal.pause()
            try:
                cat.process.stdin.close()
                print(cat.process.wait(100))
            finally:
                os.kill(child, signal.SIGKILL)
    """
    assert python(source) == "0\n"


@pytest.mark.parametrize("engine", ["ray", "dask", "hadoop", "azure"])
def test_a_child_that_exits_leaves_its_parents_cluster_running(engine, request):
    if engine == "azure":
        request.getfixturevalue("azure_account")
    source = f"""{FORKED}
        def work():
            with warnings.catch_warnings(record=True) as said:
                return cached.sum(), "forked process cannot use" in str(said[0].message)
        cached = dryas.range(10).map(lambda x: int(str(x))).cache()
        cached.sum()
        forked(work, sys.exit)
        print(cached.sum())
    """
    assert python(source, DRYAS_ENGINE=engine, DRYAS_WORKERS="1") == "(45, True)\n45\n"
