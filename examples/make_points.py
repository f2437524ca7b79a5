"""Writes a small sample of clustered points: python examples/make_points.py points.csv"""

import sys

import numpy as np

random = np.random.default_rng(7)
angles = np.arange(8) * np.pi / 4
centers = np.c_[np.cos(angles), np.sin(angles)] * random.uniform(6, 11, (8, 1))
points = centers[random.integers(8, size=20_000)] + random.normal(size=(20_000, 2))
np.savetxt(sys.argv[1], points, fmt="%.5f", delimiter=",", header="x,y", comments="")
