"""Random chains of operators give what plain Python gives, and what `serial` gives, exactly."""

import math
import random
from collections import defaultdict
from fractions import Fraction

import numpy as np
import pytest

import dryas

TOTAL = dryas.Aggregator(int, lambda total, x: total + x, lambda a, b: a + b)


def groups(values, n):
    table = defaultdict(list)
    for x in values:
        table[x % n].append(x)
    return table.items()


# Each is (on a query, on a list), and takes a small number.
ORDER_KEEPING = [
    (lambda q, n: q.map(lambda x: x * n - 7), lambda v, n: [x * n - 7 for x in v]),
    (lambda q, n: q.filter(lambda x: x % n), lambda v, n: [x for x in v if x % n]),
    (
        lambda q, n: q.flat_map(lambda x: range(x, x + x % 3)),
        lambda v, n: [y for x in v for y in range(x, x + x % 3)],
    ),
    (
        lambda q, n: q.map_partitions(lambda xs: (x + n for x in xs)),
        lambda v, n: [x + n for x in v],
    ),
    (
        lambda q, n: q.map_batches(lambda a: a // n, releases_gil=n > 4).map(int),
        lambda v, n: [x // n for x in v],
    ),
    (
        lambda q, n: q.map_partitions(lambda xs, side: [x - len(side) for x in xs], q),
        lambda v, n: [x - len(v) for x in v],
    ),
    (lambda q, n: q.cache(), lambda v, n: v),
]
NEEDS_ORDER = (lambda q, n: q.enumerate().map(sum), lambda v, n: [sum(p) for p in enumerate(v)])
REORDERING = [
    (lambda q, n: q.hash_partition(lambda x: x % 11, n), lambda v, n: v),
    (
        lambda q, n: q.group_by(lambda x: x % n).flat_map(lambda g: (g.key, g.sum(), g.max())),
        lambda v, n: [y for key, xs in groups(v, n) for y in (key, sum(xs), max(xs))],
    ),
    (
        lambda q, n: q.aggregate_by(lambda x: x % n, TOTAL).flat_map(lambda pair: pair),
        lambda v, n: [y for key, xs in groups(v, n) for y in (key, sum(xs))],
    ),
]


def random_chain(seed):
    choose = random.Random(seed)
    values = [choose.randint(-1000, 1000) for _ in range(choose.choice([0, 1, 7, 60, 200]))]
    query, ordered = dryas.from_iterable(values, partitions=choose.choice([1, 2, 5, 9])), True
    for _ in range(choose.randint(1, 6)):
        operator = choose.choice(ORDER_KEEPING + REORDERING + [NEEDS_ORDER] * ordered)
        ordered &= operator not in REORDERING
        n = choose.randint(2, 7)
        query, values = operator[0](query, n), operator[1](values, n)
    return query, values, ordered


@pytest.mark.parametrize("seed", range(40))
def test_a_random_chain_equals_plain_python(seed):
    query, expected, ordered = random_chain(seed)
    got = query.collect()
    assert got == expected if ordered else sorted(got) == sorted(expected)
    assert query.take(3) == got[:3]
    assert query.sum(lambda x: x / 7) == math.fsum(x / 7 for x in expected)
    with dryas.engine("serial"):
        assert random_chain(seed)[0].collect() == got


@pytest.mark.parametrize("partitions", [1, 2, 3, 4, 7])
def test_a_sum_is_exact_however_it_is_split(partitions):
    assert dryas.from_iterable([1e16, 1.0, -1e16, 1.0], partitions=partitions).sum() == 2.0
    rows = np.random.default_rng(1).normal(size=(50, 2)) * 10.0 ** np.arange(-25, 25)[:, None]
    exact = [float(sum(map(Fraction, column))) for column in rows.T]
    assert dryas.from_numpy(rows, partitions=partitions).sum().tolist() == exact
