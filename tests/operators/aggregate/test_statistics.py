"""Medians, quantiles, variances, distinct counts and tops equal NumPy's and Python's own."""

import datetime as dt
import heapq
import math
import random
import statistics
from collections import Counter, defaultdict
from decimal import Decimal
from fractions import Fraction
from operator import itemgetter
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest

import dryas
from dryas.operators.aggregate import selection
from dryas.sessions.choice import current_session

key, value = itemgetter(0), itemgetter(1)
LEVELS = [0.0, 0.001, 0.1, 0.25, 1 / 3, 0.5, 0.77, 0.999, 1.0]
NUMBERS = {
    "normal": lambda rng: rng.gauss(0, 1),
    "far from zero": lambda rng: 1e9 + rng.random(),
    "single": lambda rng: float(np.float32(rng.random())),
    "wide": lambda rng: rng.uniform(-1, 1) * 10.0 ** rng.randint(-320, 150),
    "tiny": lambda rng: rng.randint(-9999, 9999) * 5e-324,
    "squares underflow": lambda rng: rng.random() * 1e-160,
    "ties": lambda rng: rng.choice([-0.0, 0.0, 0.1, 2.5]),
    "small ints": lambda rng: rng.randint(-5, 5),
    "large ints": lambda rng: rng.randint(-(2**62), 2**62),
    "ints and floats": lambda rng: rng.choice([rng.randint(0, 9), rng.random(), 1.0, True]),
}


@pytest.fixture(autouse=True)
def _serial():
    with dryas.engine("serial"):
        yield


def pairs_of(make, seed, rows=1500, keys=60):
    """Groups are of every size from one record to hundreds."""
    rng = random.Random(seed)
    return [(int(keys * rng.random() ** 4) + (i < 3) * (keys + i), make(rng)) for i in range(rows)]


def grouped(pairs):
    groups = defaultdict(list)
    for own_key, own_value in pairs:
        groups[own_key].append(own_value)
    return groups


def query_of(pairs, partitions):
    """In columns, if a table can hold them."""
    if len(set(map(type, map(value, pairs))) - {type(None)}) > 1:
        return dryas.from_iterable(pairs, partitions=partitions)
    try:
        table = pa.table({"k": list(map(key, pairs)), "v": list(map(value, pairs))})
    except (pa.ArrowException, OverflowError):
        return dryas.from_iterable(pairs, partitions=partitions)
    return dryas.from_arrow(table, partitions=partitions).map(lambda r: (r.k, r.v))


def by_key(pairs, selector):
    """The same, to the type and the bit, by each way that a group can take."""

    def answers(partitions, strategy="auto", memory=None, compiles="1"):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("DRYAS_COMPILE", compiles)
            if memory:
                patch.setattr(current_session(), "task_memory", memory)
            groups = query_of(pairs, partitions).group_by(key, strategy=strategy)
            query = groups.map(lambda g: (g.key, selector(g)))
            assert ("merge partial results" in query.explain()) == (compiles == "1")
            return query.collect()

    first = answers(1)
    ways = [(9, "hierarchical"), (4, "tree", 20_000), (2, "hash", 40_000)]
    for way in [*ways, (2, "auto", 40_000, "0")]:
        assert list(map(repr, answers(*way))) == list(map(repr, first)), way
    return dict(first)


def of_all(values, ask):
    """The same from a query, however it is split, and from one group."""
    pairs = [(0, each) for each in values]
    answers = [ask(query_of(pairs, n).map(value)) for n in (1, 5)]
    assert {repr(each) for each in answers} == {repr(ask(dryas.Group(0, values)))}
    return answers[0]


def spreads(values):
    if len(values) < 2:
        return [math.nan, math.nan, 0.0, 0.0]
    exact = list(map(Fraction, values))
    peers = statistics.variance, statistics.stdev, statistics.pvariance, statistics.pstdev
    return [float(peer(exact)) for peer in peers]


