"""Times contenders against one another: warm, in rotating order, and only once they agree."""

import gc
import operator
import statistics
import subprocess
import sys
import time
from functools import partial
from subprocess import PIPE
from typing import NamedTuple

# The kernel's own high-water mark: getrusage would start from this process's.
PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
_COLD = f"""
import pickle, sys, time
run = pickle.load(sys.stdin.buffer)
start = time.perf_counter()
run()
print(time.perf_counter() - start)
{PEAK}
"""
_SHORT_SECONDS = 1  # a longer run dwarfs what the one before it has left in caches and allocators


class Timing(NamedTuple):
    median: float
    spread: float  # (slowest − fastest) / median

    def __str__(self):
        value = f"{self.median:.3g} s" if self.median >= 0.1 else f"{1e3 * self.median:.3g} ms"
        return f"{value} (±{50 * self.spread:.0f}%)"

    def per(self, count):
        return Timing(self.median / count, self.spread)


def summarize(seconds):
    median = statistics.median(seconds)
    return Timing(median, (max(seconds) - min(seconds)) / median)


def in_rotation(names, runs):
    """Each name once in every run. Its place changes, and so does the name before it.

    These are the rows of Williams's Latin square: 0, 1, n − 1, 2, n − 2 and so on, shifted.
    """
    names, count = list(names), len(names)
    zigzag = [(place + 1) // 2 if place % 2 else -place // 2 for place in range(count)]
    for run in range(runs):
        order = [names[(each + run) % count] for each in zigzag]
        yield from order[::-1] if count % 2 and run % 2 else order


def sampled(measures, runs=5):
    """For each named function, the list of what it returns."""
    samples = {name: [] for name in measures}
    for name in in_rotation(measures, runs):
        samples[name].append(measures[name]())
    return samples


def race(contenders, agree=operator.eq, runs=5, exempt=()):
    """A `Timing` for each named function. All but the `exempt` must agree with the first."""
    (leader, first), *others = contenders.items()
    expected = first()
    for name, run in others:
        answer = run()
        if name not in exempt and not agree(expected, answer):
            raise SystemExit(f"{name} and {leader} disagree")
    expected = answer = None
    measures = {name: partial(_warm_seconds, run) for name, run in contenders.items()}
    return {name: summarize(seconds) for name, seconds in sampled(measures, runs).items()}


def fastest_of(*ways):
    """Of one peer's ways to do a job, the one to race."""
    return min(ways, key=_warm_seconds)


def polars_at_its_best(query):
    """Collects a lazy frame, on the faster of Polars' two engines."""
    return fastest_of(*(partial(query.collect, engine=each) for each in ("streaming", "in-memory")))


def seconds_of(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def _warm_seconds(run):
    """A short run follows one of its own, so that it neither gains nor loses by another's."""
    gc.collect()
    _wait_for_idle_threads()
    seconds = seconds_of(run)
    return seconds_of(run) if seconds < _SHORT_SECONDS else seconds


def _wait_for_idle_threads():
    """Those of OpenMP and BLAS spin for a while after their work."""
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.002:
            return


def from_cold(run):
    """One call in a new process: its time, and that process's peak memory."""
    import cloudpickle

    with subprocess.Popen([sys.executable, "-c", _COLD], stdin=PIPE, stdout=PIPE) as child:
        seconds, kilobytes = map(float, child.communicate(cloudpickle.dumps(run))[0].split())
    return f"{seconds:.2g} s, {kilobytes / 1000:.0f} MB"


def print_header(*titles):
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_lead(job, peers, *leads):
    """For the README's table and the manual's chart: dryas's speed over the fastest peer's."""
    print("lead:", job, "|", peers, "|", *(f"{lead:.3g}" for lead in leads), flush=True)
