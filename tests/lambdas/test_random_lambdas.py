"""Generated lambdas on awkward tables give the plain loop's values, types and exceptions."""

import datetime as dt
import math
import random
from itertools import chain

import pyarrow as pa
import pytest

import dryas
from tests.lambdas.comparing import calls_during, outcome_of

ROWS = 220
INF, NAN = math.inf, math.nan
WORDS = ["a", "Ab c", " x  y ", "12", "-3", "4.5e1", "a,b,,c", "it's", "THE END", "", "\t", "0x1"]
UNUSUAL = ["ß", "İx", "ǅ", "a\x1cb", "a\xa0b", "ΑΣ", "٣", "²", "😀 é", "\u2003", "1_0", "\x00"]
DAYS = [dt.date(1, 1, 1), dt.date(1969, 12, 31), dt.date(2024, 2, 29), dt.date(9999, 12, 31)]
TIMES = [dt.datetime(1969, 12, 31, 23, 59, 59, 999999), dt.datetime(2024, 2, 29, 13, 5, 7)]
POOLS = {
    "i": [*range(-9, 0), *range(1, 10)],
    "z": [0, 1, 2, -1, 7],
    "big": [2**62, -(2**63), 2**63 - 1, 2**53 + 1, -(2**53) - 1, 2**31, 3],
    "f": [0.1, 0.5, 1.5, 2.5, 2.675, 1e-7, 3.0, 123.456, 0.015],
    "g": [0.0, -0.0, -1.5, INF, -INF, NAN, 1e308, 5e-324, 2.0**53, 2.0**63, 0.25],
    "b": [True, False],
    "n": [None, 0, 3, -4],
    "m": [None, 0.0, 2.5],
    "s": WORDS,
    "u": WORDS + UNUSUAL,
    "o": [None, "", "a b"],
    "c": ["x", "y y", "7"],
    "d": DAYS,
    "t": TIMES,
    "l": [[], [1], [2, None, 3]],
}
GRAMMAR = {
    "N": """r.i; r.i; r.f; r.f; r["z"]; r.b; r.g; r.big; (r.n or 0); r.m; 2; -3; 0.5; 0; True; k
        (N + N); (N - N); (N * N); (N / r.i); (N / N); (N // r.i); (N // N); (N % 3); (N % N)
        (N % r.f); (-N); (+N); (N ** 2); (r.f ** N); (N ** r.z); (r.i ** -1); (N ** 0.5); abs(N)
        (r.i << r.z); (r.big >> 3); (r.i & r.z); (r.b | B); (r.b ^ r.i); (~r.i); int(N); float(N)
        round(N); round(N, 2); round(N, r.z); min(N, N); max(N, N, N); max((N, N)); pow(N, 3)
        divmod(N, r.i)[1]; math.sqrt(abs(N)); math.sqrt(N); math.exp(N); math.log(r.f); math.log(N)
        math.log(r.f, 3); math.log10(N); math.log1p(r.f); math.sin(N); math.cos(N); math.tanh(N)
        math.cosh(N); math.atan2(N, N); math.pow(N, N); math.floor(N); math.ceil(N); math.trunc(N)
        math.hypot(N, N); math.fabs(N); math.copysign(N, N); math.degrees(N); math.radians(N)
        (N if B else N); (N and N); (N or N); len(S); S.count("a"); S.find("b"); len(S.split())
        int(S); float(S); r.d.year; r.d.month; r.t.day; r.t.hour; r.t.second; r.d.weekday()
        r.t.isoweekday(); (0 if r.m is None else r.m); table.get(S, 0); steps[r.z]; len(r.l)
        clamp(N, N); clamp(N, low=1); (r.l[-1] if r.l else 0); sum((N, N)); (r.d - day).days""",
    "B": """r.b; (r.i > 0); (r.n is None); (r.o is not None); (r.b is True)
        (N < N); (N <= N); (N == N); (N != N); (N > N); (N < N <= N); (S == S); (S < S); (S >= "a")
        (B and B); (B or B); (not A); bool(A); (r.n == None); (A == A); (N in (1, 2.5, None))
        (r.i not in [1, 2, 3]); (S in table); ("a" in S); (S in S); ((r.i, r.c) in pairs)
        math.isnan(N); math.isinf(N); math.isfinite(N); S.startswith("a"); S.endswith(("c", "y"))
        S.isdigit(); S.isalpha(); S.isupper(); S.islower(); S.isalnum(); S.isspace(); S.istitle()
        (r.d < day); (r.t.date() == r.d); (r.t >= moment); isinstance(A, float); (1 in r.l)""",
    "S": """r.s; r.s; r.u; r.c; r.o; "a"; ""
        (S + S); S.lower(); S.upper(); S.title(); S.capitalize(); S.swapcase(); S.casefold()
        S.strip(); S.lstrip("a "); S.rstrip(); S.replace("a", "é"); S.replace("", "-"); S[1:]
        S[:2]; S[-2:]; S[1:-1]; S[-3:2]; S[::-1]; S[0]; r.c[-1]; str(N); (S * r.z); S.zfill(4)
        S.split(",")[0]; S.split(" ", 1)[-1]; (S if B else S); (S or S); f"{r.i}:{r.s}{r.f:.1f}"
        f"{r.o!r}"; "-".join((S, S)); "-".join(S.split()); r.d.isoformat(); ("%d" % r.i)""",
    "A": """N; S; B; r.n; r.d; None
        N; N; S; B; (A, A); [A, N]; {"x": A, "y": N}; (A if B else A); (A or A); S.split()
        S.split(","); (A, A)[1]; Pair(N, A); Pair(A, second=N).second; r[0]; r.l""",
}
RULES = {
    kind: [[rule.strip() for rule in line.split(";")] for line in text.splitlines()]
    for kind, text in GRAMMAR.items()
}
PRELUDE = """
from collections import namedtuple
Pair = namedtuple("Pair", "first second")
k, day, moment = 7, dt.date(2000, 1, 1), dt.datetime(2001, 1, 1)
table, steps, pairs = {"a": 1, "12": 2.5, None: -1}, [1, 2.0, 3, 4, 5, 6, 7, 8], {(1, "x")}

def clamp(x, low, high=5):
    y = x + 1
    assert y != 10, f"{x} is out"
    if y < low:
        return low
    if x > high:
        y, low = high, y
    return y - low
"""
NAMES = {"math": math, "dt": dt, "__name__": __name__}
exec(PRELUDE, NAMES)


