import dataclasses
import itertools
import math
import operator
import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

import dryas


def test_scalar_operators_equal_pythons():
    values = [5, -3, 8, 8, 0, 12, -3]
    query = dryas.from_iterable(values, partitions=10)
    assert query.count() == 7
    assert (query.sum(), query.mean(), query.sum(abs)) == (27, 27 / 7, 39)
    assert (query.min(), query.max(), query.min(abs), query.max(key=operator.neg)) == (
        -3,
        12,
        0,
        -3,
    )
    assert query.first() == 5
    assert query.any(lambda x: x > 11)
    assert not query.any(lambda x: x > 12)
    assert query.all(lambda x: x > -4)
    assert not query.all(lambda x: x)
    assert list(query) == values


def test_folds_keep_input_order():
    letters = dryas.from_iterable("abcdefg", partitions=3)
    assert letters.reduce(operator.add) == "abcdefg"
    spelled = dryas.Aggregator(list, lambda seen, x: [*seen, x], operator.iadd, "".join)
    assert letters.aggregate(spelled) == "abcdefg"
    assert dict(letters.aggregate_by(lambda x: x < "e", spelled)) == {True: "abcd", False: "efg"}
    by_half = letters.group_by(lambda x: x < "e").map(lambda g: (g.key, "".join(g)))
    assert dict(by_half) == {True: "abcd", False: "efg"}


@pytest.mark.parametrize("position", range(3))
def test_min_and_max_propagate_nan(position):
    values = [1.0, 2.0]
    values.insert(position, math.nan)
    for query in dryas.from_iterable(values), dryas.from_numpy(values, partitions=1):
        assert math.isnan(query.min())
        assert math.isnan(query.max())


def test_keys_group_by_pythons_equality():
    keys = dryas.from_iterable(["a", "a", None, None, 1, 1.0, True])
    groups = keys.group_by(lambda x: x).map(lambda g: (repr(g.key), g.count()))
    assert dict(groups) == {"'a'": 2, "None": 2, "1": 3}


def test_nan_keys_form_one_group():
    keys = [float("nan"), np.float32("nan"), 1.0, float("nan")]
    counted = dryas.Aggregator(int, lambda n, _: n + 1, operator.add)
    for key in (lambda x: x, lambda x: ("a", x)):
        query = dryas.from_iterable(keys, partitions=2)
        assert sorted(query.group_by(key).map(len)) == [1, 3]
        assert sorted(count for _, count in query.aggregate_by(key, counted)) == [1, 3]


def test_hash_partition_spreads_keys_with_a_common_factor():
    parts = list(dryas.range(0, 6400, 64, partitions=4).hash_partition(lambda x: x, 8).partitions())
    assert len(parts) == 8
    assert all(parts)
    assert all(part == sorted(part) for part in parts)
    assert sorted(itertools.chain(*parts)) == list(range(0, 6400, 64))


def test_word_count_equals_counter(write):
    choose = random.Random(0)
    known = [
        "".join(choose.choices("aeinrstEITéæ,'", k=choose.randint(1, 9))) for _ in range(20_000)
    ]
    drawn = iter(choose.choices(known, [1 / rank for rank in range(1, 20_001)], k=80_000))
    lines = (" ".join(itertools.islice(drawn, choose.randrange(21))) for _ in range(8000))
    book = write("\n".join(lines), "book.txt")
    words = dryas.read_text(book).flat_map(lambda line: line.lower().split())
    counts = words.group_by(lambda word: word).map(lambda g: (g.key, g.count()))
    got = counts.collect()
    assert dict(got) == Counter(book.read_text(encoding="utf-8").lower().split())
    with dryas.engine("serial"):
        assert counts.collect() == got


def test_lambdas_built_in_a_loop_differ():
    query = dryas.from_iterable([1, 2])
    scaled = [query.map(lambda x: x * a) for a in (2, 3)]  # noqa: B023
    assert [each.collect() for each in scaled] == [[2, 4], [3, 6]]


