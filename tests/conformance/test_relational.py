"""Each operator, on records of many kinds, equals plain Python; and `serial`'s order exactly."""

import itertools
import math
import random
from collections import Counter, defaultdict
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pytest

import dryas
from dryas.sessions.choice import current_session

KEYS = {
    "dense": lambda rng: rng.randrange(40),
    "sparse": lambda rng: rng.randrange(300) * 2**40 - 2**45,
    "hot": lambda rng: rng.choice([7, 7, 7, rng.randrange(500)]),
    "text": lambda rng: rng.choice(["é", "a", "ab", ""]) + str(rng.randrange(30)),
    "floats": lambda rng: rng.choice([-0.0, 0.0, 1.5, rng.random(), 1 + rng.random() * 1e-14]),
    "nullable": lambda rng: rng.choice([None, *range(20)]),
}
key, value = itemgetter(0), itemgetter(1)
SPELLED = dryas.Aggregator(list, lambda seen, pair: [*seen, pair[1]], lambda a, b: a + b, tuple)


class Case:
    """Two lists of (key, value), and the same as queries: of columns, or of Python's objects."""

    def __init__(self, seed, *, ordered=False):
        self.rng = rng = random.Random(seed)
        kinds = [name for name in KEYS if not (ordered and name == "nullable")]
        make = KEYS[kinds[seed % len(kinds)]]
        sizes = [rng.choice([0, 5, 700, 1500] if seed > 5 else [700, 1500]), rng.choice([3, 250])]
        rng.shuffle(sizes)
        self.left, self.right = ([(make(rng), i) for i in range(size)] for size in sizes)
        self._layouts = [(rng.random() < 0.6, rng.choice([1, 2, 3, 10])) for _ in sizes]

    def queries(self):
        for pairs, (columnar, count) in zip((self.left, self.right), self._layouts, strict=True):
            if columnar and pairs:
                table = pa.table({"k": list(map(key, pairs)), "v": list(map(value, pairs))})
                yield dryas.from_arrow(table, partitions=count).map(lambda r: (r.k, r.v))
            else:
                yield dryas.from_iterable(pairs, partitions=count)

    def run(self, build):
        """The result, which must be the same when every task spills, and on `serial`."""
        result, session = build(*self.queries()).collect(), current_session()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(session, "task_memory", 20_000)
            assert repr(build(*self.queries()).collect()) == repr(result)
        with dryas.engine("serial", memory=1), pytest.MonkeyPatch.context() as patch:
            patch.setenv("DRYAS_COMPILE", "0")
            assert repr(build(*self.queries()).collect()) == repr(result)
        return result


def grouped(pairs):
    groups = defaultdict(list)
    for pair in pairs:
        groups[pair[0]].append(pair)
    return groups


def same_ignoring_order(actual, expected):
    return Counter(map(repr, actual)) == Counter(map(repr, expected))


@pytest.fixture(params=["broadcast", "exchange"])
def join_plan(request, monkeypatch):
    if request.param == "exchange":  # which also indexes a frequent key in several blocks
        monkeypatch.setattr("dryas.plan.physical.join.SMALL_BYTES", 900)


