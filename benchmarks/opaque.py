"""Functions that no compiler could see into, against a plain loop, Dask bag and PySpark."""

import hashlib
import os
import sys

import dask.bag
from distributed import Client
from pyspark import SparkConf, SparkContext

import dryas
from benchmarks.timing import print_header, print_row, race
from dryas.system.cores import allotted_cores


def digest_byte(number):
    """About a microsecond, so the runtime's own cost for each record shows."""
    return hashlib.blake2s(str(number).encode()).digest()[0]


def digits_in_factorial(number):
    """About ten microseconds of arithmetic on large ints, which stays Python."""
    product = 1
    for factor in range(1, 100 + number % 50):
        product *= factor
    return len(str(product))


def start_spark(cores):
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = SparkConf().setMaster(f"local[{cores}]").set("spark.log.level", "ERROR")
    settings.set("spark.ui.enabled", "false").set("spark.ui.showConsoleProgress", "false")
    return SparkContext(conf=settings)


def compare(function, count, spark, cores):
    def odd(value):
        return value % 2

    def with_dask(**options):
        numbers = dask.bag.range(count, npartitions=4 * cores)
        return numbers.map(function).filter(odd).sum().compute(**options)

    def with_dryas():
        return dryas.range(count).map(function).filter(odd).sum()

    times = race(
        {
            "loop": lambda: sum(value for n in range(count) if odd(value := function(n))),
            "dryas": with_dryas,
            "one core": dryas.engine("local", workers=1)(with_dryas),
            "distributed": with_dask,
            "processes": lambda: with_dask(scheduler="processes", num_workers=cores, chunksize=1),
            "spark": lambda: spark.range(count, numSlices=cores).map(function).filter(odd).sum(),
        }
    )
    ours, bag = times["dryas"], min(times["distributed"], times["processes"])
    leads = [f"{peer.median / ours.median:.2f}×" for peer in (times["loop"], bag, times["spark"])]
    leads.append(f"{times['loop'].median / times['one core'].median:.2f}×")
    print_row(f"{function.__name__}, {count:,}", ours, times["loop"], bag, times["spark"], *leads)


if __name__ == "__main__":
    cores = allotted_cores()
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with start_spark(cores) as spark, Client(n_workers=cores, **local):
        print_header(
            *("function, records", "dryas", "loop", "Dask bag", "PySpark"),
            *("over the loop", "over Dask bag", "over PySpark", "on one core, over the loop"),
        )
        compare(digest_byte, 3_000_000, spark, cores)
        compare(digits_in_factorial, 300_000, spark, cores)
