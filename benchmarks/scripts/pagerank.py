"""pagerank.py EDGES.txt ROUNDS RANKS.csv, with PyArrow, and SciPy on a thread for each core."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
from pyarrow import csv
from scipy.sparse import csr_array

table = csv.read_csv(
    sys.argv[1],
    csv.ReadOptions(column_names=["from", "to"]),
    csv.ParseOptions(delimiter="\t"),
    csv.ConvertOptions(column_types={"from": pa.int32(), "to": pa.int32()}),
)
sources, targets = (column.to_numpy() for column in table.columns)
count = max(sources.max(), targets.max()) + 1
cores = os.cpu_count()
borders = [0, *np.quantile(targets[::1000], np.arange(1, cores) / cores).astype(int), count]


def block(first, stop):
    own = (first <= targets) & (targets < stop)
    edges = targets[own] - first, sources[own]
    rows = csr_array((np.ones(len(edges[0]), bool), edges), (stop - first, count))
    return rows.astype(float), np.bincount(rows.indices, minlength=count)


threads = ThreadPoolExecutor(cores)
blocks, counts = zip(*threads.map(block, borders, borders[1:]), strict=True)
degrees = sum(counts)
sinks, portions = np.flatnonzero(degrees == 0), 0.85 / np.maximum(degrees, 1)
ranks = np.full(count, 1 / count)
for _ in range(int(sys.argv[2])):
    inflow = threads.map(csr_array.dot, blocks, [ranks * portions] * cores)
    ranks = np.concatenate(list(inflow)) + (0.15 + 0.85 * ranks[sinks].sum()) / count
order = np.argsort(-ranks)
csv.write_csv(pa.table({"node": order, "rank": ranks[order]}), sys.argv[3])
