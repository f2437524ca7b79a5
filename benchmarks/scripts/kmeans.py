"""kmeans.py POINTS.csv K ROUNDS LABELS.txt, with PyArrow and intelex."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv

try:
    from sklearnex.cluster import KMeans
except ImportError:  # it is built for x86 alone
    from sklearn.cluster import KMeans

source, k, rounds, target = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
points = np.column_stack(pyarrow.csv.read_csv(source).columns)
model = KMeans(k, init=points[:k], n_init=1, max_iter=rounds, tol=0).fit(points)
options = pyarrow.csv.WriteOptions(include_header=False)
pyarrow.csv.write_csv(pa.table({"label": model.labels_}), target, options)
