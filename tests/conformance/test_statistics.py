"""Statistics have Python's values and `serial`'s bits, whether they spill or not."""

import heapq
import statistics

import numpy as np
import pytest

import dryas
from tests.conformance.test_relational import Case, grouped, key, value


def root(pair):
    return None if pair[1] % 5 == 4 else (pair[1] % 97) ** 0.5


def described(g):
    order = g.median(value), g.quantile([0.1, 0.9], value)
    others = g.count_distinct(root), g.top(2, lambda pair: pair[1] % 7), g.sum(value)
    return g.key, g.count(), order, g.std(value, ddof=0), others


@pytest.mark.parametrize("seed", [2, 3, 5])
def test_statistics_by_key(seed):
    case, expected = Case(seed), {}
    for own_key, pairs in grouped(case.left + case.right).items():
        values = list(map(value, pairs))
        order = statistics.median(values), np.quantile(values, [0.1, 0.9]).tolist()
        best = heapq.nlargest(2, pairs, lambda pair: pair[1] % 7)
        others = len(set(map(root, pairs))), best, sum(values)
        expected[own_key] = own_key, len(pairs), order, statistics.pstdev(values), others
    found = case.run(lambda a, b: a.concat(b).group_by(key).map(described))
    assert {each[0]: each for each in found} == expected


def test_statistics_of_a_query():
    query = dryas.range(5000, partitions=5).map(lambda x: root((0, x)))
    values = [each for x in range(5000) if (each := root((0, x))) is not None]
    assert query.quantile([0.3, 0.5], skip_none=True) == np.quantile(values, [0.3, 0.5]).tolist()
    assert query.var(skip_none=True) == statistics.variance(values)
    assert query.count_distinct() == len(set(values)) + 1
    with pytest.raises(TypeError, match="skip_none=True"):
        query.median()
