"""Graphs in memory, and the ids of nodes. NetworkX gives the expected ranks."""

import warnings

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import dryas
from tests.apps.test_pagerank import ranks_of

pytestmark = pytest.mark.filterwarnings("error::dryas.DryasWarning")

EDGES = [("a", "b", 2), ("a", "c", 1), ("b", "c", 3), ("c", "a", 1), ("d", "c", 5), ("c", "c", 1)]


def graph_of(kind=nx.DiGraph):
    graph = kind()
    graph.add_weighted_edges_from(EDGES)
    graph.add_node("e")
    return graph


def assert_ranked_as(graph, source, **options):
    for weight in "weight", None:
        simple = graph if weight else (nx.DiGraph if graph.is_directed() else nx.Graph)(graph)
        expected = nx.pagerank(simple, weight=weight, tol=1e-13, max_iter=999)
        with warnings.catch_warnings():
            if not weight:
                warnings.filterwarnings("ignore", ".*'weight' is not used")
            ranks = ranks_of(source, weighted=bool(weight), tol=1e-12, **options)
        assert ranks == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_graphs_of_networkx_and_igraph(kind):
    graph = graph_of(kind)
    graph.add_edge("a", "b", weight=4)
    assert_ranked_as(graph, graph)
    assert_ranked_as(graph, igraph.Graph.from_networkx(graph, vertex_attr_hashable="name"))
    numbered = nx.convert_node_labels_to_integers(graph)
    assert_ranked_as(numbered, igraph.Graph.from_networkx(numbered))


def test_adjacency_matrices():
    graph = graph_of()
    frame = nx.to_pandas_adjacency(graph)
    for source in frame, frame[list("edcba")], frame.replace(0, np.nan), frame.reset_index():
        assert_ranked_as(graph, source)
    assert_ranked_as(graph, pl.from_pandas(frame), format="adjacency")
    with pytest.warns(dryas.DryasWarning, match="could be an adjacency matrix, but is read as"):
        ranks_of(pl.from_pandas(frame))
    values, numbered = frame.to_numpy(), nx.convert_node_labels_to_integers(graph)
    for source in values, values.tolist(), pd.DataFrame(values):
        assert_ranked_as(numbered, source)
    graph.remove_node("e")
    table = nx.to_pandas_edgelist(graph)
    assert_ranked_as(graph, table.pivot(index="source", columns="target", values="weight"))
    assert_ranked_as(graph, table.set_axis(list("uvwxyz")))


@pytest.mark.parametrize("form", [np.array, list, pd.DataFrame])
@pytest.mark.parametrize(
    ("rows", "reading", "nodes"),
    [
        ([[5, 6], [6, 7]], "edges", [5, 6, 7]),
        ([[1, 2, 9], [2, 3, 9], [3, 7, 9]], "edges", [1, 2, 3, 7]),
        ([[0, 1, 1], [1, 0, 0], [0, 1, 0]], "a matrix", [0, 1, 2]),
    ],
)
def test_a_small_square_has_two_readings(form, rows, reading, nodes):
    with pytest.warns(dryas.DryasWarning, match=f"read as {reading}; settle it with format="):
        assert sorted(ranks_of(form(rows))) == nodes
    assert sorted(ranks_of(form(rows), format="adjacency")) == list(range(len(rows)))
    assert set(ranks_of(form(rows), format="edges")) == {n for row in rows for n in row[:2]}


def test_a_sparse_matrix_means_what_its_dense_form_does():
    values, ends = [1, 2, 0, 4, -4, 1, 1], ([0, 0, 1, 2, 2, 3, 0], [1, 1, 2, 3, 3, 0, 2])
    matrix = scipy.sparse.coo_array((values, ends), shape=(4, 4))
    assert_ranked_as(nx.DiGraph(matrix.toarray()), matrix)
    assert (dryas.apps.pagerank(matrix, weighted=True).edge_count, matrix.nnz) == (3, 7)


def test_dicts():
    graph = graph_of()
    weights = {node: {other: own["weight"] for other, own in graph[node].items()} for node in graph}
    for source in nx.to_dict_of_dicts(graph), graph.adj, weights:
        assert_ranked_as(graph, source)
    lists = nx.to_dict_of_lists(graph)
    assert_ranked_as(nx.DiGraph(lists), lists)
    graph.remove_node("e")
    table = nx.to_pandas_edgelist(graph)
    by_edge = {edge[:2]: edge[2] for edge in EDGES}
    for source in (
        by_edge,
        graph.edges,
        graph.edges(data=True),
        table.to_dict("list"),
        table.to_dict(),
    ):
        assert_ranked_as(graph, source)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (list(nx.grid_2d_graph(2, 2).edges), "id is an integer or a string, not"),
        ({"u": [1, 2], "v": [2, 3]}, "pass format='edges' or format='adjacency'"),
        ({"a": "bc"}, "for 'a' has 'bc'"),
        (nx.node_link_data(graph_of()), "for 'directed' has True"),
        ("a b\nb c\n", "is text, not a path"),
        (np.full((4, 4), np.inf), "NaN or infinity"),
        (np.ma.masked_equal([[1, 2], [2, 3], [3, 0]], 0), "masked"),
        (np.ones((2, 9)), "an adjacency matrix is square"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_other_objects_are_refused(source, message):
    with pytest.raises(dryas.InputError, match=message):
        ranks_of(source)


@pytest.mark.parametrize("spelling", ["1e+05", "100000.0", "1.000000000000000000e+05"])
def test_a_whole_number_is_one_node_however_it_is_spelled(write, spelling):
    expected = ranks_of([(100000, 5), (5, 100000), (7, 100000)])
    lines = f"{spelling},5.0\n", "5,100000\n7,100000\n"
    assert ranks_of(write("from,to\n" + "".join(lines))) == expected
    apart = [write(text.replace(",", " "), f"part-{i}") for i, text in enumerate(lines)]
    assert ranks_of(apart) == expected


def test_ids_that_only_look_like_numbers_stay_apart(write):
    for ids in (
        ["1.10", "1.1"],
        ["007", "7"],
        ["2310009E13", "23100090000000000000"],
        ["1.0", "2.0"],
    ):
        assert sorted(ranks_of(write(" ".join(ids), "edges.txt"))) == sorted(ids)
    with pytest.warns(dryas.DryasWarning, match="5 and 5.0 are two nodes.* such as 5.1"):
        assert len(ranks_of(write("5 5.0\n5.0 5.1\n", "edges.txt"))) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from,to\n1,2\n2,3\nNA,1\n", "'NA' is read as a node, but most ids are numbers"),
        ("#N/A\t2\n1\t2\n2\t3\n", "'#N/A' is read as a node"),
        ("1 2\n2 3\n" * 9000 + "#N/A 2\n", "'#N/A 2' is skipped as a comment"),
        ("from,to\nann,bob\nBob,ann\n", "'Bob' and 'bob' are two nodes"),
        ("from,to\nann,Jos\xe9\nJose\u0301,ann\n", "'Jose.*are two nodes"),
    ],
    ids=range(5),
)
def test_an_id_that_may_be_a_slip_gets_a_warning(write, text, message):
    with pytest.warns(dryas.DryasWarning, match=message):
        ranks_of(write(text, "edges.txt"))


def test_the_sizes_under_an_odd_banner_are_no_edge(write):
    text = "%MatrixMarket matrix coordinate real general\n3 3 1\n1 2 1\n"
    assert dryas.apps.pagerank(write(text)).edge_count == 1
    with pytest.raises(dryas.InputError, match="line 1: a sparse matrix starts with"):
        ranks_of(write("My graph\n%" + text))
