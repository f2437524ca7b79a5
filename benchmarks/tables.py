"""Lambdas over tables and text, against Polars, DuckDB and Dask bag. Each starts from its file."""

import math
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import dask.bag
import duckdb
import polars as pl
import pyarrow.parquet as pq

import dryas
from benchmarks.table_data import write_sales, write_words
from benchmarks.timing import (
    from_cold,
    polars_at_its_best,
    print_header,
    print_lead,
    print_row,
    race,
)
from dryas.system.cores import allotted_cores

RUNS = 9


def sql(text):
    return lambda: duckdb.sql(text).fetchall()


def polars(query):
    collect = polars_at_its_best(query)
    return lambda: collect().rows()


def lambda_query(path):
    write_sales(path)

    def with_dryas():
        return (
            dryas.read_parquet(path)
            .filter(lambda r: r.quantity < 25)
            .group_by(lambda r: r.key)
            .map(lambda g: (g.key, g.mean(lambda r: r.price * (1 - r.discount))))
            .collect()
        )

    kept = pl.scan_parquet(path).filter(pl.col("quantity") < 25)
    with_polars = polars(
        kept.group_by("key").agg((pl.col("price") * (1 - pl.col("discount"))).mean())
    )

    def read_tuples(group):
        table = pq.ParquetFile(path).read_row_group(group, ["key", "quantity", "price", "discount"])
        return zip(*(column.to_numpy().tolist() for column in table.columns), strict=True)

    def with_dask():
        count = pq.ParquetFile(path).num_row_groups
        groups = dask.bag.from_sequence(range(count), npartitions=count)
        totals = (
            groups.map(read_tuples)
            .flatten()
            .filter(lambda r: r[1] < 25)
            .foldby(
                0,
                lambda so_far, r: (so_far[0] + r[2] * (1 - r[3]), so_far[1] + 1),
                (0.0, 0),
                lambda a, b: (a[0] + b[0], a[1] + b[1]),
            )
        )
        return [(key, total / count) for key, (total, count) in totals.compute()]

    text = f"select key, avg(price * (1 - discount)) from '{path}' where quantity < 25 group by key"
    return with_dryas, with_polars, sql(text), with_dask


def word_count(path):
    write_words(path := path.with_suffix(".txt"))

    def with_dryas():
        words = dryas.read_text(path).flat_map(lambda line: line.split())
        return words.group_by(lambda word: word).map(lambda g: (g.key, g.count())).collect()

    scan = pl.scan_csv(path, has_header=False, new_columns=["line"], quote_char=None)
    with_polars = polars(
        scan.select(pl.col("line").str.split(" ").explode()).group_by("line").len()
    )

    def with_dask():
        lines = dask.bag.read_text(path, blocksize="10MB")
        return lines.map(str.split).flatten().frequencies().compute()

    lines = f"read_csv('{path}', header=false, columns={{'line': 'text'}}, auto_detect=false)"
    words = f"select unnest(string_split(line, ' ')) word from {lines}"
    return (
        with_dryas,
        with_polars,
        sql(f"select word, count(*) from ({words}) group by 1"),
        with_dask,
    )


def same_rows(ours, theirs):
    """The peers' sums round as they go."""
    rows = zip(sorted(ours), sorted(theirs), strict=True)
    cells = (pair for a, b in rows for pair in zip(a, b, strict=True))
    return all(a == b or (isinstance(a, float) and math.isclose(a, b)) for a, b in cells)


WORK = {"query": ("a mean by key, as lambdas", lambda_query), "words": ("word count", word_count)}
PEERS = ("Polars", "DuckDB", "Dask bag")


def compare(title, job):
    with tempfile.TemporaryDirectory() as folder:
        contenders = dict(zip(("dryas", *PEERS), job(Path(folder, "input.parquet")), strict=True))
        times, cold = race(contenders, same_rows, RUNS), from_cold(contenders["dryas"])
    lead = min(times[peer] for peer in PEERS).median / times["dryas"].median
    print_row(title, *times.values(), f"{lead:.2f}×", cold)
    print_lead(title, ", ".join(PEERS), lead)


if __name__ == "__main__":
    print_header("job", "dryas", *PEERS, "lead", "from cold")
    warm_pool = ProcessPoolExecutor(allotted_cores(), get_context("spawn"))
    with warm_pool, dask.config.set(pool=warm_pool, chunksize=1):
        for name in sys.argv[1:] or WORK:
            compare(*WORK[name])
