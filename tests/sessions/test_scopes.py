"""Which engine a query runs on."""

import asyncio
import contextvars
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import dryas
from dryas.sessions.choice import current_session
from tests.programs import dryas_command, eventually, python

pytestmark = pytest.mark.filterwarnings("error::dryas.DryasWarning")


def running_on():
    return current_session().engine


def test_a_block_reaches_new_threads_and_older_pools_until_it_ends():
    with ThreadPoolExecutor(1) as older, ThreadPoolExecutor(1) as newer:
        default = older.submit(running_on).result()
        with dryas.engine("serial") as outer:
            with dryas.engine("serial") as inner:
                assert [each.submit(running_on).result() for each in (older, newer)] == [inner] * 2
            assert older.submit(running_on).result() is outer
        assert older.submit(running_on).result() is default


def test_threads_keep_their_own_blocks_and_a_third_is_told_of_the_doubt():
    gate = threading.Barrier(3, timeout=60)

    def with_its_own(workers):
        with dryas.engine("local", workers=workers):
            gate.wait()
            found = running_on().workers
            gate.wait()
            return found

    default = running_on()
    with ThreadPoolExecutor(3) as threads:
        own = threads.map(with_its_own, [5, 7])
        gate.wait()
        assert running_on() is default
        with pytest.warns(dryas.DryasWarning, match="others have local and local open"):
            assert threads.submit(dryas.range(4).sum).result() == 6
        gate.wait()
        assert list(own) == [5, 7]


def test_asyncio_tasks_keep_their_own_blocks():
    async def task(gate, workers):
        with ExitStack() as block:
            if workers:
                block.enter_context(dryas.engine("local", workers=workers))
            await gate.wait()
            found = running_on(), workers and (await asyncio.to_thread(running_on)).workers
            await gate.wait()
            return found

    async def main():
        gate = asyncio.Barrier(3)
        return await asyncio.gather(task(gate, 5), task(gate, 7), task(gate, 0))

    with ThreadPoolExecutor(1) as thread:
        (five, on_thread), (seven, _), (none, _) = thread.submit(asyncio.run, main()).result()
    assert (five.workers, on_thread, seven.workers, none) == (5, 5, 7, running_on())


def test_a_context_that_outlasts_its_block_goes_back_to_the_one_around_it():
    with dryas.engine("serial") as outer:
        with dryas.engine("serial"):
            context = contextvars.copy_context()
        assert context.run(running_on) is outer


def test_a_threads_query_outlasts_the_block_and_then_the_engine_closes(tmp_path):
    def held(x):
        (tmp_path / "began").touch()
        eventually((tmp_path / "go").exists)
        return x

    with ThreadPoolExecutor(1) as thread:
        with dryas.engine("local", workers=1, isolate=True) as engine:
            total = thread.submit(dryas.range(10, partitions=5).map(held).sum)
            eventually((tmp_path / "began").exists)
        (tmp_path / "go").touch()
        assert total.result() == 45
        eventually(lambda: engine._closed)


def test_one_blocks_end_spares_the_sandboxes_of_another(tmp_path):
    def held(x):
        (tmp_path / "began").touch()
        return eventually((tmp_path / "go").exists)

    def other():
        with dryas.engine("serial"):
            return dryas.range(1).try_map(held, timeout=100).collect()

    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(other)
        eventually((tmp_path / "began").exists)
        with dryas.engine("serial"):
            pass
        (tmp_path / "go").touch()
        assert result.result() == [True]


def test_first_queries_from_many_threads_open_one_default_engine():
    source = """
        import time, dryas.engines.local as local
        from concurrent.futures import ThreadPoolExecutor
        from dryas.sessions.choice import current_session
        local.engine.sweep_abandoned = lambda: time.sleep(0.2)  # a slow disk
        print(len(set(ThreadPoolExecutor(6).map(lambda _: current_session(), range(6)))))
    """
    assert python(source) == "1\n"


def test_a_scripts_threads_keep_the_commands_engine_after_its_last_line(write):
    script = write(
        "import threading\n"
        "from dryas.sessions.choice import current_session\n"
        "def late():\n"
        "    threading.main_thread().join()\n"
        "    print(current_session().engine.workers)\n"
        "threading.Thread(target=late).start()\n",
        "late.py",
    )
    assert dryas_command("run", "--workers", "37", script).stdout == "37\n"


def test_an_engine_without_with_warns_at_its_line():
    with pytest.warns(dryas.DryasWarning, match="no effect by itself") as dropped:
        dryas.engine("serial")
    kept = dryas.engine("serial")
    with pytest.warns(dryas.DryasWarning, match="no effect by itself") as unused:
        dryas.range(1).count()
    assert [each.filename for each in (*dropped, *unused)] == [__file__] * 2
    del kept


def test_an_engine_may_be_entered_later_by_hand_or_as_a_decorator():
    @dryas.engine("local", workers=5)
    def workers(depth):
        return [running_on().workers, *(workers(depth - 1) if depth else ())]

    default = running_on()
    with warnings.catch_warnings(record=True) as said:
        assert workers(1) + workers(0) == [5, 5, 5]
        first, second = dryas.engine("local", workers=6), dryas.engine("local", workers=7)
        assert first.__enter__() is running_on()
        later = second.__enter__()
        first.__exit__(None, None, None)
        assert running_on() is later
        second.__exit__(None, None, None)
    assert (running_on(), said) == (default, [])


def test_a_decorator_that_cannot_reach_the_body_warns():
    with pytest.warns(dryas.DryasWarning, match="generator"):
        dryas.engine("serial")(lambda: (yield))
