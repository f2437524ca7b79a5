"""The first paper's k-means listing in plain Python, against scikit-learn's, on all cores."""

import math
import sys
from functools import partial

import numpy as np
from sklearn.cluster import KMeans

import dryas
from benchmarks.timing import from_cold, print_header, print_row, race

POINTS, DIMENSIONS, K, ROUNDS = 1_000_000, 4, 12, 10


def by_a_loop(point, centers):
    best, least = 0, math.inf
    for number, center in enumerate(centers):
        distance = 0.0
        for a, b in zip(point, center):  # noqa: B905
            distance += (a - b) * (a - b)
        if distance < least:
            best, least = number, distance
    return best


def by_min(point, centers):
    def distance(number):
        return sum((a - b) ** 2 for a, b in zip(point, centers[number]))  # noqa: B905

    return min(range(len(centers)), key=distance)


def by_dist(point, centers):
    return min(range(len(centers)), key=lambda number: math.dist(point, centers[number]))


def by_numpy(point, centers):
    return ((centers - point) ** 2).sum(axis=1).argmin()


def add(p, q):
    return tuple(a + b for a, b in zip(p, q))  # noqa: B905


def on_tuples(nearest, rows):
    points = dryas.from_iterable(rows)

    def step(centers):
        groups = points.group_by(lambda point: nearest(point, centers))
        return groups.map(lambda g: tuple(x / g.count() for x in g.reduce(add))).collect()

    return dryas.iterate(step, rows[:K], max_rounds=ROUNDS).state


def on_arrays(rows):
    points = dryas.from_numpy(rows)

    def step(centers):
        groups = points.group_by(lambda point: by_numpy(point, centers))
        return np.array(groups.map(lambda g: g.reduce(lambda x, y: x + y) / g.count()).collect())

    return dryas.iterate(step, rows[:K], max_rounds=ROUNDS).state


def with_scikit_learn(rows):
    model = KMeans(K, init=rows[:K], n_init=1, max_iter=ROUNDS, tol=0, algorithm="lloyd")
    return model.fit(rows).cluster_centers_


def same_centers(ours, theirs):
    return np.allclose(*(sorted(map(tuple, each)) for each in (ours, theirs)))


if __name__ == "__main__":
    random = np.random.default_rng(0)
    array = random.normal(size=(POINTS, DIMENSIONS))
    array += random.uniform(-4, 4, (K, DIMENSIONS))[random.integers(K, size=POINTS)]
    tuples = list(map(tuple, array.tolist()))
    spellings = {
        each.__name__: partial(on_tuples, each, tuples) for each in (by_a_loop, by_min, by_dist)
    } | {"by_numpy": partial(on_arrays, array)}
    chosen = {name: spellings[name] for name in sys.argv[1:] or spellings}
    times = race({"peer": partial(with_scikit_learn, array), **chosen}, same_centers)
    print_header("the nearest center", "dryas", "scikit-learn", "ratio", "from cold")
    for name in chosen:
        ratio = times[name].median / times["peer"].median
        print_row(f"`{name}`", times[name], times["peer"], f"{ratio:.2f}", from_cold(chosen[name]))
