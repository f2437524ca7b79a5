"""Steps that run as one loop give what they give apart, and what plain Python gives."""

import json
import math
import operator
import random
from collections import Counter, defaultdict
from decimal import Decimal
from functools import reduce
from itertools import pairwise

import numpy as np
import pytest

import dryas
from dryas.operators.fusion import Fusion
from dryas.plan.physical import pipeline
from tests.compiler.comparing import shown
from tests.compiler.generating import PRELUDE, Writer
from tests.compiler.programs import _defined, _trial
from tests.lambdas.test_machine_code import lambdas_in

STEPS = """
def tried(r):
    try:
        return program(*r[:4])
    except (ArithmeticError, LookupError, ValueError, TypeError):
        return None

def mapped(r):
    return r[1], r[0], r[2], r[3], tried(r)

def raising(r):
    return (*r[:4], program(*r[:4]))

def kept(r):
    return not tried(r) or r[0] % 2

def spread(r):
    for copy in range(r[1] % 3):
        yield copy, *r[1:4], tried(r)
"""
OPERATORS = {"mapped": "map", "raising": "map", "kept": "filter", "spread": "flat_map"}
IN_PYTHON = {"map": map, "filter": filter, "flat_map": lambda f, xs: (y for x in xs for y in f(x))}


@pytest.fixture
def fused_records(monkeypatch, compiling_at_once):
    """How many records have gone through a fused loop."""
    counts, count = [], Fusion._count
    monkeypatch.setattr(Fusion, "_count", lambda *both: (counts.append(both[1]), count(*both)))
    with dryas.engine("serial"):
        yield lambda: sum(counts)


def outcome(compute):
    try:
        return shown(compute())
    except Exception as error:
        return type(error).__name__


def grouped(records, key):
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return groups


def random_chain(seed):
    chance, steps = random.Random(seed), []
    writer = Writer(chance, chance.sample(["variables", "integers", "floats"], 2), is_whole=False)
    records = [(*each, None) for _ in range(5) for each in _trial(writer, chance, 1).records]
    while len(steps) < 2 + seed % 2:
        exec(PRELUDE, names := {"__name__": "generated"})
        if program := _defined(writer.program("program", 2), names):
            exec(STEPS, names := names | {"program": program})
            (name,) = chance.choices(list(OPERATORS), [4, 1, 3, 3])
            steps.append((OPERATORS[name], names[name]))
    return records, steps


@pytest.mark.parametrize("seed", range(6))
def test_a_random_chain_of_generated_functions(seed, compiling_at_once, monkeypatch):
    records, steps = random_chain(seed)

    def key(r):
        return r[0] % 2, r[3][:1]

    def selector(g):
        return g.key, g.count(), g.sum(lambda r: r[1] % 7), g.max(key=lambda r: r[0]), g.first()

    def with_dryas(*, is_grouped):
        query = dryas.from_iterable(records, partitions=2)
        for name, function in steps:
            query = getattr(query, name)(function)
        return sorted(query.group_by(key).map(selector)) if is_grouped else query.collect()

    def in_python(*, is_grouped):
        values = list(reduce(lambda xs, step: IN_PYTHON[step[0]](step[1], xs), steps, records))
        groups = sorted(grouped(values, key).items(), key=operator.itemgetter(0))
        rows = [
            (k, len(g), sum(r[1] % 7 for r in g), max(g, key=lambda r: r[0]), g[0])
            for k, g in groups
        ]
        return rows if is_grouped else values

    with dryas.engine("serial"):
        for _ in ("fused", "apart"):
            for how in (False, True):
                expected = outcome(lambda: in_python(is_grouped=how))  # noqa: B023
                assert outcome(lambda: with_dryas(is_grouped=how)) == expected  # noqa: B023
            monkeypatch.setattr(pipeline, "fused", lambda steps, _: steps)


def test_records_that_fall_keep_their_places(fused_records):
    numbers = [2**62 if n % 700 == 5 else n for n in range(3000)]
    query = dryas.from_iterable(numbers, partitions=1).map(lambda n: 4 * n)
    query = query.filter(lambda n: n % 3)
    expected = [4 * n for n in numbers if 4 * n % 3]
    assert query.collect() == expected
    groups = query.group_by(lambda n: n % 5).map(lambda g: (g.key, (g.sum(), g.first())))
    wanted = {key: (sum(own), own[0]) for key, own in grouped(expected, lambda n: n % 5).items()}
    assert dict(groups.collect()) == wanted
    assert fused_records() > 4500


