"""Runs the named benchmarks, or all of them, each in a process of its own."""

import platform
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from dryas.system.cores import allotted_cores

BENCHMARKS = """
    functions queries listing tables tpch relational statistics_by_key wide strategies kmeans
    pagerank rounds against_mpi align search balance fox embed checkpoints platforms recording
    opaque memory growth startup commands ceilings driver_share scale
""".split()
PACKAGES = """
    numpy numba pyarrow scikit-learn scikit-learn-intelex faiss-cpu dask ray pyspark mpi4py mpich
    parasail pyopal stringzillas-cpus polars duckdb scipy python-graphblas networkit igraph
"""


def cpu_name():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def versions():
    for package in PACKAGES.split():
        try:
            yield f"{package} {version(package)}"
        except PackageNotFoundError:
            yield f"no {package}"


chosen = sys.argv[1:] or BENCHMARKS
if unknown := set(chosen) - set(BENCHMARKS):
    sys.exit(f"there is no benchmark {unknown.pop()}; choose from {', '.join(BENCHMARKS)}")
print(f"{cpu_name()}, {allotted_cores()} cores; Python {platform.python_version()}")
print(", ".join(versions()), flush=True)
for name in chosen:
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
