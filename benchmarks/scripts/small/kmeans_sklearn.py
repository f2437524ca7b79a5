"""kmeans_sklearn.py POINTS.csv K ROUNDS LABELS.txt"""

import sys

import numpy as np
from sklearn.cluster import KMeans

points, k = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1), int(sys.argv[2])
model = KMeans(k, init=points[:k], n_init=1, max_iter=int(sys.argv[3]), tol=0).fit(points)
np.savetxt(sys.argv[4], model.labels_, "%d")
