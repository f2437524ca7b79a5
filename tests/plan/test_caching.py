import gc
import weakref

import cloudpickle
import numpy as np
import pytest

import dryas


class Payload:
    def __init__(self, value, alive):
        self.value = value
        alive.add(self)


@pytest.fixture(autouse=True)
def serial():
    with dryas.engine("serial"):
        yield


def test_a_cache_goes_with_its_query():
    alive = weakref.WeakSet()
    cached = dryas.range(3).map(lambda x: Payload(x, alive)).cache()
    cached.count()
    derived = cached.map(lambda p: p.value)
    del cached
    assert len(alive) == 3
    del derived
    assert len(alive) == 0


@pytest.mark.parametrize("each_round", [dryas.Query.count, id])
def test_a_plain_loop_over_caches_holds_no_old_rounds(each_round):
    alive, most = weakref.WeakSet(), []
    query = dryas.from_iterable([Payload(0, alive)])
    for _ in range(2000):
        query = query.map(lambda p: most.append(len(alive)) or Payload(p.value + 1, alive)).cache()
        each_round(query)
    assert query.first().value == 2000
    assert len(most) == 2000
    assert max(most) <= 3  # the last round, a copy that stands in for history, and the source


def test_iterate_leaves_no_growing_history():
    objects = []

    def step(query):
        if len(objects) % 320 == 0:
            gc.collect()
        objects.append(len(gc.get_objects()) if len(objects) % 320 == 0 else None)
        return query.map(lambda x: x + 1)

    assert dryas.iterate(step, dryas.from_iterable([0]), max_rounds=2000).state.collect() == [2000]
    assert objects[1920] - objects[320] < 100


def test_a_loops_result_outlives_its_engine():
    with dryas.engine("local"):
        loop = dryas.iterate(lambda q: q.map(lambda x: x + 1), dryas.range(2), max_rounds=100)
    assert loop.state.collect() == [100, 101]


def test_recomputing_a_cache_reuses_the_live_one_behind_it():
    calls = []
    base = dryas.range(3).map(calls.append).cache()
    derived = base.map(str).cache()
    derived.count()
    derived.uncache()
    assert (derived.count(), len(calls)) == (3, 3)


def test_static_data_is_shared_by_nested_loops_and_released_after_them():
    alive, calls = weakref.WeakSet(), []
    static = dryas.range(2).map(lambda x: calls.append(x) or Payload(x, alive))

    def outer(total):
        return dryas.iterate(lambda n: n + static.count(), total, max_rounds=3).state

    assert dryas.iterate(outer, 0, max_rounds=3).state == 18
    assert (calls, len(alive)) == ([0, 1], 0)


def spilling_loop():
    arrays = dryas.range(3).map(lambda n: np.full(20_000, n))
    return dryas.iterate(lambda q: q.map(lambda a: a + 1), arrays, max_rounds=70).state


def test_a_state_too_large_to_copy_outlives_its_engine():
    with dryas.engine("local", memory="100KB"):
        state = spilling_loop()
    assert state.map(np.max).collect() == [70, 71, 72]
    assert cloudpickle.loads(cloudpickle.dumps(state)).map(np.min).collect() == [70, 71, 72]


def test_a_state_too_large_for_the_driver_says_where_it_stayed(monkeypatch):
    monkeypatch.setattr("dryas.plan.history.default_limit", lambda: 1000)
    with dryas.engine("local", memory="100KB"):
        state = spilling_loop()
        assert state.count() == 3
    with pytest.raises(dryas.EngineError, match="stayed with its local engine"):
        state.count()
