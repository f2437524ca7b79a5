"""How many partitions an exchange has, and how a join gets through large ones."""

import random
from collections import Counter
from operator import itemgetter

import pytest

import dryas
from dryas.operators import join as joins
from tests.counting.stand_ins import GB, TB, source

key = itemgetter(0)


@pytest.fixture(autouse=True)
def serial():
    with dryas.engine("serial"):
        yield


def consumers(query):
    sizes = query.group_by(lambda n: n % 3).map(lambda g: g.count())
    return len(list(sizes.partitions()))


def few_large(nbytes):
    return source(nbytes, 4, lambda partition: [partition])


def test_a_grouping_has_consumers_for_its_bytes_however_few_its_partitions():
    assert [consumers(few_large(nbytes)) for nbytes in (0, 5 * GB, TB)] == [2, 40, 64]
    assert consumers(source(TB, 1024, lambda partition: [partition])) == 4096


def test_groupings_in_a_row_get_ever_fewer():
    assert consumers(few_large(8 * GB).distinct()) == 8
    assert consumers(few_large(8 * GB).distinct().map(abs).distinct()) < 8


def test_a_cache_and_a_checkpoint_leave_that_number_as_it_is(tmp_path):
    one, other = few_large(GB), few_large(2 * GB)
    assert consumers(one.concat(other)) == consumers(one.cache().concat(other.cache())) == 24
    for _ in "computed", "restored":
        assert consumers(few_large(GB).cache(checkpoint=tmp_path, checkpoint_key=1)) == 8


def test_a_loops_state_does_not_seem_to_grow():
    def step(state):
        return state.concat(state).hash_partition(abs, 4)

    assert consumers(dryas.iterate(step, few_large(GB), max_rounds=6).state) == 8


@pytest.mark.parametrize("how", ["inner", "outer"])
def test_a_join_of_large_partitions_reads_each_record_about_once(monkeypatch, how):
    monkeypatch.setattr("dryas.plan.physical.join.SMALL_BYTES", 1600)
    rng, probed = random.Random(0), []
    left, right = ([(rng.randrange(6000), n) for n in range(4000)] for _ in range(2))
    matched = joins.Pairing.matched

    def counting(self, values, *rest, **options):
        probed.append(len(values))
        return matched(self, values, *rest, **options)

    monkeypatch.setattr(joins.Pairing, "matched", counting)
    a, b = (
        dryas.from_iterable(each, partitions=3).hash_partition(key, 2) for each in (left, right)
    )
    got = a.join(b, key, key, how=how).collect()
    assert sum(probed) < 1.5 * len(left)  # and not 20 times, once for each block

    by_key = {}
    for pair in right:
        by_key.setdefault(pair[0], []).append(pair)
    missing = [None] * (how == "outer")
    expected = [(x, y) for x in left for y in by_key.get(x[0], missing)]
    keys = set(map(key, left))
    expected += [(None, y) for y in right for _ in missing if y[0] not in keys]
    assert Counter(got) == Counter(expected)
    with dryas.engine("serial", memory=1):
        assert a.join(b, key, key, how=how).collect() == got


def test_serial_takes_a_great_many_producers_together_but_names_the_one_that_fails():
    numbers = dryas.range(2000, partitions=1000)
    assert numbers.partition_by(lambda n: n % 7, 7).collect() == sorted(
        range(2000), key=(7).__rmod__
    )
    with pytest.raises(ZeroDivisionError) as caught:
        numbers.partition_by(lambda n: 0 // (n - 1003), 7).count()
    assert "partition 501," in caught.value.__notes__[-1]