def spreads_of(g, f=None):
    return [g.var(f), g.std(f), g.var(f, ddof=0), g.std(f, ddof=0)]


@pytest.mark.parametrize("kind", NUMBERS)
@pytest.mark.usefixtures("either_loops")
def test_statistics_by_key_are_those_of_numpy_and_python(kind):
    def selector(g):
        order = g.median(value), g.quantile(0.3, value), g.quantile(LEVELS, value)
        return g.count(), order, spreads_of(g, value), g.count_distinct(value), g.max(value)

    pairs = pairs_of(NUMBERS[kind], kind)
    found = by_key(pairs, selector)
    for own_key, values in grouped(pairs).items():
        quantiles = (np.quantile(np.array(values) + 0, [0.3, *LEVELS]) + 0.0).tolist()
        order = statistics.median(values) + 0.0, quantiles[0], quantiles[1:]
        expected = len(values), order, spreads(values), len(set(values)), max(values)
        assert repr(found.pop(own_key)) == repr(expected)
    assert not found


@pytest.mark.parametrize("kind", NUMBERS)
@pytest.mark.usefixtures("either_loops")
def test_statistics_of_a_query_are_those_of_numpy_and_python(kind, monkeypatch):
    monkeypatch.setattr(selection, "_PIVOTS", 4)  # so that it takes several rounds
    monkeypatch.setattr(selection, "_FEWEST_PIVOTS", 4)
    values = list(map(value, pairs_of(NUMBERS[kind], kind, rows=2000)))
    assert of_all(values, lambda q: q.median()) == statistics.median(values)
    assert of_all(values, lambda q: q.quantile(LEVELS)) == np.quantile(values, LEVELS).tolist()
    assert of_all(values, spreads_of) == spreads(values)
    assert of_all(values, lambda q: q.count_distinct()) == len(set(values))


@pytest.mark.usefixtures("either_loops")
def test_many_small_groups_are_each_rounded_once():
    rng = np.random.default_rng(1)
    keys = rng.integers(12_000, size=30_000)
    floats = rng.normal(size=len(keys)).astype(np.float32).astype(float)  # with which ties are met
    groups = dryas.from_arrow(pa.table({"k": keys, "v": floats}), partitions=2).group_by(key)
    found = dict(groups.map(lambda g: (g.key, (g.median(value), g.var(value), g.std(value)))))
    for own_key, values in grouped(zip(keys.tolist(), floats.tolist(), strict=True)).items():
        if len(values) > 1:
            peers = statistics.median, statistics.variance, statistics.stdev
            assert found[own_key] == tuple(peer(values) for peer in peers)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: Decimal(rng.randint(-(10**6), 10**6)).scaleb(-2),
        lambda rng: rng.choice([Decimal("1.0"), Decimal("1.00"), 1, Decimal(rng.randrange(99))]),
        lambda rng: Fraction(rng.randint(-99, 99), rng.randint(1, 12)),
    ],
)
@pytest.mark.usefixtures("either_loops")
def test_decimals_and_fractions_stay_so(make):
    pairs = pairs_of(make, 0, keys=5)[3:]
    found = by_key(pairs, lambda g: (g.median(value), g.quantile(0.1, value), spreads_of(g, value)))
    peers = statistics.variance, statistics.stdev, statistics.pvariance, statistics.pstdev
    for own_key, values in grouped(pairs).items():
        tenth = statistics.quantiles(map(Fraction, values), n=10, method="inclusive")[0]
        assert found[own_key] == (statistics.median(values), tenth, [f(values) for f in peers])
        assert {type(found[own_key][0])} == set(map(type, values)) - {int}
        assert (
            of_all(values, lambda q: (q.median(), q.quantile(0.1), spreads_of(q))) == found[own_key]
        )


