"""`Decimal` in machine code."""

import decimal
import operator
from decimal import Decimal
from itertools import product

import pyarrow as pa
import pytest

from dryas.columns.arrow import opened
from dryas.compiler.ir import NotCompiledError
from tests.compiler.comparing import Fell, check, compiled_results, shown

TEXTS = ["0", "-0", "0.00", "-0.0", "1", "-1.50", "0.05", "0.07", "12.345", "4E+2", "-250", "0.8"]
NUMBERS = list(map(Decimal, TEXTS))
ORDERS = [operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt]


def test_arithmetic_keeps_the_exponent_and_the_sign_of_zero():
    pairs = [*product(NUMBERS, [*NUMBERS, 0, 3, -2]), *product([0, 3, -2], NUMBERS)]
    check(lambda p: (p[0] + p[1], p[0] - p[1], p[0] * p[1]), pairs)
    assert len(check(lambda p: p[0] / p[1], pairs, may_fall=True)) < len(pairs) / 3
    check(lambda x: (-x, abs(x), bool(x), float(x), int(x), sum([x, x])), NUMBERS)


def test_comparisons_are_exact_even_with_floats():
    others = [*NUMBERS, 0, 400, 0.05, 0.07, -1.5, 0.8, 12.345, -0.0, float("inf")]
    pairs = list(product(NUMBERS[:-3] + NUMBERS[-2:], others))
    check(lambda p: [order(*p) for order in ORDERS], pairs)
    check(lambda x: ({1: "a", -1.5: "b", 400: "c"}.get(x), x == "1"), NUMBERS)


def test_text_becomes_a_decimal():
    check(lambda text: Decimal(text) + Decimal("0.5"), ["1", "-0.50", "+.5", "5.", "-0", "", "."])
    check(Decimal, [" 1", "1e3", "nan", "1_0", "\u0661", "1.2.3", "--1", "9" * 19], may_fall=True)


def test_what_would_be_rounded_is_left_to_python():
    large = [Decimal("9" * 18), Decimal("1E-30"), Decimal("9" * 30), Decimal("NaN")]
    assert len(check(lambda x: x * x + 1, large, may_fall=True)) == 4
    with decimal.localcontext(prec=5), pytest.raises(NotCompiledError, match="context"):
        check(lambda x: x * x, NUMBERS)


@pytest.mark.parametrize("kind", [pa.decimal64(9, 2), pa.decimal128(15, 2), pa.decimal256(50, 2)])
def test_arrows_decimals(kind):
    values = [Decimal("7.00"), Decimal("-1.25"), None, Decimal("0.00")]
    results = compiled_results(lambda x: x and x * (1 - x), opened(pa.array(values, kind)[1:]))
    assert shown(results) == shown([x and x * (1 - x) for x in values[1:]])


def test_an_arrow_decimal_beyond_64_bits_falls_alone():
    column = opened(pa.array([Decimal(2**64), Decimal(2)], pa.decimal128(30, 0)))
    first, second = compiled_results(lambda x: x + 1, column)
    assert (type(first), second) == (Fell, 3)
