"""The scheduler of Ray, Dask and Azure: its relays, and the limit on a task's bytes."""

import random
import weakref
from collections import Counter
from dataclasses import replace
from itertools import cycle
from operator import itemgetter

import numpy as np
import pytest

import dryas
from dryas.engines.futures import relays
from dryas.engines.futures.bundles import Assignment, compute
from dryas.engines.futures.stretches import HEADROOM
from dryas.errors import EngineError

TASK_BYTES = 64 << 10
key = itemgetter(0)


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setattr(relays, "MOST_AT_ONCE", 3)
    monkeypatch.setattr(relays, "FAN_OUT", 3)
    with dryas.engine("cluster", size=5, memory=8 * TASK_BYTES) as engine:
        yield engine


@pytest.mark.parametrize("seed", range(4))
def test_relays_keep_every_share_and_its_order(cluster, monkeypatch, seed):
    monkeypatch.setattr("dryas.plan.physical.join.SMALL_BYTES", 4000)
    rng = random.Random(seed)
    pairs = [
        (int(rng.paretovariate(0.5)) % 50, f"{n:0{rng.choice([5, 900])}}") for n in range(1500)
    ]
    others = [(n, "x" * 300) for n in rng.sample(range(60), 40)]
    query = dryas.from_iterable(pairs, partitions=rng.choice([7, 40]))
    joined = query.join(dryas.from_iterable(others, partitions=3), key, key)

    assert query.partition_by(key, 50).collect() == sorted(pairs, key=key)
    assert query.sort_by(key).collect() == sorted(pairs, key=key)
    assert Counter(got := joined.collect()) == Counter(
        (a, b) for a in pairs for b in others if a[0] == b[0]
    )
    assert cluster.counted().relays
    with dryas.engine("serial"):
        assert joined.collect() == got


@pytest.mark.parametrize("tasks", [1, 64, 65, 1024, 1025, 4096, 65_536])
def test_buckets_reach_any_number_of_tasks_in_a_few_narrow_levels(tasks):
    fans = []
    while tasks > 1:
        fans.append(relays.fan_out(tasks))
        tasks = -(-tasks // fans[-1])
    assert len(fans) <= 4
    assert max(fans, default=1) <= relays.MOST_AT_ONCE


@pytest.mark.parametrize(
    "then",
    [
        lambda query: query,
        lambda query: query.cache(),
        lambda query: query.map_partitions(iter).partition_by(key, 400),
        lambda query: query.partition_by(key, 400),
    ],
    ids=["read", "kept", "sent", "sent together"],
)
def test_a_task_whose_results_outgrow_it_is_cut_up(cluster, then):
    record = TASK_BYTES // 2
    swollen = dryas.range(400, partitions=400).map(lambda n: (n, np.full(record // 8, n)))
    assert [(n, int(array[-1])) for n, array in then(swollen).collect()] == [
        (n, n) for n in range(400)
    ]
    assert cluster.counted().largest_task <= HEADROOM * TASK_BYTES + 2 * record


@pytest.mark.parametrize("is_slow", [False, True])
def test_the_driver_holds_one_tasks_results_at_a_time(cluster, monkeypatch, is_slow):
    """A slow cluster has the driver look ahead, for other tasks that have outgrown their runs."""
    answers, reports = cycle([not is_slow, True]), weakref.WeakValueDictionary()
    fetch = cluster._cluster.fetch

    def wait(refs, seconds):
        return [not seconds or next(answers)] * len(refs)

    def fetch_a_copy(ref):
        assert len(reports) <= 3
        report = replace(fetch(ref))
        reports[id(report)] = report
        return report

    monkeypatch.setattr(cluster._cluster, "wait", wait)
    monkeypatch.setattr(cluster._cluster, "fetch", fetch_a_copy)
    swollen = dryas.range(400, partitions=400).map(lambda n: np.full(TASK_BYTES // 16, n))
    assert [array[0] for array in swollen.collect()] == list(range(400))


def test_a_task_with_effects_is_never_cut_up(cluster, tmp_path):
    def swell(numbers):
        with open(tmp_path / "calls", "a") as calls:
            calls.write(".")
        return [np.zeros(TASK_BYTES // 8) for _ in numbers]

    dryas.range(100, partitions=100).map_partitions(swell, has_effects=True).cache().count()
    assert len((tmp_path / "calls").read_text()) == 100


def test_the_first_failure_is_raised_though_tasks_were_cut_up(cluster):
    def swell(n):
        if n in (30, 31, 390):
            raise KeyError(n)
        return np.zeros(TASK_BYTES // 8)

    with pytest.raises(KeyError, match="30"):
        dryas.range(400, partitions=400).map(swell).cache().count()


def test_a_bundle_that_was_given_up_is_never_taken_for_an_empty_one():
    report, _ = compute(None, None, Assignment(range(1), [None], [1], [range(2)]), None)
    assert isinstance(report.failure.open().error, EngineError)


def test_a_long_loop_leaves_a_large_state_with_the_workers():
    def step(state):
        return state.map(lambda array: array + 1)

    with dryas.engine("cluster") as engine:
        arrays = dryas.range(9).map(lambda n: np.full(2**18, n))
        state = dryas.iterate(step, arrays, max_rounds=70).state
        assert state.sum(np.max) == sum(range(70, 79))
        assert engine.counted().driver_bytes < 9 * 2**21  # one copy of the state
        with dryas.engine("serial"):
            assert state.map(np.max).collect() == list(range(70, 79))


def test_explaining_a_filter_over_many_files_runs_no_job(cluster, tmp_path):
    dryas.range(130, partitions=130).write_parquet(tmp_path / "parts")
    rows = dryas.read_parquet(tmp_path / "parts").filter(lambda row: row.value > 100)
    cluster.counted()
    rows.explain()
    assert cluster.counted().driver_messages == 0


def test_a_light_input_is_cut_to_suit_a_heavy_one_beside_it(cluster):
    light = dryas.range(200, partitions=200).cache()
    heavy = dryas.from_partitions([np.full(TASK_BYTES // 32, n)] for n in range(200)).cache()
    assert light.zip(heavy).map(lambda pair: pair[0] == pair[1][0]).sum() == 200
    assert cluster.counted().largest_task < 3 * TASK_BYTES
