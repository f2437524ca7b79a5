"""What the fault harness runs: from a dataset, through a sweep and a loop, to two outputs."""

import sys
import time

import dryas
from dryas.runtime import stragglers

stragglers.LEAST_SECONDS = 0.5


def slowly(pair):
    time.sleep(0.001)
    return pair[0], pair[1] * 1.01 + 1


def step(totals):
    flows = links.join(totals, lambda pair: pair[0]).map(lambda p: (p[0][1], p[1][1] / 3))
    groups = flows.group_by(lambda flow: flow[0])
    return groups.map(lambda g: (g.key, g.sum(lambda flow: flow[1]))).map(slowly)


try:
    store = dryas.Store(["root-0", "root-1", "root-2"], replicas=2)
    links = dryas.read_dataset(store, "links")
    print("started", flush=True)
    start = links.map(slowly).cache(checkpoint="sweep").distinct(lambda pair: pair[0])
    totals = dryas.iterate(step, start, max_rounds=8, checkpoint="loop").state
    totals.map(slowly).write_dataset(store, "totals", replace=True)
    totals.map(slowly).write_csv("totals.csv")
except (dryas.DryasError, OSError) as error:
    sys.exit(f"clear error: {error}")
