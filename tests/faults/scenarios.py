"""The programs that the harness strikes, each with what plain Python says that it must write.

A program runs in a `place`, which is a folder or a URL of its own, where an earlier output lies.
It fails at the record `poison`, if there is one of that number.
"""

import csv
import io
import json
import math
import os
import re
from collections import defaultdict
from dataclasses import dataclass

import dryas
from tests.faults.steps import step

RECORDS = 600
NO_POISON = -1
EARLIER = [(0, 0, 0.5), (1, 1, 1.5)]


def checked(n, poison):
    return n + 0 // (n - poison)


def as_row(n, key, value):
    return {"n": n, "key": key, "value": value}


def of_text(rows):
    return [(int(row["n"]), int(row["key"]), float(row["value"])) for row in rows]


def rows_in(name, content):
    """Of one file, as other tools read it."""
    if name.endswith(".csv"):
        return of_text(csv.DictReader(io.StringIO(content.decode())))
    if name.endswith(".jsonl"):
        return of_text(map(json.loads, content.splitlines()))
    import pyarrow.parquet as pq

    in_names = dict(re.findall(r"(\w+)=(\w+)/", name))
    return of_text(row | in_names for row in pq.ParquetFile(io.BytesIO(content)).read().to_pylist())


class Scenario:
    store = None  # the protocol of its object store, if it has one
    has_replicas = is_compiled = False
    output = "out"

    def prepare(self, place):
        self.write(dryas.from_iterable([as_row(*row) for row in EARLIER], partitions=2), place)

    def check_the_rest(self, place, has_succeeded):
        """All that it keeps but for the output."""


def measured(n):
    """The first partition has only integers, so a second job must write its part again."""
    if n % 50 == 0:
        step()
    return n, n % 2, n if n < 150 else n / 7


@dataclass(frozen=True)
class Folder(Scenario):
    """To a folder of parts, of which one is empty."""

    format: str
    store: str | None = None
    partition_by: str | None = None
    has_input: bool = True  # beside its place; in a store, that doubles the requests

    def run(self, place, poison):
        numbers = dryas.range(RECORDS, partitions=4)
        if self.has_input:
            numbers = dryas.read_text(f"{os.path.dirname(place)}/input", partitions=4)
        kept = numbers.map(int).filter(lambda n: not 300 <= n < 450)
        self.write(kept.map(lambda n: as_row(*measured(checked(n, poison)))), place)

    def write(self, rows, place):
        options = {"partition_by": self.partition_by} if self.partition_by else {}
        getattr(rows, f"write_{self.format}")(f"{place}/out", **options)

    def read(self, place):
        options = {"folder_columns": True} if self.partition_by else {}
        rows = getattr(dryas, f"read_{self.format}")(f"{place}/out", **options)
        return [(row["n"], row["key"], row["value"]) for row in rows]

    def expected(self):
        rows = [measured(n) for n in range(RECORDS) if not 300 <= n < 450]
        return sorted(rows, key=lambda row: row[1]) if self.partition_by else rows


def orbit(n):
    """Some records overflow 64 bits and some call a library, and both kinds leave for Python."""
    x, power = 1 + n / 977, 1
    for _ in range(n % 43):
        x += 0.1 * math.sin(x)
        power = 3 * power + n
    if n % 50 == 0:
        step()
    return n, power % 11, x


def blended(total):
    key, value = total
    for _ in range(5):
        value = math.sqrt(value) + key
    return {"n": 0, "key": key, "value": value}


class Compiled(Scenario):
    """Machine code on both sides of an exchange."""

    is_compiled = True

    def run(self, place, poison):
        orbits = dryas.range(RECORDS, partitions=4).map(lambda n: orbit(checked(n, poison)))
        totals = orbits.group_by(lambda row: row[1]).map(lambda g: (g.key, g.sum(lambda r: r[2])))
        self.write(totals.sort_by(lambda total: total[0]).map(blended), place)

    def write(self, rows, place):
        rows.write_parquet(f"{place}/out")

    def expected(self):
        totals = sums((key, x) for _, key, x in map(orbit, range(RECORDS)))
        return [tuple(blended(total).values()) for total in sorted(totals.items())]


def sums(pairs):
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return {key: math.fsum(values) for key, values in groups.items()}


LINKS = [(n % 150, (n * n + n // 150) % 150) for n in range(RECORDS)]
ROUNDS = 3


def grown(pair):
    if pair[0] % 50 == 0:
        step()
    return pair[0], pair[1] * 1.01 + 1


class Loop(Scenario):
    """From a replicated dataset, through a sweep and a loop with checkpoints, to two outputs."""

    has_replicas = True
    output = "out.csv"

    def run(self, place, poison):
        def next_round(totals):
            flows = links.join(totals, lambda pair: pair[0]).map(lambda p: (p[0][1], p[1][1] / 3))
            groups = flows.group_by(lambda flow: flow[0])
            return groups.map(lambda g: (g.key, g.sum(lambda flow: flow[1]))).map(grown)

        links = dryas.read_dataset(_store(place), "links")
        start = links.map(grown).cache(checkpoint=f"{place}/sweep").distinct(lambda pair: pair[0])
        loop = dryas.iterate(next_round, start, max_rounds=ROUNDS, checkpoint=f"{place}/loop")
        ordered = loop.state.sort_by(lambda pair: pair[0])
        self.write(ordered.map(lambda pair: as_row(checked(pair[0], poison), 0, pair[1])), place)

    def prepare(self, place):
        dryas.from_iterable(LINKS, partitions=4).write_dataset(_store(place), "links")
        super().prepare(place)

    def write(self, rows, place):
        rows.write_dataset(_store(place), "totals", replace=True)
        rows.write_csv(f"{place}/out.csv")

    def expected(self):
        totals = dict(map(grown, LINKS[:150]))
        for _ in range(ROUNDS):
            flows = ((target, totals[source] / 3) for source, target in LINKS if source in totals)
            totals = dict(map(grown, sums(flows).items()))
        return [(node, 0, total) for node, total in sorted(totals.items())]

    def check_the_rest(self, place, has_succeeded):
        store = _store(place)
        totals = of_text(dryas.read_dataset(store, "totals"))
        assert totals == self.expected() or (totals == EARLIER and not has_succeeded)
        assert dryas.read_dataset(store, "links").collect() == LINKS
        assert store.repair() == store.verify() == []


def _store(place):
    return dryas.Store([f"{place}/root-{number}" for number in range(3)], replicas=2)


SCENARIOS = {
    "loop": Loop(),
    "compiled": Compiled(),
    "csv": Folder("csv"),
    "jsonl": Folder("jsonl"),
    "parquet": Folder("parquet"),
    "partitioned": Folder("parquet", partition_by="key"),
    "s3-csv": Folder("csv", "s3"),
    "s3-partitioned": Folder("parquet", "s3", "key", has_input=False),
    "azure-jsonl": Folder("jsonl", "az"),
    "azure-parquet": Folder("parquet", "az", has_input=False),
}
