"""`itertools`, `functools` and `operator`."""

import functools
import itertools as it
import operator
import sys
from collections import namedtuple

import pytest

from tests.compiler.comparing import check

Span = namedtuple("Span", "start stop")
LISTS = [[], [4], [1, 1], [3, 1, 1, 2, 2, 2, 7], [0, 5, 6, 0, 1]]


@functools.cache
def ways(steps):
    return 1 if steps < 2 else ways(steps - 1) + ways(steps - 2)


@functools.lru_cache(maxsize=64)
def distance(a, b):
    if not a or not b:
        return len(a) + len(b)
    return min(
        distance(a[1:], b) + 1, distance(a, b[1:]) + 1, distance(a[1:], b[1:]) + (a[0] != b[0])
    )


def test_choices_of_a_constant_length():
    def chosen(xs):
        pairs = [a * b for a, b in it.combinations(xs, 2)]
        return pairs, list(it.product(xs, "ab")), list(it.permutations(xs, 2))

    check(chosen, LISTS)


def test_choices_of_any_length():
    def chosen(record):
        xs, r = record
        return [
            list(it.combinations(xs, r)),
            list(it.combinations_with_replacement(xs, r)),
            list(it.permutations(xs, r)),
            list(it.product(xs, repeat=r)),
            list(it.product(*[xs[:at] for at in range(1, r)])),
        ]

    check(chosen, [(list(range(size)), r) for size in range(5) for r in range(-1, 5)])


def test_streams():
    def streamed(xs):
        return (
            list(it.chain(it.takewhile(bool, xs), it.dropwhile(lambda x: x < 4, xs))),
            list(it.accumulate(xs, max)) + list(it.accumulate(xs, initial=3)),
            list(it.starmap(operator.sub, it.pairwise(xs))),
            list(zip(it.count(1), it.cycle(xs), it.repeat("a", 9))),
            list(it.zip_longest(xs, it.compress("abcde", xs), it.filterfalse(None, xs))),
            list(it.chain(*[xs, xs[1:]])),
        )

    check(streamed, LISTS)


def test_a_slice_takes_no_more_than_pythons():
    def sliced(span):
        numbers = iter(range(9))
        return list(it.islice(numbers, span[0], span[1], span[2])), list(numbers)

    ends = (None, -1, 0, 2, 7, 12)
    check(sliced, [(a, b, step) for a in ends for b in ends for step in (None, 0, 3)])


def test_groups():
    def grouped(xs):
        runs = [(key, len(list(run))) for key, run in it.groupby(xs)]
        late = [list(run) for _, run in list(it.groupby(xs, key=lambda x: x % 2))]
        first, second = it.tee(xs)
        return runs, late, next(second, None), list(zip(first, second, strict=False))

    check(grouped, LISTS)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="it is new in 3.12")
def test_batches():
    check(lambda xs: list(it.batched(xs, 3)), LISTS)


def test_rows_become_columns():
    def columns(pairs):
        names, counts = zip(*pairs)  # noqa: B905
        return "".join(names), sum(counts)

    check(columns, [[], [("a", 1)], [("a", 1), ("bc", 2)]])
    check(lambda rows: [max(*each, 0) for each in zip(*rows)], [[], [[1, 2], [3]], LISTS[3:]])  # noqa: B905


def test_arguments_are_spread():
    def spread(xs):
        first = (1, 2.5)
        try:
            span = Span(*xs)
        except ValueError:
            span = None
        added = list(it.starmap(lambda a, b: a + b, [xs]))
        return span, added, Span(*first[1:], 3), (*first, len(xs)), (0, *xs, *first)

    check(spread, LISTS)


def test_functions_of_functions():
    def reduced(xs):
        scaled = functools.partial(lambda a, b, by: (a + b) * by, 1, by=2)
        ends = operator.itemgetter(0, len(xs) - 1)
        return functools.reduce(operator.mul, map(scaled, xs)), ends(xs)

    check(reduced, LISTS)


def test_an_inner_cache_forgets_what_pythons_does():
    def calls(record):
        made = 0

        @functools.lru_cache(maxsize=record[1])
        def paths(steps):
            nonlocal made
            made += 1
            return 1 if steps < 3 else paths(steps - 1) + paths(steps - 3)

        return paths(record[0]), made

    check(calls, [(80, None), (20, 0), (20, 2), (20, 3), (20, 128)])


def test_a_captured_cache_keeps_a_recursion_short():
    check(lambda steps: ways(steps), [80, 3, 90, 80])
    check(lambda pair: distance(*pair), [("kitten" * 3, "sitting" * 2), ("", "a"), ("ab", "b")])


def test_loops_over_short_tuples():
    def rest_after_one(pair):
        next(items := iter(pair[0]))
        return tuple(2 * x for x in items), tuple(x for x in items)

    pairs = [((1.5, 2.0, -3.0), (4, 5)), ((0.0, 7.0, 1.0), (0, -1))]
    check(lambda p: tuple(a * b for a, b in zip(*p, strict=False)), pairs)
    check(lambda p: tuple(at + x for at, x in enumerate(p[0]) if x > 1), pairs)
    check(lambda p: sum((a - b) ** 2 for a, b in zip(p[0], p[0][::-1], strict=True)), pairs)
    check(lambda p: tuple(a + b for a in p[0] for b in p[1]), pairs)
    check(rest_after_one, pairs, may_fall=True)