def test_an_error_names_its_own_step_and_record(fused_records):
    query = dryas.range(9, partitions=1).map(lambda n: n - 4).filter(lambda n: 1 / n)
    with pytest.raises(ZeroDivisionError) as failure:
        query.group_by(lambda n: n % 2).map(len).collect()
    assert "in filter(" in failure.value.__notes__[0]
    assert failure.value.__notes__[0].endswith("on record 0")
    assert (query.take(4), fused_records()) == ([-4, -3, -2, -1], 8)


@pytest.mark.parametrize(
    "values",
    [
        [1e16, 1.0, -1e16, 1.0, 0.1],
        [1, 0.1, True, 2**60, -3],
        [1e300, 1e-300, 1.0, -1e300, 1e-100],
        [math.inf, 1.0],
        [2**62, 2**62, 2**62],
        [Decimal("1.50"), Decimal("-0.25"), Decimal("3")],
        [Decimal("4E+2"), 0],
    ],
)
def test_sums_are_exact(values, fused_records, monkeypatch):
    def sums():
        groups = dryas.from_iterable(values * 3, partitions=1).group_by(lambda _: 0)
        return repr(groups.map(lambda g: (g.sum(), g.mean())).collect())

    fused = sums()
    monkeypatch.setenv("DRYAS_COMPILE", "0")
    assert fused == sums()


def test_keys_of_every_shape(fused_records):
    keys = [1, 1.0, True, None, "a", "é", (1, "a"), (1.0, "a"), (None, ("b", 2)), b"a", 2.5] * 3
    counts = dryas.range(len(keys), partitions=1).group_by(lambda at: keys[at])
    found = counts.map(lambda g: (g.key, g.count())).collect()
    assert sorted(map(repr, found)) == sorted(map(repr, Counter(keys).items()))
    assert fused_records() == len(keys)


def test_tuples_of_words_and_fields_of_json(fused_records, tmp_path):
    events = [{"user": {"land": "ab"[n % 2]}, "text": "x y z x y"[n % 4 :]} for n in range(50)]
    events = [each | {"sum": n / 10} if n % 3 else each for n, each in enumerate(events)]
    (path := tmp_path / "events.txt").write_text("\n".join(map(json.dumps, events)))
    loaded = dryas.read_text(path, partitions=1).map(json.loads)
    pairs = loaded.flat_map(lambda e: pairwise(e["text"].split())).group_by(lambda pair: pair)
    expected = Counter(pair for each in events for pair in pairwise(each["text"].split()))
    assert dict(pairs.map(lambda g: (g.key, len(g))).collect()) == expected
    lands = loaded.group_by(lambda e: e["user"]["land"])
    totals = dict(lands.map(lambda g: (g.key, g.sum(lambda e: e.get("sum", 0)))).collect())
    assert totals == {
        k: math.fsum(e.get("sum", 0) for e in events[n::2]) for n, k in enumerate("ab")
    }
    assert fused_records() == 100


def test_a_list_that_a_generator_goes_on_changing(fused_records):
    def growing(n):
        items = []
        for each in range(n):
            items.append(each)
            yield items

    query = (
        dryas.range(4, partitions=1)
        .flat_map(growing)
        .filter(bool)
        .map_partitions(lambda lists: map(len, lists))
    )
    assert query.collect() == [1, 1, 2, 1, 2, 3]


@pytest.mark.parametrize("mode", ["always", "0", ""])
@pytest.mark.parametrize("engine", ["serial", "local"])
def test_a_reduction_has_the_shape_of_the_partitions(mode, engine, monkeypatch):
    monkeypatch.setenv("DRYAS_COMPILE", mode)
    values = np.random.default_rng(0).normal(size=6000).tolist()
    parts = [values[at : at + 150] for at in range(0, len(values), 150)]
    parts[7][3] = 2**70  # so that one partition is left to Python

    def key(x):
        return int(x * 2) % 3

    expected = defaultdict(list)
    for part in parts:
        for own, members in grouped(part, key).items():
            expected[own].append(reduce(operator.add, members))
    query = dryas.from_partitions(parts)
    groups = query.group_by(key).map(lambda g: (g.key, g.reduce(lambda a, b: a + b)))
    total = dryas.Aggregator(float, lambda a, b: a + b, operator.add)
    with dryas.engine(engine):
        assert "partial reduce" in groups.explain()
        for results in (groups, query.aggregate_by(key, total)):
            assert dict(results.collect()) == {
                k: reduce(operator.add, v) for k, v in expected.items()
            }


