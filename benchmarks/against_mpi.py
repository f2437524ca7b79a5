"""k-means on the `mpi` engine, against a hand-written mpi4py program on the same kernel.

Both go from a .npy file to centers, labels and inertia on rank 0. Only dryas checks its input.
"""

import json
import sys
import tempfile
import time

import numpy as np

import dryas
from benchmarks.ranks import run_on_ranks
from benchmarks.timing import print_header, print_row, summarize
from benchmarks.workloads import ROUNDS, SHAPES, gaussian_points
from dryas.kernels.nearest import codebook, nearest
from dryas.kernels.totals import cluster_totals

RUNS = 11


def by_hand(path, k):
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    everything = np.load(path, mmap_mode="r")
    borders = np.linspace(0, len(everything), world.size + 1).astype(int)
    points = np.array(everything[borders[world.rank] : borders[world.rank + 1]])
    points.flags.writeable = False
    centers, origin = everything[:k].astype(np.float64), everything[:k].mean(axis=0)
    for _ in range(ROUNDS):
        totals = cluster_totals(points, codebook(centers, origin))
        world.Allreduce(MPI.IN_PLACE, totals)
        centers = origin + totals[:, :-1] / totals[:, -1:]
    own_labels, distances = nearest(points, codebook(centers, origin))
    labels = np.empty(len(everything), np.int32) if world.rank == 0 else None
    world.Gatherv(own_labels, None if labels is None else [labels, np.diff(borders)])
    return world.allreduce(distances.sum())


def with_dryas(path, k):
    return dryas.apps.kmeans(path, k, init="first", max_iter=ROUNDS, tol=0).inertia


def median_seconds(run, path, k):
    inertia, seconds = run(path, k), []
    for _ in range(3):
        start = time.perf_counter()
        run(path, k)
        seconds.append(time.perf_counter() - start)
    return inertia, sorted(seconds)[1]


def on_ranks(path, k):
    theirs = median_seconds(by_hand, path, k)
    with dryas.engine("mpi"):
        print(json.dumps([theirs, median_seconds(with_dryas, path, k)]))


def main():
    print_header("points", "`mpi` engine", "by hand", "median ratio")
    for name, (n, d, k) in SHAPES.items():
        with tempfile.NamedTemporaryFile(suffix=".npy") as file:
            np.save(file, gaussian_points(n, d, k))
            file.flush()
            runs = [json.loads(run_on_ranks(__spec__.name, file.name, k)) for _ in range(RUNS)]
        if not all(np.isclose(theirs[0], ours[0], rtol=1e-6) for theirs, ours in runs):
            raise SystemExit("the two disagree")
        theirs, ours = (summarize([run[side][1] for run in runs]) for side in (0, 1))
        # The two sides of a run are a second apart, so their ratio is spared the machine's drift.
        ratio = summarize([run[1][1] / run[0][1] for run in runs])
        print_row(name, ours, theirs, f"{ratio.median:.2f}×")


if __name__ == "__main__":
    on_ranks(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else main()
