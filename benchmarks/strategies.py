"""Time and bytes moved under each grouping strategy, as the data reduction proportion grows."""

from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pyarrow as pa

import dryas
from benchmarks.timing import print_header, print_row, race
from dryas.runtime.engine import Settings
from dryas.runtime.events import TaskFinished
from dryas.sessions.session import Session, chosen_session

ROWS = 10_000_000
PROPORTIONS = [1e-6, 1e-4, 1e-3, 1e-2, 3e-2, 1e-1, 1]
STRATEGIES = ["auto", "hash", "tree", "hierarchical"]


def table(proportion):
    """Exactly that many keys for each record, in random order."""
    rng = np.random.default_rng(0)
    return pa.table(
        {"key": rng.permutation(ROWS) % round(proportion * ROWS), "x": rng.random(ROWS)}
    )


def means(rows, strategy):
    groups = dryas.from_arrow(rows).group_by(lambda r: r.key, strategy=strategy)
    return groups.map(lambda g: g.mean(lambda r: r.x)).to_numpy().tobytes()


def bytes_moved(run):
    """What the tasks of all stages but the first have read."""
    events = []
    token = chosen_session.set(Session("serial", Settings(emit=events.append), {}))
    run()
    chosen_session.reset(token)
    tasks = [event for event in events if isinstance(event, TaskFinished)]
    return sum(task.nbytes for task in tasks if task.stage != tasks[0].stage)


def plot(seconds, megabytes, path):
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    for panel, values, label in zip(
        panels, (seconds, megabytes), ("seconds", "MB moved"), strict=True
    ):
        for strategy, series in zip(STRATEGIES, np.transpose(values), strict=True):
            panel.loglog(PROPORTIONS, series, "k--" if strategy == "auto" else "o-", label=strategy)
        panel.set(xlabel="DRP: keys ÷ records", ylabel=label)
    panels[0].legend()
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    print_header("keys ÷ records", *(f"`{each}`" for each in STRATEGIES), "`auto` ÷ the best")
    seconds, megabytes = [], []
    for proportion in PROPORTIONS:
        rows = table(proportion)
        runs = {strategy: partial(means, rows, strategy) for strategy in STRATEGIES}
        times = race(runs, runs=8)
        seconds.append([timing.median for timing in times.values()])
        megabytes.append([bytes_moved(run) / 1e6 for run in runs.values()])
        auto, *others = seconds[-1]
        print_row(f"{proportion:g}", *times.values(), f"{auto / min(others):.2f}")
    plot(seconds, megabytes, Path("out", "strategies.png"))
