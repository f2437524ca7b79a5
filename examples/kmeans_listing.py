"""DryadLINQ's k-means listing, in plain Python: dryas run examples/kmeans_listing.py POINTS.csv K

Each round groups the points by their nearest center, adds up each group, and divides.
"""

import math
import sys

import dryas

ROUNDS = 10


def nearest(point, centers):
    return min(range(len(centers)), key=lambda number: math.dist(point, centers[number]))


def add(p, q):
    return tuple(a + b for a, b in zip(p, q, strict=True))


def mean_of(group):
    return tuple(total / group.count() for total in group.reduce(add))


def step(centers):
    return sorted(points.group_by(lambda point: nearest(point, centers)).map(mean_of).collect())


points = dryas.read_csv(sys.argv[1]).map(tuple)
for center in dryas.iterate(step, points.take(int(sys.argv[2])), max_rounds=ROUNDS).state:
    print(*center, sep=",")
