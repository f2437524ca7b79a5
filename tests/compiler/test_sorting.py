"""`sorted` and `list.sort`."""

import random
from operator import itemgetter

from tests.compiler.comparing import check

NAN = float("nan")


def lists_of(draw):
    rng = random.Random(1)
    lists = [[draw(rng) for _ in range(size)] for size in [*range(40), 100, 257, 1000]]
    return lists + [sorted(each, reverse=len(each) % 2) for each in lists]


def test_numbers_that_are_equal_keep_their_order():
    records = lists_of(lambda rng: rng.choice([int, float])(rng.randrange(-9, 9)))
    check(lambda xs: sorted(xs, reverse=len(xs) % 3), records)


def test_keys_and_tuples():
    def ranked(pairs):
        by_word = list(pairs)
        by_word.sort(key=itemgetter(0), reverse=True)
        return by_word, sorted(pairs, key=lambda pair: (-pair[1], pair[0]))

    check(ranked, lists_of(lambda rng: (rng.choice(["a", "ab", "é", "", "b"]), rng.randrange(9))))


def test_a_list_is_empty_while_it_is_sorted():
    def by_count(xs):
        own = list(xs)
        own.sort(key=own.count)
        return own

    check(by_count, [[1, 1, 2], []])


def test_what_has_no_total_order_is_left_to_python():
    records = [[(2.0, 1), (NAN, 2), (1.0, 3)], [(1.0, None), (1.0, 2)], [(2.0, None), (1.0, 2)]]
    (reason,) = check(lambda xs: sorted(xs), records, may_fall=True)
    assert "NaN" in reason
