import gzip
from functools import partial

import numpy as np
import pytest

import dryas

# The heading of each file, the form of its lines, and how it is ranked.
GRAPHS = {
    "numbers": ("# Directed graph\r\n# FromNodeId\tToNodeId\r\n", "{}\t{}\r\n", {}),
    "names": ("", "C{}D.8\tC{}D.8\n", {"undirected": True}),
}


def bits(result):
    return result.nodes.tolist(), result.ranks.tobytes(), result.rounds


@pytest.mark.parametrize("name", GRAPHS)
def test_pagerank_has_the_same_bits_as_on_serial(write, name):
    """A few nodes have most of the edges, and some have none that leave."""
    heading, line, options = GRAPHS[name]
    edges = (np.random.default_rng(0).random((100_000, 2)) ** 3 * [6000, 8000]).astype(int)
    text = heading + "".join(line.format(*edge) for edge in edges.tolist())
    path = write(gzip.compress(text.encode(), 1), "edges.txt.gz")
    got = dryas.apps.pagerank(path, tol=1e-3, **options)
    with dryas.engine("serial"):
        assert bits(dryas.apps.pagerank(path, tol=1e-3, **options)) == bits(got)


@pytest.mark.parametrize("options", [{}, {"weighted": True, "seeds": {1: 2, 7: 1, 290: 5}}])
def test_a_graph_in_bands_has_the_bits_of_a_whole_one(monkeypatch, options):
    rng = np.random.default_rng(0)
    edges = np.c_[rng.zipf(1.3, 3000) % 400, rng.integers(0, 300, 3000), rng.integers(0, 9, 3000)]
    monkeypatch.setattr("dryas.apps.ranking.graph._SHARD_NODES", 50)
    rank = partial(dryas.apps.pagerank, edges, iterations=2, tol=9, **options)
    with dryas.engine("serial"):
        expected = bits(rank())
    monkeypatch.setattr("dryas.apps.ranking.tallies._MOST_WHOLE", 10)
    monkeypatch.setattr("dryas.apps.ranking.bands.BAND_WORK", 900)
    assert bits(rank()) == expected
