"""`statistics`, and the sums and lengths of `math` that are rounded only once."""

import math
import random
import statistics
import sys

import pytest

from tests.compiler.comparing import check
from tests.compiler.test_maths import SPECIAL, floats, outcomes, pairs


def samples(draw):
    """Short ones often have a result that lies halfway between two floats."""
    rng = random.Random(0)
    return [[draw(rng) for _ in range(rng.choice([0, 1, 2, 2, 3, 4, 30]))] for _ in range(250)]


REALS = samples(random.Random.random) + samples(lambda rng: rng.gauss(1e9, 1e-6))
REALS += samples(lambda rng: rng.choice([-1, 1, 3, 0]) * 2.0 ** rng.choice([0, -53, -54, -200, 90]))
WHOLES = samples(lambda rng: rng.randrange(-4, 9))
MIXED = samples(lambda rng: rng.choice([1, 5, True, 0.1]))
EXTREME = [list(pair) for pair in pairs(SPECIAL)]


@pytest.mark.parametrize("lists", [REALS, WHOLES + MIXED], ids=["floats", "mixed"])
def test_means_and_spreads(lists):
    names = "mean fmean variance pvariance stdev pstdev"
    function = outcomes(
        *(getattr(statistics, name) for name in names.split()),
        lambda xs: (statistics.variance(xs, 2), statistics.pstdev(iter(xs), mu=0.3)),
    )
    check(function, [(xs,) for xs in lists])


def test_extreme_numbers_are_left_to_python():
    check(statistics.mean, [*EXTREME, [2**53 + 1, 1], [2**53, 2**53]], may_fall=True)
    check(statistics.pvariance, [*EXTREME, [2**40, 0], [2**27 + 1, 0, 0]], may_fall=True)


def test_other_averages():
    function = outcomes(
        lambda xs: statistics.geometric_mean(abs(x) + 1 for x in xs),
        lambda xs: statistics.fmean(xs, [x * x for x in xs]),
    )
    check(function, [(xs,) for xs in REALS])


def test_medians():
    function = outcomes(statistics.median, statistics.median_low, statistics.median_high)
    check(function, [(xs,) for xs in REALS])
    check(lambda xs: (statistics.median(xs), statistics.quantiles(xs)), WHOLES)


def test_fsum():
    wide = [[(-1.7) ** n for n in range(start, 300, 7)] for start in range(-300, -280)]
    crowded = [1.7**n for n in range(-900, 900)]
    check(lambda xs: (math.fsum(xs), math.fsum((1, 0.1, len(xs)))), [*REALS, *wide, [-0.0]])
    check(math.fsum, [*EXTREME, [1e308, 1e308, -1e308], crowded], may_fall=True)


def test_lengths():
    def lengths(xs):
        a, b, c = xs[0], xs[1], xs[2]
        between = math.dist((a, b), (c, 1)), math.dist(xs, xs[::-1]), math.dist(xs, xs)
        return math.hypot(a, b), math.hypot(a), math.hypot(), math.hypot(*xs), between

    check(lengths, [floats(3 + seed % 9, seed) for seed in range(2000)])
    check(lambda p: math.hypot(*p), pairs(SPECIAL), may_fall=True)
    check(lambda p: math.dist(*p), [([1, 2], [4, 6]), ([1], [1, 2])])


@pytest.mark.skipif(sys.version_info < (3, 12), reason="it is new in 3.12")
def test_sumprod():
    check(lambda xs: math.sumprod(xs, xs[::-1]), REALS + WHOLES)
    check(lambda xs: math.sumprod(xs, xs[::-1]), MIXED + EXTREME, may_fall=True)


def test_gamma():
    function = outcomes(math.gamma, math.lgamma)
    check(function, [(x,) for x in [*range(1, 171), *(abs(x) % 171 for x in floats(2000))]])
    check(function, [(x,) for x in SPECIAL], may_fall=True)
