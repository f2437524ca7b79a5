"""The time for ten times the rows, files, partitions, columns or inputs of `concat`.

Each job gives a count that grows with its size, which shows that it did ten times the work.
"""

import json
import tempfile
from functools import cache, partial, reduce
from pathlib import Path
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import dryas
from benchmarks.timing import print_header, print_row, race

RUNS = 5
WIDE_ROWS, FILE_ROWS, PARTITION_ROWS = 100, 1000, 300
scratch = tempfile.TemporaryDirectory()


def new_path(suffix=""):
    return Path(scratch.name, uuid4().hex + suffix)


@cache
def table(rows, columns=3):
    """A key for each row, and then floats."""
    rng = np.random.default_rng(0)
    floats = {f"x{j}": rng.random(rows).round(4) for j in range(1, columns)}
    return pa.table({"key": rng.permutation(rows), **floats})


def write_jsonl(rows, path):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows.to_pylist()))


@cache
def files(kind, count, rows, columns=3):
    write = {"csv": pyarrow.csv.write_csv, "parquet": pq.write_table, "jsonl": write_jsonl}[kind]
    paths = [new_path(f".{kind}") for _ in range(count)]
    for path in paths:
        write(table(rows, columns), path)
    return paths


def read(kind, *size):
    return getattr(dryas, f"read_{kind}")(files(kind, *size))


def by_key(row):
    return row.key


def half(rows):
    return rows.filter(lambda row: row.key % 2).count()


def sums_by_key(rows):
    return rows.group_by(by_key).map(lambda g: g.sum(lambda row: row.x1)).count()


def split(partitions):
    return dryas.range(partitions * PARTITION_ROWS, partitions=partitions)


def grouped(key, partitions):
    return split(partitions).group_by(key).map(lambda g: g.count()).sum()


def grouped_serially(key, partitions):
    with dryas.engine("serial"):
        return grouped(key, partitions)


def wide(columns):
    return dryas.from_arrow(table(WIDE_ROWS, columns), partitions=2)


def written(kind, columns):
    getattr(wide(columns), f"write_{kind}")(new_path(f".{kind}"))
    return columns


def stored(columns):
    wide(columns).write_dataset(store := dryas.Store(new_path()), "wide")
    return dryas.read_dataset(store, "wide").to_arrow().num_columns


def each_file(count):
    return map(dryas.read_parquet, files("parquet", count, FILE_ROWS))


def at_once(queries):
    first, *others = queries
    return first.concat(*others).count()


def in_a_loop(queries):
    return reduce(dryas.Query.concat, queries).count()


# What grows, and for each job, its smaller size.
JOBS = {
    "rows": {
        "filter a CSV": (500_000, lambda n: half(read("csv", 1, n))),
        "group, a key for each": (500_000, lambda n: sums_by_key(read("parquet", 1, n))),
        "join": (
            500_000,
            lambda n: read("parquet", 1, n).join(dryas.range(n), by_key, abs).count(),
        ),
    },
    "files": {
        "filter CSVs": (100, lambda n: half(read("csv", n, FILE_ROWS))),
        "filter Parquet": (100, lambda n: half(read("parquet", n, FILE_ROWS))),
    },
    "partitions": {
        "group by 50 keys": (1000, partial(grouped, lambda x: x % 50)),
        "group, a key for each": (1000, partial(grouped, lambda x: x * 7919)),
        "the same on `serial`": (100, partial(grouped_serially, lambda x: x * 7919)),
        "zip": (1000, lambda n: split(n).zip(split(n + 1)).count()),
        "sort": (1000, lambda n: split(n).sort_by(lambda x: x * 7919 % 10007).count()),
        "cache and enumerate": (1000, lambda n: split(n).map(abs).cache().enumerate().count()),
    },
    "columns": {
        "read a CSV": (500, lambda n: read("csv", 1, WIDE_ROWS, n).to_arrow().num_columns),
        "read Parquet": (1000, lambda n: read("parquet", 1, WIDE_ROWS, n).to_arrow().num_columns),
        "read JSON lines": (500, lambda n: read("jsonl", 1, WIDE_ROWS, n).to_arrow().num_columns),
        "filter and collect": (1000, lambda n: len(wide(n).filter(by_key).collect()[0])),
        "sort": (1000, lambda n: wide(n).sort_by(by_key).to_arrow().num_columns),
        "write a CSV": (1000, partial(written, "csv")),
        "write Parquet": (1000, partial(written, "parquet")),
        "write and read a dataset": (500, stored),
    },
    "inputs of `concat`": {
        "lists, at once": (150, lambda n: at_once(dryas.from_iterable([i]) for i in range(n))),
        "maps, in a loop": (150, lambda n: in_a_loop(split(1).map(str) for _ in range(n))),
        "files, in a loop": (100, lambda n: in_a_loop(each_file(n))),
    },
}


def main():
    print_header("what grows", "job", "size", "time", "at ten times the size", "growth")
    for dimension, jobs in JOBS.items():
        for name, (size, job) in jobs.items():
            sizes = {"tenth": partial(job, size), "all": partial(job, 10 * size)}
            tenth, whole = race(sizes, lambda a, b: b == 10 * a, RUNS).values()
            print_row(
                dimension, name, f"{size:,}", tenth, whole, f"{whole.median / tenth.median:.1f}×"
            )


if __name__ == "__main__":
    with scratch:
        main()
