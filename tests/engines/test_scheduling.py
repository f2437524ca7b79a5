import pytest

from dryas.runtime import stragglers
from dryas.runtime.work_queue import WorkQueue


def test_a_queue_gives_its_values_in_order_up_to_the_first_failure():
    queue = WorkQueue(range(10, 14), workers=2)
    assert [queue.take(), queue.take(), queue.take()] == [range(n, n + 1) for n in (10, 11, 12)]
    queue.finish(12, [], KeyError())
    queue.finish(11, ["second"], None)
    assert (queue.progress(), queue.exhausted) == ((1, 3), True)
    queue.finish(10, ["first"], None)
    values = queue.results(lambda run: pytest.fail(f"{run} comes after a failure"))
    assert [next(values), next(values)] == ["first", "second"]
    with pytest.raises(KeyError):
        next(values)


def test_a_running_task_earns_one_duplicate_and_only_once_its_stage_is_half_done(monkeypatch):
    monkeypatch.setattr(stragglers, "LEAST_SECONDS", 0)
    watch, run = stragglers.StragglerWatch(), range(3)
    assert not watch.earns_duplicate(run, 5, 10)
    watch.start(run)
    assert not watch.earns_duplicate(run, 4, 10)
    assert [watch.earns_duplicate(run, 5, 10) for _ in range(1000)].count(True) == 1
