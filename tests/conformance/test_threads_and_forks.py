import multiprocessing
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import dryas
from dryas.sessions.choice import current_session

# On MPI, a new thread cannot be told from one that a running task has started.
pytestmark = pytest.mark.filterwarnings("ignore:this thread's query runs serially")


def test_queries_from_several_threads_at_once_are_right(engine):
    shared = dryas.range(300, partitions=3).map(lambda x: int(str(x))).cache()

    def count_by(divisor):
        groups = shared.group_by(lambda x: x % divisor).map(lambda g: (g.key, len(list(g))))
        return dict(groups), shared.map(lambda x: x * divisor).sum()

    divisors = [2, 3, 5, 7]
    with ThreadPoolExecutor(4) as threads:
        assert threads.submit(lambda: current_session().engine).result() is engine
        results = list(threads.map(count_by, divisors))
    assert results == [(Counter(x % d for x in range(300)), d * sum(range(300))) for d in divisors]


def test_a_thread_that_a_task_starts_may_run_a_query():
    def on_a_thread(n):
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(dryas.range(n).map(lambda x: int(str(x))).sum).result()

    sizes = dryas.range(10, 16, partitions=6)
    assert sizes.map(on_a_thread).collect() == [sum(range(n)) for n in range(10, 16)]


def test_a_forked_child_gets_right_answers_and_leaves_its_parent_whole():
    cached = dryas.range(100, partitions=4).map(lambda x: int(str(x))).cache()
    assert cached.sum() == 4950
    context = multiprocessing.get_context("fork")
    answers = context.SimpleQueue()

    def work():
        warnings.simplefilter("ignore", dryas.DryasWarning)
        answers.put(cached.try_map(lambda x: 2 * x, timeout=60).sum())

    child = context.Process(target=work, daemon=True)
    child.start()
    child.join(120)
    assert (child.exitcode, answers.empty() or answers.get()) == (0, 9900)
    assert cached.map(lambda x: 3 * x).sum() == 14850
