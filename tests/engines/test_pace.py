"""However partitions are gathered into tasks, the results and the errors are the same."""

import math
import threading
from collections import Counter, defaultdict
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dryas
from dryas.engines.local.alarm import Alarm
from dryas.runtime.work_queue import WorkQueue
from dryas.system.thread_pool import ThreadPool

ROWS = 60_000


def test_a_run_goes_on_only_through_partitions_that_no_other_has():
    queue = WorkQueue(range(9), 2)
    partitions = queue.continuing(queue.take(), 60)
    assert [next(partitions) for _ in range(3)] == [0, 1, 2]
    assert queue.take() == range(3, 4)
    assert list(partitions) == []
    assert list(queue.continuing(queue.take(), 0)) == [4]


def test_an_alarm_rings_unless_it_is_cancelled():
    alarm, cancelled, kept = Alarm(threads := ThreadPool()), threading.Event(), threading.Event()
    for _ in range(2):
        kept.clear()
        alarm.set(cancelled.set)
        was_in_time = alarm.cancel(cancelled.set)
        alarm.set(kept.set)
        assert kept.wait(30)
        assert not (was_in_time and cancelled.is_set())
    threads.close()


def test_a_stage_that_was_brief_gets_helpers_once_it_lasts():
    def meet(counts):
        return [count and both.wait(30) for count in counts]

    both = threading.Barrier(2)
    with dryas.engine("local", workers=2):
        for count in (*[0] * 20, 1):
            counts = dryas.from_partitions([[count], [count]])
            arrivals = counts.map_partitions(meet, releases_gil=True).collect()
    assert sorted(arrivals) == [0, 1]


@pytest.fixture
def sales(tmp_path):
    chance = np.random.default_rng(0)
    prices = [Decimal(n).scaleb(-2) for n in chance.integers(10**6, size=ROWS).tolist()]
    table = pa.table(
        {
            "part": chance.integers(2000, size=ROWS) * 10**9,
            "price": pa.array(prices, pa.decimal128(15, 2)),
            "number": np.arange(ROWS),
        }
    )
    pq.write_table(table, path := tmp_path / "sales.parquet", row_group_size=1000)
    return dryas.read_parquet(path, partitions=60), table.to_pylist()


@pytest.mark.usefixtures("either_loops")
def test_what_a_strict_join_leaves_is_grouped_and_sorted_rightly(sales):
    query, rows = sales
    names = {part * 10**9: f"part {part % 150}" for part in range(0, 2000, 7)}
    totals = defaultdict(Decimal)
    for row in rows:
        if row["number"] % 3 and row["part"] in names:
            totals[names[row["part"]]] += row["price"]
    with dryas.engine("local", workers=2):
        kept = query.filter(lambda r: r.number % 3)
        pairs = kept.join(dryas.from_iterable(names.items()), lambda r: r.part, lambda p: p[0])
        sums = pairs.group_by(lambda p: p[1][1]).map(lambda g: (g.sum(lambda p: p[0].price), g.key))
        assert sums.sort_by(lambda pair: pair).collect() == sorted(
            (total, name) for name, total in totals.items()
        )


def test_the_first_failure_is_raised_though_a_later_batch_fails_sooner(sales):
    kept = sales[0].filter(lambda r: 1 / (r.number - 31_000) and r.number % 100 == 0)
    with dryas.engine("local", workers=1), pytest.raises(ValueError, match=r"domain|input") as seen:
        kept.map(lambda r: math.sqrt(30_000 - r.number)).sum()
    assert "partition 30" in seen.value.__notes__[0]


class Label:
    def __init__(self, number):
        self.number = number

    def key(self):
        return float("nan") if self.number % 5 == 0 else (self.number % 3, id(Label) * 0.0)


@pytest.mark.parametrize("strategy", ["auto", "hash", "tree"])
def test_objects_are_grouped_as_a_dict_would_but_with_one_nan(strategy):
    labels = list(map(Label, range(9000)))
    expected = Counter(str(each.key()) for each in labels)
    with dryas.engine("local", workers=1):
        groups = dryas.from_iterable(labels, partitions=5).group_by(Label.key, strategy=strategy)
        for selector in (lambda g: (str(g.key), g.count()), lambda g: (str(g.key), len(list(g)))):
            assert sorted(groups.map(selector)) == sorted(expected.items())
