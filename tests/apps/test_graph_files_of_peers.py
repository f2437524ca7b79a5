"""Each file that NetworkX and igraph write by default is ranked as they rank it, or refused."""

import json
import shutil
import warnings
from pathlib import Path

import igraph
import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse

import dryas
from tests.apps.test_pagerank import ranks_of

pytestmark = pytest.mark.filterwarnings("error::dryas.DryasWarning")


def graphs():
    """Numbered and named, with and without weights. No node is without an edge."""
    plain = nx.gnm_random_graph(12, 40, seed=1, directed=True)
    weighted = plain.copy()
    for i, (_, _, own) in enumerate(weighted.edges(data=True)):
        own["weight"] = 1 + i % 4 / 2
    two_each = nx.DiGraph((i, (i * i + step) % 7) for i in range(7) for step in (1, 2))
    for graph in plain, weighted, two_each:
        yield graph
        yield nx.relabel_nodes(graph, "gene{}".format)


def by_igraph(method, *arguments):
    def write(graph, path):
        own = igraph.Graph.from_networkx(graph, vertex_attr_hashable="name")
        own.vs["name"] = list(map(str, own.vs["name"]))
        with warnings.catch_warnings(action="ignore"):  # of attributes that a format lacks
            getattr(own, method)(path, *arguments)

    return write


READ = {  # with whether each keeps the weights, and its first number if it drops the names
    "edgelist": (nx.write_edgelist, True, None),
    "weighted.edgelist": (nx.write_weighted_edgelist, True, None),
    "adjlist": (nx.write_adjlist, False, None),
    "edges.csv": (lambda g, p: nx.to_pandas_edgelist(g).to_csv(p), True, None),
    "mtx": (lambda g, p: scipy.io.mmwrite(p, nx.to_scipy_sparse_array(g)), True, 1),
    "edges": (by_igraph("write_edgelist"), False, 0),
    "ncol": (by_igraph("write_ncol"), True, None),
}
REFUSED = {
    "multiline": (nx.write_multiline_adjlist, "multiline"),
    "gml": (nx.write_gml, "GML"),
    "graphml": (nx.write_graphml, "GraphML"),
    "gexf": (nx.write_gexf, "GEXF"),
    "net": (nx.write_pajek, "Pajek"),
    "g6": (lambda g, p: nx.write_graph6(nx.Graph(g), p), "graph6"),
    "s6": (lambda g, p: nx.write_sparse6(nx.Graph(g), p), "graph6"),
    "tree": (nx.write_network_text, "drawn"),
    "json": (lambda g, p: Path(p).write_text(json.dumps(nx.node_link_data(g))), "JSON"),
    "matrix.csv": (lambda g, p: nx.to_pandas_adjacency(g).to_csv(p), "matrix"),
    "parquet": (lambda g, p: nx.to_pandas_adjacency(g).rename(columns=str).to_parquet(p), "matrix"),
    "matrix": (lambda g, p: np.savetxt(p, nx.to_numpy_array(g)), "matrix"),
    "adjacency": (by_igraph("write_adjacency"), "matrix"),
    "lgl": (by_igraph("write_lgl"), "LGL"),
    "igraph.gml": (by_igraph("write_gml"), "GML"),
    "igraph.graphml": (by_igraph("write_graphml"), "GraphML"),
    "graphmlz": (by_igraph("write_graphmlz"), "gzip"),
    "igraph.net": (by_igraph("write_pajek"), "Pajek"),
    "dot": (by_igraph("write_dot"), "DOT"),
    "dimacs": (by_igraph("write_dimacs", 0, 1), "DIMACS"),
    "gw": (by_igraph("write_leda"), "LEDA"),
    "pickle": (by_igraph("write_pickle"), "pickle"),
    "svg": (by_igraph("write_svg"), "XML"),
}


@pytest.fixture(autouse=True)
def serially():
    with dryas.engine("serial"):
        yield


@pytest.mark.parametrize("suffix", READ)
def test_a_list_of_edges_or_neighbours_is_ranked_rightly(tmp_path, suffix):
    write, has_weights, first = READ[suffix]
    for graph in graphs():
        write(graph, path := str(tmp_path / f"graph.{suffix}"))
        graph = graph if first is None else nx.convert_node_labels_to_integers(graph, first)
        for weighted in False, True:
            weight = "weight" if weighted and has_weights else None
            expected = nx.pagerank(graph, weight=weight, tol=1e-13, max_iter=999)
            with warnings.catch_warnings():
                if not weighted:
                    warnings.filterwarnings("ignore", ".*'weight' is not used")
                ranks = ranks_of(path, weighted=weighted, tol=1e-12)
            assert ranks == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("suffix", REFUSED)
def test_any_other_format_is_refused_by_name(tmp_path, suffix):
    write, name = REFUSED[suffix]
    for graph in graphs():
        write(graph, path := str(tmp_path / f"graph.{suffix}"))
        for each in path, shutil.copy(path, tmp_path / "graph.txt"):
            with pytest.raises(dryas.InputError, match=rf"graph\S* .*{name}"):
                ranks_of(each)


@pytest.mark.parametrize("kind", [int, float, complex])
@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
def test_a_zero_in_matrix_market_is_no_edge(tmp_path, kind, symmetry):
    values, ends = np.array([2, 0, 10, 1, 1, 0], kind), ([1, 2, 2, 3, 3, 3], [0, 0, 1, 2, 2, 3])
    matrix = scipy.sparse.coo_array((values, ends), shape=(4, 4))
    scipy.io.mmwrite(path := tmp_path / "graph.mtx", matrix, symmetry=symmetry)
    graph = nx.convert_node_labels_to_integers(nx.DiGraph(abs(scipy.io.mmread(path).toarray())), 1)
    for weight in [None] if kind is complex else [None, "weight"]:
        expected = nx.pagerank(graph, weight=weight, tol=1e-13, max_iter=999)
        assert ranks_of(path, weighted=bool(weight), tol=1e-12) == pytest.approx(expected, rel=1e-8)
    assert dryas.apps.pagerank(path).edge_count == graph.number_of_edges()
