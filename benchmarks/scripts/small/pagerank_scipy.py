"""pagerank_scipy.py EDGES.txt ROUNDS RANKS.csv"""

import sys

import numpy as np
from scipy.sparse import csr_array

sources, targets = np.loadtxt(sys.argv[1], int, unpack=True)
count = max(sources.max(), targets.max()) + 1
matrix = csr_array((np.ones(len(sources), bool), (targets, sources)), (count, count)).astype(float)
degrees = np.bincount(matrix.indices, minlength=count)
sinks, portions = degrees == 0, 0.85 / np.maximum(degrees, 1)
ranks = np.full(count, 1 / count)
for _ in range(int(sys.argv[2])):
    ranks = matrix @ (ranks * portions) + (0.15 + 0.85 * ranks[sinks].sum()) / count
with open(sys.argv[3], "w") as file:
    file.writelines(["node,rank\n", *(f"{node},{ranks[node]}\n" for node in np.argsort(-ranks))])
