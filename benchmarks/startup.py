"""Whole processes against `import numpy`, with only the core dependencies installed."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.timing import print_header, print_row, race

PYTHON = Path(sys.prefix, "core", "bin", "python")
QUERY = "dryas.range(100).map(lambda x: x + 1).sum()"
POOLED = f"with dryas.engine(isolate=True): {QUERY}"


def run(*arguments, **environment):
    command = [PYTHON, *arguments]
    subprocess.run(command, check=True, capture_output=True, env={**os.environ, **environment})


if __name__ == "__main__":
    run("-m", "compileall", Path(__file__).parent.parent / "src")  # as installing does
    with tempfile.TemporaryDirectory() as folder:
        points = f"{folder}/points.csv"
        run(Path(__file__).parent.parent / "examples" / "make_points.py", points)
        command = ("-m", "dryas", "kmeans", points, "-k", "8")
        programs = {
            "`import numpy`": "import numpy",
            "`import dryas`": "import dryas",
            "a small query": f"import dryas; {QUERY}",
            "a query that starts the pool": f"import dryas\n{POOLED}",
            "k-means of a small array": "import dryas; dryas.apps.kmeans([0, 1, 5, 6], 2)",
        }
        contenders = {name: partial(run, "-c", program) for name, program in programs.items()}
        contenders["`dryas kmeans`, 20,000 rows of CSV"] = partial(run, *command)
        times = race(contenders, runs=15, rest=0)
        print_header("program", "time", "× `import numpy`")
        for name, timing in times.items():
            print_row(name, timing, f"{timing.median / times['`import numpy`'].median:.1f}")

        start = time.perf_counter()
        run(*command, NUMBA_CACHE_DIR=f"{folder}/empty")
        print(f"\nThe first `dryas kmeans`, which compiles: {time.perf_counter() - start:.1f} s")
