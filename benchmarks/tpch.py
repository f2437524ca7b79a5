"""TPC-H's queries 1, 3, 6, 12 and 14 as lambdas, on `tpchgen-cli`'s Parquet files at scale 1.

Money is `Decimal`, as those files have it. Each contender starts from the files, on all cores.
"""

import math
import subprocess
import sys
import tempfile
from datetime import date
from decimal import Decimal
from pathlib import Path
from statistics import geometric_mean

import duckdb
import polars as pl
from polars import col

import dryas
from benchmarks.timing import from_cold, print_header, print_lead, print_row, race

TABLES = "lineitem", "orders", "customer", "part"
LAST_DAY, IDES = date(1998, 9, 2), date(1995, 3, 15)
YEAR, MONTH = (date(1994, 1, 1), date(1995, 1, 1)), (date(1995, 9, 1), date(1995, 10, 1))
URGENT, MODES = ("1-URGENT", "2-HIGH"), ("MAIL", "SHIP")
LEAST, MOST = Decimal("0.05"), Decimal("0.07")


def revenue(item):
    return item.l_extendedprice * (1 - item.l_discount)


def q1(table):
    def summary(g):
        return (
            *g.key,
            g.sum(lambda r: r.l_quantity),
            g.sum(lambda r: r.l_extendedprice),
            g.sum(revenue),
            g.sum(lambda r: revenue(r) * (1 + r.l_tax)),
            g.mean(lambda r: r.l_quantity),
            g.mean(lambda r: r.l_extendedprice),
            g.mean(lambda r: r.l_discount),
            g.count(),
        )

    shipped = table("lineitem").filter(lambda r: r.l_shipdate <= LAST_DAY)
    return sorted(shipped.group_by(lambda r: (r.l_returnflag, r.l_linestatus)).map(summary))


def q3(table):
    customers = table("customer").filter(lambda c: c.c_mktsegment == "BUILDING")
    orders = table("orders").filter(lambda o: o.o_orderdate < IDES)
    orders = orders.join(customers, lambda o: o.o_custkey, lambda c: c.c_custkey)
    items = table("lineitem").filter(lambda r: r.l_shipdate > IDES)
    pairs = items.join(orders.map(lambda p: p[0]), lambda r: r.l_orderkey, lambda o: o.o_orderkey)
    groups = pairs.group_by(lambda p: (p[0].l_orderkey, p[1].o_orderdate, p[1].o_shippriority))
    totals = groups.map(lambda g: (g.key[0], g.sum(lambda p: revenue(p[0])), g.key[1], g.key[2]))
    return totals.sort_by(lambda row: (-row[1], row[2])).take(10)


def q6(table):
    start, stop = YEAR
    kept = table("lineitem").filter(
        lambda r: (
            start <= r.l_shipdate < stop and LEAST <= r.l_discount <= MOST and r.l_quantity < 24
        )
    )
    return [(kept.sum(lambda r: r.l_extendedprice * r.l_discount),)]


def q12(table):
    start, stop = YEAR
    late = table("lineitem").filter(
        lambda r: (
            r.l_shipmode in MODES
            and r.l_shipdate < r.l_commitdate < r.l_receiptdate
            and start <= r.l_receiptdate < stop
        )
    )
    pairs = table("orders").join(late, lambda o: o.o_orderkey, lambda r: r.l_orderkey)
    counts = pairs.group_by(lambda p: p[1].l_shipmode).map(
        lambda g: (
            g.key,
            g.sum(lambda p: p[0].o_orderpriority in URGENT),
            g.sum(lambda p: p[0].o_orderpriority not in URGENT),
        )
    )
    return sorted(counts.collect())


def q14(table):
    start, stop = MONTH
    items = table("lineitem").filter(lambda r: start <= r.l_shipdate < stop)
    pairs = items.join(table("part"), lambda r: r.l_partkey, lambda p: p.p_partkey)
    groups = pairs.group_by(lambda p: p[1].p_type.startswith("PROMO"))
    totals = dict(groups.map(lambda g: (g.key, g.sum(lambda p: revenue(p[0])))).collect())
    return [(100 * totals[True] / sum(totals.values()),)]


