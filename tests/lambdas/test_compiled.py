import datetime as dt
import math
import operator
import pickle
import sys
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import dryas
from tests.lambdas.comparing import calls_during, check_map, many

NAN = math.nan


@dataclass(frozen=True)
class Point:
    x: float
    y: float = 1.0


class Span(NamedTuple):
    low: int
    high: int = 9


@dataclass
class Checked:
    x: int

    def __post_init__(self):
        if self.x < 0:
            raise ValueError("negative")


@dataclass
class Bag:
    x: int
    items: list = field(default_factory=list)


def grade(score, top=90):
    margin = top - score
    if margin <= 0:
        label = "top"
    elif margin < 20:
        label = "near"
    else:
        return None
    low, high = divmod(margin, 7)
    return label, low + high


def checked_root(x):
    if x < 0:
        raise ValueError(f"{x} has no root")
    return math.sqrt(x)


def unused_division(x):
    y = 1 / x
    return y if x else 0


def aliased(x):
    a = b = [x]
    a += [1]
    return b


def accumulated(x):
    x += 1
    x *= 0.5
    return x


def verdict(query):
    return query.explain().splitlines()[-1].partition(": ")[2]


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (lambda x: x // 2, [-7]),
        (lambda x: x % 3, [-7]),
        (lambda x: 1 // x, [0.1]),
        (lambda x: x**-1, [2]),
        (lambda x: x and 1 / x, [0, 4]),
        (lambda x: x or "x", [0, 1]),
        (lambda x: x + x, [True]),
        (lambda x: round(x), [2.5, 3.5, -0.5]),
        (lambda x: round(x, 2), [2.675, 0.125, -0.001, 1e300, NAN]),
        (lambda x: (max(x, 1), max(1, x), min(x, 1.0, 0)), [NAN, 1.0]),
        (lambda s: s.upper(), ["ß", "a"]),
        (lambda s: s.split(), ["a\x1cb", "a\xa0b", "  ", " a b "]),
        (lambda x: x == None, [None, 1]),  # noqa: E711
        (lambda x: 0 < x <= 5 != x, [0, 3, 5]),
        (lambda x: math.exp(x), [math.inf, -math.inf, NAN, 1.0]),
        (lambda x: {"a": (x, [x, 1.0]), "b": None}, [1]),
        (lambda x: Point(x, y=x / 2), [1]),
        (lambda x: Point(x).y + Span(x).high + Span(high=x, low=0)[1], [1]),
        (lambda x: dict(a=x), [1]),  # noqa: C408
        (lambda p: p.x * p.y, [Point(2.0, 3.0)]),
        (lambda r: r["a"] + r["b"][0], [{"a": 1, "b": (2.0,)}]),
        (lambda x: grade(x), [95, 80, 10]),
        (lambda x: grade(top=x, score=3), [0, 10, 50]),
        (checked_root, [0, 4]),
        (accumulated, [1]),
        (lambda x: (x in range(5), hex(x)), [1, 7]),
        (lambda d: (d.year, d.weekday(), d < dt.date(2020, 1, 1)), [dt.date(2019, 5, 4)]),
        (lambda x: (lambda y, z=2: y * z)(x), [3]),
        (lambda x: tuple([x or 0, x or 1, x or 2, x or 3, x or 4, x or 5, x or 6]), [0, 9]),  # noqa: C409
    ],
)
@pytest.mark.usefixtures("compiling_at_once")
def test_compiles_to_cpythons_answer(function, values):
    assert check_map(function, many(*values))


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (lambda x: x * 4, [2**62]),
        (lambda x: x + 1 != float(x), [2**53]),
        (lambda x: -x, [-(2**63)]),
        (lambda x: 1.0 / x, [1, 0]),
        (lambda x: math.sqrt(x), [1, -1]),
        (lambda x: math.exp(x), [1, 1000]),
        (lambda x: int(x), [1.0, NAN]),
        (lambda x: x + 1, [1, None]),
        (lambda x: x in (NAN,), [NAN, float("nan")]),
        (lambda x: x + 1, [Decimal(1)]),
        (lambda x: Checked(x), [1, -1]),
        (lambda s: s + "\ud800", ["a"]),
        (lambda s: str.count(s, 1), [[1]]),
        (lambda p: p.z, [Point(1.0)]),
        (unused_division, [1, 0]),
        (aliased, [1]),
        (checked_root, [1, -1]),
        (lambda x: (x * 2.0,) == (x * 2.0,) or (y := x + 0.0, 1) == (y, 1), [NAN]),
    ],
)
@pytest.mark.parametrize("setting", ["1", "always"])
def test_where_arrays_would_differ_python_answers(function, values, setting, monkeypatch):
    monkeypatch.setenv("DRYAS_COMPILE", setting)
    check_map(function, many(*values))


@pytest.mark.parametrize(
    "function",
    [
        operator.itemgetter("x", 1),
        operator.attrgetter("s"),
        partial(lambda a, r, *, b: a * r.x + b, 2, b=0.5),
        len,
    ],
)
def test_callables_without_bytecode_compile(function):
    query = dryas.from_arrow(pa.table({"x": range(300), "s": ["a"] * 300}))
    assert verdict(query.map(function)) == "compiled"
    check_map(function, query)


