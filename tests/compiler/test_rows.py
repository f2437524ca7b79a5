"""A row's methods as a record: in Python, over arrays, as machine code, and in the planner."""

import warnings

import pyarrow as pa
import pytest

import dryas
from dryas.columns.row import row_type
from tests.compiler.comparing import check

DICTS = [{"n": n, "x": n / 2 if n % 3 else None, "s": "nab"[n % 3]} for n in range(300)]
ROWS = [row_type(("n", "x", "s"))(each.values()) for each in DICTS]


def with_extra(n, s, **rest):
    return n, s, rest


def updated(record):
    made = {"first": 0}
    made.update(record)
    return made


AS_FOR_A_DICT = [
    lambda r: (r.get("n"), r.get("x", 7), r.get("other"), r.get("other", r.get("s"))),
    lambda r: r.get(r["s"], -1),
    lambda r: (list(r.keys()), "x" in r.keys(), r["s"] in r.keys()),  # noqa: SIM118
    lambda r: dict(r),
    lambda r: dict(r, n=0, more=1),
    lambda r: {"x": 0, **r, "extra": r["n"] + 1},
    updated,
]


def table(columns=None):
    return dryas.from_arrow(
        pa.table(columns) if columns else pa.Table.from_pylist(DICTS), partitions=1
    )


@pytest.fixture(params=["0", "1", "always"])
def any_mode(request, monkeypatch):
    monkeypatch.setenv("DRYAS_COMPILE", request.param)
    with dryas.engine("serial"):
        yield


@pytest.mark.parametrize("function", AS_FOR_A_DICT)
def test_a_row_does_as_a_dict_would(function, any_mode):
    assert repr(table().map(function).collect()) == repr(list(map(function, DICTS)))


@pytest.mark.parametrize(
    "function",
    [*AS_FOR_A_DICT, lambda r: r._replace(s=r.n, t=[r.s])._replace(), lambda r: ("a" in r, 2 in r)],
)
def test_it_compiles(function):
    check(function, ROWS[:6])


def test_replace_changes_and_adds_columns(any_mode):
    rows = table().map(lambda r: r._replace(total=r.n * 2, x="", self=None))
    expected = [each | {"total": each["n"] * 2, "x": "", "self": None} for each in DICTS]
    assert repr(list(map(dict, rows))) == repr(rows.to_arrow().to_pylist()) == repr(expected)
    assert table().map(lambda r: with_extra(**r)).collect() == [with_extra(**d) for d in DICTS]


def test_a_column_wins_over_a_method(any_mode):
    rows = table({"get": range(300), "keys": range(300), "_replace": range(300), "n": range(300)})
    assert rows.map(lambda r: r.get + r.keys + r._replace).collect() == [*range(0, 900, 3)]
    for function in lambda r: r.get("n"), dict, lambda r: {**r}, lambda r: r._replace(m=1).n:
        with pytest.raises(TypeError) as caught:
            rows.map(function).collect()
        assert "the column 'keys' hides a method" in str(caught.value.__notes__)


@pytest.mark.parametrize(
    "function", [lambda r: "x" in r, lambda r: r.s + "" not in r[:2] and r.s in r]
)
def test_looking_for_a_columns_name_among_the_values_warns(any_mode, function):
    with pytest.warns(dryas.DryasWarning, match=r"in row\.keys\(\)"):
        found = table().map(function).collect()
    with warnings.catch_warnings(action="ignore"):
        assert found == list(map(function, ROWS))
    with warnings.catch_warnings(action="error"):
        assert table().filter(lambda r: "a" in r).count() == 100


@pytest.mark.parametrize(
    ("functions", "columns"),
    [
        ([lambda r: r.get("x", r.n)], ["n", "x"]),
        ([lambda r: r._replace(t=r.n), lambda r: r.t], ["n"]),
        ([lambda r: r._replace(x=r.n)._replace(t=1), lambda r: (r.get("x"), r["s"])], ["n", "s"]),
        ([lambda r: r._replace(t=r.n), lambda r: r[1]], None),
        ([lambda r: r._replace(t=r.n)], None),
        ([lambda r: r.get(r.s)], None),
        ([lambda r: (r.n, r.keys())], None),
        ([lambda r: {**r}, lambda d: len(d)], None),
    ],
)
def test_only_the_columns_in_use_are_read(functions, columns):
    query, expected = table(), ROWS
    for function in functions:
        query, expected = query.map(function), list(map(function, expected))
    assert repr(query.collect()) == repr(expected)
    assert (
        (f"columns {columns}" in query.explain()) if columns else "columns" not in query.explain()
    )
