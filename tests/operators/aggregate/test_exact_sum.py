import datetime
import math
import pickle
import random
import tracemalloc
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import dryas
from dryas.operators.aggregate.exact_sum import ExactSum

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


def nearest(values):
    """In plain Python."""
    if special := [each for each in values if type(each) is float and not math.isfinite(each)]:
        return sum(special)
    exact = sum(map(Fraction, values))
    if abs(exact) < 2**1024 - 2**970:
        return float(exact)
    return math.inf if exact > 0 else -math.inf


def awkward_columns(rng, count, height=12):
    """Ties, cancellation, every size of exponent, and what is huge or not finite."""
    powers = np.ldexp(
        rng.choice([-1, 0, 1], (count, height)), rng.choice([0, -53, -54, -200], height)
    )
    spans = rng.choice([2, 60, 1023], (count, 1))
    spread = np.ldexp(
        rng.uniform(-1, 1, (count, height)), rng.integers(-spans - 50, spans, (count, height))
    )
    cancelling = np.hstack([spread[:, :7], -spread[:, :5]])
    extremes = rng.choice([BIG, -BIG, 1e300, 1.0, 5e-324, -0.0], (count, height))
    special = rng.choice([np.inf, -np.inf, np.nan, BIG, *range(20)], (count, height))
    return np.vstack([powers, spread, cancelling, extremes, special])


@pytest.mark.parametrize("width", [5, 300, 3000, 9000])
@pytest.mark.parametrize(("partitions", "power"), [(1, 0), (5, 0), (13, 50), (2, 640)])
def test_arrays_of_any_width_are_rounded_once(width, partitions, power):
    rng, integer = np.random.default_rng(width + partitions), 3**power - 1
    columns = awkward_columns(rng, 60)
    chosen = rng.integers(len(columns), size=width)
    expected = np.array([nearest([*each, integer]) for each in columns.tolist()])[chosen]
    got = total([*columns[chosen].T, integer], partitions)
    assert list(map(repr, got.tolist())) == list(map(repr, expected.tolist()))


def test_large_arrays_of_complex_numbers_and_of_integers():
    rng = np.random.default_rng(0)
    waves = rng.normal(size=(5, 100, 90)) ** 9 + 1j * rng.normal(size=(5, 100, 90))
    got = total([each.T for each in waves], 2).T
    for ours, part in (got.real, waves.real), (got.imag, waves.imag):
        assert ours.ravel().tolist() == list(map(math.fsum, part.reshape(5, -1).T.tolist()))

    counts = rng.integers(-(2**60), 2**60, (5, 9000))
    for last, dtype in (2**63 // 5, np.int64), (2**62, object):
        counts[:, -1] = last
        got = dryas.from_numpy(counts, partitions=2).sum()
        assert (got.tolist(), got.dtype) == (list(map(sum, counts.T.tolist())), dtype)


def test_an_array_that_is_filled_again_counts_as_it_was():
    def refilled(_):
        buffer = np.zeros(3000)
        for value in range(4):
            buffer[:] = value
            yield buffer

    assert set(dryas.range(1).map_partitions(refilled).sum()) == {6}


def state_of(*records):
    state = ExactSum()
    state.add_values(records)
    state.compact()
    return state


@pytest.mark.parametrize("width", [500, 2500])
@pytest.mark.parametrize(("scale", "terms"), [(1, 1), (0.1, 2), (1e300, 3)])
def test_a_state_keeps_only_the_terms_that_it_needs(width, scale, terms):
    rows = np.random.default_rng(0).integers(1, 100, (1000, width)) * float(scale)
    whole = ExactSum()
    for row in rows:
        whole.merge(state_of(row))
    whole.compact()
    assert len(pickle.dumps(whole)) < (terms + 0.3) * 8 * width
    assert whole.result()[:9].tolist() == list(map(math.fsum, rows.T[:9]))


def test_merging_leaves_the_other_state_as_it_was():
    other = state_of(np.full(3000, 0.1), np.full(3000, np.pi))
    before = pickle.dumps(other)
    ExactSum().merge(other).merge(other).result()
    assert pickle.dumps(other) == before


def peak_of(run):
    tracemalloc.start()
    try:
        return run(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("unit", [0.1, 2**55 + 1, 0.1j])
def test_the_mean_of_large_arrays_takes_a_few_records_of_memory(unit):
    record = np.full(300_000, unit)
    with dryas.engine("serial"):
        query = dryas.range(20, partitions=2).map(lambda x: record * x)
        mean, peak = peak_of(query.mean)
    assert np.allclose(mean, unit * 9.5)
    assert peak < 8 * record.nbytes


@pytest.mark.parametrize("needs_records", [False, True])
@pytest.mark.parametrize("key", [lambda x: x % 2, lambda x: len([x] * (x % 2))])
def test_a_group_does_not_hold_all_the_arrays_that_it_sums(key, needs_records):
    def array(x):
        return np.full(100_000, float(x))

    def folded(group):
        return group.key, group.sum(array)

    def listed(group):
        return next(iter(group)), group.sum(array)

    with dryas.engine("serial"):
        groups = dryas.range(300, partitions=1).group_by(key)
        sums, peak = peak_of(groups.map(listed if needs_records else folded).collect)
    assert {k: set(each) for k, each in sums} == {k: {sum(range(k, 300, 2))} for k in (0, 1)}
    assert peak < 120 * array(0).nbytes


@pytest.mark.parametrize("last", [np.array([1, 2**60 + 1]), np.array([0.5, 1])])
def test_small_arrays_keep_their_own_type_in_each_group(last):
    records = [(i % 3, np.array([i, 2**60 + 1])) for i in range(6)] + [(3, last)]
    groups = dryas.from_iterable(records, partitions=1).group_by(lambda r: r[0])
    sums = dict(groups.map(lambda g: (g.key, g.sum(lambda r: r[1]))))
    expected = [[3, 2**61 + 2], [5, 2**61 + 2], [7, 2**61 + 2], last.tolist()]
    assert repr([sums[key].tolist() for key in range(4)]) == repr(expected)
