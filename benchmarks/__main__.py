"""Runs the named benchmarks, or all of them, each in a process of its own, and keeps the tables."""

import os
import platform
import shutil
import subprocess
import sys
import textwrap
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from benchmarks.workloads import AVX2, RESULTS
from dryas.kernels.target import REGISTER_BYTES
from dryas.system.cores import allotted_cores

BENCHMARKS = """
    scale kmeans memory align balance search pagerank fox embed commands startup functions queries
    opaque listing tables tpch relational wide strategies statistics_by_key growth rounds
    against_mpi driver_share platforms checkpoints recording ceilings
""".split()
HELD_TO_AVX2 = {"kmeans": ["rounds", "real"], "align": []}  # these parts run a second time
PACKAGES = """
    dryas numpy numba pyarrow scikit-learn scikit-learn-intelex faiss-cpu mlpack dask ray pyspark
    mpi4py mpich parasail pyopal stringzillas-cpus polars duckdb scipy python-graphblas networkit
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


def run(name, module, *arguments, settings=None):
    """Shows and keeps what it prints. Says whether it succeeded."""
    print(f"\n## {name}", flush=True)
    command, lines = [sys.executable, "-m", f"benchmarks.{module}", *arguments], []
    environment = os.environ | (settings or {})
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            lines.append(line)
    if not process.returncode:
        (RESULTS / f"{name}.md").write_text("".join(lines))
    return not process.returncode


chosen = sys.argv[1:] or BENCHMARKS
if unknown := set(chosen) - set(BENCHMARKS):
    sys.exit(f"there is no benchmark {unknown.pop()}; choose from {', '.join(BENCHMARKS)}")
if not sys.argv[1:]:  # so that all that is published comes from this run
    shutil.rmtree(RESULTS, ignore_errors=True)
RESULTS.mkdir(parents=True, exist_ok=True)
machine = (
    f"The machine has {allotted_cores()} cores ({cpu_name()}) with {8 * REGISTER_BYTES}-bit "
    f"vectors. The versions are Python {platform.python_version()}, {', '.join(versions())}."
)
print(machine := textwrap.fill(machine, 120, break_on_hyphens=False))
(RESULTS / "machine.md").write_text(machine + "\n")
failed = []
for name in chosen:
    succeeded = run(name, name)
    if name in HELD_TO_AVX2 and REGISTER_BYTES == 64:
        succeeded &= run(f"{name}-avx2", name, *HELD_TO_AVX2[name], settings=AVX2)
    if not succeeded:
        failed.append(name)
if failed:
    sys.exit(f"these benchmarks failed: {', '.join(failed)}")