@pytest.mark.parametrize(
    "origin",
    [
        dt.date(2020, 1, 1),
        dt.datetime(2020, 1, 1),
        dt.datetime(2020, 1, 1, tzinfo=dt.UTC),
        dt.timedelta(),
    ],
)
def test_times_have_quantiles(origin):
    days = pairs_of(lambda rng: 4 * rng.randrange(999), 0, keys=9)
    pairs = [(own_key, origin + dt.timedelta(n)) for own_key, n in days]
    found = by_key(pairs, lambda g: [g.median(value), *g.quantile((0.25, 1), value)])
    for own_key, values in grouped(days).items():
        expected = [origin + dt.timedelta(n) for n in np.quantile(values, [0.5, 0.25, 1])]
        assert found[own_key] == expected
    middle = origin + dt.timedelta(statistics.median(map(value, days)))
    assert of_all(list(map(value, pairs)), lambda q: q.median()) == middle


def test_times_with_a_zone_go_by_their_instants():
    paris = ZoneInfo("Europe/Paris")  # whose clocks went back at three that night
    clocks = [(2, 50, 0), (2, 10, 1), (2, 20, 1)]
    times = [dt.datetime(2024, 10, 27, h, m, fold=fold, tzinfo=paris) for h, m, fold in clocks]
    assert dryas.from_iterable(times).median() == dt.datetime(2024, 10, 27, 1, 10, tzinfo=dt.UTC)


def test_durations_have_a_standard_deviation():
    durations = [dt.timedelta(seconds=n) for n in range(400)]
    expected = dt.timedelta(seconds=statistics.stdev(range(400)))
    assert of_all(durations, lambda q: q.std()) == expected


@pytest.mark.parametrize(
    ("values", "median", "tenth", "variance", "deviation"),
    [
        ([1.0, math.nan, 2.0], math.nan, math.nan, math.nan, math.nan),
        ([1.0, 1.0, math.inf], 1.0, 1.0, math.nan, math.nan),
        ([-math.inf, 1.0, math.inf, math.inf], math.inf, -math.inf, math.nan, math.nan),
        ([-0.0], 0.0, 0.0, 0.0, 0.0),
        ([1.5e308], 1.5e308, 1.5e308, 0.0, 0.0),
        ([-1e308, 1e308], 0.0, -1e308, math.inf, 1e308),
        ([-1e-200, 1e-200], 0.0, -1e-200, 0.0, 1e-200),
        ([2**60 - 1, 2**60 + 1], 2.0**60, 2.0**60, 1.0, 1.0),
        ([2**60 + 2, 2.0**60], 2.0**60, 2.0**60, 1.0, 1.0),
        ([10**30, 10**30 + 2], 1e30, 1e30, 1.0, 1.0),
        ([-(2**63), 2**63 - 1], -0.5, -(2.0**63), 2.0**126, 2.0**63),
        ([True, False], 0.5, 0.0, 0.25, 0.5),
        ([np.float32(1), np.float32(2)], 1.5, 1.0, 0.25, 0.5),
        ([Decimal("NaN"), Decimal(1)], *[Decimal("NaN")] * 4),
    ],
)
@pytest.mark.usefixtures("either_loops")
def test_the_edges_of_arithmetic(values, median, tenth, variance, deviation):
    def ask(g, f=None):
        return g.median(f), g.quantile(0.1, f), g.var(f, ddof=0), g.std(f, ddof=0)

    values, expected = values * 400, repr((median, tenth, variance, deviation))
    assert repr(by_key([(0, each) for each in values], lambda g: ask(g, value))[0]) == expected
    assert repr(of_all(values, ask)) == expected


