import gzip
import json
import random
from typing import NamedTuple

import duckdb
import pandas as pd
import polars as pl
import pytest

import dryas

pytestmark = pytest.mark.filterwarnings("error::dryas.DryasWarning")

LETTERS = 'ab é😀"\\/,:[]{}\n\r\t\0\x85\u2028'
SCALARS = [
    lambda rng: rng.random() < 0.5,
    lambda rng: rng.choice([0, -1, 2**63 - 1, -(2**63), rng.randrange(10**6)]),
    lambda rng: rng.choice([-0.0, 5e-324, 1e308, 2.0, float("nan"), float("-inf"), rng.random()]),
    lambda rng: rng.choice(
        ["2024-03-04", "NaN", "".join(rng.choices(LETTERS, k=rng.randrange(9)))]
    ),
]


@pytest.fixture(autouse=True)
def serial():
    with dryas.engine("serial"):
        yield


@pytest.fixture
def short_sample(monkeypatch):
    monkeypatch.setattr("dryas.formats.jsonl._SAMPLE", 100)


def any_value(rng, depth=0):
    match rng.randrange(7 if depth < 3 else 4):
        case 0:
            return rng.choice([None, 10**30])
        case 4 | 5:
            keys = ["".join(rng.choices(LETTERS, k=2)) for _ in range(rng.randrange(4))]
            return {key: any_value(rng, depth + 1) for key in keys}
        case 6:
            return [any_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return rng.choice(SCALARS)(rng)


def maker_of_one_type(rng, depth=0):
    kind, nulls = rng.randrange(4 if depth < 3 else 2), rng.choice([0, 0, 0.3, 0.95, 1])
    scalar = rng.choice(SCALARS)
    parts = [maker_of_one_type(rng, depth + 1) for _ in range(2 * (kind > 1))]

    def make():
        if rng.random() < nulls:
            return None
        if kind == 2:
            return [parts[0]() for _ in range(rng.randrange(3))]
        return {"p": parts[0](), "q.é": parts[1]()} if kind == 3 else scalar(rng)

    return make


def lines_of(values):
    return "".join(f"{json.dumps(each)}\n" for each in values)


@pytest.mark.parametrize("seed", range(30))
def test_any_values_come_back_in_any_layout(write, tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr("dryas.formats.json_values._BLOCK", rng.choice([3, 17, 1 << 20]))
    values = [any_value(rng) for _ in range(rng.choice([0, 1, 2, 40]))]
    dryas.from_iterable(values).write_jsonl(written := tmp_path / "a.jsonl")
    arrays = [json.dumps(values, indent=each, ensure_ascii=False) for each in (None, 0, 2)]
    for path in written, *(write(f"\ufeff {text}\n", f"{i}.json") for i, text in enumerate(arrays)):
        assert repr(dryas.read_json(path, partitions=3).collect()) == repr(values)
    documents = [{"value": each} for each in values]
    text = "\n\n".join(json.dumps(each, indent=1) for each in documents).replace("\n", "\r\n")
    assert repr(dryas.read_json(write(text, "a.json")).collect()) == repr(documents)


@pytest.mark.parametrize("seed", range(60))
def test_a_table_comes_back_from_json_lines(tmp_path, seed, short_sample):
    rng = random.Random(seed)
    makers = {name: maker_of_one_type(rng) for name in ("a", "b c", "")}
    rows = [{name: make() for name, make in makers.items()} for _ in range(rng.choice([1, 60]))]
    dryas.from_iterable(rows).write_jsonl(path := tmp_path / "a.jsonl")
    table = dryas.read_jsonl(path, partitions=rng.choice([1, 7]))
    assert repr(list(map(dict, table))) == repr(rows)
    assert repr(table.map(lambda r: r.a).collect()) == repr([row["a"] for row in rows])
    assert repr(table.to_arrow().to_pylist()) == repr(rows)


def test_lines_are_split_and_an_array_is_not(write):
    values = [[index, "x"] for index in range(500)]
    lines = dryas.read_json(write(lines_of(values).replace("\n", "\n \n"), "a.json"), partitions=4)
    assert [len(each) > 100 for each in lines.partitions()] == [True] * 4
    array = write(gzip.compress(json.dumps(values).encode("utf-16")), "b.json.gz")
    assert lines.collect() == dryas.read_json(array, encoding="utf-16").collect() == values


def test_a_single_line_that_is_an_array(write):
    assert dryas.read_json(write("[1, 2]\n", "a.json")).collect() == [1, 2]
    assert dryas.read_json(write("[1, 2]\n", "a.json"), lines=True).collect() == [[1, 2]]
    assert dryas.read_json(write("[1, 2]\n", "a.jsonl")).collect() == [[1, 2]]


@pytest.mark.parametrize("compiles", ["0", "always"])
def test_parsing_compiles_with_what_follows(write, monkeypatch, compiles):
    monkeypatch.setenv("DRYAS_COMPILE", compiles)
    text = lines_of({"n": n} for n in range(999))
    assert dryas.read_json(write(text)).map(lambda e: e["n"]).sum() == sum(range(999))
    with pytest.raises(dryas.InputError, match=r"bad\.json, line 1000: this is not valid JSON"):
        dryas.read_json(write(text + '{"n": }', "bad.json")).map(lambda e: e["n"]).sum()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{"a": 1}\n\n{"a": \n{"a": 2}\n', "line 3: this is not valid JSON"),
        ('[\n{"a": 1},\n{"a":\n tru}\n]', "line 4: this is not valid JSON"),
        ('{\n"a": 1\n}\n{\n"a" 1}', "line 5: this is not valid JSON"),
        ("[1,\n,2]", "line [12]: this is not valid JSON"),
        ("[1,]", "not valid JSON"),
        ("[,]", "not valid JSON"),
        ("[1 2]", "not valid JSON"),
        ('["a\nb"]', "not valid JSON"),
        ("[1, 2", "ends inside its JSON array"),
        ("[1, 2}", "not one whole JSON array"),
        ("[1,\n2] 3", "not one whole JSON array"),
        ("[" * 10**5 + "]" * 10**5, "not valid JSON"),
        ("x,y\n1,2\n", "line 1: this is not valid JSON"),
        ("<?xml version='1.0'?><a/>", "is XML"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_json_is_refused_with_its_place(write, text, complaint):
    with pytest.raises(dryas.InputError, match=rf"a\.json.*{complaint}"):
        dryas.read_json(write(text, "a.json")).collect()


def test_files_that_other_tools_write(tmp_path):
    rows = [{"n": 1, "x": 0.5, "s": "é/\n", "l": [1]}, {"n": 2, "x": None, "s": None, "l": []}]
    frame, path = pl.DataFrame(rows), str(tmp_path / "a.json")
    for save in [
        frame.write_ndjson,
        lambda path: pd.DataFrame(rows).to_json(path, orient="records", lines=True),
        lambda path: duckdb.from_arrow(frame.to_arrow()).query("t", f"copy t to '{path}'"),
    ]:
        save(path)
        assert list(map(dict, dryas.read_jsonl(path))) == dryas.read_json(path).collect() == rows
    for save in frame.write_json, lambda path: pd.DataFrame(rows).to_json(path, orient="records"):
        save(path)
        assert dryas.read_json(path).collect() == rows
        with pytest.raises(dryas.InputError, match=r"is an array.*use read_json"):
            dryas.read_jsonl(path)
    pd.DataFrame(rows).to_json(path)
    assert dryas.read_json(path).first()["n"] == {"0": 1, "1": 2}
    with pytest.warns(dryas.DryasWarning, match="whole table from pandas"):
        dryas.read_jsonl(path)


class Nested(NamedTuple):
    n: int
    at: dict


@pytest.mark.parametrize("x", [0.5, float("nan")])
@pytest.mark.parametrize("is_sampled", [False, True])
@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"x": "text"}, "'x' has str after double"),
        ({"x": True}, "'x' has bool after double"),
        ({"tags": "ab"}, "'tags' has str after list"),
        ({"tags": ["a", 1]}, "'tags' mixes types"),
        ({"new": [1, "a"]}, "'new' mixes types"),
    ],
)
def test_a_key_that_does_not_fit_stops_only_the_queries_that_use_it(
    write, monkeypatch, x, is_sampled, change, complaint
):
    monkeypatch.setattr("dryas.formats.jsonl._SAMPLE", 10**6 if is_sampled else 100)
    usual = {"n": 1, "x": x, "tags": ["a"], "at": {"y": 2}}
    path = write(lines_of([usual] * 20 + [usual | change]), "a.jsonl")
    rows = dryas.read_jsonl(path, partitions=1)
    assert (rows.count(), rows.sum(lambda r: r.n), rows.sum(lambda r: r.at["y"])) == (21, 21, 42)
    assert dryas.read_jsonl(path, schema=Nested).collect() == [(1, {"y": 2})] * 21
    with pytest.raises(dryas.InputError, match=f"line 21: .*the key {complaint}"):
        rows.collect()


