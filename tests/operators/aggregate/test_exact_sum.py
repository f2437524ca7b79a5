import datetime
import math
import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import dryas

BIG = 1.7e308


def total(values, partitions=None):
    return dryas.from_iterable(values, partitions=partitions).sum()


@pytest.mark.parametrize("seed", range(20))
def test_floats_and_ints_of_any_size_are_rounded_once(seed):
    choose = random.Random(seed)
    span = choose.choice([2, 60, 1000])
    values = [
        math.ldexp(choose.uniform(-1, 1), choose.randint(-span - 70, span)) for _ in range(3000)
    ]
    values += [-v for v in choose.sample(values, 2900)] + [choose.getrandbits(70) * (seed % 2)]
    choose.shuffle(values)
    assert total(values, choose.randint(1, 9)) == float(sum(map(Fraction, values)))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([], 0),
        ([True, True], 2),
        ([2**64, 1, np.int64(2**62), np.uint64(2**63)], 2**64 + 1 + 2**62 + 2**63),
        ([1, 2.0], 3.0),
        ([2**53, 1.0, 2**-80], 2.0**53 + 2),
        ([np.float32(0.1), np.float32(0.2)], float(np.float32(0.1)) + float(np.float32(0.2))),
        ([5e-324] * 3, 1.5e-323),
        ([BIG, BIG, -BIG, 1.0, -BIG], 1.0),
        ([BIG, BIG], math.inf),
        ([-math.inf, BIG, BIG], -math.inf),
        ([1e16 + 1j, 1.0, -1e16], 1 + 1j),
        ([Fraction(1, 3), 1], Fraction(4, 3)),
        ([Decimal("0.1")] * 3, Decimal("0.3")),
        ([datetime.timedelta(1)] * 2, datetime.timedelta(2)),
    ],
)
@pytest.mark.parametrize("partitions", [1, 3])
def test_value_and_type(values, expected, partitions):
    got = total(values, partitions)
    assert (got, type(got)) == (expected, type(expected))


@pytest.mark.parametrize("values", [[math.inf, -math.inf], [1.0, math.nan, 2.0, 3.0]])
def test_undefined_sums_are_nan(values):
    assert math.isnan(total(values, 1))
    assert math.isnan(total(values))


def test_arrays_add_element_by_element():
    rows = np.random.default_rng(0).normal(size=(40_000, 2, 2)) ** 9
    rows[5, 1, 1] = np.inf
    expected = [[math.fsum(rows[:, i, j]) for j in range(2)] for i in range(2)]
    assert dryas.from_numpy(rows, partitions=2).sum().tolist() == expected
    assert total(list(rows[:300]), 7)[0, 1] == math.fsum(rows[:300, 0, 1])


def test_integer_arrays_do_not_wrap():
    assert dryas.from_numpy(np.full((300, 2), 200, np.uint8)).sum().tolist() == [60_000, 60_000]
    assert dryas.from_numpy(np.full(5, -(2**63) + 1), partitions=2).sum() == 5 * (1 - 2**63)


def test_what_cannot_be_summed_is_refused():
    with pytest.raises(TypeError, match="not str"):
        total(["1", "2"])
    with pytest.raises(ValueError, match="shapes"):
        total([np.ones(2), np.ones(3)])
