import datetime as dt
import math
import random
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dryas
from tests.lambdas.comparing import outcome_of

DAY = dt.date(2024, 1, 1)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("scanning") / "sorted.parquet"
    columns = {
        "x": range(1000),
        "y": [math.nan if i % 7 == 0 else i / 2 for i in range(1000)],
        "name": [f"n{i:04}" for i in range(1000)],
        "day": [DAY + dt.timedelta(i) for i in range(1000)],
        "gappy": [None if i % 3 == 0 else i for i in range(1000)],
    }
    pq.write_table(pa.table(columns), path, row_group_size=100)
    return path


def source_of(query):
    return query.explain().splitlines()[1].strip()


def test_only_the_columns_that_are_used_are_read(path):
    rows = dryas.read_parquet(path)
    opaque = rows.filter(lambda r: hash(r.x) % 2).map(lambda r: r["name"])
    assert source_of(opaque) == "read_parquet, columns ['x', 'name']"
    assert opaque.take(2) == ["n0001", "n0003"]
    grouped = rows.group_by(lambda r: r.x % 2).map(lambda g: g.max(lambda r: r.day))
    assert source_of(grouped) == "read_parquet, columns ['x', 'day']"


@pytest.mark.parametrize(
    "function",
    [lambda r: r, lambda r: r[1], lambda r: len(r), lambda r: r._asdict(), lambda r: r.x and r],
)
def test_a_row_that_is_used_whole_is_read_whole(path, function):
    assert source_of(dryas.read_parquet(path).map(function)) == "read_parquet"


def test_a_missing_column_is_reported_with_all_the_others(path):
    with pytest.raises(AttributeError, match="the row has x, y, name, day, gappy"):
        dryas.read_parquet(path).map(lambda r: r.x + r.z).collect()


@pytest.mark.parametrize(
    ("keep", "groups"),
    [
        (lambda r: r.x >= 900, 1),
        (lambda r: 150 < r.x <= 300, 3),
        (lambda r: r.x < 50 or r.name == "n0999", 2),
        (lambda r: r.y > 449.75, 1),
        (lambda r: r.day < DAY + dt.timedelta(days=100), 1),
        (lambda r: r.x in (5, 505), 2),
        (lambda r: r.gappy is not None and r.gappy > 899, 1),
        (lambda r: r.x > 899 and hash(r.name), 1),
        (lambda r: r.x < 0, 0),
    ],
)
def test_row_groups_that_a_filter_rules_out_are_skipped(path, keep, groups):
    rows = dryas.read_parquet(path)
    assert source_of(rows.filter(keep)) == f"read_parquet, {groups} of 10 row groups"
    assert repr(rows.filter(keep).collect()) == repr(list(filter(keep, rows)))


def test_a_typed_query_is_narrowed_too(path):
    @dataclass
    class Reading:
        x: int
        name: str
        y: float

    query = (
        dryas.read_parquet(path, schema=Reading).filter(lambda r: r.x > 997).map(lambda r: r.name)
    )
    assert source_of(query) == "read_parquet, 1 of 10 row groups, columns ['x', 'name']"
    assert query.collect() == ["n0998", "n0999"]


def test_skipping_never_changes_a_result_or_hides_an_error(path):
    rng, rows = random.Random(0), dryas.read_parquet(path)
    everything = rows.collect()

    def test():
        if rng.random() < 0.45:
            return rng.choice(["({} and {})", "({} or {})", "(not {})"]).format(test(), test())
        column = rng.choice(["x", "x", "y", "y", "gappy", "name"])
        value = rng.choice(["0", "99", "100", "250.5", "999", "2000", "'n05'", "None", "nan"])
        return f"(r.{column} {rng.choice(['<', '<=', '==', '!=', '>', '>='])} {value})"

    skipped = 0
    for source in (test() for _ in range(200)):
        keep = eval(f"lambda r: {source}", {"nan": math.nan})
        skipped += "row groups" in source_of(query := rows.filter(keep))
        assert outcome_of(query.collect) == outcome_of(lambda: [*filter(keep, everything)]), source  # noqa: B023
    assert skipped > 20
