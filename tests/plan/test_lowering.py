import re

import dryas
from tests.stored.checkpoints import every_operator


def outline(query):
    return re.sub(r"\(.*", "", query.explain()).splitlines()


def test_narrow_operators_fuse_and_an_exchange_ends_a_stage():
    words = dryas.range(9, partitions=3).map(str).filter(bool).flat_map(list)
    assert outline(words.group_by(len).map(list)) == [
        "stage 1: 3 partitions, holds the GIL",
        *("  range", "  map", "  filter", "  flat_map", "  group_by"),
        "stage 2: 3 partitions, holds the GIL, exchange from stage 1",
        *("  exchange", "  strategy hash", "  merge groups", "  map"),
    ]


def test_a_compiled_stage_takes_fewer_partitions_only_where_no_one_can_tell():
    doubled = dryas.range(1000).map(lambda x: 2 * x)
    assert outline(doubled)[0] == "stage 1: 1 partition, releases the GIL"
    assert len(list(doubled.partitions())) == len(list(doubled.cache().partitions())) == 256
    assert doubled.map_partitions(lambda part: [0]).count() == 256
    assert outline(dryas.range(1000, partitions=5).map(abs))[0].startswith("stage 1: 5 partitions")


def test_one_python_operator_keeps_a_stage_off_the_threads():
    free = dryas.range(9).map_batches(abs, releases_gil=True)
    assert "releases the GIL" in free.explain()
    assert "releases the GIL" not in free.map(abs).explain()
    assert "releases the GIL" not in free.map(abs).map_batches(abs, releases_gil=True).explain()


def test_explain_runs_nothing_and_starts_at_a_filled_cache():
    calls = []
    with dryas.engine("serial"):
        cached = dryas.range(2).map(calls.append).cache()
        assert ("  cache" in outline(cached), calls) == (True, [])
        cached.count()
        assert outline(cached) == ["stage 1: 2 partitions, releases the GIL", "  cached"]


def test_every_operator_can_be_explained():
    in_memory = dryas.from_iterable("dryas").sort_by(ord).range_partition(ord, 2)
    text = every_operator().concat(in_memory).explain()
    assert all(word in text for word in ("top 2", "limit(5)", "join, ", "sort", "sliding_window"))


def test_work_with_two_readers_runs_once():
    calls = []
    with dryas.engine("serial"):
        shared = dryas.range(3).map(lambda x: calls.append(x) or x)
        assert shared.map_partitions(lambda xs, side: [sum(xs) + len(side)], shared).sum() == 12
    assert calls == [0, 1, 2]
