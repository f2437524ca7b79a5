"""What joins, sorts and their kin run, move and say."""

import math
from operator import itemgetter

import pytest

import dryas
from dryas.runtime.events import TaskFinished
from dryas.sessions.choice import current_session

first, second = itemgetter(0), itemgetter(1)


@pytest.fixture(autouse=True)
def serial():
    with dryas.engine("serial"):
        yield


@pytest.fixture
def stages(serial, monkeypatch):
    """The name of each task's stage."""
    names = []

    def note(event):
        if isinstance(event, TaskFinished):
            names.append(event.stage)

    monkeypatch.setattr(current_session().engine, "_emit", note)
    return names


def watched(count, seen):
    return dryas.range(count, partitions=count // 10).map(lambda x: seen.append(x) or x)


def test_work_that_collected_queries_share_runs_once():
    for last in lambda q: q, lambda q: q.sort_by(abs), lambda q: q.join(q, abs).limit(2):
        shared = watched(30, seen := [])
        dryas.collect(shared.map(str), shared.distinct(), last(shared))
        assert seen == list(range(30))


def test_a_limit_stops_reading_and_drops_later_failures():
    assert watched(1000, seen := []).map(lambda x: 1 / (15 - x)).limit(15).count() == 15
    assert watched(1000, seen).take_while(lambda x: x < 12).count() == 12
    assert max(seen) < 20
    with pytest.raises(ZeroDivisionError):
        dryas.range(1000).map(lambda x: 1 / (15 - x)).limit(16).count()


def test_a_sort_that_is_cut_short_moves_nothing(stages):
    assert dryas.range(5000, partitions=5).sort_by(lambda x: -x).take(2) == [4999, 4998]
    assert not any(name.startswith("exchange") for name in stages)


@pytest.mark.parametrize("copies", [1, 200])
def test_nan_sorts_last_and_keys_that_cannot_be_compared_raise(copies):
    ordered = dryas.from_iterable([2.0, math.nan, -1.0] * copies, partitions=2).sort_by(float)
    assert repr(ordered.collect()) == repr([-1.0] * copies + [2.0] * copies + [math.nan] * copies)
    with pytest.raises(TypeError, match="not supported between"):
        dryas.from_iterable([1, None] * copies).sort_by(lambda x: x).collect()


def test_keys_that_can_never_match_get_a_warning_at_the_users_line():
    with pytest.warns(dryas.DryasWarning, match="0 can never equal keys such as '0'") as caught:
        assert not dryas.range(3).join(dryas.range(3), int, str).count()
    assert caught[0].filename == __file__


def test_a_loop_over_partitioned_data_moves_nothing_after_its_start(stages):
    steps = dryas.range(40).map(lambda x: (x, x)).hash_partition(first, 4)

    def one_round(totals):
        stages.clear()
        return totals.join(steps, first).map(lambda pair: (pair[0][0], pair[0][1] + pair[1][1]))

    assert sorted(dryas.iterate(one_round, steps, max_rounds=3).state) == [
        (x, 4 * x) for x in range(40)
    ]
    assert any("join, in place" in name for name in stages)
    assert not any(name.startswith("exchange") for name in stages)


def test_an_assumed_partitioning_is_believed():
    groups = dryas.from_partitions([[1, 1], [2]]).assume_partitioned(abs).group_by(abs).map(len)
    assert groups.collect() == [2, 1]
    assert "exchange" not in groups.explain()


def test_openflights_routes_join_to_airports_and_airlines(data):
    routes, airports, airlines = (
        dryas.read_csv(data / "tables" / "openflights" / name, header=False)
        for name in ("routes.dat.gz", "airports.dat.gz", "airlines.dat")
    )
    departures = routes.join(airports, itemgetter(3), first)
    countries = departures.group_by(lambda pair: pair[1][3]).map(lambda g: (g.key, g.count()))
    assert countries.sum(second) == 67_180
    top = [("United States", 13100), ("China", 8212), ("United Kingdom", 2663)]
    assert countries.sort_by(second, reverse=True).take(3) == top
    assert routes.join(airlines, second, first).count() == 67_184
