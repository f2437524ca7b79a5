"""A terabyte on up to a thousand workers, counted and not run; see `tests/counting`."""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.timing import print_header, print_row
from dryas.system.cores import allotted_cores
from tests.counting.stand_ins import GB, MB, TB
from tests.counting.workloads import WORKLOADS, counted

SIZES = {  # bytes, and workers
    "cluster": [(TB // 8, 125), (TB, 10), (TB, 100), (TB, 1000)],
    "ranks": [(TB // 8, 125), (TB, 1000)],
}


def megabytes(nbytes):
    return f"{nbytes / MB:,.0f}" if nbytes >= 10 * MB else f"{nbytes / MB:.2g}"


def warm_counts(name, nbytes, scheduler, workers):
    counted(WORKLOADS[name], GB, scheduler, 2)  # so that nothing is left to load
    return counted(WORKLOADS[name], nbytes, scheduler, workers)


def table(scheduler, **columns):
    """Each row has a process of its own. Its seconds are CPU time, so two may run side by side."""
    print_header("job", "GB", "workers", "driver's MB", "its messages", "its seconds", *columns)
    with ProcessPoolExecutor(min(2, allotted_cores()), max_tasks_per_child=1) as pool:
        rows = {
            (name, nbytes // GB, workers): pool.submit(
                warm_counts, name, nbytes, scheduler, workers
            )
            for name in WORKLOADS
            for nbytes, workers in SIZES[scheduler]
        }
        for job, row in rows.items():
            counts = row.result()
            driver = megabytes(counts.driver_bytes), f"{counts.driver_messages:,}"
            own = (column(counts) for column in columns.values())
            print_row(*job, *driver, f"{counts.driver_seconds:.1f}", *own)


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[1] / "tests" / "plugin"))  # the engines' entries
    table(
        "cluster",
        objects=lambda counts: f"{counts.objects:,}",
        **{"largest task's MB": lambda counts: megabytes(counts.largest_task)},
    )
    table("ranks", **{"largest message's MB": lambda counts: megabytes(counts.largest_message)})
