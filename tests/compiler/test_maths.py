"""Floats, ints and `math`, to the last bit."""

import math
import random
import sys

import pytest

from tests.compiler.comparing import check

SPECIAL = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 2.5, -3.0, 1e-310, 5e-324, 1e-160, 1e160]
SPECIAL += [710.0, -750.0, sys.float_info.max, math.inf, -math.inf, math.nan]


def floats(count, seed=0):
    rng = random.Random(seed)
    return [rng.uniform(-1, 1) * 10 ** rng.choice([0, 0, 1, 2, -3, 9]) for _ in range(count)]


def ints(count, seed=0):
    rng = random.Random(seed)
    return [rng.choice([1, 1, -1]) * rng.getrandbits(rng.randint(1, 63)) for _ in range(count)]


def pairs(values, others=None):
    return [(a, b) for a in values for b in others or values]


def outcome(function, arguments):
    try:
        return function(*arguments)
    except ValueError:
        return "value"
    except OverflowError:
        return "overflow"
    except ZeroDivisionError:
        return "zero"


def outcomes(*functions):
    """One function of a tuple of arguments, which gives what each of these gives or raises."""
    names = {f"f{at}": each for at, each in enumerate(functions)}
    calls = ", ".join(f"outcome({name}, record)" for name in names)
    return eval(f"lambda record: ({calls},)", {"outcome": outcome, **names})


@pytest.mark.parametrize(
    "names",
    [
        "sqrt cbrt exp exp2 expm1 log log2 log10 log1p erf erfc degrees radians fabs",
        "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh",
        "isnan isinf isfinite modf frexp ulp",
    ],
)
def test_functions_of_one_float(names):
    function = outcomes(*(getattr(math, name) for name in names.split()))
    check(function, [(x,) for x in SPECIAL + floats(1000)])


def test_functions_of_two_floats():
    function = outcomes(
        *(math.atan2, math.pow, math.log, math.fmod, math.remainder, math.nextafter, math.isclose),
        *(divmod, lambda a, b: a % b, lambda a, b: math.isclose(a, b, rel_tol=0.5, abs_tol=1)),
    )
    tenths = [n / 10 for n in range(-30, 30)]
    check(function, pairs(SPECIAL + floats(40)) + pairs(tenths))


def test_ints_and_bools_are_taken_as_floats():
    function = outcomes(math.sqrt, math.log, lambda n: math.log(n, 2), lambda n: math.ldexp(3, n))
    check(function, [(n,) for n in [True, False, 8, 1022, 1023, -1075, *ints(100)]])


def test_the_sign_of_a_nan_is_left_to_python():
    reasons = check(lambda p: math.copysign(*p), pairs([2.0], SPECIAL), may_fall=True)
    assert len(reasons) == 1


def test_constant_powers_are_those_of_pow():
    def powers(x):
        return x**2, x**3, x**4, x**12, x**-1, x**-6, abs(x) ** 0.5, abs(x) ** -1.5, abs(x) ** 2.5

    values = floats(20_000)
    check(powers, values)
    edges = outcomes(lambda x: x**2, lambda x: x**-3, lambda x: math.pow(x, 0.5), lambda x: x**1)
    check(edges, [(x,) for x in SPECIAL + [1.3 * 2.0**n for n in range(-1074, 1024, 7)]])


def test_rounding_to_ints():
    function = outcomes(round, math.floor, math.ceil, math.trunc, lambda x: round(x, None))
    values = [x for x in SPECIAL if not 1e100 < x < math.inf] + floats(100) + [1.5, 7, True]
    check(function, [(x,) for x in values])


def test_rounding_to_digits():
    values = [n / 1000 for n in range(-1005, 3000, 10)] + [n * 25.0 for n in range(-20, 20)]
    values += [*floats(100), 0.0, -0.0, 1e-310, math.inf, math.nan]
    check(lambda p: round(p[0], ndigits=p[1]), pairs(values, [-3, -2, -1, 0, 1, 2, 7, 15, 16, 22]))
    check(lambda p: round(*p), pairs([*range(-260, 260, 5), 2**62], [-18, -2, -1, 0, 3]))
    check(lambda p: round(*p), pairs(SPECIAL, [-400, -22, 2, 23, 400]), may_fall=True)


def test_methods_of_numbers():
    check(
        lambda n: (n.bit_length(), n.bit_count(), n.real, n.imag, n.denominator, n.conjugate()),
        [0, True, -(2**63), *ints(50)],
    )
    check(lambda x: (x.is_integer(), x.real, x.imag), SPECIAL)


