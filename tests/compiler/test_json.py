import json
import math
import random
from collections import Counter, OrderedDict

import pytest

import dryas
from dryas.columns.kinds import Objects
from dryas.compiler import drivers
from dryas.compiler.inputs import Input
from dryas.compiler.ir import NotCompiledError
from dryas.compiler.passes import lower
from tests.compiler import documents
from tests.compiler.comparing import check, compiled_results

ORDERS = [
    '{"user": {"id": 7, "name": "Ann"}, "price": "2.5", "qty": 2, "tags": ["a", "bc"],'
    ' "events": [{"ts": 3, "kind": "x"}, {"ts": 1.5, "kind": "y"}, {"ts": 2, "kind": "x"}]}',
    '{"qty":0,"user":{"name":"Zo\\u00eb \\"Z\\"","id":"u1"},"price":1e2,"events":[],"qty":true}',
    '{"user": {"id": null, "name": "Жук"}, "price": 3, "qty": 1.5, "tags": [], "events": {}}',
    '{"user": [1], "price": null, "qty": 1}',
    "{}",
    '{"user": ',
]
VALUES = ["null", "true", "false", "0", "-3", "2.5", "1.0", '""', '"b"', '"abc"', "[]", "{}"]
RARE = {"an integer needs more than 64 bits", "a string has a lone surrogate"}


def is_pure(function):
    return lower(function, drivers.map_rows, [Input().add(Objects(ORDERS))]).is_pure


def reasons_to_fall(function, texts):
    return {each.rpartition(", but ")[2] for each in check(function, texts, may_fall=True)}


def flattened(value, found):
    if isinstance(value, dict):
        found.append(len(value))
        for key, item in value.items():
            found.append(key)
            flattened(item, found)
    elif isinstance(value, list):
        found.append(-len(value))
        for item in value:
            flattened(item, found)
    else:
        found.append(value)


def every_value(text):
    found = []
    try:
        flattened(json.loads(text), found)
    except json.JSONDecodeError:
        return None
    return found


def looked_up(text):
    value = json.loads(text)
    if not isinstance(value, dict):
        return value
    return [value.get(key, "absent") for key in ("a", "é", "", "a\n", "a longer key than most")]


def test_valid_documents_have_pythons_values():
    r = random.Random(1)
    texts = [documents.valid(r, r.randrange(4)) for _ in range(3000)]
    check(every_value, texts)
    check(looked_up, texts)
    check(every_value, [each.encode() for each in texts])


def test_damaged_documents_raise_where_python_does():
    r = random.Random(2)
    texts = [documents.damaged(r) for _ in range(10_000)]
    assert 5000 < sum(every_value(each) is None for each in texts) < 9500
    assert reasons_to_fall(every_value, texts) <= RARE | {"a number has very many digits"}


def test_near_misses_are_errors():
    texts = '- 01 -01 1. .5 1.e5 1e 1e+ +1 --1 -NaN nan Infinit tru falsE [1,] [,1] {"a"} {"a":}'
    texts += ' {"a":1,} {1:2} [} {] 1,2 [1]] "\\x" "\\u12g4" "\\u+123" "\\ "\\u "a \ufeff1 1\0 "\t"'
    texts = [*texts.split(" "), "", " ", "1 2", "[1 2]"]
    assert compiled_results(every_value, texts) == [None] * len(texts)
    check(every_value, texts)


def test_the_fields_of_a_record():
    def total(line):
        e = json.loads(line)
        return e["user"]["id"], e.get("tags", []), float(e["price"]) * e["qty"]

    def described(line):
        e = json.loads(line)
        user = e["user"]
        return f"{user['name'].upper()}:{user['id']}", "tags" in e, len(e["events"]), list(user)

    def ordered(line):
        events = sorted(json.loads(line)["events"], key=lambda e: e["ts"])
        return [each["kind"] for each in events], sum(each["ts"] for each in events)

    def tallied(line):
        e = json.loads(line)
        return Counter(each["kind"] for each in e["events"]), "-".join(e.get("tags", ()))

    for function in (total, described, ordered, tallied):
        check(function, ORDERS)
        assert is_pure(function)


def test_errors_can_be_caught():
    def name(line):
        try:
            return json.loads(line)["tags"][1]
        except KeyError:
            return "no tags"
        except IndexError:
            return "too few"
        except ValueError:
            return "damaged"

    check(name, ORDERS)
    assert is_pure(name)


def test_patterns_and_tests_of_class():
    def matched(line):
        match json.loads(line):
            case {"user": {"id": int(number)}, "tags": [first, *_]}:
                return number, first
            case {"user": [only]}:
                return only
            case other:
                return [key for key, value in other.items() if type(value) is float]

    check(matched, ORDERS)


def test_arrays_are_lists():
    def used(text):
        items = json.loads(text)
        if not isinstance(items, list):
            return None
        numbers = [each for each in reversed(items) if isinstance(each, int)]
        return (
            items[-1],
            items[:-1:2],
            2 in items,
            items.count("a"),
            items == [1, 2],
            len(numbers + items),
        )

    check(used, ["[1, 2]", '["a", [2], 2.0, "a", {"b": []}]', "[true]", "[]", "3"])


def test_objects_are_dicts():
    def used(text):
        e = json.loads(text)
        plain = {**e, "z": 0}
        del plain["a"]
        return (
            plain,
            list(reversed(e.keys())),
            e == {"a": 1},
            OrderedDict(a=1) == e == Counter(a=1),
            e.get(1),
            not e,
        )

    check(used, ['{"a": 1.0}', '{"b": [1], "a": 2, "b": {"c": 3}}', '{"a": 2, "a": 1}', "{}"])