def test_side_queries_arrive_whole():
    def pairs(xs, letters, digits):
        return [(x, "".join(letters), sum(digits)) for x in xs]

    sides = dryas.from_iterable("ab").map(str.upper), dryas.range(5).cache()
    assert dryas.range(2).map_partitions(pairs, *sides).collect() == [(0, "AB", 10), (1, "AB", 10)]


def test_batches_are_read_only_arrays():
    rows = np.arange(60_000.0).reshape(-1, 3)
    query = dryas.from_numpy(rows, partitions=3)
    assert query.map_batches(lambda a: [a.flags.writeable]).collect() == [False] * 3
    doubled = query.map_batches(lambda a: 2 * a, releases_gil=True).cache()
    assert doubled.map_batches(lambda a: [a.flags.writeable]).collect() == [False] * 3
    np.testing.assert_array_equal(doubled.to_numpy(), 2 * rows)
    np.testing.assert_array_equal(doubled.mean(), 2 * rows.mean(axis=0))


def test_tables_travel_as_rows_and_as_batches(write):
    table = dryas.read_csv(write("name,count\na,1\nb,2\na,3\n"), partitions=2).cache()
    assert dict(table.group_by(lambda r: r.name).map(lambda g: (g.key, g.first()["count"]))) == {
        "a": 1,
        "b": 2,
    }
    assert table.map_batches(lambda batch: batch.column("count")).collect() == [1, 2, 3]
    assert [row.count for row in table.filter(lambda row: row.name == "a")] == [1, 3]


@pytest.mark.parametrize("count", [3, 3000])
@pytest.mark.parametrize("kind", ["record_batch", "table"])
def test_a_batch_with_no_columns_keeps_its_rows(count, kind):
    rows = dryas.range(count).map_batches(lambda a: getattr(pa, kind)({"x": a}).select([]))
    assert rows.count() == count
    assert rows.collect() == rows.cache().collect() == [()] * count
    assert rows.map_batches(lambda batch: [batch.num_rows]).sum() == count


def test_records_of_a_local_class_come_back_as_that_class():
    @dataclasses.dataclass(frozen=True)
    class Cell:
        row: int

        def below(self):
            return Cell(self.row + 1)

    method = Cell.below
    cells = dryas.range(6).map(lambda x: Cell(x % 2)).group_by(lambda cell: cell)
    assert set(cells.map(lambda g: g.key.below())) == {Cell(1), Cell(2)}
    assert Cell.below is method


def test_take_stops_inside_an_endless_partition():
    assert dryas.range(1).flat_map(itertools.count).take(3) == [0, 1, 2]


def test_a_query_can_run_while_another_streams():
    totals = [dryas.range(n, partitions=2).map(abs).sum() for n in dryas.range(12).map(abs)]
    assert totals == [sum(range(n)) for n in range(12)]


def test_a_query_inside_a_task_runs_there():
    inner = dryas.range(4, partitions=2).cache()
    assert dryas.range(3).map(lambda n: inner.map(lambda x: x * n).sum()).collect() == [0, 6, 12]


def test_blas_has_one_thread_in_a_task():
    def threads(_):
        from threadpoolctl import threadpool_info

        return [[pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]]

    for releases_gil in (False, True):
        found = dryas.range(4).map_partitions(threads, releases_gil=releases_gil).collect()
        assert set(itertools.chain(*found)) <= {1}


def test_a_tree_of_concats_keeps_the_partitions_and_the_first_error(monkeypatch):
    monkeypatch.setattr("dryas.plan.physical.positional._MOST_EDGES", 2)
    parts = [[[i], [], [-i, i]][: 1 + i % 3] for i in range(5)]
    first, *others = map(dryas.from_partitions, parts)
    whole = first.concat(*others[:2]).concat(others[2].concat(others[3]))
    assert list(map(list, whole.partitions())) == list(itertools.chain(*parts))
    with pytest.raises(KeyError) as raised:
        whole.map(lambda x: x < 3 or {}[x]).collect()
    assert raised.value.args == (3,)
