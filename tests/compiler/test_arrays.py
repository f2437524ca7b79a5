"""NumPy in compiled functions. Every expected value is NumPy's own."""

from fractions import Fraction

import numpy as np
import pytest

import dryas
from dryas.compiler.ir import NotCompiledError
from dryas.compiler.library.arrays import IS_KNOWN
from tests.compiler.arrays import agree, numbers, odd_record, outcomes, plain_record, topics
from tests.compiler.comparing import compiled_results, shown
from tests.lambdas.comparing import calls_during, check_map
from tests.programs import python

pytestmark = pytest.mark.skipif(not IS_KNOWN, reason="this NumPy is left to Python")

RANDOM = np.random.default_rng(0)
CENTERS, POINTS = RANDOM.normal(size=(8, 3)), RANDOM.normal(size=(50, 3))
DTYPES = [("f4", "i8"), ("i8", "f4"), ("u1", "i1"), ("?", "f8"), ("i4", "u8"), ("c16", "c16")]


def nearest(point):
    return np.argmin(((CENTERS - point) ** 2).sum(axis=1))


def wrong_answers(found):
    return {expression: wrong[0] for expression, (wrong, _) in found.items() if wrong}


@pytest.mark.parametrize("topic", topics())
def test_ordinary_doubles_compile(topic):
    random = np.random.default_rng(1)
    found = outcomes(topics()[topic], [plain_record(random) for _ in range(8)])
    assert wrong_answers(found) == {}
    assert {each: why[0] for each, (_, why) in found.items() if why and each[0] != "?"} == {}


@pytest.mark.parametrize(("seed", "topic"), list(enumerate(topics())))
def test_awkward_values_dtypes_and_layouts_agree(seed, topic):
    random = np.random.default_rng(seed)
    for dtypes in [("f8", "f8"), DTYPES[seed % len(DTYPES)]]:
        records = [odd_record(random, *dtypes) for _ in range(20)]
        assert wrong_answers(outcomes(topics()[topic], records)) == {}


@pytest.mark.parametrize("shape", [(1, 1), (3, 5)])
def test_reversed_and_overlapping_arrays_round_as_in_numpy(shape):
    """Only with AVX-512 has NumPy two ways to round, so what falls is checked on any CPU."""
    odd = [
        "np.cbrt(a.copy()[:1][::-1])",
        "np.arctan2(x, a.copy()[:1][::-1])",
        "np.exp(a, out=np.zeros(len(a))[::-1])",
        "np.exp(m, out=np.zeros(m.shape)[::-1, ::-1])",
        "np.exp(np.repeat(a, 2)[::-1], out=np.zeros((3, 2 * len(a))))",
        "np.exp(a, out=np.zeros(len(a))[::-1], where=b > 0)",
        "np.exp((c := np.repeat(a, 2))[::2], out=c[1::2])",
        "np.exp((c := np.repeat(a, 2))[1:], out=c[:-1])",
        "(c := abs(np.repeat(a, 2)))[::2].__ipow__(c[1::2])",
        "np.matmul(np.vstack((m, n)), b, out=np.zeros(2 * len(m))[::-1])",
    ]
    plain = ["np.exp(c := a.copy(), out=c)", "np.exp(a.copy(), out=np.zeros(2 * len(a))[::2])"]
    random = np.random.default_rng(4)
    shapes = [(), (), shape[1], shape[1], shape, shape]
    records = [(*(random.normal(size=each)[()] for each in shapes), 1, 1.0) for _ in range(60)]
    found = outcomes(odd + plain, records)
    assert wrong_answers(found) == {}
    assert [len(why) for _, why in found.values()] == [60] * len(odd) + [0] * len(plain)


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (3, 17)])
def test_the_greatest_of_zeros_has_numpys_sign(shape):
    random = np.random.default_rng(5)
    wide = [random.choice([0.0, -0.0], (2 * shape[0], 2 * shape[1])) for _ in range(40)]
    views = [each[::step, ::step] for each in wide for step in (1, 2, -1, -2)]
    for name in "max", "min":
        for axis in None, 0, 1:
            agree(eval(f"lambda m: m.{name}({axis})"), views, may_fall=True)
    agree(lambda m: (m[0].max(), m[:, 0].min()), views)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_sums_are_in_pairs_at_any_length(dtype):
    random = np.random.default_rng(2)
    arrays = [numbers(random, dtype, each) for each in [*range(1, 20), 127, 129, 8193, 70_001]]
    agree(lambda a: (a.sum(), a.mean(), a.std(), a[::-2].sum(), a @ a), arrays)


