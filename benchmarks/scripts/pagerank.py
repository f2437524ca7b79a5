"""pagerank.py EDGES.txt ROUNDS RANKS.csv, with PyArrow and SciPy."""

import sys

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
matrix = csr_array((np.ones(len(sources), bool), (targets, sources)), (count, count)).astype(float)
degrees = np.bincount(matrix.indices, minlength=count)
sinks, portions = np.flatnonzero(degrees == 0), 0.85 / np.maximum(degrees, 1)
ranks = np.full(count, 1 / count)
for _ in range(int(sys.argv[2])):
    ranks = matrix @ (ranks * portions) + (0.15 + 0.85 * ranks[sinks].sum()) / count
order = np.argsort(-ranks)
csv.write_csv(pa.table({"node": order, "rank": ranks[order]}), sys.argv[3])