def expression(rng, kind, depth):
    leaves, *others = RULES[kind]
    rule = rng.choice([*chain(*others)] if depth > 0 else leaves)
    pieces = []
    for before, letter, after in zip(f" {rule}", rule, f"{rule[1:]} ", strict=False):
        is_symbol = letter in RULES and not (before.isalnum() or after.isalnum())
        deeper = depth - rng.choice([1, 1, 2])
        pieces.append(f"({expression(rng, letter, deeper)})" if is_symbol else letter)
    return "".join(pieces)


def awkward_table(rng):
    """From a few of each pool's values, so that not every table has every trap."""
    columns = {}
    for name, pool in POOLS.items():
        values = rng.choices(rng.sample(pool, rng.randint(1, len(pool))), k=ROWS + 11)
        columns[name] = pa.array(values, pa.array(pool).type)
    columns["c"] = columns["c"].dictionary_encode()
    return pa.table(columns)[rng.choice([0, 11]) :]  # a slice has offsets to get wrong


def functions(seed, kind, count):
    rng = random.Random(seed)
    for _ in range(count):
        table = awkward_table(rng)
        source = f"lambda r: {expression(rng, kind, rng.randint(1, 3))}"
        query = dryas.from_arrow(table, partitions=1)
        yield source, eval(source, NAMES), query, query.collect()


def share_compiled(cases, through_query, in_python):
    """Of the functions that return, the share that the query never had to call."""
    compiled = []
    for source, function, query, rows in cases:
        expected = outcome_of(lambda: in_python(function, rows))  # noqa: B023
        actual, calls = calls_during(lambda: through_query(function, query), function)  # noqa: B023
        assert actual == expected, source
        if not expected.raised:
            compiled.append(not calls)
    return sum(compiled) / len(compiled)


pytestmark = [
    pytest.mark.filterwarnings("ignore::SyntaxWarning"),
    pytest.mark.usefixtures("compiling_at_once"),  # machine code takes what arrays leave
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", "NBSA")
def test_map_equals_the_plain_loop(kind, seed):
    share = share_compiled(
        functions(seed, kind, 150),
        lambda f, query: query.map(f).collect(),
        lambda f, rows: [f(row) for row in rows],
    )
    assert share > 0.8


@pytest.mark.parametrize("kind", "BA")
def test_filter_equals_the_plain_loop(kind):
    share = share_compiled(
        functions(10, kind, 100),
        lambda f, query: query.filter(f).collect(),
        lambda f, rows: [row for row in rows if f(row)],
    )
    assert share > 0.8


@pytest.mark.usefixtures("either_loops")
def test_flat_map_equals_the_plain_loop():
    share = share_compiled(
        functions(11, "A", 200),
        lambda f, query: query.flat_map(f).collect(),
        lambda f, rows: [item for row in rows for item in f(row)],
    )
    assert share > 0.8


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.usefixtures("either_loops")
def test_grouped_folds_equal_those_of_whole_groups(seed, monkeypatch):
    """Only an error's type is compared: which two values meet first depends on the split."""
    rng, decomposed = random.Random(seed), 0
    for _ in range(60):
        table = pa.concat_tables([awkward_table(rng) for _ in range(2)])
        key, value, rank = (f"lambda r: {expression(rng, kind, 1)}" for kind in "ANN")
        fold = rng.choice(
            [f"{name}({value})" for name in ("sum", "sum", "mean", "min", "max")]
            + [f"min(key={rank})", f"max({value}, key=abs)", "first().i", "max(lambda r: r.u)"]
        )
        source = f"lambda q: q.group_by({key}).map(lambda g: (g.key, len(g), g.{fold}))"
        outcomes = []
        for setting in "10":
            monkeypatch.setenv("DRYAS_COMPILE", setting)
            query = eval(source, NAMES)(dryas.from_arrow(table, partitions=2))
            decomposed += "merge partial results" in query.explain()
            with dryas.engine("serial"):
                text, raised = outcome_of(query.collect)
            outcomes.append(text.partition(":")[0] if raised else text)
        assert outcomes[0] == outcomes[1], source
    assert decomposed == 60
