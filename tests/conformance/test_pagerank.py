import pytest

import dryas

GRAPHS = {"Wiki-Vote.txt.gz": {}, "WormNet.v3.benchmark.txt.gz": {"undirected": True}}


def bits(result):
    return result.nodes.tolist(), result.ranks.tobytes(), result.rounds


@pytest.mark.parametrize("name", GRAPHS)
def test_pagerank_has_the_same_bits_as_on_serial(data, name):
    got = dryas.apps.pagerank(data / "graphs" / name, tol=1e-3, **GRAPHS[name])
    with dryas.engine("serial"):
        assert bits(dryas.apps.pagerank(data / "graphs" / name, tol=1e-3, **GRAPHS[name])) == bits(
            got
        )