def test_a_late_key_is_never_dropped_from_what_is_used(write, short_sample):
    files = [write('{"n": 1, "at": {"y": 2}}\n' * 9, "a.jsonl"), write('{"n": 1, "b": 2}', "b")]
    rows = dryas.read_jsonl(files)
    assert rows.sum(lambda r: r.n) == 10
    with pytest.raises(dryas.InputError, match=r"b, line 1: .*the key 'b' is new"):
        rows.map(lambda r: r.get("b")).collect()
    files[1].write_text('{"n": 1, "at": {"z": 3}}')
    for query in rows.map(lambda r: r.at), dryas.read_jsonl(files, schema=Nested):
        with pytest.raises(dryas.InputError, match=r"the key 'at\.z' is new"):
            query.collect()


def test_a_key_that_is_null_at_first_gets_its_type_later(write, short_sample):
    empty, full = {"a": None, "l": [], "s": {"x": None}}, {"a": 1, "l": ["b"], "s": {"x": 0.5}}
    files = [write(lines_of([empty] * 500), "a"), write(lines_of([empty] * 500 + [full]), "b")]
    assert list(map(dict, dryas.read_jsonl(files))) == [empty] * 1000 + [full]


def test_lists_of_nulls(write):
    rows = dryas.read_jsonl(write('{"a":[null,null],"b":1}\n' * 300))
    assert rows.map(lambda r: r.a).collect() == [r.a for r in rows] == [[None, None]] * 300
