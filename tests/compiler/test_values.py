"""What enters and leaves compiled code: records, results and captured values."""

from collections import namedtuple
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

from dryas.columns.from_python import lift
from dryas.columns.kinds import Coded, Objects, Repeated
from dryas.columns.records import Records
from dryas.compiler import drivers
from dryas.compiler.inputs import Input
from dryas.compiler.ir import NotCompiledError
from dryas.compiler.passes import lower
from tests.compiler.comparing import Fell, check, compiled_results, shown

Pair = namedtuple("Pair", "left right")
SMALL = range(6)


@dataclass
class Read:
    name: str
    scores: list


class Colour(Enum):
    RED = 1
    BLUE = 2


class Text(str):
    def __eq__(self, other):
        return True

    __hash__ = str.__hash__


class Whole(int):
    def __add__(self, other):
        return 0


TABLE = pa.table(
    {
        "n": pa.array([1, None, -3], pa.int8()),
        "x": pa.array([0.5, float("nan"), None], pa.float32()),
        "word": ["", None, "žluť"],
        "kind": pa.array(["a", "b", None]).dictionary_encode(),
        "items": [[1, None], None, []],
        "nested": [{"a": 1}, None, {"a": None}],
        "price": [Decimal("1.5"), None, Decimal(2)],
        "large": pa.array([2**64 - 1, 0, 1], pa.uint64()),
    }
)
COLUMNS = {
    "scalars": Objects([0, -(2**63), 2**63, True, -0.0, float("inf"), None, "", "é😀", "\ud800"]),
    "arrays": lift([1.5, None, 2.5]),
    "text": lift(["a", "", "βγ"]),
    "tuples": Objects([(1, "a"), (2.5, None), (), (1, (2, [3])), tuple(range(40))]),
    "lists": Objects([[], [[1], []], [[None, 2.5]], ["a", 1]]),
    "dicts": Objects([{"a": 1, "b": [2]}, {"b": 1}, {}, {1: {2: 3}}]),
    "records": Objects([Pair(1, "a"), Pair(None, "b"), Read("r", [1, 2]), Colour.RED, int]),
    "others": Objects([Fraction(1, 3), Text("a"), Whole(3), range(3)]),
    "coded": Coded(np.array([1, 0, 1]), lift(["x", "yy"])),
    "repeated": Repeated((1, "a"), 3),
    "table": Records.of_table(TABLE.to_batches()[0]),
    "slice of a table": Records.of_table(TABLE.to_batches()[0].slice(1)),
}


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_a_record_comes_back_as_it_went_in(column):
    results = compiled_results(lambda record: (record, record is None), column)
    assert shown(results) == shown([(record, record is None) for record in column])


def test_the_fields_of_a_row():
    def fields(row):
        return row.n or 0, row["word"], row[3] == "a", row.items and len(row.items)

    column = COLUMNS["table"]
    assert compiled_results(fields, column) == list(map(fields, column))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x == 1,
        lambda x: x != "b",
        lambda x: x + 1,
        lambda x: x in (1, "b"),
        lambda x: not x,
        lambda x: {1: 2, "b": 3}.get(x),
        lambda x: getattr(x, "row", 0),
    ],
)
def test_objects_that_only_python_knows_are_not_guessed_at(function):
    records = [1, Decimal(1), Fraction(0), Text("a"), Whole(1), 2**70, "\ud800"]
    assert len(check(function, records, may_fall=True)) < len(records)


def test_a_huge_constant_is_left_to_python():
    def huge(n):
        return [n // 2**64, 2**70 % n, n << 2**65, float(10**400)][n] if n else 0

    check(huge, SMALL, may_fall=True)
    check(lambda n: 2**70 >> n if n > 2 else [1, 2][: 2**64] if n else 0, SMALL, may_fall=True)


def test_containers_that_are_made_in_a_loop_are_distinct():
    def aliasing(n):
        previous, kept, same = [0], [], [[0]] * 2
        for i in range(n):
            current = [i]
            current.append(previous[0])
            previous[0] += 10
            if i % 2:
                kept.append(current)
            previous = current
        same[0].append(n)
        return kept, len(same[1]), same[0] is same[1], previous is kept

    check(aliasing, SMALL)


def test_a_dict_or_a_dataclass_that_changes_is_one_object():
    def changing(n):
        counts, read = {"a": 0}, Read("r", [])
        both = counts, read
        both[0]["a"] += n
        both[1].name = "s"
        return counts["a"], read

    check(changing, SMALL)


def test_a_result_with_one_list_twice_is_left_to_python():
    (result,) = compiled_results(lambda n: [[n]] * 2, [1])
    assert "one container twice" in result.reason


def test_a_nan_is_not_taken_for_another():
    nan = float("nan")
    check(lambda x: (x in [x], [x] == [x], (x, 1) < (x, 2)), [1.0, nan], may_fall=True)


COUNT = 0
SEEN = [0]


def count_globally(n):
    global COUNT
    COUNT += 1
    return n


def remember(n, seen=[]):  # noqa: B006
    seen.append(n)
    return len(seen)


def rename(read):
    read.name = "other"
    return 1


@pytest.mark.parametrize(
    ("function", "record"),
    [
        (count_globally, 1),
        (remember, 1),
        (lambda n: n > 5 and SEEN.append(n), 1),
        (lambda n: setattr(Read, "count", n), 1),
        (lambda items: items.pop(), [1]),
        (lambda fields: fields.pop("a"), {"a": 1}),
        (lambda read: read.scores.reverse(), Read("r", [1, 2])),
        (rename, Read("r", [])),
    ],
)
def test_a_function_that_changes_what_others_see_is_not_compiled(function, record):
    with pytest.raises(NotCompiledError, match="changes"):
        compiled_results(function, [record])


def test_a_list_that_may_be_the_record_is_checked_as_it_changes():
    def appending(items):
        own = items if len(items) > 1 else []
        own.append(1)
        return len(own)

    short, long = compiled_results(appending, [[1], [1, 2]])
    assert short == 1
    assert isinstance(long, Fell)


class Settings:
    def __init__(self, scale):
        self.scale = scale


def scaler(scale=2, words=("a", "bb"), table=None, step=abs, kinds=int | str):
    settings, table = Settings(scale), table or [1, 2]
    return lambda n: (step(n) * settings.scale, words[n % 2], table[-1], isinstance(n, kinds))


def test_code_serves_for_other_captured_values_of_the_same_types():
    guards = lower(scaler(), drivers.map_rows, [Input().add(Objects([1]))]).guards

    def serves(function):
        found = guards.found_from(function)
        return found is not None and guards.input_of(found) is not None

    assert serves(scaler(3, ("c", "dd"), [4, 5, 6]))
    assert not serves(scaler(scale=2.0))
    assert not serves(scaler(scale=2**70))
    assert not serves(scaler(words=("a", "bb", "c")))
    assert not serves(scaler(table=[1.5]))
    assert not serves(scaler(step=float))
    assert not serves(scaler(kinds=float | str))


def test_captured_values_of_each_kind():
    table = {"one": (1, [2.5]), "two": (2, [])}
    by_number, reads = {i: str(i) for i in range(40)}, [Read("a", [1]), Read("b", [2, 3])]
    functions, pair = (abs, lambda x: x + 1), Pair(1, None)

    def capturing(n):
        key = "one" if n % 2 else "two"
        return table[key], by_number[n], reads[n % 2].scores[-1], functions[n % 2](n), pair

    check(capturing, SMALL)
