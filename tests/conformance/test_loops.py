import dataclasses

import pytest

import dryas


@pytest.fixture
def resident(engine):
    if not engine.capabilities.keeps_data_resident:
        pytest.skip("this engine reads its data again for each job")


def test_a_cache_is_computed_once_and_again_after_uncache(resident, tally):
    cached = dryas.range(4).map(tally).cache()
    assert len(tally) == 0
    assert cached.sum() == 6
    once = len(tally)
    assert (cached.count(), cached.map(abs).collect(), len(tally)) == (4, [0, 1, 2, 3], once)
    cached.uncache()
    assert (cached.sum(), len(tally)) == (6, 2 * once)


def test_static_data_is_computed_once_for_a_whole_loop(resident, tally):
    static = dryas.range(4).map(tally)
    calls = []

    def step(total):
        total += static.map(lambda x: x * 2).sum() + static.count()
        calls.append(len(tally))
        return total

    assert dryas.iterate(step, 0, max_rounds=5) == dryas.Loop(80, 5, False)
    assert len(set(calls)) == 1


def test_two_thousand_maps_need_no_deep_stack():
    query = dryas.from_iterable([0])
    for _ in range(2000):
        query = query.map(lambda x: x + 1)
    assert query.collect() == [2000]


def test_a_query_can_be_the_state():
    loop = dryas.iterate(lambda q: q.map(lambda x: x + 1), dryas.range(2), max_rounds=70)
    assert loop.state.collect() == [70, 71]


def test_queries_in_the_state_are_computed_before_until(resident, tally):
    @dataclasses.dataclass(frozen=True)
    class State:
        values: dryas.Query
        name: str

    def until(old, new):
        before = len(tally)
        assert before > 0
        done = new.values.max() - old.values.max() >= 8
        assert len(tally) == before
        return done

    def step(state):
        return State(state.values.map(lambda x: tally(2 * x)), state.name)

    loop = dryas.iterate(step, State(dryas.range(2), "doubling"), until=until, max_rounds=10)
    assert (loop.rounds, loop.converged, loop.state.name) == (4, True, "doubling")
    assert loop.state.values.collect() == [0, 16]


def test_the_state_can_be_a_side_query_of_static_data():
    edges = dryas.from_iterable([(0, 1), (1, 2), (2, 3), (5, 6)], partitions=2)

    def grow(reached):
        onward = edges.map_partitions(
            lambda pairs, seen: [*seen, *(b for a, b in pairs if a in seen)], reached
        )
        return onward.group_by(lambda node: node).map(lambda g: g.key)

    start = dryas.from_iterable([0])
    loop = dryas.iterate(grow, start, until=lambda old, new: old.count() == new.count())
    assert (sorted(loop.state), loop.rounds) == ([0, 1, 2, 3], 4)
