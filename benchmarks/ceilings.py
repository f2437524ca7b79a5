"""Each kernel on one core, beside the most that the core can do; on x86, again with AVX2 alone.

A ceiling is a loop of the kernel's own instructions with nothing else in it, or a read of memory.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from numba import njit

import dryas
from benchmarks.pagerank import EDGES_A_NODE, SCALE, write_rmat
from benchmarks.timing import print_header, print_row, race
from benchmarks.workloads import (
    AVX2,
    SHAPES,
    cells_of,
    gaussian_points,
    unrelated_sequences,
)
from dryas.columns.large import frozen
from dryas.kernels import band, integer_products, simd
from dryas.kernels.nearest import codebook
from dryas.kernels.totals import cluster_totals

TURNS = 10_000_000


@njit
def multiply_adds(x):
    a, b, c, d = simd.load(x, 0), simd.load(x, 1), simd.load(x, 2), simd.load(x, 3)
    for _ in range(TURNS):
        a, b = simd.multiply_add(a, x[0], x[0]), simd.multiply_add(b, x[0], x[0])
        c, d = simd.multiply_add(c, x[0], x[0]), simd.multiply_add(d, x[0], x[0])
    simd.store(x, 4, a + b + c + d)
    return TURNS * 4 * simd.lanes(x)


@njit
def products_of_integers(x, add, in_a_word):
    a, b, c, d = simd.load(x, 0), simd.load(x, 1), simd.load(x, 2), simd.load(x, 3)
    for turn in range(TURNS):
        at = turn & 63
        weights = simd.load(x, 0)
        a = add(a, simd.item(x, at), weights)
        b = add(b, simd.item(x, at + 1), weights)
        c = add(c, simd.item(x, at + 2), weights)
        d = add(d, simd.item(x, at + 3), weights)
    for at, each in enumerate((a, b, c, d)):
        simd.store(x, at, each)
    return TURNS * 4 * in_a_word * simd.lanes(x)


@njit
def bare_cells(x):
    """A cell is eight additions and maxima. Here no register waits for another, or for memory."""
    step, floor = band.load(x, 0), band.load(x, 1)
    a = band.spread(floor)
    for depth in range(band.DEPTH):
        a = band.shift_in(band.load(x, 2 + depth), a)
    b, c = a + step, a - step
    for _ in range(TURNS):
        a, b, c = (
            band.maximum(a + step, floor),
            band.maximum(b + step, floor),
            band.maximum(c + step, floor),
        )
    band.store_last(x, 0, band.highest(a + b + c))
    return TURNS * 6 * band.DEPTH * (simd.REGISTER_BYTES // x.itemsize) // 8


@njit
def read(x):
    total = simd.fill(x, 0)
    for at in range(0, len(x), simd.lanes(x)):
        total = total + simd.load(x, at)
    return len(x) * x.itemsize + simd.total(total)


def rates(kernel, work, ceiling):
    """In billions a second. The ceiling's function gives its own work."""
    contenders = {"kernel": kernel, "ceiling": ceiling}
    times = race(contenders, exempt=contenders)
    return work / times["kernel"].median / 1e9, ceiling() / times["ceiling"].median / 1e9


def kmeans_rows():
    in_integers = partial(products_of_integers, np.ones(256, np.int32))
    of_bytes = njit(lambda a, b, c: integer_products.add_byte_products(a, b, c))
    of_shorts = njit(lambda a, b, c: integer_products.add_short_products(a, b, c))
    for name, (n, d, k) in SHAPES.items():
        points = frozen(gaussian_points(n, d, k))
        centers = dryas.apps.kmeans(points, k, init="first", max_iter=8).centers
        book = codebook(centers, centers.mean(axis=0))
        ceiling, unit = partial(multiply_adds, np.full(256, 0.5, np.float32)), "float32 products"
        if book.sieve is not None:
            ceiling, unit = partial(in_integers, of_bytes, 4), "byte products"
        if book.grid is not None:
            ceiling, unit = partial(in_integers, of_shorts, 2), "16-bit products"
        yield (
            f"k-means, {name}",
            unit,
            rates(partial(cluster_totals, points, book), n * d * k, ceiling),
        )


def align_rows():
    """Of unrelated sequences, so that no cell is skipped."""
    sequences = unrelated_sequences(448, 288)
    for measure, lanes in ("score", np.int16), ("identity", np.int32):
        run = partial(dryas.apps.align, sequences, measure=measure)
        ceiling = partial(bare_cells, np.ones(1024, lanes))
        yield f"align, {measure}", "cells", rates(run, cells_of(sequences), ceiling)


def pagerank_rows(path):
    """A round reads six bytes an edge. Its time is what further rounds add to a whole call.

    They must be many, or the spread of reading the file swamps them.
    """
    memory = np.zeros(1 << 27, np.float32) + 0
    runs = {count: partial(dryas.apps.pagerank, path, iterations=count) for count in (20, 220)}
    times = race(runs | {"read": partial(read, memory)}, exempt=[*runs, "read"])
    seconds = (times[220].median - times[20].median) / 200
    speeds = 6 * runs[20]().edge_count / seconds / 1e9, memory.nbytes / times["read"].median / 1e9
    yield "PageRank, a round", "bytes of edges", speeds


def main():
    settings = {f"{8 * simd.REGISTER_BYTES}-bit": {}}
    if simd.REGISTER_BYTES == 64:
        settings["AVX2"] = AVX2
    with tempfile.TemporaryDirectory() as folder:
        write_rmat(path := Path(folder, "edges.txt"), EDGES_A_NODE << SCALE, SCALE)
        command = [sys.executable, "-m", __spec__.name, path]
        columns = [
            json.loads(subprocess.check_output(command, env=os.environ | each))
            for each in settings.values()
        ]
    print_header(
        "kernel", "billions a second of", *(t for name in settings for t in (name, "its ceiling"))
    )
    for row in zip(*columns, strict=True):
        pairs = [(f"{ours:.3g} ({ours / most:.0%})", f"{most:.3g}") for *_, (ours, most) in row]
        print_row(*row[0][:2], *(cell for pair in pairs for cell in pair))


if __name__ == "__main__":
    if sys.argv[1:]:
        with dryas.engine("local", workers=1):
            print(json.dumps([*kmeans_rows(), *align_rows(), *pagerank_rows(sys.argv[1])]))
    else:
        main()
