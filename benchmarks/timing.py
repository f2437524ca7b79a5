"""Times contenders against one another: warm, in rotating order, and only once they agree."""

import operator
import statistics
import subprocess
import sys
import time
from collections import deque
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


def race(contenders, agree=operator.eq, runs=5, rest=0.3, exempt=(), once=()):
    """A `Timing` for each named function. The rest lets the last one's threads stop spinning.

    Those that are far too slow to matter may be timed only `once`, as they give their answer.
    """
    answers, seconds = {}, {}
    for name, run in contenders.items():
        start = time.perf_counter()
        answers[name] = run()
        seconds[name] = [time.perf_counter() - start] * (name in once)
    (leader, expected), *others = answers.items()
    for name, answer in others:
        if name not in exempt and not agree(expected, answer):
            raise SystemExit(f"{name} and {leader} disagree")
    order = deque(each for each in contenders.items() if each[0] not in once)
    for _ in range(runs):
        order.rotate()
        for name, run in order:
            time.sleep(rest)
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: summarize(each) for name, each in seconds.items()}


def from_cold(run):
    """One call in a new process: its time, and that process's peak memory."""
    import cloudpickle

    with subprocess.Popen([sys.executable, "-c", _COLD], stdin=PIPE, stdout=PIPE) as child:
        seconds, kilobytes = map(float, child.communicate(cloudpickle.dumps(run))[0].split())
    return f"{seconds:.2g} s, {kilobytes / 1000:.0f} MB"


def print_header(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