def test_a_reduction_that_fails_is_raised_only_if_it_is_asked_for(fused_records):
    groups = dryas.from_iterable([3, 0, 6, 1, 4], partitions=2).group_by(lambda n: n % 3)
    assert sorted(groups.map(lambda g: g.key and g.reduce(lambda a, b: a / b))) == [0, 0.25]
    with pytest.raises(ZeroDivisionError):
        groups.map(lambda g: g.reduce(lambda a, b: a / b)).collect()


def test_a_selector_that_loops_over_its_group_compiles(compiling_at_once, tmp_path, monkeypatch):
    def selector(g):
        steps = [b[1] - a[1] for a, b in pairwise(g)]
        extremes = g.min(key=lambda r: r[1]), g.max(lambda r: r[1]), g.first()
        return g.key, len(g), max(steps), g.mean(lambda r: r[1]), extremes, g.reduce(max)

    query = dryas.range(900, partitions=3).map(lambda n: (n % 7, math.sin(n)))
    query = query.group_by(lambda r: r[0]).map(selector)
    with dryas.engine("serial", report=tmp_path / "run.html"):
        compiled = query.collect()
    assert (lambdas_in(tmp_path)[-1].compiled, len(compiled)) == (7, 7)
    monkeypatch.setenv("DRYAS_COMPILE", "0")
    assert repr(compiled) == repr(query.collect())


def test_a_tuple_that_is_unlike_the_others_is_still_read_rightly(fused_records):
    rows = [(n, n / 3, str(n)) for n in range(4000)]
    rows[1], rows[2], rows[3], rows[4] = (
        (2**70, 0.5, "a"),
        (1, 2, "b"),
        (1, 0.5, "é"),
        (1, 2.0, "c", 4),
    )
    query = dryas.from_iterable(rows, partitions=1).filter(lambda r: r[0] % 5)
    assert repr(query.map(lambda r: r[::-1]).collect()) == repr([r[::-1] for r in rows if r[0] % 5])
    assert fused_records() == 3996


@pytest.mark.parametrize("count", [1, 511, 512, 513, 3000])
def test_a_leading_filter_keeps_the_rows_that_pass_in_order(count, fused_records):
    kept = dryas.range(count, partitions=1).filter(lambda n: n % 7 != 3)
    groups = kept.group_by(lambda n: n % 2).map(lambda g: (g.key, (g.first(), g.sum(), len(g))))
    wanted = grouped((n for n in range(count) if n % 7 != 3), lambda n: n % 2)
    assert dict(groups.collect()) == {key: (g[0], sum(g), len(g)) for key, g in wanted.items()}
    assert fused_records() == count


def test_a_selector_with_a_comprehension_moves_partial_results():
    groups = dryas.from_iterable([(1.0, 2.0), (3.0, 6.0)]).group_by(len)
    means = groups.map(lambda g: tuple(x / g.count() for x in g.reduce(lambda p, q: q)))
    assert "partial reduce" in means.explain()
    assert "of None" not in means.explain()
    assert means.collect() == [(1.5, 3.0)]


def test_a_sum_of_decimals_and_floats_raises(fused_records):
    groups = dryas.from_iterable([(Decimal("1.25"), n % 5) for n in range(1000)], partitions=2)
    with pytest.raises(TypeError, match="Decimal"):
        groups.group_by(len).map(lambda g: g.sum(lambda r: r[0] if r[1] else 0.0)).collect()


def test_a_failure_is_not_lost_by_a_reduction_that_ignores_its_total(fused_records):
    def latest(_, reading):
        if reading < 0:
            raise ValueError(reading)
        return reading

    readings = dryas.from_iterable([-7 if n == 700 else n for n in range(3000)], partitions=4)
    with pytest.raises(ValueError, match="-7"):
        readings.group_by(lambda n: n % 7).map(lambda g: g.reduce(latest)).collect()


def test_a_key_is_taken_before_a_generator_changes_its_record():
    def rows(_):
        row = {}
        for row["key"] in range(3):
            yield row

    groups = dryas.range(3000, partitions=2).flat_map(rows).group_by(lambda row: row["key"])
    for selector in (lambda g: (g.key, g.count()), lambda g: (g.key, len(list(g)))):
        assert sorted(groups.map(selector)) == [(0, 3000), (1, 3000), (2, 3000)]