@pytest.mark.parametrize("shape", [(3, 9001), (9001, 5), (200, 200)])
def test_matrices_larger_than_numpys_buffers_agree(shape):
    expressions = ["m.sum()", "m.sum(0)[:9]", "m.sum(1)[:9]", "m.std()", "(m @ b)[:9]"]
    expressions += ["(m * 2 + n).sum(1)[:9]", "(n + m * 2).sum(0)[:9]", "np.exp(m / 99).sum()"]
    random = np.random.default_rng(3)
    records = [odd_record(random, "f8", "i8", shape) for _ in range(8)]
    found = outcomes([*expressions, "n.mean(1)[:9]"], records)
    assert wrong_answers(found) == {}
    assert [each for each in expressions if len(found[each][1]) == len(records)] == []


def test_an_unknown_numpy_is_left_to_python():
    source = """
import numpy as np
np.__version__ = "2.99.0"
from tests.compiler.comparing import compiled_results
print(compiled_results(lambda x: x * 2 if x else np.sqrt(x), [0.0, 1.0]))
"""
    assert python(source) == "[Fell(reason='line 5: it calls np.sqrt()'), 2.0]\n"


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.interp(x, [0.1, 3.0], [0.7, 1.9]),
        lambda x: np.convolve([0.1, x, 0.7], [x, 0.3]),
        lambda x: np.arange(0.1, 9.0, x),
        lambda x: np.complex128(complex(x, 0.3)) * (0.7 + 0.1j),
    ],
)
def test_a_numpy_that_fuses_does_its_own_multiplying_and_adding(function, monkeypatch):
    """Even if this Python does not fuse."""

    def rounded_once(a, v):
        return [float(sum(Fraction(x) * Fraction(y) for x, y in zip(a, v, strict=True)))]

    monkeypatch.setattr(np, "correlate", rounded_once)
    (reason,) = agree(lambda x: function(x) if x else x, [0.0, 0.3], may_fall=True)
    assert "this build of NumPy" in reason


def test_a_record_on_which_numpy_warns_is_left_to_it():
    records = [np.array(each) for each in ([1.0, 2.0], [0.0, 1.0], [-1.0], [1e308], [np.nan])]
    results = compiled_results(lambda a: np.log(a * 10).sum(), records)
    assert [type(each).__name__ for each in results] == "float64 Fell Fell Fell float64".split()


def test_integers_wrap_in_arrays_and_warn_as_scalars():
    records = [np.array([2**62, 1]), np.array([1, 2**62])]
    agree(lambda a: a * 4, records)
    agree(lambda a: a[0] * 4, records)


def test_underflow_is_left_to_numpy_if_it_is_asked_to_report_that(compiling_at_once):
    def tiny(x):
        return np.exp(-1000.0 * x)

    with dryas.engine("serial"):
        assert dryas.range(1, 3).map(tiny).collect() == [0.0, 0.0]
        with np.errstate(under="raise"), pytest.raises(FloatingPointError):
            dryas.range(1, 3).map(tiny).collect()


