"""`make` wrote the folder version-1, which must never be written again: every release opens it."""

import datetime as dt
from fractions import Fraction
from pathlib import Path

import numpy as np
import pyarrow as pa

import dryas

ROWS = {"city": ["Oslo", "Århus", None], "size": [7, 3, 1], "since": [dt.date(1048, 1, 2)] * 3}
RECORDS = {
    "pairs": [(n % 3, [float(n)]) for n in range(6)],
    "arrays": list(np.eye(2, dtype=np.float32)),
    "pickles": [Fraction(1, 3), {2}],
}
POINTS = np.arange(40.0).reshape(20, 2) ** 2
EDGES = [(0, 1), (1, 2), (2, 0), (2, 3)]


def first(pair):
    return pair[0]


def table():
    return dryas.from_arrow(pa.table(ROWS), partitions=1)


def loop(rounds, checkpoint):
    def step(state):
        total, pairs = state
        return total + pairs.count(), pairs.map(lambda p: (p[0], p[1] * 2))

    start = 0, dryas.range(400, partitions=1).map(lambda n: (n % 5, n)).hash_partition(first, 2)
    return dryas.iterate(step, start, max_rounds=rounds, checkpoint=checkpoint)


def sweep():
    def refuse(row):
        assert not Path("made").exists(), "this was saved"
        return row

    return table().map(refuse).concat(table()).cache(checkpoint="sweep")


def kmeans(rounds, checkpoint):
    return dryas.apps.kmeans(POINTS, 3, init="first", max_iter=rounds, checkpoint=checkpoint)


def pagerank(rounds, checkpoint):
    return dryas.apps.pagerank(EDGES, iterations=rounds, tol=1, checkpoint=checkpoint)


def make():
    store = dryas.Store(["root-a", "root-b"])
    table().write_dataset(store, "rows")
    for name, records in RECORDS.items():
        query = dryas.from_iterable(records, partitions=1)
        query = query.hash_partition(first, 2) if name == "pairs" else query
        query.write_dataset(store, name, allow_pickle=True)
    table().write_dataset(store, "removed")
    store.remove("removed")
    for run in loop, kmeans, pagerank:
        run(1, run.__name__)
    sweep().count()
    Path("made").write_text("as it was")
    store.add_files("files", "made")


def check():
    store = dryas.Store(["root-a", "root-b"])
    assert (store.names(), store.verify()) == (sorted(["rows", "files", *RECORDS]), [])
    assert dryas.read_dataset(store, "rows").to_arrow().to_pydict() == ROWS
    assert dryas.read_dataset(store, "files").collect() == [("made", b"as it was")]
    for name, records in RECORDS.items():
        stored = dryas.read_dataset(store, name, allow_pickle=True)
        assert sorted(map(repr, stored)) == sorted(map(repr, records))
    pairs = dryas.read_dataset(store, "pairs")
    fresh = dryas.from_iterable(RECORDS["pairs"]).hash_partition(first, 2)
    joined = pairs.join(fresh, first, how="outer")
    assert ("in place" in joined.explain(), joined.count()) == (True, 12)

    resumed = [run(3, run.__name__) for run in (loop, kmeans, pagerank)]
    assert [each.resumed_at for each in resumed] == [1, 1, 1]
    assert sorted(resumed[0].state[1]) == sorted((n % 5, 8 * n) for n in range(400))
    assert resumed[1].centers.tolist() == kmeans(3, None).centers.tolist()
    assert resumed[2].ranks.tolist() == pagerank(3, None).ranks.tolist()
    assert sweep().collect() == 2 * list(zip(*ROWS.values(), strict=True))
