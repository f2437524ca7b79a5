"""What the `mpi` engine asks of rank 0, and of any one rank, as ranks and partitions grow."""

import os
import threading
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

import dryas
from dryas.engines.mpi.layout import FAN_OUT
from dryas.errors import TaskError
from dryas.runtime.engine import Settings
from dryas.runtime.events import Spilled
from dryas.runtime.job import Broadcast, Exchange, Given, Job, Narrow, Output, Stage
from tests.counting.ranks import RanksEngine

MB = 1 << 20


def introduce(engine):
    """Each rank gets the program once, which is as large as the modules that pytest has loaded."""
    engine.keep(Job(stage(engine.workers, lambda *_: None)))
    engine.counted()


@contextmanager
def opened(ranks, **settings):
    engine = RanksEngine(Settings(**settings), ranks=ranks)
    try:
        introduce(engine)
        yield engine
    finally:
        engine.close()


def stage(partitions, function, *edges, splits=0):
    """`function` takes the partition's number, and then each edge's values."""
    edges = edges or (Narrow(Given(range(partitions))),)

    def compute(partition, inputs):
        return Output(function(partition, *inputs), 1, 0)

    return Stage("test", partitions, compute, edges, splits=splits)


def values_of(engine, result):
    return list(engine.stream(Job(result)))


def grouping(ranks):
    numbers = dryas.range(40 * ranks, partitions=4 * ranks).cache()
    sizes = numbers.group_by(lambda x: x % 7).map(lambda g: (g.key, g.count()))
    assert dict(sizes.collect()) == Counter(x % 7 for x in range(40 * ranks))


def side_query(ranks):
    numbers, few = (
        dryas.range(4 * ranks, partitions=4 * ranks),
        dryas.range(ranks, partitions=ranks),
    )
    total = numbers.map_partitions(lambda xs, side: [x + len(side) for x in xs], few).sum()
    assert total == sum(range(4 * ranks)) + 4 * ranks**2


def concatenation(ranks):
    numbers = dryas.range(2 * ranks, partitions=2 * ranks).cache()
    assert numbers.concat(numbers.map(abs)).collect() == 2 * [*range(2 * ranks)]


@pytest.mark.parametrize("job", [grouping, side_query, concatenation])
def test_the_drivers_mail_grows_as_ranks_and_partitions_do(job):
    def counts_for(ranks):
        with dryas.engine("ranks", ranks=ranks) as engine:
            job(ranks)
            return engine.counted()

    small, large = counts_for(10), counts_for(100)
    assert large.driver_messages < 15 * small.driver_messages
    assert large.driver_bytes < 15 * small.driver_bytes


def test_ranks_work_out_the_routes_of_an_exchange():
    def counts_for(ranks):
        producers = stage(
            ranks, lambda p, _: {(p + 1) % ranks: p, (p + 2) % ranks: -p}, splits=ranks
        )
        with opened(ranks) as engine:
            got = values_of(engine, stage(ranks, lambda _, shares: [*shares], Exchange(producers)))
            assert got == [[2 - ranks, ranks - 1], [0, 1 - ranks]] + [
                [2 - p, p - 1] for p in range(2, ranks)
            ]
            return engine.counted()

    small, large = counts_for(10), counts_for(100)
    assert large.driver_bytes + large.worker_bytes < 13 * (small.driver_bytes + small.worker_bytes)


def test_a_function_leaves_no_rank_more_than_a_few_times():
    table = np.ones(MB, np.uint8)
    with dryas.engine("ranks", ranks=100) as engine:
        query = dryas.range(200, partitions=200).map(lambda x: int(table[x]))
        query.sum()  # so that nothing is left to import, which would change the program
        introduce(engine)
        assert query.sum() == 200
        sent = engine.counted().sent
    assert 99 * MB < sent.total() < 110 * MB
    assert max(sent.values()) < (FAN_OUT + 1) * MB


@pytest.mark.parametrize("owner", [0, 57, None])
def test_a_broadcast_value_leaves_no_rank_more_than_a_few_times_and_only_once(owner):
    with opened(100) as engine:
        side = Given([np.ones(MB, np.uint8)])
        if owner is not None:
            side = engine.keep(Job(stage(60, lambda p, _: np.ones(MB * (p == owner), np.uint8))))
        own = Narrow(Given(range(200)))
        readers = stage(200, lambda _, __, arrays: sum(map(len, arrays)), own, Broadcast(side))
        assert values_of(engine, readers) == [MB] * 200
        assert max(engine.counted().sent.values()) < (FAN_OUT + 1) * MB
        if owner is not None:
            assert values_of(engine, readers) == [MB] * 200
            assert engine.counted().moved_bytes == 0


def test_a_partition_is_computed_where_most_of_its_input_lies():
    with opened(32) as engine:
        held = engine.keep(Job(stage(128, lambda p, _: np.full(MB if p % 9 == 0 else 1, p, "u1"))))
        reads = [range(first, first + 9) for first in range(0, 126, 9)]
        merges = stage(14, lambda _, arrays: [a[0] for a in arrays], Narrow(held, reads))
        assert values_of(engine, merges) == list(map(list, reads))
        assert 0 < engine.counted().moved_bytes < MB