def test_arrays_outlive_the_turn_of_the_loop_that_made_them():
    def orbit(position):
        velocity, path, random = np.zeros(3), [], None
        for step in range(20):
            random = np.random.default_rng(step) if step % 5 == 0 else random
            velocity = velocity - 0.1 * position / np.linalg.norm(position) ** 3
            position = position + 0.1 * velocity + random.normal(size=3)
            path.append(position[:2] * 2)
        return np.array(path), position

    agree(orbit, list(POINTS[:5]))


def test_a_loop_takes_back_the_arrays_that_it_drops():
    def total(point):
        result = 0.0
        for step in range(40_000):
            result += np.full(1000, point[0] + step)[-1]
        return result

    agree(total, list(POINTS[:1]))


def test_a_change_shows_through_every_view():
    def changed(point):
        grid = np.zeros((3, 3))
        row, column = grid[1], grid[:, 2]
        row += point
        column *= 2
        grid[grid < 0] = 7
        grid[0, 0], grid[2] = row[2], grid[1]
        return grid, row.sum(), column.tolist()

    agree(changed, list(POINTS))


@pytest.mark.parametrize(
    ("function", "what"),
    [(lambda p: p.fill(0), "the record"), (lambda p: CENTERS[0].sort(), "a captured value")],
)
def test_a_function_that_changes_an_input_is_not_compiled(function, what):
    with pytest.raises(NotCompiledError, match=f"changes {what}"):
        compiled_results(function, [np.ones(3)])


def test_a_list_finds_an_array_by_its_identity():
    def is_listed(point):
        try:
            return point in [point]
        except ValueError:
            return None

    agree(is_listed, list(POINTS[:2]), may_fall=True)


def test_a_column_may_mix_dtypes_and_axes():
    records = [np.ones(2), np.arange(3), np.ones((2, 2), "f4"), np.float64(3), [1.5]]
    agree(lambda a: np.sum(a) * 2, records)
    agree(lambda a: (list(a), a.tolist(), np.concatenate((a, a))), records[:3])


@pytest.mark.parametrize(
    "odd",
    [
        np.ma.array([1.0, 2.0], mask=[True, False]),
        np.array([1.0, 2.0], ">f8"),
        np.array([1j, 2], "c8"),
        np.array([1, 2], object),
        np.array([1, 2], "f2"),
        np.array([2**63, 1], "u8"),
    ],
    ids=repr,
)
def test_other_arrays_are_left_to_python(odd):
    assert len(agree(lambda a: a.sum(), [np.ones(2), odd], may_fall=True)) == 1


@pytest.mark.parametrize(
    "source",
    [
        lambda: dryas.from_numpy(POINTS),
        lambda: dryas.from_numpy(np.asfortranarray(POINTS, "f4")),
        lambda: dryas.from_iterable(list(POINTS)),
        lambda: dryas.from_iterable(POINTS.tolist()),
    ],
)
def test_a_query_over_points_never_calls_python(source, compiling_at_once):
    assert check_map(nearest, source())


def test_arrays_pass_from_one_function_to_the_next(compiling_at_once):
    def scaled(point):
        return point / np.linalg.norm(point)

    def add(total, point):
        total += point
        return total

    expected = {}
    for point in map(scaled, POINTS):
        add(expected.setdefault(nearest(point), np.zeros(3)), point)
    points = dryas.from_numpy(POINTS, partitions=1).map(scaled)
    totals = points.aggregate_by(nearest, dryas.Aggregator(lambda: np.zeros(3), add, add))
    with dryas.engine("serial"):
        assert shown(sorted(totals.collect())) == shown(sorted(expected.items()))
    assert [calls_during(totals.collect, each)[1] for each in (scaled, nearest, add)] == [0, 0, 0]


def test_one_function_serves_for_other_captured_arrays(compiling_at_once):
    for weights in [np.ones(3), CENTERS[0], np.arange(3), CENTERS, CENTERS[:3].T]:
        assert check_map(lambda point, by=weights: by @ point, dryas.from_numpy(POINTS))