@pytest.mark.usefixtures("join_plan")
@pytest.mark.parametrize("seed", range(12))
def test_joins(seed):
    case, how = Case(seed), ["inner", "left", "right", "outer"][seed // 3]
    lefts, rights = grouped(case.left), grouped(case.right)
    lefts[None] = rights[None] = []
    expected = [(a, b) for a in case.left for b in rights[a[0]]]
    if how in ("left", "outer"):
        expected += [(a, None) for a in case.left if not rights[a[0]]]
    if how in ("right", "outer"):
        expected += [(None, b) for b in case.right if not lefts[b[0]]]
    assert same_ignoring_order(case.run(lambda a, b: a.join(b, key, how=how)), expected)
    if seed % 2:
        listed = [(a, rights[a[0]]) for a in case.left]
        assert same_ignoring_order(case.run(lambda a, b: a.group_join(b, key)), listed)


@pytest.mark.usefixtures("join_plan")
@pytest.mark.parametrize("column", ["n", "text"])
def test_a_join_and_a_sort_of_some_columns_of_some_rows(column):
    texts = [f"{n:0>900}" for n in range(300)]
    table = pa.table({"k": np.arange(300) % 40, "n": range(300), "text": texts})
    rows, few = dryas.from_arrow(table, partitions=3), dryas.from_arrow(table[:30]).cache()
    pairs = rows.join(few, lambda r: r.k).filter(lambda p: p[0].n % 3 == 0)
    expected = [(n, table[column][n % 40].as_py()) for n in range(0, 300, 3) if n % 40 < 30]
    assert pairs.map(lambda p: (p[0].n, p[1][column])).collect() == expected
    assert pairs.sum(lambda p: p[0].n) == sum(map(key, expected))
    ordered = few.sort_by(lambda r: r.k, reverse=True).filter(lambda r: r.n < 3)
    assert ordered.map(itemgetter(column)).collect() == table[column][:3].to_pylist()[::-1]


@pytest.mark.parametrize("seed", range(10))
def test_sorts(seed):
    case, reverse = Case(seed, ordered=True), seed % 2 == 1
    by = [key, lambda pair: (pair[1] % 3, pair[0]), lambda pair: (hash(pair[1] % 2), pair[0])][
        seed % 3
    ]
    expected = sorted(case.left + case.right, key=by, reverse=reverse)
    assert repr(case.run(lambda a, b: a.concat(b).sort_by(by, reverse=reverse))) == repr(expected)
    a, b = case.queries()
    assert repr(a.concat(b).sort_by(by, reverse=reverse).take(7)) == repr(expected[:7])


@pytest.mark.parametrize("strategy", ["auto", "hash", "tree", "hierarchical"])
@pytest.mark.parametrize("seed", range(3))
def test_groupings(seed, strategy):
    case = Case(2 * seed + (strategy in ("hash", "tree")))
    groups = grouped(case.left + case.right).items()

    def folded(a, b):
        return (
            a.concat(b)
            .group_by(key, strategy=strategy)
            .map(lambda g: (g.key, g.count(), g.sum(lambda p: p[1] / 7), g.max(value), g.first()))
        )

    assert same_ignoring_order(
        case.run(folded),
        [(k, len(v), math.fsum(p[1] / 7 for p in v), max(map(value, v)), v[0]) for k, v in groups],
    )
    spelled = case.run(lambda a, b: a.concat(b).aggregate_by(key, SPELLED, strategy=strategy))
    assert same_ignoring_order(spelled, [(k, tuple(map(value, v))) for k, v in groups])
    if strategy == "auto":
        whole = case.run(lambda a, b: a.concat(b).group_by(key).map(lambda g: (g.key, [*g])))
        assert same_ignoring_order(whole, groups)


@pytest.mark.parametrize("seed", range(6))
def test_set_operators(seed):
    case = Case(seed)
    lefts, rights = grouped(case.left), grouped(case.right)
    firsts = [pairs[0] for pairs in lefts.values()]
    assert same_ignoring_order(case.run(lambda a, _: a.distinct(key)), firsts)
    assert same_ignoring_order(case.run(lambda a, _: a.map(key).distinct()), lefts)
    both = case.run(lambda a, b: a.map(key).intersect(b.map(key)))
    assert same_ignoring_order(both, [k for k in lefts if k in rights])
    only = case.run(lambda a, b: a.map(key).difference(b.map(key)))
    assert same_ignoring_order(only, [k for k in lefts if k not in rights])


SEQUENCES = {
    "zip": (lambda a, b, n: a.zip(b), lambda a, b, n: zip(a, b, strict=False)),
    "cross": (lambda a, b, n: a.cross(b.limit(3)), lambda a, b, n: itertools.product(a, b[:3])),
    "limit": (lambda a, b, n: a.concat(b, a).limit(n), lambda a, b, n: (a + b + a)[:n]),
    "skip": (lambda a, b, n: a.skip(n).enumerate(), lambda a, b, n: enumerate(a[n:])),
    "take_while": (
        lambda a, b, n: a.concat(b).take_while(lambda p: 1 / (n + 1 - p[1]) < 1),
        lambda a, b, n: itertools.takewhile(lambda p: p[1] < n, a + b),
    ),
    "skip_while": (
        lambda a, b, n: a.concat(b).skip_while(lambda p: 1 / (n + 1 - p[1]) < 1),
        lambda a, b, n: itertools.dropwhile(lambda p: p[1] < n, a + b),
    ),
    "sliding_window": (
        lambda a, b, n: a.sliding_window(n % 7 + 1),
        lambda a, b, n: (tuple(a[i : i + n % 7 + 1]) for i in range(len(a) - n % 7)),
    ),
    "map_whole": (
        lambda a, b, n: a.map(value).map_whole(itertools.accumulate),
        lambda a, b, n: itertools.accumulate(map(value, a)),
    ),
    "partition_by": (
        lambda a, b, n: a.partition_by(lambda p: p[1] % 3, 4),
        lambda a, b, n: sorted(a, key=lambda p: p[1] % 3),
    ),
}


@pytest.mark.parametrize("name", SEQUENCES)
def test_sequence_operators(name):
    ours, plain = SEQUENCES[name]
    for seed, n in (0, 2), (3, 400), (7, 0), (8, 2001):
        case = Case(seed + len(name))
        expected = list(plain(case.left, case.right, n))
        assert repr(case.run(lambda a, b, n=n: ours(a, b, n))) == repr(expected)


def test_a_sample_follows_its_seed_and_not_the_split():
    first, again, other = (
        dryas.range(4000, partitions=count).sample(0.25, seed=seed).collect()
        for count, seed in [(1, 0), (7, 0), (7, 1)]
    )
    assert first == again == sorted(first) != other
    assert abs(len(first) - 1000) < 100
    assert abs(len(set(first) & set(other)) - 250) < 60


def test_ranges_ascend_and_keep_equal_keys_together():
    values = np.random.default_rng(0).integers(50, size=2000).tolist()
    query = dryas.from_iterable(enumerate(values), partitions=3).range_partition(value, 4)
    parts = list(query.partitions())
    assert all(max(map(value, a)) < min(map(value, b)) for a, b in itertools.pairwise(parts))
    assert all(300 < len(part) < 700 and part == sorted(part) for part in parts)
    assert sorted(itertools.chain(*parts)) == list(enumerate(values))


def test_zipped_arrays_reach_map_batches_as_a_pair():
    a, b = np.arange(1000.0), np.arange(2000).reshape(1000, 2)
    pairs = dryas.from_numpy(a, partitions=3).zip(dryas.from_numpy(b, partitions=4))
    sums = pairs.map_batches(lambda both: both[0] + both[1].sum(axis=1)).to_numpy()
    np.testing.assert_array_equal(sums, a + b.sum(axis=1))


def test_several_queries_are_collected_together():
    shared = dryas.range(6, partitions=2).map(abs)
    odd, ordered, count = dryas.collect(
        shared.filter(lambda x: x % 2),
        shared.sort_by(lambda x: -x),
        shared.map_whole(lambda xs: [len([*xs])]),
    )
    assert (odd, ordered, count) == ([1, 3, 5], [5, 4, 3, 2, 1, 0], [6])


@pytest.mark.parametrize("seed", [0, 3])
def test_partitioned_queries_join_and_group_where_they_lie(seed):
    case = Case(seed)

    def build(a, b):
        left, right = (each.hash_partition(key, 3).cache() for each in (a, b))
        pairs = left.join(right, lambda pair: pair[0]).map(lambda p: {"k": p[1][0], "v": p[0][1]})
        return pairs.group_by(lambda row: row["k"]).map(lambda g: (g.key, g.sum(itemgetter("v"))))

    rights = grouped(case.right)
    expected = [
        (k, len(rights[k]) * sum(map(value, v))) for k, v in grouped(case.left).items() if rights[k]
    ]
    assert same_ignoring_order(case.run(build), expected)
    assert build(*case.queries()).explain().count("exchange from") == 2
