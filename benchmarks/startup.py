"""Whole processes: against `import numpy`, and small jobs against the scripts that they replace."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import commands
from benchmarks.commands import Job
from benchmarks.pagerank import write_rmat
from benchmarks.timing import print_header, print_row, race, seconds_of
from benchmarks.workloads import ROOT

CORE = Path(sys.prefix, "core", "bin", "python")  # with only the core dependencies
QUERY = "dryas.range(100).map(lambda x: x + 1).sum()"
PROGRAMS = {
    "`import numpy`": "import numpy",
    "`import dryas`": "import dryas",
    "a small query": f"import dryas; assert {QUERY} == 5050",
    "a query that starts the pool": f"import dryas\nwith dryas.engine(isolate=True): {QUERY}",
    "k-means of four numbers": "import dryas; dryas.apps.kmeans([0, 1, 5, 6], 2)",
    "an alignment of two sequences": "import dryas; dryas.apps.align(['ACGTACGT', 'ACGTTCGT'])",
    "PageRank of three edges": "import dryas; dryas.apps.pagerank([(0, 1), (1, 2), (2, 0)])",
}


def imports():
    run = partial(subprocess.check_output, stderr=subprocess.DEVNULL)
    times = race(
        {name: partial(run, [CORE, "-c", each]) for name, each in PROGRAMS.items()}, runs=9
    )
    print_header("program", "time", "× `import numpy`")
    for name, timing in times.items():
        print_row(name, timing, f"{timing.median / times['`import numpy`'].median:.1f}")


def align(folder):
    commands.write_sequences(folder / "two.fa", 2)
    scripts = {
        "parasail": "small/align_parasail.py two.fa parasail.npy",
        "Biopython": "small/align_biopython.py two.fa biopython.npy",
    }
    return Job("two Alu", "align two.fa -o ours.npy", scripts, commands.same_distances)


def pagerank(folder):
    write_rmat(folder / "edges.txt", 1000, 8)
    scripts = {
        "SciPy": "small/pagerank_scipy.py edges.txt 30 scipy.csv",
        "NetworkX": "small/pagerank_networkx.py edges.txt networkx.csv",
    }
    ours = "pagerank edges.txt --iterations 30 -o ours.csv"
    return Job("1,000 edges", ours, scripts, commands.same_ranks)


def kmeans(folder):
    commands.write_points(folder / "points.csv", 1000, 4, 8)
    scripts = {
        "SciPy": "small/kmeans_scipy.py points.csv 8 100 scipy.txt",
        "scikit-learn": "small/kmeans_sklearn.py points.csv 8 100 sklearn.txt",
    }
    ours = "kmeans points.csv -k 8 --init first --max-iter 100 --tol 0 --labels ours.txt"
    return Job("1,000 × 4, k = 8", ours, scripts, commands.same_labels)


def small_jobs():
    """With every library installed. The first run on a machine compiles the kernels."""
    print_header(*commands.COLUMNS, "first run")
    for make in align, pagerank, kmeans, partial(commands.matmul, side=100):
        with tempfile.TemporaryDirectory() as name:
            job = make(folder := Path(name))
            cells, _ = commands.compare(folder, job)
            empty = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "TMPDIR"], name)
            first = seconds_of(partial(commands.run, folder, commands.command_of(job), **empty))
        print_row(*cells, f"{first:.1f} s")


PARTS = {"imports": imports, "jobs": small_jobs}

if __name__ == "__main__":
    subprocess.run([CORE, "-m", "compileall", "-q", ROOT / "src"], check=True)  # as installing does
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
