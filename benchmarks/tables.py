"""Lambdas over tables and text, against Polars, DuckDB and Dask bag. Each starts from its file."""

import math
import sys
import tempfile
from pathlib import Path

import dask.bag
import duckdb
import polars as pl
import pyarrow.parquet as pq

import dryas
from benchmarks.table_data import write_sales, write_words
from benchmarks.timing import from_cold, print_header, print_row, race

RUNS = 9


def sql(text):
    return lambda: duckdb.sql(text).fetchall()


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

    def with_polars():
        kept = pl.scan_parquet(path).filter(pl.col("quantity") < 25)
        revenue = (pl.col("price") * (1 - pl.col("discount"))).mean()
        return kept.group_by("key").agg(revenue).collect(engine="streaming").rows()

    def with_dask():
        count = pq.ParquetFile(path).num_row_groups
        groups = dask.bag.from_sequence(range(count), npartitions=count)
        rows = groups.map(lambda i: pq.ParquetFile(path).read_row_group(i).to_pylist()).flatten()
        totals = rows.filter(lambda r: r["quantity"] < 25).foldby(
            "key",
            lambda so_far, r: (so_far[0] + r["price"] * (1 - r["discount"]), so_far[1] + 1),
            (0.0, 0),
            lambda a, b: (a[0] + b[0], a[1] + b[1]),
        )
        return [(key, total / count) for key, (total, count) in totals.compute(chunksize=1)]

    text = f"select key, avg(price * (1 - discount)) from '{path}' where quantity < 25 group by key"
    return with_dryas, with_polars, sql(text), with_dask


def word_count(path):
    write_words(path := path.with_suffix(".txt"))

    def with_dryas():
        words = dryas.read_text(path).flat_map(lambda line: line.split())
        return words.group_by(lambda word: word).map(lambda g: (g.key, g.count())).collect()

    def with_polars():
        lines = pl.scan_csv(path, has_header=False, new_columns=["line"], quote_char=None)
        words = lines.select(pl.col("line").str.split(" ").explode())
        return words.group_by("line").len().collect(engine="streaming").rows()

    def with_dask():
        lines = dask.bag.read_text(path, blocksize="10MB")
        return lines.map(str.split).flatten().frequencies().compute(chunksize=1)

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


WORK = {"query": lambda_query, "words": word_count}
PEERS = ("Polars", "DuckDB", "Dask bag")

if __name__ == "__main__":
    print_header("job", "dryas", *PEERS, *(f"÷ {peer}" for peer in PEERS), "from cold")
    for name in sys.argv[1:] or WORK:
        with tempfile.TemporaryDirectory() as folder:
            contenders = WORK[name](Path(folder, "input.parquet"))
            times = race(dict(zip(("dryas", *PEERS), contenders, strict=False)), same_rows, RUNS)
            cold = from_cold(contenders[0])
        ratios = [
            f"{times['dryas'].median / times[p].median:.3g}" if p in times else "" for p in PEERS
        ]
        print_row(name, times["dryas"], *(times.get(peer, "") for peer in PEERS), *ratios, cold)
