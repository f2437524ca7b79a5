"""The second paper's comparison: k-means on every engine and on DVM, by points and by workers."""

import json
import os
import sys
import time
from functools import cache, partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import dryas
from benchmarks.ranks import run_on_ranks
from benchmarks.timing import print_header, print_row, sampled
from benchmarks.workloads import gaussian_points
from dryas.kernels.nearest import codebook
from dryas.kernels.totals import cluster_totals
from dryas.system.cores import allotted_cores
from examples import dvm_kmeans
from tests.azurite import azurite

COUNTS, DIMENSIONS, K, ROUNDS = [40_000, 400_000, 4_000_000], 4, 64, 10
PLATFORMS = ["local", "mpi", "ray", "dask", "hadoop", "azure", "DVM"]


def with_dryas(points):
    return dryas.apps.kmeans(points, K, init="first", tol=0, max_iter=ROUNDS).centers


def with_dvm(points):
    """On the same kernel."""

    def tally(own, centers):
        return cluster_totals(own, codebook(centers, np.zeros(DIMENSIONS)))

    return dvm_kmeans.kmeans(points, K, ROUNDS, tally=tally)


@cache
def inputs_and_answers():
    inputs = [gaussian_points(count, DIMENSIONS, K, np.float64) for count in COUNTS]
    with dryas.engine("serial"):
        return [(points, with_dryas(points)) for points in inputs]


def measure(platform, workers):
    """The seconds at each count. One engine at a time is up, and its start is not timed."""
    if platform == "mpi" and "PMI_RANK" not in os.environ:
        return json.loads(run_on_ranks(__spec__.name, ranks=workers))
    run, name = (with_dvm, "local") if platform == "DVM" else (with_dryas, platform)
    cases, seconds = inputs_and_answers(), []
    with dryas.engine(name, workers=workers):
        for points, answer in [cases[1], *cases]:  # the first warms every worker
            started = time.perf_counter()
            np.testing.assert_allclose(run(points), answer, rtol=1e-9)
            seconds.append(time.perf_counter() - started)
    return seconds[1:]


def compare(workers, axes):
    samples = sampled({platform: partial(measure, platform, workers) for platform in PLATFORMS})
    times = {platform: np.median(runs, axis=0) for platform, runs in samples.items()}
    for at, count in enumerate(COUNTS):
        lead = times["hadoop"][at] / times["DVM"][at]
        print_row(
            workers, f"{count:,}", *(f"{each[at]:.3g}" for each in times.values()), f"{lead:.1f}×"
        )
    for platform, seconds in times.items():
        axes.loglog(COUNTS, seconds, "o-", label=platform)
    axes.set(title=f"{workers} worker{'s' * (workers > 1)}", xlabel="points")


if __name__ == "__main__" and "PMI_RANK" in os.environ:
    with dryas.engine("mpi"):  # the other ranks serve from here on
        json.dump(measure("mpi", 1), sys.stdout)
elif __name__ == "__main__":
    counts = sorted({1, min(2, allotted_cores()), allotted_cores()})
    figure, panels = plt.subplots(
        1, len(counts), sharey=True, figsize=(8, 4), layout="constrained", squeeze=False
    )
    print_header("workers", "points", *PLATFORMS, "DVM's lead over Hadoop")
    with azurite() as os.environ["AZURE_STORAGE_CONNECTION_STRING"]:
        for workers, axes in zip(counts, panels[0], strict=True):
            compare(workers, axes)
    panels[0, 0].set(ylabel=f"seconds for {ROUNDS} rounds")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    Path("out").mkdir(exist_ok=True)
    figure.savefig("out/platforms.png", dpi=100)
