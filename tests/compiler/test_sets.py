"""Sets. Wherever their order shows, it must be the running interpreter's."""

import random
from datetime import date, timedelta

from tests.compiler.comparing import check, compiled_results

STOP_WORDS = frozenset({"a", "the", "of"})
WORDS = ["", *"a the of cat é ñu 日本 😀 dog mouse house x y z".split()]


def pairs_of(draw, sizes=(0, 1, 2, 4, 5, 6, 9, 20, 45, 100)):
    rng = random.Random(2)
    return [
        ([draw(rng) for _ in range(m)], [draw(rng) for _ in range(n)]) for m in sizes for n in sizes
    ]


def small_int(rng):
    return rng.randrange(-40, 90) * rng.choice([1, 1, 8])


def test_what_does_not_depend_on_order():
    def measures(pair):
        a, b = set(pair[0]), frozenset(pair[1])
        sizes = len(a & b), len(a | b), len(b - a), len(a ^ b), len(a - STOP_WORDS)
        tests = a == b, a <= b, a > b, a.isdisjoint(pair[1]), a.issuperset(b), "cat" in a
        return sizes, tests, sorted(a), min(b, default=None), len({b, frozenset(a)})

    check(measures, pairs_of(lambda rng: rng.choice(WORDS)))


def test_the_order_of_what_operators_make():
    def made(pair):
        a, b = set(pair[0]), set(pair[1])
        sets = [a, a & b, a | b, a - b, a ^ b, a.copy(), a.intersection(pair[1])]
        return [list(each) for each in [*sets, a.difference(pair[1])]]

    check(made, pairs_of(small_int))


def test_the_order_after_changes():
    def changed(pair):
        own, other, seen = set(pair[0]), set(pair[1]), []
        for number in pair[1]:
            match number % 11:
                case 0 | 1 | 2:
                    own.add(number + 1)
                case 3 | 4:
                    own.discard(number)
                case 5 if own:
                    seen.append([own.pop()])
                case 6:
                    own -= other
                case 7:
                    own |= other
                case 8:
                    own ^= other
                case 9 if number % 3 == 0:
                    own &= other
                case 10 if number % 7 == 0:
                    own.clear()
            seen.append(list(own))
        return seen

    check(changed, pairs_of(small_int))


def test_the_order_of_what_a_dicts_keys_make():
    def made(pair):
        a, b = dict.fromkeys(pair[0]), dict.fromkeys(pair[1])
        return [list(each) for each in [a.keys() & b.keys(), a.keys() | b, a.keys() - b, set(a)]]

    check(made, pairs_of(small_int))


def test_hashes():
    numbers = [0, -1, 2**61 - 1, -(2**63), True, 0.5, -1.0, 1e300, 5e-324, -0.0, float("-inf")]
    check(
        lambda value: hash(value),
        [*numbers, *WORDS, None, b"ab", date(2020, 2, 29), (1, ("a", 2.5))],
    )


def test_counts_by_a_set_of_characters():
    check(lambda read: {base: read.count(base) for base in set(read)}, ["GATTACA", "", "añé日"])


def test_a_result_is_in_pythons_order_or_falls():
    records = pairs_of(small_int, (0, 3, 30))
    results = compiled_results(lambda pair: set(pair[0]) - set(pair[1]), records[3:6])
    assert [list(each) for each in results] == [list(set(a) - set(b)) for a, b in records[3:6]]
    assert check(lambda pair: set(pair[0]) | set(pair[1]), records, may_fall=True)


def test_sets_as_records():
    records = [(set(a), set(b)) for a, b in pairs_of(small_int, (0, 3, 30))]
    results = compiled_results(lambda pair: (list(pair[0]), len(pair[0] | pair[1])), records)
    assert results == [(list(a), len(a | b)) for a, b in records]


def test_an_order_that_only_python_knows():
    (reason,) = check(lambda days: list({timedelta(d) for d in days}), [[1, 2], [3]], may_fall=True)
    assert "only Python knows" in reason