def test_rows_of_an_array_give_python_numbers():
    array = np.random.default_rng(0).integers(255, size=1000).astype(np.uint8)
    query = dryas.from_numpy(array, partitions=3)
    expected = float(np.median(array)), statistics.stdev(array.tolist()), len(np.unique(array))
    assert repr((query.median(), query.std(), query.count_distinct())) == repr(expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: "é" * rng.randrange(12) + str(rng.randrange(40)),
        lambda rng: rng.choice([None, *range(50)]),
        lambda rng: rng.choice([1, 1.0, True, "1", None, -0.0, 0, Decimal(1), rng.random()]),
        lambda rng: rng.choice([1.5, 0.0, -0.0, rng.random()]),
        lambda rng: dt.date(2020, 1, rng.randint(1, 31)),
        lambda rng: rng.choice([(rng.randrange(9), "a"), frozenset([rng.randrange(3)])]),
    ],
)
@pytest.mark.usefixtures("either_loops")
def test_distinct_values_are_those_of_a_set(make):
    pairs = pairs_of(make, 0, rows=3000)
    found = by_key(pairs, lambda g: (g.count_distinct(value), g.count_distinct()))
    assert found == {k: (len(set(values)),) * 2 for k, values in grouped(pairs).items()}
    values = list(map(value, pairs))
    assert of_all(values, lambda q: q.count_distinct()) == len(set(values))
    assert dict(query_of(pairs, 3).count_by(value)) == Counter(values)
    assert dict(dryas.from_iterable(values).count_by()) == Counter(values)


def test_all_nans_are_one_value():
    pairs = [(0, float(text)) for text in ["nan", "-nan", "1"] * 400]
    assert by_key(pairs, lambda g: (g.count_distinct(value), g.count_distinct())) == {0: (2, 2)}


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.randrange(8),
        lambda rng: rng.random(),
        lambda rng: rng.choice([1, 1.0, 0.5, 2]),
        lambda rng: str(rng.randrange(50)),
    ],
)
@pytest.mark.usefixtures("either_loops")
def test_top_is_nlargest_with_its_ties(make):
    def rank(pair):
        return pair[1]

    def selector(g):
        return g.top(3, rank), g.top(0, rank), g.top(10**30, rank), g.top(1, key=lambda p: p[::-1])

    pairs = pairs_of(make, 0, rows=3000, keys=3)
    found = by_key(pairs, selector)
    for own_key, values in grouped(pairs).items():
        own = [(own_key, each) for each in values]
        expected = [heapq.nlargest(n, own, rank) for n in (3, 0, len(own), 1)]
        assert repr(list(found[own_key])) == repr(expected)


def test_top_keeps_the_earlier_of_equals_and_ranks_nan_first():
    ranks = [1.0, 5.0, 2.0] * 1000 + [math.nan]
    query = dryas.from_arrow(pa.table({"at": range(len(ranks)), "x": ranks}), partitions=2)
    best = query.group_by(lambda r: 0).map(lambda g: [r.at for r in g.top(3, lambda r: r.x)])
    assert best.collect() == [[3000, 1, 4]]


def all_skipping(g, f=None):
    return [
        *(g.sum(f, skip_none=True), g.count_distinct(f, skip_none=True)),
        *(g.mean(f, skip_none=True), g.min(f, skip_none=True), g.max(f, skip_none=True)),
        *(g.median(f, skip_none=True), g.quantile([0.25, 1], f, skip_none=True)),
        *(g.var(f, ddof=0, skip_none=True), g.std(f, ddof=0, skip_none=True)),
    ]


def as_if_absent(values):
    if not (own := [each for each in values if each is not None]):
        return [0, 0, *[None] * 7]
    return [
        *(sum(own), len(set(own)), sum(own) / len(own), min(own), max(own)),
        *(statistics.median(own), np.quantile(own, [0.25, 1]).tolist(), *spreads(own)[2:]),
    ]


@pytest.mark.parametrize(
    ("some", "nones"), [(range(9), 0), (range(9), 40), ([0.5, 1.5, 4.0], 1), ([1, 2.5], 3)]
)
def test_skipping_none_is_leaving_it_out(some, nones):
    pairs = pairs_of(lambda rng: rng.choice([*some, *[None] * nones]), 0)
    pairs += [(-1, None)] * 1000 * bool(nones)
    found = by_key(pairs, lambda g: [g.count(), *all_skipping(g, value)])
    assert found == {k: [len(own), *as_if_absent(own)] for k, own in grouped(pairs).items()}
    values = list(map(value, pairs))
    assert of_all(values, all_skipping) == as_if_absent(values)