def with_polars(number, table):
    items, price = table("lineitem"), col("l_extendedprice")
    paid, in_the_year = price * (1 - col("l_discount")), {"closed": "left"}
    if number == 1:
        sums = [col("l_quantity"), price, paid, paid * (1 + col("l_tax"))]
        means = [col("l_quantity"), price, col("l_discount")]
        values = [*(each.sum() for each in sums), *(each.mean() for each in means), pl.len()]
        groups = items.filter(col("l_shipdate") <= LAST_DAY).group_by(
            "l_returnflag", "l_linestatus"
        )
        query = groups.agg(each.alias(str(at)) for at, each in enumerate(values))
        return query.sort("l_returnflag", "l_linestatus")
    if number == 3:
        customers = table("customer").filter(col("c_mktsegment") == "BUILDING")
        orders = table("orders").filter(col("o_orderdate") < IDES)
        orders = orders.join(customers, left_on="o_custkey", right_on="c_custkey")
        items = items.filter(col("l_shipdate") > IDES)
        pairs = items.join(orders, left_on="l_orderkey", right_on="o_orderkey")
        totals = pairs.group_by("l_orderkey", "o_orderdate", "o_shippriority").agg(paid=paid.sum())
        totals = totals.select("l_orderkey", "paid", "o_orderdate", "o_shippriority")
        return totals.sort("paid", "o_orderdate", descending=[True, False]).head(10)
    if number == 6:
        return items.filter(
            col("l_shipdate").is_between(*YEAR, **in_the_year),
            col("l_discount").is_between(LEAST, MOST),
            col("l_quantity") < 24,
        ).select((price * col("l_discount")).sum())
    if number == 12:
        late = items.filter(
            col("l_shipmode").is_in(MODES),
            col("l_shipdate") < col("l_commitdate"),
            col("l_commitdate") < col("l_receiptdate"),
            col("l_receiptdate").is_between(*YEAR, **in_the_year),
        )
        pairs = table("orders").join(late, left_on="o_orderkey", right_on="l_orderkey")
        is_urgent = col("o_orderpriority").is_in(URGENT)
        counts = pairs.group_by("l_shipmode").agg(high=is_urgent.sum(), low=(~is_urgent).sum())
        return counts.sort("l_shipmode")
    items = items.filter(col("l_shipdate").is_between(*MONTH, **in_the_year))
    pairs = items.join(table("part"), left_on="l_partkey", right_on="p_partkey")
    promoted = paid.filter(col("p_type").str.starts_with("PROMO")).sum()
    return pairs.select(100 * promoted.cast(float) / paid.sum().cast(float))


PAID = "l_extendedprice * (1 - l_discount)"
SQL = {
    1: f"""select l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), sum({PAID}),
        sum({PAID} * (1 + l_tax)), avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
        from lineitem where l_shipdate <= date '{LAST_DAY}' group by 1, 2 order by 1, 2""",
    3: f"""select l_orderkey, sum({PAID}) paid, o_orderdate, o_shippriority
        from customer, orders, lineitem
        where c_mktsegment = 'BUILDING' and c_custkey = o_custkey and l_orderkey = o_orderkey
            and o_orderdate < date '{IDES}' and l_shipdate > date '{IDES}'
        group by 1, 3, 4 order by paid desc, o_orderdate limit 10""",
    6: f"""select sum(l_extendedprice * l_discount) from lineitem
        where l_shipdate >= date '{YEAR[0]}' and l_shipdate < date '{YEAR[1]}'
            and l_discount between {LEAST} and {MOST} and l_quantity < 24""",
    12: f"""select l_shipmode, count(*) filter (o_orderpriority in {URGENT}),
            count(*) filter (o_orderpriority not in {URGENT})
        from orders, lineitem
        where o_orderkey = l_orderkey and l_shipmode in {MODES} and l_shipdate < l_commitdate
            and l_commitdate < l_receiptdate and l_receiptdate >= date '{YEAR[0]}'
            and l_receiptdate < date '{YEAR[1]}' group by 1 order by 1""",
    14: f"""select 100 * sum({PAID}) filter (p_type like 'PROMO%') / sum({PAID}) from lineitem, part
        where l_partkey = p_partkey and l_shipdate >= date '{MONTH[0]}'
            and l_shipdate < date '{MONTH[1]}'""",
}
QUERIES = {1: q1, 3: q3, 6: q6, 12: q12, 14: q14}


def contenders(number, folder):
    database = duckdb.connect()
    for name in TABLES:
        database.read_parquet(f"{folder}/{name}.parquet").create_view(name)

    def polars(engine):
        query = with_polars(number, lambda name: pl.scan_parquet(f"{folder}/{name}.parquet"))
        return query.collect(engine=engine).rows()

    return {
        "dryas": lambda: QUERIES[number](
            lambda name: dryas.read_parquet(f"{folder}/{name}.parquet")
        ),
        "DuckDB": lambda: database.sql(SQL[number]).fetchall(),
        "in memory": lambda: polars("in-memory"),
        "streaming": lambda: polars("streaming"),
    }


def agree(ours, theirs):
    """Polars rounds each product to cents, and the peers' means are floats."""
    cells = (pair for a, b in zip(ours, theirs, strict=True) for pair in zip(a, b, strict=True))
    return all(a == b or math.isclose(a, b, rel_tol=1e-6) for a, b in cells)


if __name__ == "__main__":
    print_header("query", "dryas", "Polars", "DuckDB", "lead", "from cold")
    leads = []
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("tpchgen-cli"), "parquet", "-s", "1", "--quiet"]
        subprocess.run([*command, "--tables", ",".join(TABLES), "--output-dir", folder], check=True)
        for number in map(int, sys.argv[1:] or QUERIES):
            ours, duck, *polars = race(all_four := contenders(number, folder), agree, 9).values()
            leads.append(min(duck, *polars).median / ours.median)
            cold = from_cold(all_four["dryas"])
            print_row(f"TPC-H {number}", ours, min(polars), duck, f"{leads[-1]:.2f}×", cold)
    print_row("**geometric mean**", "", "", "", f"**{geometric_mean(leads):.2f}×**", "")
    print_lead("five queries of TPC-H, as lambdas", "Polars, DuckDB", *leads)
