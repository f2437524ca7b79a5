import datetime as dt
import math
import random

import numpy as np
import pytest

from dryas.columns.concat import concatenate
from dryas.columns.distinct import canonical, distinct
from dryas.columns.from_python import lift
from dryas.columns.key_index import KeyIndex
from dryas.columns.records import Records
from dryas.operators.shuffle.hash import stable_hash, stable_hashes

MAKERS = {
    "dense": lambda rng: rng.randint(-50, 50),
    "sparse": lambda rng: rng.choice([-(2**63), 2**63 - 1, 2**61 - 1, 0, rng.getrandbits(40)]),
    "floats": lambda rng: rng.choice([0.0, -0.0, 1.0, math.nan, math.inf, rng.random()]),
    "wide floats": lambda rng: rng.choice([-1.0, -math.inf, 5e-324, -rng.random() * 1e30, 2.0**61]),
    "times": lambda rng: dt.datetime(1960, 1, rng.randint(1, 9), 0, 0, 0, rng.randrange(3)),
    "words": lambda rng: "".join(rng.choices("a\0é", k=rng.randint(0, 4))),
    "long words": lambda rng: "x" * rng.randint(6, 18) + rng.choice("ab") + "y" * rng.randint(0, 9),
    "dates": lambda rng: dt.date(2000, 1, rng.randint(1, 9)),
    "nullable": lambda rng: rng.choice([None, True, False]),
}

pytestmark = pytest.mark.usefixtures("either_loops")


def check(column, values):
    numbers = {}
    expected = [numbers.setdefault(value, len(numbers)) for value in values]
    codes, firsts = distinct(column)
    assert repr(list(column)) == repr(values)
    assert codes.tolist() == expected
    assert firsts.tolist() == np.unique(expected, return_index=True)[1].tolist()
    assert stable_hashes(column).tolist() == list(map(stable_hash, values))


@pytest.mark.parametrize("second", MAKERS)
@pytest.mark.parametrize("first", MAKERS)
def test_columns_are_numbered_and_hashed_as_their_values_are(first, second):
    rng = random.Random(0)
    a, b = ([MAKERS[name](rng) for _ in range(500)] for name in (first, second))
    check(concatenate([lift(a), lift(b)]), a + b)
    check(Records.of_tuples(lift(a), lift(b)), list(zip(a, b, strict=True)))


@pytest.mark.parametrize("second", MAKERS)
@pytest.mark.parametrize("first", MAKERS)
def test_keys_are_found_as_in_a_dict(first, second):
    rng = random.Random(0)
    a, b, c, d = ([MAKERS[name](rng) for _ in range(300)] for name in (first, second) * 2)
    pairs = Records.of_tuples(lift(a), lift(b)), Records.of_tuples(lift(c), lift(d))
    for known, wanted in (lift(a), lift(c + a[:9])), (lift(a), lift(b)), pairs:
        known = known.take(distinct(known).firsts[::2])
        places = {canonical(key): place for place, key in enumerate(known) if key is not None}
        expected = [places.get(canonical(key), -1) for key in wanted]
        assert KeyIndex(known).positions_of(wanted).tolist() == expected


def test_keys_with_equal_digests_stay_apart(monkeypatch):
    monkeypatch.setattr("dryas.columns.key_index._ODD", 0)  # so only the last field counts
    keys = Records.of_tuples(lift([1, 2, 3]), lift([7, 7, 8]))
    assert KeyIndex(keys).positions_of(keys).tolist() == [0, 1, 2]
    assert KeyIndex(keys[1:]).positions_of(keys).tolist() == [-1, 0, 1]


def test_more_strings_than_the_first_table_holds():
    values = [str(i % 150_000) for i in range(200_000)]
    check(lift(values), values)
