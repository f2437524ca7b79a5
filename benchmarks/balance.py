"""Alignment of very unequal sequences on even and uneven workers, against the best possible time.

That bound is the total work over the total speed. Each worker is pinned to a core, and for the
uneven case a busy process takes half of the last one. Beside dryas's own blocks stand fixed ones,
cut in input order as in the first paper.
"""

import os
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

import dryas
from benchmarks.timing import print_header, print_row, sampled, summarize
from benchmarks.workloads import related_sequences

CORES = sorted(os.sched_getaffinity(0))
STRIPS = (2, 4, 8, 32)


def automatic(sequences):
    return np.triu(dryas.apps.align(sequences).values).sum(dtype=np.float64)


def fixed(count, sequences):
    size = -(-len(sequences) // count)
    strips = [sequences[start : start + size] for start in range(0, len(sequences), size)]

    def total(rows, columns):
        if rows is columns:
            return automatic(rows)
        return dryas.apps.align(rows, against=columns).values.sum(dtype=np.float64)

    blocks = dryas.from_partitions([pair] for pair in combinations_with_replacement(strips, 2))
    return blocks.map_partitions(lambda part: [total(*next(part))], releases_gil=True).sum()


def bound(sequences):
    """Each core does the whole job alone, all of them at once, until the slowest has finished."""
    finished = []

    def seconds_on(core):
        os.sched_setaffinity(0, [core])
        start = time.perf_counter()
        with dryas.engine("serial"):
            automatic(sequences)
            finished.append(seconds := time.perf_counter() - start)
            while len(finished) < len(CORES):
                automatic(sequences[:256])
        return seconds

    with ThreadPoolExecutor(len(CORES)) as threads:
        return 1 / sum(1 / seconds for seconds in threads.map(seconds_on, CORES))


def pin_workers():
    helpers = [thread for thread in threading.enumerate() if thread.name == "dryas"]
    for thread, core in zip([threading.current_thread(), *helpers], CORES, strict=True):
        os.sched_setaffinity(thread.native_id, [core])


@contextmanager
def last_core_shared():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            os.sched_setaffinity(busy.pid, CORES[-1:])
            yield
        finally:
            busy.kill()


def seconds_of(run, sequences, expected):
    start = time.perf_counter()
    if not np.isclose(run(sequences), expected, rtol=1e-9):
        raise SystemExit("two ways to cut the matrix disagree")
    return time.perf_counter() - start


def compare(title, sequences, expected):
    cuts = {"dryas": automatic} | {count: partial(fixed, count) for count in STRIPS}
    measures = {name: partial(seconds_of, run, sequences, expected) for name, run in cuts.items()}
    least, *times = map(
        summarize, sampled({"bound": partial(bound, sequences), **measures}).values()
    )
    print_row(title, least, *(f"{each.median / least.median:.2f}×" for each in times))


if __name__ == "__main__":
    warnings.simplefilter("ignore", dryas.DryasWarning)
    lengths = np.random.default_rng(0).normal(400, 250, 750 * len(CORES)).clip(20).astype(int)
    sequences = related_sequences(lengths)
    print_header("workers", "bound", "dryas", *(f"{n * (n + 1) // 2} blocks" for n in STRIPS))
    with dryas.engine("local", workers=len(CORES)):
        expected = automatic(sequences)
        pin_workers()
        for title, load in ("even", nullcontext), ("one at half speed", last_core_shared):
            with load():
                compare(title, sequences, expected)
