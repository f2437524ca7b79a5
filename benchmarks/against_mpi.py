"""k-means on the `mpi` engine, against a hand-written mpi4py program on the same kernel.

Both go from a .npy file to centers, labels and inertia on rank 0. Only dryas checks its input.
"""

import json
import os
import sys
import tempfile
from contextlib import nullcontext
from functools import partial

import numpy as np

import dryas
from benchmarks.ranks import run_on_ranks
from benchmarks.timing import print_header, print_row, sampled, seconds_of, summarize
from benchmarks.workloads import ROUNDS, SHAPES, gaussian_points
from dryas.kernels.bounds import bounded_totals, bounds_pay
from dryas.kernels.nearest import codebook, nearest
from dryas.kernels.totals import cluster_totals

RUNS = 9


def by_hand(path, k):
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    everything = np.load(path, mmap_mode="r")
    borders = np.linspace(0, len(everything), world.size + 1).astype(int)
    points = np.array(everything[borders[world.rank] : borders[world.rank + 1]])
    points.flags.writeable = False
    centers, origin = everything[:k].astype(np.float64), everything[:k].mean(axis=0)
    bounds = None
    for _ in range(ROUNDS):
        if bounds_pay(points, k):
            totals, bounds = bounded_totals(points, codebook(centers, origin), None, bounds)
        else:
            totals = cluster_totals(points, codebook(centers, origin)).copy()
        world.Allreduce(MPI.IN_PLACE, totals)
        centers = origin + totals[:, :-1] / totals[:, -1:]
    own_labels, distances = nearest(points, codebook(centers, origin))
    labels = np.empty(len(everything), np.int32) if world.rank == 0 else None
    world.Gatherv(own_labels, None if labels is None else [labels, np.diff(borders)])
    return world.allreduce(distances.sum())


def with_dryas(path, k):
    return dryas.apps.kmeans(path, k, init="first", max_iter=ROUNDS, tol=0).inertia


def warm_run(run, path, k):
    """Its inertia, and the median seconds of a few runs after the first."""
    return run(path, k), summarize([seconds_of(partial(run, path, k)) for _ in range(3)]).median


def on_ranks(side, path, k):
    with dryas.engine("mpi") if side == "engine" else nullcontext():
        result = warm_run(with_dryas if side == "engine" else by_hand, path, int(k))
        if os.environ["PMI_RANK"] == "0":
            print(json.dumps(result))


def main():
    print_header("points", "`mpi` engine", "by hand", "ratio")
    for name, (n, d, k) in SHAPES.items():
        with tempfile.NamedTemporaryFile(suffix=".npy") as file:
            np.save(file, gaussian_points(n, d, k))
            file.flush()
            sides = {
                side: partial(run_on_ranks, __spec__.name, side, file.name, k)
                for side in ("engine", "by hand")
            }
            runs = np.array([list(map(json.loads, each)) for each in sampled(sides, RUNS).values()])
        if not np.allclose(*runs[..., 0], rtol=1e-6):
            raise SystemExit("the two disagree")
        ours, theirs = map(summarize, runs[..., 1].tolist())
        print_row(name, ours, theirs, f"{ours.median / theirs.median:.2f}×")


if __name__ == "__main__":
    on_ranks(*sys.argv[1:]) if sys.argv[1:] else main()