def test_number_theory():
    function = outcomes(
        lambda a, b, m: pow(a, b, m),
        lambda a, b, m: (math.gcd(a, b), math.gcd(a, b, m), math.gcd(*[a, m]), math.gcd()),
        lambda a, b, m: (math.lcm(a % 1000, b % 999 - 500, 6), math.lcm(*[a % 99, 4])),
        lambda a, b, m: math.isqrt(a),
    )
    squares = [(n * n + d, 2, 7) for n in (2**26 + 1, 2**31 - 1, 3037000499) for d in (-1, 0, 1)]
    records = [*zip(ints(3000), ints(3000, 1), ints(3000, 2), strict=True), (2**63 - 1, 0, 1)]
    check(function, records + squares)


def test_only_the_result_of_a_reduction_need_fit_in_64_bits():
    def steps(record):
        a, b, c = record
        m, count = abs(c) + 1, b % 64
        remainders = a * b % m, (a * b + c) % (2**61 - 1), (c - a * b + b * c) % m, (a**2 + 1) % 8
        return remainders, (a * b + c) & m, (a << count ^ b | 1) & 2**63 - 1, (a << count) % m

    check(steps, [*zip(ints(3000), ints(3000, 1), ints(3000, 2), strict=True), (-(2**63), -1, 0)])

    def others(record):
        a, b, c = record
        return a * b % c, (a * b + c) % 7, (a * b) & -2 if type(a) is type(b) is int else 0

    values = [0, -3, 7, 2**62, 2.5, True]
    check(others, [(a, *rest) for a in values for rest in pairs(values)], may_fall=True)
    moduli = [1, 2, 3, 7, 10**9 + 7, *(abs(n) + 1 for n in ints(40))]
    multiples = [((2**63 - 1) // m * m - short, m) for m in moduli for short in (0, 1)]
    check(lambda p: p[0] * 1 % p[1], multiples + pairs(ints(99), moduli))
    check(lambda n: ((kept := n * n) % 5, kept, n * 3 % -4, (1 << n) & 255), [-1, 0, 9, 63])


def test_division_of_ints():
    near = [2**53 + step for step in (-2, -1, 0, 1, 3)]
    tops = [*ints(150), *near, *(3 * n for n in near), 0, -(2**63)]
    bottoms = [n >> 10 for n in ints(60, 1)] + [1, 2, 3, 6, 10**9, 2**53 - 1, 2**62, -(2**63)]
    check(lambda p: (p[0] / p[1], p[0] / 8, divmod(p[0] >> 1, p[1])), pairs(tops, bottoms))
    check(lambda p: p[0] / p[1], pairs(tops, [*near, -1, 3 * 2**60]), may_fall=True)


def test_constants_beyond_64_bits():
    check(lambda n: (n < 10**20, -(10**20) >= n, n == 2**63, n / 2**64), ints(50))  # noqa: SIM300
    check(lambda x: (x * 10**23, 10**30 / x, x < 2**64, x * sys.float_info.epsilon), floats(50))


def test_counting():
    function = outcomes(
        math.comb, lambda n, k: math.perm(n, k // 4), lambda n, k: math.perm(k // 2)
    )
    check(function, pairs(range(-1, 67), range(-1, 40)) + pairs([67, 70], [0, 1, 20]))
    check(lambda p: math.comb(*p), pairs([100, 10**6, 2**62], range(0, 101, 3)), may_fall=True)
    assert len(check(math.factorial, range(-1, 23), may_fall=True)) == 2


def test_sums_of_floats_and_ints():
    rng = random.Random(0)
    reals = [floats(rng.randrange(12), seed) for seed in range(200)]
    reals += [[-0.0], [1e100, 1.0, -1e100], [math.inf, 1.0], [1e308, 1e308, -1e308]]

    def sums(xs):
        return sum(xs), sum(xs, 7), sum((x * 3 for x in xs), 0.1), sum(xs, True), math.prod(xs[:3])

    check(sums, reals)
    check(sums, [[rng.choice([x, int(x), True]) for x in xs] for xs in reals[:200]])
    check(lambda p: (sum(p), sum(p[1:], -0.0), math.prod(p)), [(3, 1e100, 1, -1e100, 0.1)])


def test_sums_of_other_things():
    check(lambda xs: (sum(xs, []), sum(len(x) > 1 for x in xs)), [[[1], [2, 3]], [[4]]])  # noqa: RUF017
    check(lambda xs: sum(xs, "") if xs else 0, [["a", "b"], []])
