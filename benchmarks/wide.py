"""Joins and sorts that use 3 of a Parquet file's 40 columns, against a file of only those 3."""

import tempfile
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import dryas
from benchmarks.timing import print_header, print_row, race

ROWS, RUNS, USED = 2_000_000, 9, ["key", "x", "y"]


def table(keys, rng):
    """Besides the three, 27 columns of numbers and 10 of text."""
    columns = {"key": keys, "x": rng.random(len(keys)), "y": rng.random(len(keys))}
    columns |= {f"number{n}": rng.random(len(keys)) for n in range(27)}
    words = pa.array([f"{n:012}" for n in range(100_000)])
    return pa.table(
        columns | {f"text{n}": words.take(rng.integers(100_000, size=len(keys))) for n in range(10)}
    )


def by_key(row):
    return row.key


def product(pair):
    return pair[0].x * pair[1].y


JOBS = {
    "join to a tenth, summed": lambda rows, few: rows.join(few, by_key).sum(product),
    "join to a tenth, to an array": lambda rows, few: (
        rows.join(few, by_key).map(product).to_numpy()
    ),
    "join to itself, summed": lambda rows, _: rows.join(rows, lambda r: r.x).sum(product),
    "join to itself, to an array": lambda rows, _: (
        rows.join(rows, lambda r: r.x).map(product).to_numpy()
    ),
    "sort, to a table": lambda rows, _: (
        rows.sort_by(lambda r: r.x).map(lambda r: {"key": r.key, "y": r.y}).to_arrow()
    ),
}


def run(job, folder, kind):
    return job(*(dryas.read_parquet(f"{folder}/{kind}-{name}") for name in ("rows", "few")))


def agree(ours, theirs):
    """A join's order is not specified."""
    if isinstance(ours, np.ndarray):
        return np.array_equal(np.sort(ours), np.sort(theirs))
    return ours == theirs


def main():
    rng = np.random.default_rng(0)
    keys = np.unique(rng.integers(2**62, size=ROWS // 10))
    print_header("job", "40 columns", "3 columns", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        for name, own in ("rows", rng.choice(keys, ROWS)), ("few", rng.permutation(keys)):
            pq.write_table(wide := table(own, rng), f"{folder}/wide-{name}", 1 << 18)
            pq.write_table(wide.select(USED), f"{folder}/narrow-{name}", 1 << 18)
        for name, job in JOBS.items():
            contenders = {kind: partial(run, job, folder, kind) for kind in ("wide", "narrow")}
            wide, narrow = race(contenders, agree, RUNS).values()
            print_row(name, wide, narrow, f"{wide.median / narrow.median:.2f}")


if __name__ == "__main__":
    main()
