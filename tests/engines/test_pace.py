"""However partitions are gathered into tasks, the results and the errors are the same."""

import math
import operator
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from decimal import Decimal, localcontext
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dryas
from dryas.engines.local.alarm import Alarm
from dryas.runtime.work_queue import WorkQueue
from dryas.system.thread_pool import ThreadPool

ROWS = 60_000


def test_a_run_goes_on_past_the_partitions_that_others_have():
    queue = WorkQueue(range(9), 2)
    partitions = queue.continuing(queue.take(), 60)
    assert [next(partitions) for _ in range(2)] == [0, 1]
    assert list(queue.continuing(queue.take(), 0)) == [2]
    assert [next(partitions) for _ in range(2)] == [3, 4]
    queue.finish(0, ["a", "b", "d"], KeyError())
    queue.finish(2, ["c"], None)
    values = queue.results(lambda run: pytest.fail(f"{run} comes after a failure"))
    assert [next(values) for _ in range(4)] == ["a", "b", "c", "d"]
    with pytest.raises(KeyError):
        next(values)


def test_threads_that_share_a_short_stage_keep_its_order_and_its_first_error():
    def nap(failing, numbers):
        time.sleep(1e-3)
        return [1 / (n not in failing) * n for n in numbers]

    numbers = dryas.range(8, partitions=8)
    with dryas.engine("local", workers=2):
        for _ in range(10):
            naps = numbers.map_partitions(partial(nap, ()), releases_gil=True)
            assert naps.collect() == list(range(8))
            with pytest.raises(ZeroDivisionError) as seen:
                numbers.map_partitions(partial(nap, (4, 5)), releases_gil=True).collect()
            assert "partition 4" in seen.value.__notes__[0]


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


class Rounding:
    def __init__(self, value):
        self.value = value

    def __add__(self, other):
        return Rounding(self.value + other.value)


@pytest.mark.parametrize("isolate", [False, True])
def test_a_sum_that_rounds_keeps_the_shape_of_the_partitions(isolate):
    values = [1 / n for n in range(1, 6001)]
    parts = [values[at : at + 50] for at in range(0, 6000, 50)]
    expected = reduce(operator.add, (reduce(operator.add, part) for part in parts))
    with dryas.engine("local", workers=2, isolate=isolate):
        groups = dryas.from_partitions(parts).map(Rounding).group_by(lambda _: 0)
        assert groups.map(lambda g: g.sum()).map(lambda total: total.value).collect() == [expected]


def test_a_sum_of_decimals_is_rounded_once():
    sevenths = [Decimal(n * 7919 % 100_003) / 7 for n in range(9000)]
    with localcontext(prec=100):
        exact = sum(sevenths)
    query = dryas.from_iterable(sevenths, partitions=90)
    assert [query.sum(), *query.group_by(type).map(lambda g: g.sum())] == [+exact] * 2


def test_a_failed_fold_has_one_note():
    groups = dryas.from_iterable(range(30_000), partitions=60).group_by(lambda x: x % 7)
    with dryas.engine("local", workers=1), pytest.raises(ZeroDivisionError) as seen:
        groups.map(lambda g: g.sum(lambda x: 1 // (x - 20_011))).collect()
    assert len(seen.value.__notes__) == 1


def test_joined_partitions_are_parted_once_they_outgrow_their_memory():
    program = """if True:
        import pathlib, dryas
        with dryas.engine("local", workers=1, memory="100MB"):
            late = dryas.range(60_000, partitions=256).filter(lambda n: n >= 30_000)
            groups = late.map(lambda n: (n, "x" * 30_000 + str(n))).group_by(lambda r: r[0] % 999)
            print(groups.map(lambda g: len(list(g))).sum())
        print(pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])"""
    count, kilobytes = map(int, subprocess.check_output([sys.executable, "-c", program]).split())
    assert count == 30_000
    assert kilobytes < 600_000  # of 900 MB in all
