"""0.1.0 wrote pickles-1 with `make`: a value of each public class, wherever a pickle is kept.

It must never be written again. The pickles name the modules of that release.
"""

import operator
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

import dryas

POINTS = np.arange(24.0).reshape(8, 3) ** 2


def values():
    (row,) = dryas.from_arrow(pa.table({"city": ["Oslo"], "size": [7]}))
    (failure,) = dryas.from_iterable(["x"]).try_map(int)
    (group,) = dryas.from_iterable([row, row]).group_by(len)
    return {
        "row": row,
        "failure": failure,
        "group": group,
        "aggregator": dryas.Aggregator(int, operator.add, operator.add),
        "per_worker": dryas.per_worker(list),
        "loop": dryas.iterate(abs, -1, max_rounds=1),
        "error": dryas.InputError("no such file"),
        "fault": dryas.Fault("rows", "lost", "no copy"),
        "region": dryas.dvm.Space().array("a", [1, 2]),
        "outcome": dryas.dvm.Space().run(),
        "kmeans": dryas.apps.kmeans(POINTS, 2, init="first"),
        "pagerank": dryas.apps.pagerank([(0, 1), (1, 0)]),
        "align": dryas.apps.align(["ACGT", "ACGA"]),
        "embed": dryas.apps.embed(POINTS),
        "each": dryas.apps.each("false {}", "input.txt", output="each"),
        "estimator": dryas.sklearn.KMeans(2, random_state=0).fit(POINTS),
    }


def loop(state, rounds):
    return dryas.iterate(
        lambda _: state, None, max_rounds=rounds, checkpoint="loop", checkpoint_key="values"
    )


def cache(query):
    return query.cache(checkpoint="cache", checkpoint_key="values")


def make():
    Path("input.txt").write_text("one line\n")
    found, store = values(), dryas.Store(["store"])
    dryas.from_iterable([found]).write_dataset(store, "values", allow_pickle=True)
    loop(found, 1)
    cache(dryas.from_iterable([found])).count()
    info = replace(store.info("values"), files=[])
    Path("own.pickle").write_bytes(pickle.dumps({**found, "info": info}))
