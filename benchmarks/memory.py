"""The peak memory of k-means, and how its time grows with the number of points."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import dryas
from benchmarks.timing import PEAK, print_header, print_row, race
from benchmarks.workloads import ROUNDS, SHAPES, gaussian_points

ALLOWANCE = 250e6  # bytes, for the interpreter and its libraries
PROGRAMS = {
    "array": "import dryas, numpy; dryas.apps.kmeans(numpy.load({npy!r}), {k}, max_iter=4)",
    ".npy": "import dryas; dryas.apps.kmeans({npy!r}, {k}, max_iter=4)",
    "CSV": "import dryas; dryas.apps.kmeans({csv!r}, {k}, max_iter=4)",
    "scikit-learn": (
        "import numpy, sklearn.cluster; X = numpy.load({npy!r}); "
        "sklearn.cluster.KMeans({k}, init=X[:{k}], max_iter=4).fit(X)"
    ),
}


def peak_bytes(program):
    done = subprocess.run([sys.executable, "-c", f"{program}; {PEAK}"], check=True, stdout=-1)
    return 1024 * int(done.stdout)


def print_peaks_under(limit, setup, queries):
    """Of each query in a process of its own, beyond the allowance."""
    print_header("job", "peak", "÷ the limit")
    for name, query in queries.items():
        peak = peak_bytes(f"import dryas; {setup}\nwith dryas.engine(memory={limit}): {query}")
        print_row(name, f"{peak / 1e6:.0f} MB", f"{(peak - ALLOWANCE) / limit:.2f}")


def measure_peaks(name, n, d, k, folder):
    points = gaussian_points(n, d, k, np.float64)
    files = {"npy": str(folder / "points.npy"), "csv": str(folder / "points.csv")}
    np.save(files["npy"], points)
    columns = {f"x{j}": points[:, j].round(4) for j in range(d)}
    pyarrow.csv.write_csv(pa.table(columns), files["csv"])
    peaks = [peak_bytes(program.format(k=k, **files)) for program in PROGRAMS.values()]
    cells = [f"{p / 1e6:.0f} MB ({(p - ALLOWANCE) / points.nbytes:.2f}×)" for p in peaks]
    print_row(f"{name}, {points.nbytes / 1e6:.0f} MB", *cells)


def measure_growth(name, n, d, k):
    points = gaussian_points(5 * n, d, k)
    run = partial(dryas.apps.kmeans, k=k, init="first", max_iter=ROUNDS, tol=0)
    times = race(
        {"tenth": partial(run, points[: n // 2]), "all": partial(run, points)},
        lambda tenth, whole: tenth.rounds == whole.rounds,
    )
    print_row(name, *times.values(), f"{times['all'].median / times['tenth'].median:.1f}×")


if __name__ == "__main__":
    print_header("points", *PROGRAMS)
    with tempfile.TemporaryDirectory() as folder:
        for name, (n, d, k) in SHAPES.items():
            measure_peaks(name, 4 * n, d, k, Path(folder))
    print_header("points", "half the size", "ten times that", "growth")
    for name, shape in SHAPES.items():
        measure_growth(name, *shape)
