"""Whatever the rewrites do, a query gives what plain Python gives, or raises what it raises."""

import random
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dryas


@dataclass(frozen=True)
class Reading:
    id: int
    k: int
    x: float
    name: str
    gappy: int | None


TESTS = [
    *("{}.k % 3 == 0", "{}.id > 150", "{}.x < 0.5", "{}.name.endswith('1')", "{}.gappy is None"),
    *("{}.k != 7 and {}.id < 200", "{}.gappy != 3", "{}.gappy > 2", "1 / ({}.k - 5) > 0"),
]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    rng, found = random.Random(0), []
    for count, keys in (450, 300), (250, 400):
        columns = {
            "id": range(count),
            "k": [rng.randrange(keys) for _ in range(count)],
            "x": [rng.random() for _ in range(count)],
            "name": [f"n{rng.randrange(30)}" for _ in range(count)],
            "gappy": [rng.randrange(5) if n != 240 else None for n in range(count)],
        }
        path = tmp_path_factory.mktemp("tables") / "rows.parquet"
        pq.write_table(pa.table(columns), path, row_group_size=220)
        found.append(path)
    return found


def plain_join(left, right, key, other_key, how):
    matches, pairs = {}, []
    for record in right:
        matches.setdefault(other_key(record), []).append(record)
    for record in left:
        own = key(record)
        partners = matches.get(own, []) if own is not None else []
        pairs += [(record, each) for each in partners or [None] * (how == "left")]
    return pairs


def firsts(records, key):
    return list({key(each): each for each in reversed(records)}.values())


class Case:
    """A query, the same in plain Python, and the expressions of the rows in its records."""

    def __init__(self, rng, tables):
        self.rng, self.tables, self.schema = rng, tables, rng.choice([None, Reading])
        self.query, rows = self.table()
        self.steps, self.rows, self.text = [lambda _: rows], ["r"], []
        for _ in range(rng.randint(1, 4)):
            rng.choice(
                [self.filter, self.filter, self.join, self.sort, self.concat, self.distinct]
            )()
        rng.choice([self.filter, self.filter, self.group, self.distinct])()

    def table(self):
        path, kind = self.rng.choice(self.tables), self.rng.randrange(4)
        query = dryas.read_parquet(path, schema=self.schema)
        rows = query.collect()
        if kind == 0 and self.schema is None:
            return dryas.from_arrow(pq.read_table(path), partitions=2), rows
        return [query, query, query.cache(), query.filter(id).cache()][kind], rows

    def function(self, text):
        row = self.rng.choice(self.rows)
        self.text.append(text.replace("{}", row))
        return eval(f"lambda r: {self.text[-1]}")

    def add(self, query, step):
        self.query = query
        self.steps.append(step)

    def filter(self):
        keep = self.function(self.rng.choice(TESTS))
        self.add(self.query.filter(keep), lambda records: list(filter(keep, records)))

    def join(self):
        if len(self.rows) < 3:
            (other, rows), how = self.table(), self.rng.choice(["inner", "inner", "left"])
            key, other_key = self.function("{}.k"), lambda r: r.k
            joined = self.query.join(other, key, other_key, how=how)
            self.add(joined, lambda records: plain_join(records, rows, key, other_key, how))
            self.rows = [f"r[0]{each[1:]}" for each in self.rows] + ["r[1]"]

    def sort(self):
        key = self.function(self.rng.choice(["{}.x", "({}.name, {}.id)", "{}.gappy"]))
        self.add(self.query.sort_by(key), lambda records: sorted(records, key=key))

    def concat(self):
        if self.rows == ["r"]:
            other, rows = self.table()
            self.add(self.query.concat(other), lambda records: records + rows)

    def distinct(self):
        key = self.function("({}.id, {}.k, {}.x)") if self.rows == ["r"] else None
        self.add(self.query.distinct(key), lambda records: firsts(records, key or (lambda r: r)))

    def group(self):
        key, value = self.function("{}.name"), self.function("{}.id")
        kept = self.query.group_by(key).filter(lambda g: g.key > "n2")

        def totals(records):
            sums = {}
            for record in records:
                sums.setdefault(key(record), []).append(record)
            return [(name, sum(map(value, own))) for name, own in sums.items() if name > "n2"]

        self.add(kept.map(lambda g: (g.key, g.sum(value))), totals)
        self.rows = []

    def outcomes(self):
        last = self.function("({}.id, {}.name)") if self.rows else tuple

        def plainly():
            records = None
            for step in self.steps:
                records = step(records)
            return list(map(last, records))

        def in_any_order():
            counts = self.query.group_by(last).map(lambda g: (g.key, len(g)))
            return [value for value, count in counts.collect() for _ in range(count)]

        return [outcome(each) for each in (self.query.map(last).collect, in_any_order, plainly)]


def outcome(run):
    """Of several errors the first is raised, and a join or a grouping has no set order."""
    try:
        return sorted(run())
    except (TypeError, AttributeError, ZeroDivisionError):
        return "raises"


@pytest.mark.parametrize(("seed", "compiler"), [(0, "1"), (1, "1"), (2, "0")])
def test_a_random_query_of_tables_means_what_plain_python_does(seed, compiler, tables, monkeypatch):
    monkeypatch.setenv("DRYAS_COMPILE", compiler)
    monkeypatch.setattr("dryas.plan.physical.join.SMALL_BYTES", 12_000 if seed else 1 << 20)
    rng, pushed, raised = random.Random(seed), 0, 0
    with dryas.engine("serial"):
        for _ in range(50):
            case = Case(rng, tables)
            pushed += "ahead of its turn" in case.query.explain()
            *ours, expected = case.outcomes()
            assert ours == [expected] * 2, case.text
            raised += expected == "raises"
    assert pushed > 7
    assert 2 < raised < 35
