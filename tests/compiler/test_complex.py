"""complex and `cmath`, down to the signs of their zeros."""

import cmath
import math
import operator

from tests.compiler.comparing import check
from tests.compiler.test_maths import floats, outcomes, pairs

PARTS = [0.0, -0.0, 1.0, -1.0, 2.5]
PLAIN = [complex(*pair) for pair in pairs(PARTS)]
EXTREME = [complex(*pair) for pair in pairs([0.0, -2.0, 1e-320, 1e308, math.inf, math.nan])]
ARITHMETIC = outcomes(
    *(operator.add, operator.sub, operator.mul, operator.truediv, operator.eq, operator.ne)
)


def complexes(count):
    return [
        complex(x % 9 - 4, y % 7 - 3.5)
        for x, y in zip(floats(count), floats(count, 1), strict=True)
    ]


def test_arithmetic():
    values = PLAIN + complexes(20)
    check(ARITHMETIC, pairs(values) + pairs(values, [*PARTS, 0, 3]) + pairs([*PARTS, True], values))
    extremes = pairs(EXTREME) + pairs(EXTREME, PARTS) + pairs(PARTS, EXTREME)
    check(ARITHMETIC, extremes, may_fall=True)


def test_parts_constants_and_captures():
    captured, listed = 2 - 1j, [1j, 2 + 0j]

    def parts(z):
        made = complex(z.imag, 1), complex(z), complex(3), complex(imag=z.real)
        return made, abs(z), -z, z.conjugate(), bool(z), z * 1j + captured, sum(listed, z), z == "a"

    check(parts, PLAIN + complexes(200))
    check(lambda z: len({z: 0, 1: 0, 2.5: 0, 1j: 0}), PLAIN)


def test_a_radius_is_compared_exactly():
    def comparisons(record):
        z, limit = record
        return abs(z) < limit, abs(z) <= limit, abs(z) > limit, abs(z) >= limit, limit < abs(z)

    values = [*PLAIN, *complexes(99), 3 + 4j, 1e-170j, 1e170 + 1e170j, -2, 0.5]
    close = [(z, math.nextafter(abs(z), to)) for z in values for to in (0, abs(z), math.inf)]
    check(comparisons, close + pairs(values, [-1, 0, 2, 5, 1e-175, 1e175, math.inf, math.nan]))
    check(comparisons, pairs([*EXTREME, 1.7e308 + 1.7e308j], [2]), may_fall=True)


def test_powers():
    constant = outcomes(*(eval(f"lambda z: z ** {n}") for n in (0, 1, 2, 5, -1, -2, 0.5)))
    values = PLAIN + complexes(30)
    check(constant, [(z,) for z in values])
    varying = pairs(values) + pairs(values, [0, 3, -4, 100, 101, 1.5]) + pairs(PARTS, values)
    check(outcomes(operator.pow), varying)
    check(outcomes(operator.pow), pairs(EXTREME + PLAIN), may_fall=True)


def test_cmath():
    names = "sqrt exp log log10 sin cos tan sinh cosh tanh phase polar isnan isinf isfinite"
    function = outcomes(
        *(getattr(cmath, name) for name in names.split()),
        lambda z: (cmath.rect(z.real, z.imag), cmath.log(z, 2j), cmath.isclose(z, 1, rel_tol=0.5)),
    )
    check(function, [(z,) for z in [*filter(None, PLAIN), *complexes(4000), -4, 0.5]])
    check(function, [(z,) for z in EXTREME], may_fall=True)
    check(cmath.sqrt, PLAIN)
