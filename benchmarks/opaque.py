"""Functions that no compiler could see into, against a plain loop, Dask bag and PySpark."""

import hashlib
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import dask.bag
from distributed import Client
from pyspark import SparkConf, SparkContext

import dryas
from benchmarks.timing import fastest_of, from_cold, print_header, print_lead, print_row, race
from dryas.system.cores import allotted_cores

CORES = allotted_cores()


def digest_byte(number):
    """About a microsecond, so the runtime's own cost for each record shows."""
    return hashlib.blake2s(str(number).encode()).digest()[0]


def digits_in_factorial(number):
    """About ten microseconds of arithmetic on large ints, which stays Python."""
    product = 1
    for factor in range(1, 100 + number % 50):
        product *= factor
    return len(str(product))


def start_spark():
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = SparkConf().setMaster(f"local[{CORES}]").set("spark.log.level", "ERROR")
    settings.set("spark.ui.enabled", "false").set("spark.ui.showConsoleProgress", "false")
    return SparkContext(conf=settings)


def compare(title, function, count, spark, pool):
    def odd(value):
        return value % 2

    def with_dask(**options):
        numbers = dask.bag.range(count, npartitions=4 * CORES)
        return numbers.map(function).filter(odd).sum().compute(**options)

    def with_dryas():
        return dryas.range(count).map(function).filter(odd).sum()

    in_processes = partial(with_dask, scheduler="processes", pool=pool, chunksize=1)
    times = race(
        {
            "dryas": with_dryas,
            "loop": lambda: sum(value for n in range(count) if odd(value := function(n))),
            "Dask bag": fastest_of(with_dask, in_processes),
            "PySpark": lambda: spark.range(count, numSlices=CORES).map(function).filter(odd).sum(),
        }
    )
    ours, *peers = times.values()
    lead = min(peers).median / ours.median
    print_row(title, *times.values(), f"{lead:.2f}×", from_cold(with_dryas))
    return lead


if __name__ == "__main__":
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    pool = ProcessPoolExecutor(CORES, get_context("spawn"))
    with pool, start_spark() as spark, Client(n_workers=CORES, **local):
        print_header("function", "dryas", "a loop", "Dask bag", "PySpark", "lead", "from cold")
        leads = [
            compare("BLAKE2, 3M records", digest_byte, 3_000_000, spark, pool),
            compare("large factorials, 300,000", digits_in_factorial, 300_000, spark, pool),
        ]
    print_lead("a function that cannot be compiled", "Dask bag, PySpark", *leads)
