"""The first paper's k-means listing in plain Python, against scikit-learn's, on all cores."""

import math
from functools import partial

import numpy as np
from sklearn.cluster import KMeans

import dryas
from benchmarks.timing import from_cold, print_header, print_lead, print_row, race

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
        "two loops over tuples": partial(on_tuples, by_a_loop, tuples),
        "`min` of `math.dist`": partial(on_tuples, by_dist, tuples),
        "`min` of sums of `(a - b) ** 2`": partial(on_tuples, by_min, tuples),
        "NumPy, on rows of an array": partial(on_arrays, array),
    }
    times = race({"peer": partial(with_scikit_learn, array), **spellings}, same_centers)
    print_header("the nearest center is found by", "dryas", "scikit-learn", "lead", "from cold")
    leads = {name: times["peer"].median / times[name].median for name in spellings}
    for name, run in spellings.items():
        print_row(name, times[name], times["peer"], f"{leads[name]:.2f}×", from_cold(run))
    print_lead("k-means written in plain Python", "scikit-learn", *leads.values())
