"""`str`, `repr`, `format`, f-strings and templates give CPython's text."""

import math
import random
import struct
from collections import namedtuple
from dataclasses import dataclass, field
from enum import Enum, IntEnum

import pytest

from dryas.columns.row import row_type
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


def test_complex_numbers_become_text():
    parts = [*SPECIAL, 1.0, -2.5, 1e16]
    check(lambda z: f"{z}", [complex(real, imag) for real in parts for imag in parts])


def test_a_float_has_its_shortest_digits():
    edges = [2.0**n for n in range(-1074, 1024)] + [float(f"1e{n}") for n in range(-323, 309)]
    edges += [math.nextafter(x, towards) for x in edges for towards in (0, math.inf)]
    tiny = [n * 5e-324 for n in range(300)]
    check(lambda x: repr(x), [*edges, *tiny, *any_floats(5000), *everyday_floats(700)])


def test_floats_are_rounded_correctly():
    def rounded(x):
        return f"{x:.0f}", f"{x:.2f}", f"{x:F}", f"{x:.17f}", f"{x:.1%}", f"{x:+012,.3f}"

    def significant(x):
        short = f"{x:.0e}", f"{x:.1e}", f"{x:E}", f"{x:.0g}", f"{x:g}", f"{x:.1}", f"{x:.3}"
        return short, f"{x:.17e}", f"{x:.18G}", f"{x:^ 14_}"

    check(rounded, everyday_floats(700))
    check(significant, [*everyday_floats(700), *any_floats(3000), 5e-324, 1.7976931348623157e308])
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
    pairs = [(rng.choice(values), spec) for spec in random_specs(3000, kinds)]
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


def test_text_is_quoted():
    rng = random.Random(5)
    alphabet = "ab '\"\\\n\r\t\0\x7f\x80\xa0\xadé€\u200b😀\U000e0001"
    texts = ["".join(rng.choices(alphabet, k=rng.randint(0, 5))) for _ in range(2000)]
    check(lambda text: (f"{text!r:>8}", ascii(text)), texts)
    check(lambda data: (repr(data), str(data)), [text.encode() for text in texts])


@dataclass
class Sample:
    name: str
    sizes: list
    hidden: int = field(default=0, repr=False)


Pair = namedtuple("Pair", "left right")
Colour = Enum("Colour", {"RED": "r", "BLUE": "b"}, type=str)
Level = IntEnum("Level", "LOW HIGH")


def test_containers_show_their_items():
    def shown(numbers):
        displays = (), (1,), (len(numbers), "a", None, True), {"{k}": 1.5, "n": numbers}
        nested = [[n, n] for n in numbers], tuple(numbers), {n: [(n,)] for n in numbers}
        return str(displays), f"{nested}", repr(Sample("s", numbers)), str(Pair(numbers, None))

    check(shown, [[], [1], [3, -2, 3]])
    check(lambda row: str(row), [row_type(("a", "b"))((1, "x"))])
    with pytest.raises(NotCompiledError):
        compiled_results(lambda n: str({n, 1}), [2])


def test_a_member_of_an_enum_shows_as_its_class_says():
    check(lambda m: (str(m), repr(m), f"{m}|{m:>12}", "%s" % (m,)), [*Colour, *Level])  # noqa: UP031


def test_f_strings_convert_and_nest():
    def shown(record):
        name, x, width = record
        return f"{name!s:<{width}}|{name!r}|{x:{width}.{width // 3}f}|{x=}|{{{width:0{width}d}}}"

    check(shown, [("é", 1.25, 7), ("long name", -1e9, 3), ("", math.inf, 0)])


def test_str_format():
    template = "{0[0]:>5} {0[1]:.{places}f} {pair.left!r} {{}} {1}"

    def shown(record):
        named = template.format(record, None, places=2, pair=Pair(*record))
        return named, "{}\t{:e}".format(*record), "{a}{b}".format_map({"a": record[0], "b": 1})

    check(shown, [("a", 1.005), ("naïve", -0.0)])
    check(lambda items: "{}:{}".format(*items), [[1, 2], [1], [1, 2, 3]])
    for broken in "{} {}", "{0} {}", "{", "{x}", "{!q}":
        with pytest.raises(NotCompiledError):
            compiled_results(lambda n: broken.format(n), [1])  # noqa: B023


def test_percent():
    numbers = "%d|%5i|%-5d|%05d|%+d|% d|%.2f|%-+9.1f|%09.3e|%g|%.f|%s|%-6r|%.2s|%%"
    bits, starred, named, single = "%x|%#06X|%o|%-#6x|%6.3d", "%*.*f|%-*s", "%(a)s %(a)5.1f", "%s%%"
    check(lambda x: numbers % (x, x, x, x, x, x, x, x, x, x, x, x, x, x), [0, -42, True, -2.5, 1e9])
    check(lambda n: (bits % (n, n, n, n, n), named % {"a": n}, single % n, single % [n]), INTS[:12])
    check(lambda r: starred % (r[0], r[1], 2.675, r[0], "é"), [(8, 2), (0, 0), (1, 5)])
    check(lambda r: single % r, [(1,), (1, 2), "a", None], may_fall=True)
