"""k-means with runners and a watcher, as in algorithm 2 of the paper on Hadoop, DVM and Azure.

python examples/dvm_kmeans.py points.npy 8
"""

import sys
from itertools import pairwise

import numpy as np

from dryas import dvm


def sums_and_counts(points, centers):
    nearest = np.square(points[:, None] - centers).sum(axis=2).argmin(axis=1)
    totals = np.zeros((len(centers), points.shape[1] + 1))
    np.add.at(totals, nearest, np.column_stack([points, np.ones(len(points))]))
    return totals


def kmeans(data, k, max_rounds=100, parts=8, tally=sums_and_counts):
    space = dvm.Space()
    points = space.array("points", data)
    centers = space.array("centers", data[:k].astype(float))
    totals = space.array("totals", np.zeros((parts, k, data.shape[1] + 1)))
    rounds = space.array("rounds", np.zeros(parts, int))  # that each part has finished
    shares = [points[a:b] for a, b in pairwise(len(data) * i // parts for i in range(parts + 1))]

    def start_round(parent):
        for part, share in enumerate(shares):
            writes = totals[part], rounds[part]
            parent.spawn(measure, part, reads=[share, centers], writes=writes, releases_gil=True)

    def measure(runner, part):
        runner[totals[part]] = tally(runner[shares[part]], runner[centers])
        runner[rounds[part]] += 1

    def when_all_are_done(runner):
        if len(set(runner[rounds])) == 1:
            runner.spawn(move_centers, reads=[totals, rounds], writes=centers)

    def move_centers(runner):
        total, old = runner[totals].sum(axis=0), runner[centers].copy()
        np.divide(total[:, :-1], total[:, -1:], out=runner[centers], where=total[:, -1:] > 0)
        if runner[rounds[0]] < max_rounds and (runner[centers] != old).any():
            start_round(runner)

    space.watch(rounds, when_all_are_done)
    start_round(space)
    space.run()
    return space[centers]


if __name__ == "__main__":
    np.savetxt(sys.stdout, kmeans(np.load(sys.argv[1]), int(sys.argv[2])), delimiter=",")