@pytest.mark.usefixtures("either_loops")
def test_every_character_splits_and_strips_as_in_python():
    characters = [chr(c) for c in range(sys.maxunicode + 1) if not 0xD800 <= c < 0xE000]
    text = dryas.from_partitions([[f"{c}a{c}b{c}" for c in characters[: 1 << 16]]])
    assert not any(map(str.isspace, characters[1 << 16 :]))
    assert check_map(lambda s: (s.split(), s.strip()), text)


def test_libm_gives_pythons_bits():
    values = np.random.default_rng(0).uniform(0.001, 1, 20_000).tolist()
    query = dryas.from_partitions([values])
    names = "sin cos tan asin acos atan sinh cosh tanh asinh atanh exp expm1 log log2 log10 log1p"
    for function in map(partial(getattr, math), names.split()):
        assert check_map(lambda x, f=function: f(x), query, values), function
    assert check_map(lambda x: (x**2, 7**x, math.atan2(x, 0.3), round(x * 100, 3)), query, values)


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64", "uint8", "bool"])
def test_numpy_scalars_keep_their_types(dtype):
    array = np.arange(1, 601).reshape(300, 2).astype(dtype) % 7 if dtype != "bool" else None
    array = np.ones((300, 2), bool) if array is None else array
    scale = np.float64(0.5)
    rows, cells = dryas.from_numpy(array), dryas.from_numpy(array[:, 0])
    assert check_map(lambda x: (x * 2 + 1, x / 3, x > 2, x * scale, float(x)), cells)
    assert check_map(lambda p: p[0] * p[-1] if p[0] else 0, rows)


def test_numpys_warnings_are_not_hidden():
    with dryas.engine("serial"), pytest.warns(RuntimeWarning, match="overflow"):
        dryas.from_numpy(np.full(300, 200, np.uint8)).map(lambda x: x + x).collect()


def test_one_code_object_follows_its_captured_values():
    numbers = dryas.range(300)
    queries = [numbers.map(lambda x: x * a) for a in (2, 0.5, "s")]  # noqa: B023
    assert [query.collect()[2] for query in queries] == [4, 1.0, "ss"]
    double, halve = (lambda x: x * 2), (lambda x: x / 2)
    assert [numbers.map(f).collect()[3] for f in (double, halve)] == [6, 1.5]


def test_a_captured_objects_attribute_is_read_when_the_query_runs():
    settings = SimpleNamespace(scale=2)
    query = dryas.range(300).map(lambda x: x * settings.scale)
    settings.scale = 3
    assert (verdict(query), query.collect()[1]) == ("compiled", 3)


def test_a_property_is_read_for_each_record():
    class Clock:
        ticks = 0

        @property
        def now(self):
            self.ticks += 1
            return self.ticks

    clock = Clock()
    with dryas.engine("serial"):
        assert dryas.range(300).map(lambda x: clock.now).collect() == list(range(1, 301))


def test_each_record_gets_its_own_list():
    for function in (lambda x: [], lambda x: "a b".split(), lambda x: Bag(x).items):
        results = dryas.range(300).map(function).collect()
        assert len(set(map(id, results))) == 300


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda r: id(r.x) > 0, "it calls id()"),
        (lambda r: r.price.sqrt(), "it uses .sqrt of Decimal"),
        (lambda r: eval("r.x"), "it calls eval()"),
        (lambda r: pickle.dumps(r.x), "it calls pickle.dumps()"),
    ],
)
@pytest.mark.usefixtures("compiling_at_once")
def test_explain_says_why_a_function_stays_python(function, reason):
    query = dryas.from_arrow(pa.table({"x": range(300), "price": [Decimal(1)] * 300}))
    line = function.__code__.co_firstlineno
    assert verdict(query.map(function)) == f"python (line {line}: {reason})"
    assert not check_map(function, query)


def test_the_compiler_can_be_turned_off(monkeypatch):
    def function(x):
        return x + 1

    monkeypatch.setenv("DRYAS_COMPILE", "0")
    query = dryas.range(300).map(function)
    assert verdict(query) == "python (DRYAS_COMPILE=0)"
    assert calls_during(query.sum, function)[1] == 300


def test_only_the_batch_that_trips_runs_as_python():
    def function(x):
        return x * 4

    query = dryas.from_partitions([[1] * 300, [2**62] * 200, [2] * 300]).map(function)
    outcome, calls = calls_during(query.sum, function)
    assert (outcome.text, calls) == (str(3600 + 200 * 2**64), 200)


def test_a_function_after_a_python_one_is_compiled():
    def function(x):
        return x + 1

    query = dryas.range(10_000, partitions=1).map(Decimal).map(int).map(function)
    outcome, calls = calls_during(query.sum, function)
    assert outcome.text == str(sum(range(10_001)))
    assert calls < 1000


def test_the_first_error_in_input_order_wins_across_operators():
    query = dryas.range(1000).map(lambda x: x + 0 // (x - 700)).map(lambda x: math.sqrt(500 - x))
    with pytest.raises(ValueError, match=r"math domain error|nonnegative input") as caught:
        query.collect()
    assert "on record 501" in caught.value.__notes__[0]


def test_run_end_encoded_columns_are_ordinary_ones():
    table = pa.table({"x": pc.run_end_encode(pa.array([1, None] * 200))})
    assert check_map(lambda r: r.x is None or r.x + 1, dryas.from_arrow(table, partitions=1))


def test_planning_does_no_long_work_for_a_branch_that_no_record_takes():
    assert dryas.range(300).map(lambda x: x if x >= 0 else sum(range(10**15))).max() == 299
