"""Joins and sorts of tables in memory, against Polars and DuckDB; their growth and their memory."""

import sys
import tempfile
from functools import partial

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import dryas
from benchmarks.memory import print_peaks_under
from benchmarks.timing import (
    from_cold,
    polars_at_its_best,
    print_header,
    print_lead,
    print_row,
    race,
)

ROWS, RUNS, LIMIT = 10_000_000, 9, 200_000_000


def tables(rows):
    """Facts, and a tenth as many dimensions. Keys are 62 random bits, so nothing is dense."""
    rng = np.random.default_rng(0)
    keys = np.unique(rng.integers(2**62, size=rows // 10))
    facts = pa.table({"key": rng.choice(keys, rows), "x": rng.random(rows)})
    return facts, pa.table({"key": rng.permutation(keys), "y": rng.random(len(keys))})


def join(facts, dimensions):
    def with_dryas():
        pairs = dryas.from_arrow(facts).join(dryas.from_arrow(dimensions), lambda r: r.key)
        return pairs.map(lambda p: {"key": p[0].key, "x": p[0].x, "y": p[1].y}).to_arrow()

    database = duckdb.connect()
    database.from_arrow(facts).create("facts")
    database.from_arrow(dimensions).create("dimensions")
    left, right = pl.from_arrow(facts), pl.from_arrow(dimensions)
    return {
        "dryas": with_dryas,
        "Polars": polars_at_its_best(left.lazy().join(right.lazy(), on="key")),
        "DuckDB": lambda: database.sql("from facts join dimensions using (key)").to_arrow_table(),
    }


def sort(facts, _):
    database, frame = duckdb.connect(), pl.from_arrow(facts)
    database.from_arrow(facts).create("facts")
    return {
        "dryas": lambda: dryas.from_arrow(facts).sort_by(lambda r: r.x).to_arrow(),
        "Polars": polars_at_its_best(frame.lazy().sort("x")),
        "DuckDB": lambda: database.sql("from facts order by x").to_arrow_table(),
    }


def same_table(ours, theirs, *, is_ordered):
    frames = [pl.DataFrame(each) for each in (ours, theirs)]
    return pl.DataFrame.equals(*(frame if is_ordered else frame.sort("x") for frame in frames))


def speed():
    print_header("job", "dryas", "Polars", "DuckDB", "lead", "from cold", "growth from a tenth")
    leads = []
    for job in join, sort:
        contenders = job(*tables(ROWS)) | {"tenth": job(*tables(ROWS // 10))["dryas"]}
        times = race(
            contenders, partial(same_table, is_ordered=job is sort), RUNS, exempt=["tenth"]
        )
        tenth, (ours, *peers) = times.pop("tenth"), (each.median for each in times.values())
        leads.append(min(peers) / ours)
        cold, growth = from_cold(contenders["dryas"]), f"{ours / tenth.median:.1f}×"
        print_row(job.__name__, *times.values(), f"{leads[-1]:.2f}×", cold, growth)
    print_lead("a join and a sort", "Polars, DuckDB", *leads)


BOUNDED = {
    "sort": "rows.sort_by(lambda r: r.x).sum(lambda r: r.x)",
    "join": "rows.join(others, lambda r: r.key).sum(lambda p: p[0].x * p[1].y)",
    "join to itself": "rows.join(rows, lambda r: r.x).sum(lambda p: p[0].x * p[1].x)",
    "group": "rows.group_by(lambda r: r.x).map(lambda g: g.max(lambda r: r.key)).max()",
    "cache": "rows = rows.cache(); rows.count(); rows.sum(lambda r: r.x)",
}


def memory():
    """All the work is on the driver's threads."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{name}" for name in ("rows", "others")]
        for table, path in zip(tables(5 * LIMIT // 16), paths, strict=True):
            pq.write_table(table, path, 1 << 18)
        print_peaks_under(LIMIT, f"rows, others = map(dryas.read_parquet, {paths})", BOUNDED)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "memory"]:
        {"speed": speed, "memory": memory}[part]()