def test_partitions_that_read_the_same_input_are_shared_out_evenly():
    events = []
    with opened(10, emit=events.append) as engine:
        one = engine.keep(Job(stage(1, lambda *_: 7)))
        events.clear()
        readers = stage(30, lambda p, values: p * values[0], Narrow(one, [[0]] * 30))
        assert values_of(engine, readers) == [7 * p for p in range(30)]
    assert [event.partitions for event in events] == [3] * 10


@pytest.mark.parametrize("ranks", [1, 6])
def test_what_outgrows_memory_is_spilled_and_moves_in_pieces(ranks, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    events, rows = [], np.arange(72 * 12 * 1000.0).reshape(72, 12, 1000)  # 7 MB
    with opened(ranks, memory=MB, emit=events.append) as engine:
        given = Narrow(Given([*rows]))
        cached = engine.keep(Job(replace(stage(72, lambda _, own: own[0], given), name="cache")))
        split = stage(72, lambda _, own: dict(enumerate(own[0])), Narrow(cached), splits=12)
        columns = stage(12, lambda _, shares: [*shares], Exchange(replace(split, name="split")))
        every_ninth = stage(8, lambda _, some: some[0], Narrow(cached, [[9 * p] for p in range(8)]))
        np.testing.assert_array_equal(values_of(engine, every_ninth), rows[::9])
        firsts = stage(12, lambda _, own: [each[0] for each in own[0]], Narrow(columns))
        np.testing.assert_array_equal(values_of(engine, firsts), rows[:, :, 0].T)
        totals = stage(7, lambda _, __, all_: sum(all_), given, Broadcast(cached))
        np.testing.assert_array_equal(values_of(engine, totals), [rows.sum(axis=0)] * 7)
        np.testing.assert_array_equal(
            values_of(engine, stage(72, lambda _, own: own[0], Narrow(cached))), rows
        )
        assert engine.counted().largest_message < rows[0].nbytes + 10_000
        assert os.listdir(tmp_path)
    assert {event.stage for event in events if isinstance(event, Spilled)} >= {"cache", "split"}
    assert not os.listdir(tmp_path)


def test_the_values_before_a_failure_are_read_though_they_stayed_on_their_ranks():
    seen = []
    with opened(5, memory=MB) as engine:
        results = engine.stream(Job(stage(20, lambda p, _: np.full(20_000, p + 0 // (p - 13)))))
        with pytest.raises(TaskError):
            seen.extend(array[0] for array in results)
        assert seen == list(range(13))
        assert values_of(engine, stage(20, lambda p, _: p)) == list(range(20))


def test_a_share_that_cannot_be_sent_fails_its_consumer():
    with opened(3) as engine:
        held = engine.keep(Job(stage(3, lambda p, _: p)))
        split = stage(3, lambda p, _: {(p + 1) % 3: threading.Lock()}, Narrow(held), splits=3)
        with pytest.raises(TaskError) as caught:
            values_of(engine, stage(3, lambda _, shares: len([*shares]), Exchange(split)))
    assert isinstance(caught.value.error, dryas.CaptureError)


@pytest.mark.parametrize("consumer", [0, 5])
def test_a_move_ends_as_soon_as_a_rank_cannot_spill(consumer, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    with opened(20, memory=MB) as engine:
        held = engine.keep(Job(stage(40, lambda p, _: p)))
        split = stage(40, lambda *_: {consumer: np.ones(MB // 8, "u1")}, Narrow(held), splits=6)
        with pytest.raises(TaskError) as caught:
            values_of(engine, stage(6, lambda _, shares: len(shares), Exchange(split)))
        assert isinstance(caught.value.error, FileNotFoundError)
        assert values_of(engine, stage(40, lambda _, own: own[0], Narrow(held))) == [*range(40)]


def test_ctrl_c_at_any_message_leaves_the_ranks_fit_for_the_next_job(monkeypatch):
    with opened(7, memory=MB) as engine:
        post = engine._world.own.post
        send, countdown = post.send, [0]

        def interrupted(*arguments):
            countdown[0] -= 1
            if countdown[0] == 0:
                raise KeyboardInterrupt
            send(*arguments)

        def run(held):
            edges = Narrow(held, [[13 - p] for p in range(14)]), Broadcast(held)
            split = stage(14, lambda p, own, all_: {p % 7: own[0] + sum(all_)}, *edges, splits=7)
            merged = stage(7, lambda _, shares: np.full(20_000, sum(shares)), Exchange(split))
            return [array[0] for array in values_of(engine, merged)]

        monkeypatch.setattr(post, "send", interrupted)
        for messages in range(1, 1000):
            held = engine.keep(Job(stage(14, lambda p, _: p)))
            countdown[0] = messages
            try:
                run(held)
                break
            except KeyboardInterrupt:
                assert run(held) == [2 * 91 + 19 - 2 * p for p in range(7)]
        countdown[0] = 0
        assert 40 < messages < 999