@pytest.mark.parametrize(
    "operation",
    [lambda a, b: a + b, lambda a, b: a * b, lambda a, b: (a == b, a or b), lambda a, b: a < b],
)
def test_operators_on_any_two_values(operation):
    def applied(text):
        pair = json.loads(text)
        return operation(pair[0], pair[1])

    scalars = VALUES[:-2]
    check(applied, [f"[{a}, {b}]" for a in scalars for b in scalars])
    check(
        applied,
        [f"[{a}, {b}]" for a in [*VALUES, "[1]"] for b in ("[]", "{}", "[1.0]")],
        may_fall=True,
    )
    assert is_pure(applied)


def test_a_large_object_with_repeated_keys():
    def searched(text):
        e = json.loads(text)
        return [e.get(str(number)) for number in range(700)], list(e)

    r = random.Random(3)
    members = [[f'"{r.randrange(600)}":{at}' for at in range(count)] for count in (17, 32, 2000)]
    check(searched, ["{" + ",".join(each) + "}" for each in members])


def test_the_densest_documents_fit_their_tape():
    def length(text):
        first, second = json.loads(text), json.loads(text)
        return first, len(second)

    units = ["0", "[]", "[" * 98 + "]" * 98, '"\\n"', '{"":' * 98 + "0" + "}" * 98, '{"":0,"":0}']
    check(length, [f"[{','.join([unit] * count)}]" for unit in units for count in (1, 300)])


def test_a_loop_keeps_the_documents_that_it_still_needs():
    def latest(text):
        best, names = json.loads('{"n": -1}'), []
        for line in text.splitlines():
            e = json.loads(line)
            if e["n"] > best["n"]:
                names.append(best.get("s"))
                best = e
        return best, names

    r = random.Random(4)
    lines = [json.dumps({"n": r.randrange(9 * at + 1), "s": f"é{at}"}) for at in range(300)]
    check(latest, ["\n".join(lines)])


def test_rare_values_fall_only_where_they_are_used():
    texts = [
        '[1, "\\ud800"]',
        '[1, "\\ud800\\u0041"]',
        "[1, 9223372036854775808]",
        f"[1, {10**30}]",
    ]
    check(lambda text: json.loads(text)[0], texts)
    check(json.loads, texts)
    assert reasons_to_fall(lambda text: json.loads(text)[1], texts) == RARE


def test_what_python_may_refuse_is_left_to_it():
    def is_valid(text):
        try:
            return json.loads(text) is not None
        except json.JSONDecodeError:
            return False

    check(is_valid, ["[" * 200_000, f"[{'1' * 5000}]", f"[{'1' * 5000}"], may_fall=True)
    encoded = ['"é"'.encode(each) for each in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32-le")]
    check(is_valid, [*encoded, b"1\0", b'"\xed\xa0\x80"', b'"\xff"', b"\xff"], may_fall=True)


def test_a_result_never_has_copies_of_one_container():
    text = '{"a": {"b": [1]}, "c": [2], "s": "text"}'

    def picked(choice):
        e = json.loads(text)
        parts = [e, e["a"], e["a"]["b"], e["c"], e["s"]]
        return parts[choice[0]], parts[choice[1]]

    apart = [(1, 3), (3, 1), (2, 3), (3, 2), (0, 4), (4, 4)]
    check(picked, apart)
    shared = [(0, 0), (0, 2), (2, 0), (1, 2), (2, 1), (3, 0), (3, 3)]
    assert len(check(picked, shared, may_fall=True)) == len(shared)
    first, second = compiled_results(json.loads, ["[[]]", "[[]]"])
    assert first[0] is not second[0]


@pytest.mark.parametrize(
    "function",
    [
        lambda text: json.loads(text, parse_int=float),
        lambda text: json.dumps([text], indent=2),
        lambda text: json.loads(text).pop("user"),
        lambda text: json.loads(text)["tags"].append(1),
        lambda text: json.loads(text)["tags"].sort(),
    ],
)
def test_options_and_changes_are_left_to_python(function):
    with pytest.raises(NotCompiledError):
        compiled_results(function, ORDERS)


def test_loaded_values_are_dumped_as_python_does():
    def dumped(text):
        value = json.loads(text)
        compact = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        return json.dumps(value), compact, len(compact)

    r = random.Random(5)
    check(dumped, [documents.valid(r, r.randrange(4)) for _ in range(2000)])


def test_plain_values_are_dumped_as_python_does():
    def dumped(record):
        text, x = record
        value = {"z{": (text, None), "é": [x, 1, True], "a": {x: (), None: {}, False: 0, 2: 0}}
        counts = {each: len(each) for each in text.split()}
        return json.dumps(value, default=str), json.dumps({"b": counts, "a": 1}, sort_keys=True)

    texts = ["", "b a\x7f \x1f\0", 'é "😀" \\ /\b\n']
    check(dumped, [(text, x) for text in texts for x in (0.1, 1e22, -math.inf, math.nan)])


def test_what_json_cannot_hold_is_not_dumped():
    def dumped(choice):
        loop = []
        loop.append(loop)
        return json.dumps([1, {1}, b"", {(1, 2): 3}, loop][choice])

    check(dumped, range(5))


def test_a_query_runs_it_compiled(monkeypatch):
    def summary(line):
        e = json.loads(line)
        return e["user"], float(e["price"]) * e["qty"]

    monkeypatch.setenv("DRYAS_COMPILE", "always")
    lines = ORDERS[:3] * 50
    query = dryas.from_iterable(lines).map(summary)
    assert repr(query.collect()) == repr(list(map(summary, lines)))
    assert query.explain().endswith("): compiled")
