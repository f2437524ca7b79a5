import math
import operator
import random
from fractions import Fraction

import pytest

from tests.compiler.comparing import check

chance = random.Random(0)
FRACTIONS = [Fraction(chance.randint(-12, 12), chance.randint(1, 8)) for _ in range(60)]
OTHERS = [*FRACTIONS[:20], 0, 1, -3, True, 0.5, -2.25, 0.0]


@pytest.mark.parametrize("name", "add sub mul truediv floordiv mod eq ne lt ge".split())
def test_operators(name):
    apply = getattr(operator, name)
    pairs = [(chance.choice(FRACTIONS), other) for other in OTHERS * 8]
    check(lambda pair: (apply(pair[0], pair[1]), apply(pair[1], pair[0])), pairs)


def test_conversions():
    check(lambda x: (int(x), float(x), round(x), math.ceil(x), abs(-x), f"{x}", not x), FRACTIONS)
    check(lambda x: (x**3, x**-2, Fraction(x, 4), Fraction(float(x) // 0.5 / 8)), FRACTIONS)
    check(lambda x: {1: "one", 0.5: "half", Fraction(-3, 2): "other"}.get(x), FRACTIONS)
    check(lambda x: (hash(x), list({x, x / 3, 2}), x < 0.1, x == math.nan), FRACTIONS)
    check(lambda n: sorted(Fraction(n, each) for each in (3, -2, 5)), range(-4, 5))


def test_a_sum_that_outgrows_64_bits_is_left_to_python():
    def harmonic(n):
        return sum(Fraction(1, each) for each in range(1, n))

    assert not check(harmonic, range(30))
    assert len(check(harmonic, [60, 90], may_fall=True)) == 2
