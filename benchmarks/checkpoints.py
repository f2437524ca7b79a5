"""The share of a run that its checkpoints take."""

import tempfile
import time
from functools import partial

import numpy as np
import pyarrow as pa

import dryas
from benchmarks.timing import print_header, print_row, race
from benchmarks.workloads import SHAPES, gaussian_points
from dryas.checkpoint.loops import Saves

saving = []  # the seconds of each save


def timed(save):
    def run(*arguments):
        started = time.perf_counter()
        save(*arguments)
        saving.append(time.perf_counter() - started)

    return run


def with_checkpoint(run):
    saving.clear()
    with tempfile.TemporaryDirectory(dir=".") as folder:
        return run(checkpoint=folder)


if __name__ == "__main__":
    Saves._save = timed(Saves._save)
    points = gaussian_points(*SHAPES["middle"])
    ends = np.random.default_rng(0).integers(1_000_000, size=(2, 10_000_000))
    edges = pa.table(dict(zip("ab", ends, strict=True)))
    jobs = {
        "k-means": partial(dryas.apps.kmeans, points, 64, init="first", tol=0, max_iter=300),
        "PageRank": partial(dryas.apps.pagerank, edges, iterations=200),
    }
    print_header("job", "without `checkpoint=`", "with it", "ratio", "saves", "their share")
    for name, job in jobs.items():
        contenders = {"without": job, "with": partial(with_checkpoint, job)}
        plain, saved = race(contenders, lambda a, b: a.rounds == b.rounds, runs=9).values()
        ratio, share = saved.median / plain.median, sum(saving) / saved.median
        print_row(name, plain, saved, f"{ratio:.3f}×", len(saving), f"{share:.1%}")
