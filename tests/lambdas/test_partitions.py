"""The functions of `map_partitions`, `map_whole` and `try_map`, as machine code."""

from collections import Counter
from itertools import islice

import numpy as np
import pytest

import dryas
from tests.lambdas.test_machine_code import collatz, lambdas_in


def running_totals(records):
    total = 0
    for record in records:
        total += record * 2**56
        yield total


def tallied(records, weights):
    counts = Counter(record % len(weights) for record in records)
    return [(key, count * weights[key]) for key, count in counts.items()]


def test_partitions_give_the_same_and_one_that_overflows_falls(compiling_at_once, tmp_path):
    parts, weights = [[1, 2, 3], [], [100, 100], list(range(-5, 5))], [0.5, 2.0, 3.0]
    query = dryas.from_partitions(parts)
    with dryas.engine("serial", report=tmp_path / "run.html"):
        totals = query.map_partitions(running_totals).collect()
        counts = query.map_partitions(tallied, dryas.from_iterable(weights)).collect()
        whole = query.map_whole(lambda records: sorted(records)[:3]).collect()
    assert totals == [each for part in parts for each in running_totals(part)]
    assert counts == [each for part in parts for each in tallied(part, weights)]
    assert whole == [-5, -4, -3]
    found = [(each.compiled, each.fallen.total()) for each in lambdas_in(tmp_path)]
    assert found == [(2, 1), (3, 0), (1, 0)]


def test_machine_code_overtakes_one_long_partition(tmp_path):
    def longest(records):
        yield max(sum(collatz(n + k) for k in range(100)) for n in records)

    with dryas.engine("serial", report=tmp_path / "run.html"):
        (found,) = dryas.from_iterable([871] * 9999 + [1]).map_whole(longest).collect()
    assert [found] == list(longest([871]))
    assert [each.compiled for each in lambdas_in(tmp_path)] == [1]


@pytest.mark.parametrize("wrong", [lambda part: "ab", lambda part: np.zeros(2), sum])
def test_a_result_that_is_not_records_is_still_refused(wrong, compiling_at_once):
    with pytest.raises(TypeError, match="a map_partitions function"):
        dryas.range(4, partitions=1).map_partitions(wrong).collect()


def test_a_second_pass_still_warns(compiling_at_once):
    with pytest.warns(dryas.DryasWarning, match="a second time"):
        dryas.range(4, partitions=1).map_partitions(lambda part: [sum(part), sum(part)]).collect()


def test_a_failure_that_the_function_stops_short_of_is_not_raised(compiling_at_once):
    query = dryas.from_partitions([[1], [0]]).map_batches(lambda batch: [1 // int(batch[0])])
    joined = dryas.from_partitions([[2, 1, 0]]).map(lambda x: 2 // x)
    assert joined.map_partitions(lambda part: islice(part, 2)).collect() == [1, 2]
    assert query.map_partitions(lambda part: [7]).collect() == [7, 7]
    with pytest.raises(ZeroDivisionError):
        query.map_partitions(list).collect()


def test_try_map_has_a_verdict_and_counts(compiling_at_once, tmp_path):
    query = dryas.from_iterable([7, 2**62 + 1, 9]).try_map(collatz)
    assert query.explain().endswith(": compiled")
    with dryas.engine("serial", report=tmp_path / "run.html"):
        assert query.collect() == [collatz(n) for n in (7, 2**62 + 1, 9)]
    assert [(each.compiled, each.fallen.total()) for each in lambdas_in(tmp_path)] == [(2, 1)]
