"""Lambdas over tables and text, against Polars, DuckDB and Dask bag. Each starts from its file."""

import datetime as dt
import math
import sys
import tempfile
from pathlib import Path

import dask.bag
import duckdb
import polars as pl
import pyarrow.parquet as pq

import dryas
from benchmarks.table_data import write_line_items, write_sales, write_words
from benchmarks.timing import print_header, print_row, race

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
            .map(lambda g: (g.key, g.sum(lambda r: r.price * (1 - r.discount))))
            .collect()
        )

    def with_polars():
        kept = pl.scan_parquet(path).filter(pl.col("quantity") < 25)
        revenue = (pl.col("price") * (1 - pl.col("discount"))).sum()
        return kept.group_by("key").agg(revenue).collect().rows()

    def with_dask():
        count = pq.ParquetFile(path).num_row_groups
        groups = dask.bag.from_sequence(range(count), npartitions=count)
        rows = groups.map(lambda i: pq.ParquetFile(path).read_row_group(i).to_pylist()).flatten()
        totals = rows.filter(lambda r: r["quantity"] < 25).foldby(
            "key", lambda total, r: total + r["price"] * (1 - r["discount"]), 0.0, float.__add__
        )
        return totals.compute(chunksize=1)

    text = f"select key, sum(price * (1 - discount)) from '{path}' where quantity < 25 group by key"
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


def tpch_1(path):
    write_line_items(path)
    last_day = dt.date(1998, 12, 1) - dt.timedelta(days=90)

    def discounted(r):
        return r.extendedprice * (1 - r.discount)

    def with_dryas():
        return (
            dryas.read_parquet(path)
            .filter(lambda r: r.shipdate <= last_day)
            .group_by(lambda r: (r.returnflag, r.linestatus))
            .map(
                lambda g: (
                    g.key[0],
                    g.key[1],
                    g.sum(lambda r: r.quantity),
                    g.sum(lambda r: r.extendedprice),
                    g.sum(discounted),
                    g.sum(lambda r: discounted(r) * (1 + r.tax)),
                    g.mean(lambda r: r.quantity),
                    g.mean(lambda r: r.extendedprice),
                    g.mean(lambda r: r.discount),
                    g.count(),
                )
            )
            .collect()
        )

    def with_polars():
        quantity, price, discount = map(pl.col, ["quantity", "extendedprice", "discount"])
        sums = [
            quantity,
            price,
            price * (1 - discount),
            price * (1 - discount) * (1 + pl.col("tax")),
        ]
        values = [
            *(e.sum() for e in sums),
            quantity.mean(),
            price.mean(),
            discount.mean(),
            pl.len(),
        ]
        kept = pl.scan_parquet(path).filter(pl.col("shipdate") <= last_day)
        groups = kept.group_by("returnflag", "linestatus")
        return groups.agg(each.alias(str(i)) for i, each in enumerate(values)).collect().rows()

    text = f"""
        select returnflag, linestatus, sum(quantity), sum(extendedprice),
            sum(extendedprice * (1 - discount)), sum(extendedprice * (1 - discount) * (1 + tax)),
            avg(quantity), avg(extendedprice), avg(discount), count(*)
        from '{path}' where shipdate <= date '{last_day}' group by 1, 2"""
    return with_dryas, with_polars, sql(text)


def tpch_6(path):
    write_line_items(path)
    start, stop = dt.date(1994, 1, 1), dt.date(1995, 1, 1)

    def with_dryas():
        kept = dryas.read_parquet(path).filter(
            lambda r: start <= r.shipdate < stop and 0.05 <= r.discount <= 0.07 and r.quantity < 24
        )
        return [(kept.sum(lambda r: r.extendedprice * r.discount),)]

    def with_polars():
        kept = pl.scan_parquet(path).filter(
            pl.col("shipdate").is_between(start, stop, closed="left"),
            pl.col("discount").is_between(0.05, 0.07),
            pl.col("quantity") < 24,
        )
        return kept.select((pl.col("extendedprice") * pl.col("discount")).sum()).collect().rows()

    text = f"""
        select sum(extendedprice * discount) from '{path}'
        where shipdate >= date '{start}' and shipdate < date '{stop}'
            and discount between 0.05 and 0.07 and quantity < 24"""
    return with_dryas, with_polars, sql(text)


def same_rows(ours, theirs):
    """The peers' sums round as they go."""
    rows = zip(sorted(ours), sorted(theirs), strict=True)
    cells = (pair for a, b in rows for pair in zip(a, b, strict=True))
    return all(a == b or (isinstance(a, float) and math.isclose(a, b)) for a, b in cells)


WORK = {"query": lambda_query, "words": word_count, "tpch1": tpch_1, "tpch6": tpch_6}
PEERS = ("Polars", "DuckDB", "Dask bag")

if __name__ == "__main__":
    print_header("job", "dryas", *PEERS, *(f"÷ {peer}" for peer in PEERS))
    for name in sys.argv[1:] or WORK:
        with tempfile.TemporaryDirectory() as folder:
            contenders = WORK[name](Path(folder, "input.parquet"))
            times = race(dict(zip(("dryas", *PEERS), contenders, strict=False)), same_rows, RUNS)
        ratios = [
            f"{times['dryas'].median / times[p].median:.3g}" if p in times else "" for p in PEERS
        ]
        print_row(name, times["dryas"], *(times.get(peer, "") for peer in PEERS), *ratios)