def test_a_query_with_nothing_left_answers_as_a_group_does():
    assert of_all([None] * 500, all_skipping) == as_if_absent([])


def test_a_key_of_none_is_skipped_too():
    pairs = [(i % 2, None if i % 2 or i % 3 else i) for i in range(1000)]
    found = by_key(
        pairs, lambda g: (g.max(key=value, skip_none=True), g.top(2, value, skip_none=True))
    )
    assert found == {0: ((0, 996), [(0, 996), (0, 990)]), 1: (None, [])}
    assert query_of(pairs, 3).min(key=value, skip_none=True) == (0, 0)


ASKS = {
    "sum": lambda g: g.sum(value),
    "mean": lambda g: g.mean(value),
    "min": lambda g: g.min(value),
    "max": lambda g: g.max(key=value),
    "median": lambda g: g.median(value),
    "quantile": lambda g: g.quantile(0.1, value),
    "var": lambda g: g.var(value),
    "std": lambda g: g.std(value),
    "top": lambda g: g.top(2, value),
}


@pytest.mark.parametrize("name", ASKS)
def test_none_is_refused_with_the_remedy_and_only_where_it_is_asked(name):
    ask, pairs = ASKS[name], [(i % 2, None if i == 501 else i) for i in range(1000)]
    even = ask(dryas.Group(0, pairs[::2]))
    assert by_key(pairs, lambda g: None if g.key else ask(g)) == {0: even, 1: None}
    runs = [lambda: query_of(pairs, 2).group_by(key).map(ask).collect()]
    runs += [lambda: ask(dryas.Group(0, pairs)), lambda: ask(query_of(pairs, 2))]
    for run in runs[: 2 if name == "top" else 3]:
        with pytest.raises(TypeError, match="skip_none=True"):
            run()


@pytest.mark.parametrize("name", ["median", "std", "count_distinct"])
@pytest.mark.parametrize(("wrong", "error"), [(300, TypeError), (900, ZeroDivisionError)])
@pytest.mark.parametrize("memory", [5_000, 10**8])
@pytest.mark.parametrize("compiles", ["0", "1"])
def test_the_first_fault_is_raised(name, wrong, error, memory, compiles, monkeypatch):
    def f(x):
        return [] if x == wrong else 1 / (x - 600)

    monkeypatch.setenv("DRYAS_COMPILE", compiles)
    monkeypatch.setattr(current_session(), "task_memory", memory)
    asks = {"median": lambda g: g.median(f), "std": lambda g: g.std(f)}
    ask, query = asks.get(name, lambda g: g.count_distinct(f)), dryas.range(1000, partitions=2)
    for run in (lambda: ask(query), query.group_by(lambda x: 0).map(ask).collect):
        with pytest.raises(error):
            run()


@pytest.mark.parametrize(
    ("ask", "error", "message"),
    [
        (lambda q: q.quantile(50), dryas.InputError, "q from 0 to 1, not 50"),
        (lambda q: q.quantile([0.5, math.nan]), dryas.InputError, "q from 0 to 1"),
        (lambda q: q.quantile(abs, 0.5), TypeError, "takes q first"),
        (lambda q: q.var(ddof=-1), dryas.InputError, "ddof must be 0 or more"),
        (lambda q: q.median(str), TypeError, "median takes numbers or times, not str"),
        (lambda q: q.var(dt.timedelta), TypeError, "var takes numbers, not timedelta"),
        (lambda q: q.std(lambda x: Decimal(x) if x > 5 else 0.5), TypeError, "Decimal, float"),
        (lambda q: q.median(lambda x: dt.date.min if x else 0), TypeError, "date, int"),
        (lambda q: q.count_distinct(lambda x: object()), TypeError, "equals only itself"),
    ],
)
def test_what_has_no_answer_is_refused(ask, error, message):
    query = dryas.range(600, partitions=3)
    for run in (lambda: ask(query), query.group_by(lambda x: 0).map(ask).collect):
        with pytest.raises(error, match=message):
            run()


