"""kmeans_scipy.py POINTS.csv K ROUNDS LABELS.txt"""

import sys

import numpy as np
from scipy.cluster.vq import kmeans2

points = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
_, labels = kmeans2(points, points[: int(sys.argv[2])], int(sys.argv[3]), minit="matrix")
np.savetxt(sys.argv[4], labels, "%d")
