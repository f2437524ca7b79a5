"""Personalised PageRank beside igraph and NetworkX, and weights that go unused."""

import igraph
import networkx as nx
import pandas as pd
import pytest

import dryas
from tests.apps.test_graph_objects import graph_of
from tests.apps.test_pagerank import ranks_of
from tests.programs import dryas_command

pytestmark = pytest.mark.filterwarnings("error::dryas.DryasWarning")

CITIES = [("New York", "Washington, DC"), ("Washington, DC", "7"), ("7", "#1"), ("#1", "Rome")]


@pytest.mark.parametrize(
    ("name", "directed"),
    [
        ("Wiki-Vote.txt.gz", True),
        ("p2p-Gnutella08.txt", True),
        ("WormNet.v3.benchmark.txt.gz", False),
    ],
)
def test_real_graphs_give_igraphs_ranks(data, name, directed):
    edges = pd.read_csv(data / "graphs" / name, sep="\t", comment="#", header=None, usecols=[0, 1])
    graph = igraph.Graph.TupleList(edges.to_numpy().tolist(), directed).simplify(loops=False)
    chosen = [0, 100, 1000]
    expected = dict(
        zip(graph.vs["name"], graph.personalized_pagerank(reset_vertices=chosen), strict=True)
    )
    seeds = ", ".join(map(str, graph.vs[chosen]["name"]))
    ranks = ranks_of(
        data / "graphs" / name, seeds=seeds, undirected=not directed, header=False, tol=1e-12
    )
    assert ranks == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("seeds", [{"a": 1}, {"e": 1}, {"b": 3, "e": 0.5, "d": 0}])
@pytest.mark.parametrize("damping", [0, 0.85])
def test_graphs_in_memory_give_networkxs_ranks(kind, seeds, damping):
    graph = graph_of(kind)
    expected = nx.pagerank(graph, damping, seeds, tol=1e-14, max_iter=999)
    for source in graph, igraph.Graph.from_networkx(graph, vertex_attr_hashable="name"):
        ranks = ranks_of(source, seeds=seeds, weighted=True, damping=damping, tol=1e-13)
        assert ranks == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("New York\nWashington, DC\n", (1, 1)),
        ('\ufeff# my seeds\r\nNode\r\n\r\n "New York" \r\n"Washington, DC"\r\nNew York', (1, 1)),
        ('New York,"Washington, DC"', (1, 1)),
        ('node,weight\nNew York,3\n"Washington, DC",0.5\n', (3, 0.5)),
        ("New York;3\nWashington, DC;0,5\n", (3, 0.5)),
        ("New York\t3\nWashington, DC\t0.5\n", (3, 0.5)),
    ],
)
def test_a_file_of_seeds(write, text, weights):
    expected = ranks_of(CITIES, seeds=dict(zip(CITIES[0], weights, strict=True)))
    assert ranks_of(CITIES, seeds=str(write(text))) == expected


def test_a_folder_of_seeds_is_read_whole(tmp_path):
    weights = {"New York": 3, "Rome": 1}
    rows = [{"node": node, "weight": weight} for node, weight in weights.items()]
    dryas.from_iterable(rows, partitions=3).write_csv(tmp_path / "seeds")
    assert ranks_of(CITIES, seeds=tmp_path / "seeds") == ranks_of(CITIES, seeds=weights)


def test_a_comma_that_could_separate_thousands_gets_a_notice(write):
    with pytest.warns(dryas.DryasWarning, match="weight 1,500 is read with a decimal comma"):
        ranks_of(write("1\t2\t1,500\n1\t3\t900\n"), weighted=True)
    with pytest.warns(dryas.DryasWarning, match="weight 1,500 is read with a decimal comma"):
        ranks_of(CITIES, seeds=write("Rome\t1,500\nNew York\t900\n"))
    expected = ranks_of([(1, 2, 1.5), (1, 3, 0.5)], weighted=True)
    assert ranks_of(write("1\t2\t1,500\n1\t3\t0,500\n"), weighted=True) == expected


def test_the_nodes_of_a_graph_may_be_any_objects():
    grid = nx.grid_2d_graph(3, 4)
    grid.add_node(0.5)
    expected = nx.pagerank(grid, personalization={(0, 1): 1}, tol=1e-14, max_iter=999)
    for seeds in (0, 1), [(0, 1)]:
        assert ranks_of(grid, seeds=seeds, tol=1e-13) == pytest.approx(expected, abs=1e-11)


def test_a_seed_is_found_however_it_is_given(write):
    for name, spellings in {"7": [7, "7", [7], "7,7"], "#1": ["#1", write("#1\n")]}.items():
        for seeds in spellings:
            assert ranks_of(CITIES, seeds=seeds) == ranks_of(CITIES, seeds={name: 1})
    done = dryas_command(
        "pagerank", write("1 2\n2 3\n3 2\n"), *"--seeds 3 --seeds 1 --damping 0".split()
    )
    assert done.stdout == "node,rank\n1,0.5\n3,0.5\n2,0.0\n"


@pytest.mark.parametrize(
    ("seeds", "message"),
    [
        ("1,9,x", "no node 9, x;"),
        ("seeds.txt", "no node seeds.txt, and there is no such file"),
        ([0.0, 1.0], "no node 0.0, 1.0"),
        (pd.Series(["x"]), "no node x;"),
        ([2**70], "no node"),
        ("", "at least one seed"),
        ({1: -1, 2: 2}, "0 or more"),
        ({1: "much"}, "a number"),
        ({1: [1, 2]}, "a number"),
        ([[1, 2]], "a list of nodes"),
        ([1, 1], "could be nodes or their weights"),
        (pd.Series({2: 1}), "could be nodes or their weights"),
        (b"3\n1\n", "no node 3"),
        (b"1,5\n2\n", "'2' is not a node and its weight"),
        (b"1,5\n1,6\n", "more than one weight"),
    ],
)
def test_bad_seeds_are_refused(write, seeds, message):
    with pytest.raises(dryas.InputError, match=message):
        ranks_of([(1, 2)], seeds=write(seeds) if isinstance(seeds, bytes) else seeds)


def test_a_checkpoint_knows_its_seeds(tmp_path):
    ranks_of(CITIES, seeds="7", checkpoint=tmp_path)
    with pytest.raises(dryas.DryasError, match="the seeds"):
        ranks_of(CITIES, seeds="Rome", checkpoint=tmp_path)


def test_weights_that_are_not_used_get_a_notice(write):
    table = write("from,to,Weight\n1,2,5\n1,3,1\n")
    for source in table, pd.read_csv(table), graph_of(), write("1 2 {'weight': 2}\n", "nx.txt"):
        with pytest.warns(dryas.DryasWarning, match="eight' is not used.*--weighted"):
            ranks_of(source)
        ranks_of(source, weighted=True)
    ranks_of(table, columns="from,to")
    ranks_of(nx.path_graph(3))
    with pytest.warns(dryas.DryasWarning, match="add it to --columns"):
        ranks_of(table, columns="from,to", weighted=True)
