"""Times contenders against one another: warm, in rotating order, and only once they agree."""

import operator
import statistics
import time
from collections import deque
from typing import NamedTuple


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


def print_header(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
