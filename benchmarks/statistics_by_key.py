"""Medians, standard deviations and distinct counts by key, against Polars; and their memory."""

import sys
import tempfile

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import dryas
from benchmarks.memory import print_peaks_under
from benchmarks.timing import polars_at_its_best, print_header, print_lead, print_row, race

ROWS, LIMIT = 10_000_000, 100_000_000
KEYS = [("int", 100), ("text", 100), ("text", 10_000), ("int", 1_000_000)]
JOBS = {
    "median": (lambda g: {"k": g.key, "v": g.median(lambda r: r.v)}, pl.col("v").median()),
    "std": (lambda g: {"k": g.key, "v": g.std(lambda r: r.v)}, pl.col("v").std()),
    "count_distinct": (
        lambda g: {"k": g.key, "v": g.count_distinct(lambda r: r.v)},
        pl.col("v").n_unique(),
    ),
}
VALUES = {
    "median": [("float", 0), ("int", 1_000_000)],
    "std": [("float", 0), ("int", 1_000_000)],
    "count_distinct": [("int", 1_000_000), ("text", 1_000), ("text", 1_000_000)],
}


def column(rng, kind, count):
    if kind == "float":
        return pa.array(rng.normal(50, 20, ROWS))
    numbers = rng.integers(count, size=ROWS)
    return (
        pa.array([f"name-{n}" for n in range(count)]).take(numbers) if kind == "text" else numbers
    )


def contenders(table, job):
    selector, expression = JOBS[job]
    rows, frame = dryas.from_arrow(table), pl.from_arrow(table).lazy().group_by("k").agg(expression)
    return {
        "dryas": lambda: rows.group_by(lambda r: r.k).map(selector).to_arrow(),
        "Polars": polars_at_its_best(frame),
    }


def agree(ours, theirs):
    """Polars rounds as it goes, and has null for the deviation of one value."""
    a, b = (pl.DataFrame(each).sort("k") for each in (ours, theirs))
    return a["k"].equals(b["k"]) and np.allclose(a["v"], b["v"], 1e-9, 0, equal_nan=True)


def described(kind, count):
    return f"{count:,} {kind}s" if count else f"{kind}s"


def speed():
    rng, leads = np.random.default_rng(0), []
    keys = [column(rng, *each) for each in KEYS]
    print_header("job", "values", *(f"by {described(*each)}" for each in KEYS))
    for job, kinds in VALUES.items():
        for kind in kinds:
            values, cells = column(rng, *kind), []
            for own in keys:
                ours, theirs = race(
                    contenders(pa.table({"k": own, "v": values}), job), agree
                ).values()
                leads.append(theirs.median / ours.median)
                cells.append(f"{ours}, {leads[-1]:.2f}×")
            print_row(f"`{job}`", described(*kind), *cells)
    print_lead("medians, deviations and distinct counts by key", "Polars", *leads)


BOUNDED = {
    "median": "rows.median(x)",
    "median of one group": "one.map(lambda g: g.median(x)).collect()",
    "count_distinct of one group": "one.map(lambda g: g.count_distinct(x)).collect()",
    "median and std by key": "many.map(lambda g: g.median(x) + g.std(x)).max()",
}


def memory():
    """On values that take five times the limit."""
    with tempfile.TemporaryDirectory() as folder:
        values = np.random.default_rng(0).random(5 * LIMIT // 8)
        pq.write_table(pa.table({"x": values}), path := f"{folder}/rows.parquet", 1 << 18)
        setup = (
            f"rows, x = dryas.read_parquet({path!r}), lambda r: r.x\n"
            "one = rows.group_by(lambda r: 0)\n"
            "many = rows.group_by(lambda r: int(r.x * 1e13) % 1000)"
        )
        print_peaks_under(LIMIT, setup, BOUNDED)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "memory"]:
        {"speed": speed, "memory": memory}[part]()
