import dataclasses
import datetime as dt
import inspect
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from dryas.operators.shuffle.hash import stable_hash
from tests.programs import python

NOON = dt.datetime(2020, 1, 1, 12)


@dataclasses.dataclass(frozen=True)
class Place:
    name: str
    note: str = dataclasses.field(compare=False, default="")


@dataclasses.dataclass(frozen=True)
class Caseless:
    text: str

    def __eq__(self, other):
        return self.text.lower() == other.text.lower()

    def __hash__(self):
        return hash(self.text.lower())


@pytest.mark.parametrize(
    "keys",
    [
        [1, 1.0, True, Fraction(1), Decimal(1), 1 + 0j, np.int8(1), np.float32(1), np.True_],
        [0.0, -0.0, 0, False],
        [2**70, 2.0**70],
        ["é", np.str_("é")],
        [(1, "a", None), (1.0, "a", None)],
        [frozenset([8, 0]), frozenset([0.0, 8])],
        [NOON, np.datetime64(NOON)],
        [NOON.date(), np.datetime64(NOON.date())],
        [
            NOON.replace(tzinfo=dt.UTC),
            NOON.replace(hour=14, tzinfo=dt.timezone(dt.timedelta(hours=2))),
        ],
        [Place("a", "x"), Place("a", "y")],
        [Caseless("a"), Caseless("A")],
    ],
)
def test_equal_keys_hash_alike(keys):
    assert all(key == keys[0] for key in keys)
    assert len(set(map(stable_hash, keys))) == 1


def test_equality_that_was_typed_in_is_not_taken_for_a_dataclasss_own():
    script = {"__name__": __name__, "dataclasses": dataclasses}
    exec(inspect.getsource(Caseless), script)  # as `python -c` would
    assert stable_hash(script["Caseless"]("a")) == stable_hash(script["Caseless"]("A"))


@pytest.mark.parametrize(
    "make", [str, float, lambda i: (i // 9, i % 9), lambda i: Place(str(i)), dt.timedelta]
)
def test_distinct_keys_spread_out(make):
    assert {stable_hash(make(i)) % 8 for i in range(100)} == set(range(8))


def test_hashes_do_not_depend_on_the_process():
    source = """
        import datetime, enum, pathlib, uuid
        from dryas.operators.shuffle.hash import stable_hash
        keys = ["a", b"a", None, float("nan"), ("a", None), frozenset("abc"), datetime.date.min,
                datetime.time(1), enum.Enum("E", "A").A, pathlib.Path("a"), uuid.UUID(int=5), int]
        print(list(map(stable_hash, keys)))
    """
    assert python(source, PYTHONHASHSEED="1") == python(source, PYTHONHASHSEED="2")


@pytest.mark.parametrize(("key", "message"), [(object(), "equals only itself"), ([], "unhashable")])
def test_keys_that_cannot_match_elsewhere_are_refused(key, message):
    with pytest.raises(TypeError, match=message):
        stable_hash(key)