def test_too_few_values():
    nothing = dryas.range(9).filter(lambda x: x > 9)
    for ask in (nothing.median, nothing.var, nothing.std, lambda: nothing.quantile([0.5])):
        with pytest.raises(ValueError, match="of no records"):
            ask()
    assert (nothing.count_distinct(), nothing.count_by().collect()) == (0, [])
    assert math.isnan(dryas.range(3).std(ddof=3))
    assert dryas.range(3).quantile([]) == []


class Unspread:
    """Keys of a class like this all have one hash."""

    def __init__(self, number):
        self.number = number

    def __eq__(self, other):
        return self.number == other.number

    def __hash__(self):
        return self.number


def test_keys_of_one_hash_keep_their_order_when_they_spill(monkeypatch):
    groups = dryas.range(6000, partitions=3).group_by(lambda x: Unspread(min(x % 9, 4)))
    query = groups.map(
        lambda g: (g.key.number, g.median(), g.count_distinct(), g.reduce(lambda a, b: b))
    )
    own = grouped((min(x % 9, 4), x) for x in range(6000))
    monkeypatch.setattr(current_session(), "task_memory", 200_000)
    assert query.collect() == [(k, statistics.median(v), len(v), v[-1]) for k, v in own.items()]


def test_only_the_columns_in_use_are_read():
    table = pa.table({name: range(500) for name in "kwxyz"})
    groups = dryas.from_arrow(table).group_by(lambda r: r.k % 2)
    query = groups.map(
        lambda g: (g.quantile([0.0, 0.5, 1.0], lambda r: r.x), g.top(2, lambda r: r.y)[1].z)
    )
    assert "columns ['k', 'x', 'y', 'z']" in query.explain()
    assert ": python" not in query.explain()
    assert sorted(query) == [([0, 249, 498], 496), ([1, 250, 499], 497)]


def test_a_selector_may_change_its_lists():
    def selector(g):
        levels = [0.0]
        levels[0] = 1.0
        return g.quantile(levels)

    def other(g):
        g.top(2, abs).pop()
        return g.top(2, abs)

    groups = dryas.range(500).group_by(lambda x: 0)
    assert (groups.map(selector).collect(), groups.map(other).collect()) == ([[499]], [[499, 498]])


@pytest.mark.parametrize("texts", [7, 500, 10**6])
@pytest.mark.parametrize("keys", [3, 40_000])
@pytest.mark.usefixtures("either_loops")
def test_long_batches_of_text_and_floats(texts, keys):
    rng = np.random.default_rng(0)
    own, floats = rng.integers(keys, size=80_000), rng.normal(size=80_000)
    words = ["w" * (n % 23) + str(n) for n in rng.integers(texts, size=len(own)).tolist()]
    rows = dryas.from_arrow(pa.table({"k": own, "v": floats, "w": words}), partitions=2)
    found = rows.group_by(key).map(
        lambda g: (g.key, g.count_distinct(lambda r: r.w), g.median(value), g.top(1, value)[0].v)
    )
    groups = grouped(zip(own.tolist(), zip(words, floats.tolist(), strict=True), strict=True))
    assert sorted(found) == [
        (k, len(set(map(key, pairs))), statistics.median(map(value, pairs)), max(map(value, pairs)))
        for k, pairs in sorted(groups.items())
    ]


def test_a_count_by_key_is_found_again_in_its_checkpoint(tmp_path):
    for _ in range(2):
        counts = dryas.from_iterable("abca").count_by().cache(checkpoint=tmp_path)
        assert sorted(counts) == [("a", 2), ("b", 1), ("c", 1)]


@pytest.mark.usefixtures("compiling_at_once")
def test_a_compiled_selector_that_reads_its_records_has_the_statistics_too():
    groups = dryas.range(3000).group_by(lambda x: x % 300)
    above = groups.map(lambda g: sum(x > g.median() for x in g) + g.sum(skip_none=True) % 10)
    assert above.collect() == [5] * 300
