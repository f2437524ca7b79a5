"""`str`, `repr`, `format`, f-strings and templates give CPython's text."""

import math
import random
import struct
from dataclasses import dataclass

import pytest

from dryas.compiler.ir import NotCompiledError
from tests.compiler.comparing import check, compiled_results

INTS = [0, 1, -1, 9, 10, -42, 99, 100, 999, 1000, -12345, 1234567, 2**63 - 1, -(2**63), 10**18]
SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan, -math.nan]
TIES = [0.5, 1.5, 2.5, 0.125, 0.375, 25.0, 35.0, 250.0, 1250.0, 9.5, 99.5, 0.15, 2.675, 5e-5]


def any_floats(count):
    rng = random.Random(1)
    return [struct.unpack("d", rng.randbytes(8))[0] for _ in range(count)]


def everyday_floats(count):
    rng = random.Random(2)
    sizes = [rng.uniform(-1, 1) * 10 ** rng.randint(-7, 12) for _ in range(count)]
    return [*SPECIAL, *TIES, 0.9999999, *sizes, *(round(x, rng.randint(0, 5)) for x in sizes)]


def test_scalars_become_text():
    values = [*INTS, True, False, None, "", "é", "plain", 1.5, -2.0]
    check(lambda x: (str(x), format(x), str()), values)  # noqa: UP018


def test_a_float_has_its_shortest_digits():
    edges = [2.0**n for n in range(-1074, 1024)] + [float(f"1e{n}") for n in range(-323, 309)]
    edges += [math.nextafter(x, towards) for x in edges for towards in (0, math.inf)]
    tiny = [n * 5e-324 for n in range(300)]
    check(lambda x: repr(x), [*edges, *tiny, *any_floats(5000), *everyday_floats(2000)])


def test_floats_are_rounded_correctly():
    def rounded(x):
        return f"{x:.0f}", f"{x:.2f}", f"{x:F}", f"{x:.17f}", f"{x:.1%}", f"{x:+012,.3f}"

    def significant(x):
        short = f"{x:.0e}", f"{x:.1e}", f"{x:E}", f"{x:.0g}", f"{x:g}", f"{x:.1}", f"{x:.3}"
        return short, f"{x:.17e}", f"{x:.18G}", f"{x:^ 14_}"

    check(rounded, everyday_floats(2000))
    check(significant, [*everyday_floats(2000), *any_floats(3000), 5e-324, 1.7976931348623157e308])
    assert check(rounded, [1e300], may_fall=True)


def test_ints_are_laid_out():
    def shown(n):
        decimal = f"{n:5}", f"{n:05d}", f"{n:,}", f"{n:+010,}", f"{n:*^9}", f"{n:é=+9}"
        return decimal, f"{n:#012_x}", f"{n:X}", f"{n:08b}", bin(n), oct(n), hex(n), f"{n:.2e}"

    check(shown, INTS)
    check(shown, [True, False])


def random_specs(count, kinds):
    rng = random.Random(3)
    parts = [
        ["", "", "", "<", ">", "^", "=", "*<", "0=", "0>", "<^", "x="],
        ["", "", "", "+", "-", " "],
        [""] * 9 + ["#", "z"],
        ["", "", "0"],
        ["", "1", "7", "8", "9", "12", "30"],
        ["", "", "", ",", "_"],
        ["", "", "", "", ".", ".0", ".1", ".4", ".12", ".25"],
        [*kinds, *kinds, "", "", "", "q", "dd", "\0", "\5"],
    ]
    return ["".join(map(rng.choice, parts)) for _ in range(count)]


@pytest.mark.parametrize(
    ("values", "kinds"),
    [(INTS, "dxXob"), (everyday_floats(20), "eEfFgG%"), (["", "a", "naïve", "many words"], "s")],
)
def test_a_specification_may_vary(values, kinds):
    rng = random.Random(4)
    pairs = [(rng.choice(values), spec) for spec in random_specs(6000, kinds)]
    assert len(check(lambda pair: format(*pair), pairs, may_fall=True)) < len(pairs) / 4


@dataclass
class Point:
    x: int

    def __str__(self):
        return "<" + str(self.x) + ">"


class Named:
    def __init__(self, name):
        self.name = name

    def __repr__(self):
        return self.name


def test_a_class_shows_itself():
    check(lambda n: (str(Point(n)), format(Point(n)), str(Named("x")), repr(Named("y"))), [1, 2])
    with pytest.raises(NotCompiledError):
        compiled_results(lambda n: str(Named(n)), [1])
