import math
import random
from collections import defaultdict
from decimal import Decimal
from fractions import Fraction
from operator import itemgetter

import numpy as np
import pytest

import dryas


def is_decomposed(query):
    return "merge partial results" in query.explain()


def scaled_sum(group, factor):
    return group.sum(lambda x: x * factor)


@pytest.mark.parametrize(
    ("selector", "decomposes"),
    [
        (lambda g: (g.key, g.sum(lambda x: x * x) / g.count()), True),
        (lambda g: [g.min(), g.max(key=lambda x: -x), g.mean(), g.first(), len(g)], True),
        (lambda g: Fraction(g.sum(), g.count()), True),
        (lambda g: scaled_sum(g, 2) + scaled_sum(g, 2), True),
        (lambda g: scaled_sum(g, 2) + scaled_sum(g, 3), False),
        (lambda g: g.sum(lambda x: x - g.key), False),
        (lambda g: sorted(g), False),
        (lambda g: g.reduce(max), False),
    ],
)
def test_a_selector_gives_the_same_with_or_without_the_records(selector, decomposes):
    query = dryas.range(3000).group_by(lambda x: x % 301).filter(lambda g: g.count() > 9)
    groups = [dryas.Group(key, list(range(key, 3000, 301))) for key in range(301)]
    assert is_decomposed(query.map(selector)) == decomposes
    assert sorted(query.map(selector)) == sorted(selector(g) for g in groups if len(g) > 9)


def test_an_error_counts_only_in_a_group_that_asks():
    groups = dryas.range(1000).group_by(lambda x: x % 2)
    guarded = groups.map(lambda g: g.sum(lambda x: 1 // x) if g.key else None)
    assert is_decomposed(guarded)
    assert set(guarded) == {None, 1}
    with pytest.raises(ZeroDivisionError) as caught:
        groups.map(lambda g: g.sum(lambda x: 1 // x)).collect()
    assert "on record Group(key=0, 500 records)" in caught.value.__notes__[0]


@pytest.mark.usefixtures("either_loops")
def test_groups_come_in_one_order_at_any_split():
    words = [f"w{i % 700}" for i in range(5000)]
    orders = [
        dryas.from_iterable(words, partitions=n).group_by(str).map(selector).collect()
        for n in (1, 7, 300)
        for selector in (lambda g: g.key, lambda g: next(iter(g)))
    ]
    assert all(order == orders[0] for order in orders)


def exact(values):
    if special := [v for v in values if isinstance(v, float) and not math.isfinite(v)]:
        return sum(special)
    total = sum(map(Fraction, values))
    return float(total) if any(isinstance(v, float) for v in values) else int(total)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.usefixtures("either_loops")
def test_grouped_sums_are_exact(seed):
    rng = random.Random(seed)
    makers = [
        lambda: rng.uniform(-1, 1) * 10.0 ** rng.randint(-300, 280),
        lambda: rng.choice([1e16, 1.0, -1e16, 0.1, 5e-324]),
        lambda: rng.randint(-(2**63), 2**63 - 1),
        lambda: rng.randint(-5, 5),
        lambda: rng.choice([math.inf, -math.inf, math.nan, *[1.5] * 200]),
        lambda: rng.choice([1e300, -1e300, 2**70, True]),
    ]
    chosen = rng.sample(makers, 1 + seed % 3)
    pairs = [(rng.randrange(40), rng.choice(chosen)()) for _ in range(3000)]
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    query = dryas.from_iterable(pairs, partitions=1 + seed).group_by(itemgetter(0))
    sums = query.map(lambda g: (g.key, g.sum(itemgetter(1))))
    assert is_decomposed(sums)
    assert repr(sorted(sums)) == repr([(key, exact(groups[key])) for key in sorted(groups)])


def test_arrays_and_decimals_are_summed_by_group():
    points = np.random.default_rng(0).normal(size=(1000, 3))
    sums = dict(
        dryas.from_numpy(points).group_by(lambda p: p[0] > 0).map(lambda g: (g.key, g.sum()))
    )
    assert sums[True].tolist() == list(map(math.fsum, points[points[:, 0] > 0].T))
    cents = dryas.range(1000).map(lambda x: Decimal(x) / 100).group_by(bool)
    assert sorted(cents.map(lambda g: g.mean())) == [Decimal(0), Decimal(5)]


def test_an_unhashable_key_names_its_record():
    with pytest.raises(TypeError, match="unhashable") as caught:
        dryas.range(1000).group_by(lambda x: [x]).map(len).collect()
    assert "on record 0" in caught.value.__notes__[0]


def test_two_closures_of_one_function_are_two_folds():
    def times(factor):
        return lambda x, *, by=factor: x * by

    double, triple = times(2), times(3)
    sums = dryas.range(300).group_by(lambda x: 0).map(lambda g: (g.sum(double), g.sum(triple)))
    assert sums.collect() == [(89700, 134550)]
