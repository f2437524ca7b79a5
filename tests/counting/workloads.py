"""Six jobs on stand-in data. dryas's own code plans and schedules them.

Each takes a size and a `MonkeyPatch`, with which it spares the tasks their arithmetic. It sets up
its data, and returns the function whose work is to be counted.
"""

import gc
import os
import tempfile
from functools import cache, partial
from operator import itemgetter
from pathlib import Path

import numpy as np
import pytest

import dryas
from dryas.apps import points
from dryas.apps.clustering import lloyd
from dryas.apps.clustering.dataset import Dataset
from dryas.apps.ranking import bands
from dryas.apps.ranking.graph import Shard
from dryas.apps.ranking.step import Step
from dryas.formats import csv_cuts
from dryas.formats.saving import Saved, Saver
from tests.counting.stand_ins import MB, Ballast, give_ballast_its_weight, source, zeros

PARTITION = 16 * MB  # as for text files
RECORDS = 2  # in each
TASK_BYTES = 512 * MB
MEMORY = {
    "cluster": 8 * TASK_BYTES,  # of a worker
    "ranks": 1 << 50,  # or else they would really spill
}

_key = itemgetter(0)


def _records(nbytes):
    """(key, ballast), with no key twice, so that nothing is saved by aggregating early."""

    def batch_of(partition):
        positions = range(partition * RECORDS, (partition + 1) * RECORDS)
        return [(at * 2_654_435_761 % 2**32, Ballast(PARTITION // RECORDS)) for at in positions]

    return source(nbytes, nbytes // PARTITION, batch_of)


def _counting(query, expected):
    def count():
        assert query.count() == expected

    return count


def grouping(nbytes, _):
    groups = _records(nbytes).group_by(_key).map(list)
    return _counting(groups, nbytes // PARTITION * RECORDS)


def join(nbytes, _):
    pairs = _records(nbytes // 2).join(_records(nbytes // 2), _key, _key)
    return _counting(pairs, nbytes // 2 // PARTITION * RECORDS)


def sort(nbytes, _):
    numbered = _records(nbytes).sort_by(_key).map_partitions(iter)  # so that it must be sorted
    return _counting(numbered, nbytes // PARTITION * RECORDS)


def csv_to_parquet(nbytes, patch):
    """The file is sparse. Tasks take each cut to be at a row, and leave their parts empty."""
    folder = tempfile.TemporaryDirectory()
    rows = b"".join(b"%d,%d.5,some text\n" % (n, n) for n in range(300_000))
    with open(path := Path(folder.name, "in.csv"), "wb") as file:
        file.write(b"id,value,note\n" + rows)
        file.seek(nbytes - len(rows))
        file.write(rows)

    patch.setattr(csv_cuts, "_steps_across", _steps_across)
    patch.setattr(Saver, "save_in_task", save_in_task)

    def convert():
        dryas.read_csv(path).write_parquet(output := Path(folder.name, "out"))
        assert len(os.listdir(output)) == nbytes // PARTITION

    return convert


def _steps_across(span):
    return {span.start or len("id,value,note\n"): span.stop}


def save_in_task(saver, _):
    (saver.shelf.folder / (name := os.urandom(12).hex())).touch()
    return Saved(name, saver.writer.form_of(saver.writer.encode(iter(()))))


CLUSTERS, DIMENSIONS = 1024, 127  # so the sums of one partition take 1 MB


def kmeans_round(nbytes, patch):
    count = nbytes // (8 * DIMENSIONS)
    partitions = points._partitions(count + 1, DIMENSIONS, CLUSTERS)
    rows = count // partitions
    resident = source(nbytes, partitions, lambda _: zeros(rows * DIMENSIONS).reshape(rows, -1))
    held = points.Points(resident.cache(), np.float64, None, count=count, variances=np.zeros(1))
    held.query.count()
    patch.setattr(lloyd.Sweep, "__call__", _totals)
    start = np.random.default_rng(0).random((CLUSTERS, DIMENSIONS))
    return partial(lloyd.lloyd, Dataset(held), start, 1, 0, None, None)


@cache
def _ones():
    return np.ones((CLUSTERS, DIMENSIONS + 1))


def _totals(sweep, batch):
    return [_ones().view()]  # a pickle would hold one object once


EDGES_A_NODE = 160  # so a terabyte has the most nodes that a graph may
SHARD = 256 * MB
ASKED = 16  # bands, that each band sends all its shares to


def pagerank_round(nbytes, patch):
    """A band reads a node of another for every second edge."""
    count, edges = nbytes // SHARD, SHARD // 6
    nodes = edges // EDGES_A_NODE
    for name in "_band", "_requests", "_answers", "_settled":
        patch.setattr(bands, name, globals()[name])

    def shard(number):
        return [
            Shard(number * nodes, nodes, zeros(edges, np.uint32), zeros(edges, np.uint16), None)
        ]

    banded = bands.Bands(source(nbytes, count, shard).cache(), _Zeros(count * nodes))
    ranks = banded.spread(_Zeros(count * nodes), _Zeros(count * nodes)).cache()
    ranks.count()

    def one_round():
        assert len(list(bands.totals_of(banded.advanced(ranks, Step(0.85, 0))))) == 8 * count

    return one_round


class _Zeros:
    def __init__(self, length):
        self._length = length

    def __len__(self):
        return self._length

    def __getitem__(self, span):
        return zeros(span.stop - span.start)


def _band(borders, shards):
    own = list(shards)
    return [bands.Band(own[0].first // own[0].nodes, own, None)]


def _requests(borders, own):
    count = len(borders) - 1
    for band, _ in own:
        for other in range(ASKED):
            nodes = zeros(SHARD // 6 // 2 // ASKED, np.uint32)
            yield (band.number + other * count // ASKED + other) % count, (band.number, nodes)


def _answers(pairs):
    for own, requests in pairs:
        yield own.band, own.ranks
        yield from ((asker, zeros(len(nodes))) for asker, nodes in requests)


def _settled(step, inputs):
    (band, portions), _ = inputs
    return bands.Ranks(band.number, portions, portions, np.zeros((8, 3)))


WORKLOADS = {
    "CSV to Parquet": csv_to_parquet,
    "grouping": grouping,
    "join": join,
    "sort": sort,
    "a round of k-means": kmeans_round,
    "a round of PageRank": pagerank_round,
}


def counted(workload, nbytes, engine, workers):
    """`engine` is "cluster" or "ranks"."""
    size = {"size" if engine == "cluster" else "ranks": workers}
    with (
        pytest.MonkeyPatch.context() as patch,
        dryas.engine(engine, memory=MEMORY[engine], **size) as opened,
    ):
        give_ballast_its_weight(patch)
        work = workload(nbytes, patch)
        gc.disable()  # or the driver would be charged for going through the workers' objects
        try:
            opened.counted()
            work()
            return opened.counted()
        finally:
            gc.enable()
