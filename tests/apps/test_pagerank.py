import gzip
import random
import re

import igraph
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse

import dryas
from dryas.apps import pagerank
from tests.programs import ROOT, dryas_command

pytestmark = pytest.mark.filterwarnings("error:.*could be nodes:dryas.DryasWarning")

EDGES = [(1, 2), (1, 3), (2, 3), (3, 1), (4, 3), (3, 5)]


def ranks_of(graph, **options):
    result = pagerank(graph, **options)
    return dict(zip(result.nodes.tolist(), result.ranks.tolist(), strict=True))


def by_igraph(edges, *, weighted=False, directed=True):
    graph = igraph.Graph.TupleList(edges, directed=directed, weights=weighted)
    graph = graph if weighted else graph.simplify(loops=False)
    ranks = graph.pagerank(weights="weight" if weighted else None)
    return dict(zip(graph.vs["name"], ranks, strict=True))


def lines(pattern, edges=EDGES):
    return "".join(pattern.format(*edge) for edge in edges)


@pytest.mark.filterwarnings("ignore:the ranks have not converged")
@pytest.mark.parametrize(
    ("graph", "answer", "options"),
    [
        ("pr-dir-input", "pr-dir-output", {"iterations": 14}),
        ("pr-undir-input", "pr-undir-output", {"iterations": 26, "undirected": True}),
        ("example-directed-input", "example-directed-PR", {"iterations": 2}),
        ("example-undirected-input", "example-undirected-PR", {"iterations": 2}),
        ("example-directed.e", "example-directed-PR", {"iterations": 2}),
        ("example-undirected.e", "example-undirected-PR", {"iterations": 2, "undirected": True}),
    ],
)
def test_ldbc_answers(data, graph, answer, options):
    folder = data / "graphs" / "ldbc"
    expected = {int(node): rank for node, rank in np.loadtxt(folder / answer)}
    assert ranks_of(folder / graph, **options) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", ["karate.mtx", "ldbc-directed-example.mtx"])
def test_published_ranks_of_matrices(data, name):
    (listed,) = re.findall(rf"\*\*{name}\*\*.*: ([\d. ]+)", (data / "SOURCES.md").read_text())
    expected = dict(enumerate(map(float, listed.split()), 1))
    assert ranks_of(data / "graphs" / name) == pytest.approx(expected, abs=1e-4)
    from_scipy = ranks_of(scipy.io.mmread(data / "graphs" / name))
    assert {node + 1: rank for node, rank in from_scipy.items()} == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize(
    ("name", "kind", "best"),
    [
        ("Wiki-Vote.txt.gz", int, (4037, 0.00460717)),
        ("p2p-Gnutella08.txt", int, (367, 0.00238791)),
        ("WormNet.v3.benchmark.txt.gz", str, ("F01F1.6", 0.00149718)),
    ],
)
def test_real_graphs_agree_with_igraph(data, name, kind, best):
    path = data / "graphs" / name
    edges = [(kind(a), kind(b)) for a, b in pd.read_table(path, comment="#", header=None).values]
    ranks = ranks_of(path, undirected=kind is str, tol=1e-12)
    assert ranks == pytest.approx(by_igraph(edges, directed=kind is int), rel=1e-8)
    assert next(iter(ranks.items())) == (best[0], pytest.approx(best[1], abs=1e-8))
    assert list(ranks.values()) == sorted(ranks.values(), reverse=True)


def test_one_edge_into_a_sink():
    assert ranks_of([("a", "b")]) == pytest.approx({"a": 0.350877, "b": 0.649123}, abs=1e-6)


def test_a_repeated_edge_counts_once_unless_weighted(write):
    for graph in map(tuple, ["ab", "ab", "ac", "ba", "ca"]), write("a b\na b\na c\nb a\nc a"):
        graph = graph if hasattr(graph, "name") else list(graph)
        assert ranks_of(graph)["b"] == pytest.approx(0.256757, abs=1e-6)
        assert ranks_of(graph, weighted=True)["b"] == pytest.approx(0.325676, abs=1e-6)


IDS = [int, lambda n: -n, lambda n: n << 40, "n{}".format, "{:03}".format, lambda n: n << 70]


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs_in_every_form_agree_with_igraph(seed, write, monkeypatch):
    monkeypatch.setattr("dryas.apps.ranking.graph._SHARD_WORK", 100)
    monkeypatch.setattr("dryas.apps.ranking.graph._SHARD_NODES", 7)
    monkeypatch.setattr("dryas.apps.ranking.readers.lines.BLOCK_BYTES", 500)
    rng, name, weighted = random.Random(seed), IDS[seed % 6], seed > 5
    weigh = rng.choice([lambda: rng.randrange(1, 9), rng.random])
    edges = [(name(rng.randrange(60)), name(rng.randrange(120)), weigh()) for _ in range(400)]
    expected = {str(k): v for k, v in by_igraph(edges, weighted=weighted).items()}
    halves = [write(lines("{}\t{}\t{}\n", edges[i::2]), f"part-{i}") for i in range(2)]
    table = write("from,to,weight\n" + lines("{},{},{}\n", edges))
    for graph in edges, dryas.from_iterable(edges, partitions=7), halves, table:
        ranks = ranks_of(graph, weighted=weighted, tol=1e-13)
        assert {str(k): v for k, v in ranks.items()} == pytest.approx(expected, rel=1e-9)


SPELLINGS = {
    "snap": "# Nodes: 5\r\n\r\n# From\tTo\r\n" + lines("{}\t{}\r\n"),
    "konect": "% asym\n" + lines("{} {} 1 1100000000\n"),
    "padded": "\ufeff" + lines("  {}   {} \n\n").rstrip(),
    "old mac": lines("{} {}\r"),
    "csv": lines("{},{}\n"),
    "header": "Source, Target\n" + lines("{}, {}\n"),
    "other order": "n,TO,From\n" + lines("9,{1},{0}\n"),
    "pandas": ",u,v\n" + lines("0,{},{}\n"),
    "excel": "My links;;\n\nu;v;w\n" + lines("{};{};0,5\n"),
    "quoted": '"u"\t"v"\n' + lines('"{}"\t"{}"\n'),
    "words above": "citing paper\n" + lines("{} {}\n"),
    "title": "Links of the site\n" + lines("{} {}\n"),
    "networkx": lines("{} {} {{}}\n"),
    "attributes": lines("{} {} {{'kind': 'a, b', 'weight': 2}}\n"),
    "attributes and commas": lines("{},{},{{'weight': 2, 'at': {{'x': 1}}}}\n"),
    "JSON attributes": lines('{} {} {{"weight": 2}}\n'),
    "R": '"from" "to"\n' + "".join(f'"{i}" {a} {b}\n' for i, (a, b) in enumerate(EDGES, 1)),
    "pandas array": ",0,1\n" + "".join(f"{i},{a},{b}\n" for i, (a, b) in enumerate(EDGES)),
    "commented out": "from,to\n#8,9\n" + lines("{},{}\n"),
    "adjacency": "1 2 3\n2 3\n3 1 5\n4 3\n5\n",
    "colons": "1: 2, 3\n2: 3\n3: 1, 5\n4: 3\n5:\n",
    "hadoop": "1\t2,3\n2\t3\n3\t1,5\n4\t3\n5\t\n",
    "commas": "1,2,3\n2,3\n3,1,5\n4,3\n5\n",
    "matrix": "%%MatrixMarket matrix coordinate pattern general\n%\n5 5 6\n" + lines("{} {}\n"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_file_as_people_save_it_gives_the_clean_result(name, write):
    expected, text = ranks_of(EDGES), SPELLINGS[name]
    assert ranks_of(write(text, "graph.txt")) == expected
    assert ranks_of(write(gzip.compress(text.encode()), "gräph 1.gz")) == expected
    assert ranks_of(write(text.lstrip("\ufeff").encode("utf-16")), encoding="utf-16") == expected


def test_tables_and_arrays_give_the_same_bits(tmp_path):
    frame = pd.DataFrame(EDGES, columns=["src", "dst"])
    pq.write_table(pa.table(frame), tmp_path / "edges")
    for graph in frame, frame.astype(float), np.array(EDGES), tmp_path / "edges":
        assert ranks_of(graph) == ranks_of(EDGES)
    assert ranks_of(frame, columns="DST,1") == ranks_of([edge[::-1] for edge in EDGES])


def test_a_node_without_edges_is_ranked(write):
    banner = "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n"
    matrix = scipy.sparse.csr_array([[0, 1, 0], [1, 2, 0], [0, 0, 0]])
    expected = list(
        ranks_of(write("1 2\n2 1 2 2\n3\n"), format="adjacency", weighted=True).values()
    )
    assert expected[2] == pytest.approx(0.15 / 2.15, rel=1e-5)
    for graph in matrix, write(banner + "2 1 1\n2 2 2\n"):
        assert list(ranks_of(graph, weighted=True).values()) == pytest.approx(expected)


@pytest.mark.parametrize("between", [" ", "\t", ","])
def test_weights_are_taken_from_the_attributes_that_networkx_writes(write, between):
    attributes = "{'weight': 2}", "{}", "{'at': 'x y', 'weight': np.float64(0.5)}"
    text = "".join(
        between.join([*e, a]) + "\n" for e, a in zip(["ab", "ac", "ad"], attributes, strict=True)
    )
    expected = by_igraph([("a", "b", 2), ("a", "c", 1), ("a", "d", 0.5)], weighted=True)
    assert ranks_of(write(text), weighted=True) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("text", ["source,target\n{}", "# tags\n{}"])
@pytest.mark.parametrize("between", [" ", ","])
def test_hashtags_are_nodes(write, text, between):
    edges = [("#rain", "#storm"), ("#storm", "bob"), ("ann", "#rain"), ("bob", "ann")]
    path = write(text.format(lines("{},{}\n", edges)).replace(",", between))
    assert ranks_of(path) == ranks_of(edges)


@pytest.mark.parametrize("between", [" ", ","])
def test_a_comment_that_could_be_an_edge_gets_a_warning(write, between):
    with pytest.warns(dryas.DryasWarning, match="'#rain.bob' is skipped as a comment"):
        assert len(ranks_of(write("ann,bob\n#rain,bob\nbob,ann\n".replace(",", between)))) == 2


@pytest.mark.parametrize("mark", ",;|")
def test_names_may_hold_another_delimiter(write, mark):
    edges = [(f"gi{mark}{a}", f"gi{mark}{b}") for a, b in EDGES]
    assert ranks_of(write(lines("{} {}\n", edges))) == ranks_of(edges)


def test_weights_may_have_fortrans_exponents(write):
    edges = [(1, 2, 0.25), (1, 3, 15.0)]
    assert ranks_of(write("1 2 2.5D-01\n1 3 1.5d1\n"), weighted=True) == ranks_of(
        edges, weighted=True
    )


def test_three_weighted_edges_are_no_matrix(write):
    assert pagerank(write("0 1 0.5\n1 0 0.2\n2 1 0\n")).edge_count == 3


def test_what_is_not_plainly_edges_or_a_matrix_is_not_taken_in_silence():
    with pytest.warns(dryas.DryasWarning, match="could be edges or an adjacency matrix"):
        pagerank([[10, 20, 1, 1999], [20, 30, 1, 2000], [30, 10, 1, 2001], [10, 30, 1, 2002]])
    with pytest.raises(dryas.InputError, match="integer or a string"):
        pagerank({(0, 0): [(0, 1)], (0, 1): [(0, 0)]})


def test_names_may_hold_spaces_between_tabs(write):
    assert list(ranks_of(write("New York\tSan José\n"))) == ["San José", "New York"]


def test_one_id_of_text_makes_them_all_text(write):
    assert sorted(ranks_of([write("1 2\n", "a"), write("2 02\n", "b")])) == ["02", "1", "2"]


def test_a_first_row_that_may_be_a_header_gets_a_warning(write):
    path = write("person,friend\nann,bob\nbob,cy\n")
    with pytest.warns(dryas.DryasWarning, match="line 1: 'person' and 'friend' could be nodes"):
        assert ranks_of(path) == ranks_of(path, header=True)
    assert len(ranks_of(path, header=False)) == 5


MATRIX = "%%MatrixMarket matrix coordinate pattern general\n"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("1 2\n# c\n\n3\n2 1\n", {}, "input.csv, line 4: this line has 1 field, but an edge has 2"),
        ("1 2\r\n" * 30_000 + "1 2 3\n", {}, "line 30001: .* --format adjacency"),
        ("a b\nb c\nc\n", {}, "line 3: this line has 1 field"),
        ("1 2 3\n2 3 1\n", {}, "pass --format edges or --format adjacency"),
        ("A B C\nB C D\n", {}, "pass --format edges or --format adjacency"),
        ("1 2 1\n2 1 -3\n", {"weighted": True}, "line 2: the weight is '-3'"),
        ("1 2 1\n2 1 heavy\n", {"weighted": True}, "line 2: the weight is 'heavy'"),
        ("1 2 1e308\n1 3 1e308\n", {"weighted": True}, "rescale"),
        ("from,to\n1,2\n\n2,\n", {}, "line 4: an edge lacks one of its two nodes"),
        ("from,to,w\n1,2,1\n2,1,nan\n", {"weighted": True}, "line 3: the weight is nan"),
        ("from,to,w\n1,2,1\n2,1,x\n", {"weighted": True}, "line 3: 'x' .* or remove the row$"),
        ("from,to\n1,2\n2,3\n3,4,5\n", {}, "line 4"),
        (b"1 2\n" * 30_000 + b"\xe9 1\n", {}, "line 30001: this is not utf-8"),
        ("Pair,Of\nfrom,to\n1,2\n", {}, "line 2: remove the row above"),
        ("0 1 0\n0 0 1\n1 0 0\n", {}, "looks like an adjacency matrix"),
        ("0 .5 2 0\n1 0 3 0\n1 0 0 0\n2 2 2 0\n", {}, "looks like an adjacency matrix"),
        (",a,b\na,0,1\nb,1,0\n", {}, "looks like an adjacency matrix"),
        ('"a" "b"\n"a" 0 1\n"b" 1 0\n', {}, "looks like an adjacency matrix"),
        ("a,b,c\n0,1,0\n0,0,1\n1,0,0\n", {}, "looks like an adjacency matrix"),
        ("New York Boston {}\n", {}, "line 1: .* if names hold spaces"),
        ('*Vertices 2\n1 "a"\n2 "b"\n*Arcs\n1 2\n', {}, "is Pajek"),
        ("digraph g {\n a -> b;\n}\n", {}, "is DOT"),
        ("# nothing\n", {}, "holds no edges"),
        ("1\n2\n", {}, "line 1: this line has 1 field"),
        (MATRIX + "2 2 2\n1 2\n", {}, "line 2: this promises 2 entries, but 1 follow"),
        (MATRIX + "2 2 1\n1 3\n", {}, "line 3: .* from 1 to 2"),
        (MATRIX + "2 3 1\n1 2\n", {}, "line 2: .* square"),
        (MATRIX + "9999999999 9999999999 0\n", {}, "the limit is"),
        ("1 2\n", {"damping": 85}, "damping must be from 0 to 1"),
        ("1 2\n", {"columns": "a,b"}, "no column 'a'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_named(write, text, options, message):
    with pytest.raises(dryas.InputError, match=message):
        pagerank(write(text), **options)


def test_stopping_short_gets_a_warning():
    with pytest.warns(dryas.DryasWarning, match="not converged after 3 rounds"):
        assert not pagerank(EDGES, iterations=3).converged
    assert pagerank(EDGES, iterations=200).rounds == 200


def test_the_command_prints_the_top_and_writes_everything(write, tmp_path):
    done = dryas_command("pagerank", write("a =b\n"), "--top", 1, "-o", tmp_path / "ranks.csv")
    assert re.fullmatch(r"node,rank\n'=b,0\.64912\d+\n", done.stdout)
    assert "2 nodes and 1 edge, read as edges" in done.stderr
    assert re.fullmatch(
        re.escape(done.stdout) + r"a,0.35087\d+\n", (tmp_path / "ranks.csv").read_text()
    )


def test_the_graph_examples(data):
    path = data / "graphs" / "p2p-Gnutella08.txt"
    ranked = dryas_command("run", ROOT / "examples" / "pagerank_by_joins.py", path)
    (best,) = {tuple(line.split()[1:3]) for line in ranked.stdout.splitlines()}
    assert len(ranked.stdout.splitlines()) == 3
    assert tuple(map(float, best)) == pytest.approx((367, 0.00238791), abs=1e-8)
    sizes = igraph.Graph(np.loadtxt(path, int).tolist()).connected_components().sizes()
    found = dryas_command("run", ROOT / "examples" / "components.py", path)
    assert found.stdout == f"{len(sizes)} components; the largest has {max(sizes)} nodes\n"


@pytest.mark.parametrize("begun_in_bands", [False, True])
def test_a_large_graph_goes_on_from_a_checkpoint_of_either_kind(
    monkeypatch, tmp_path, begun_in_bands
):
    edges = np.random.default_rng(1).integers(0, 200, (900, 3))
    monkeypatch.setattr("dryas.apps.ranking.graph._SHARD_NODES", 30)
    options = {"weighted": True, "tol": 1, "checkpoint": tmp_path}
    expected = dryas.apps.pagerank(edges, iterations=40, weighted=True, tol=1)
    if not begun_in_bands:
        dryas.apps.pagerank(edges, iterations=3, **options)
    monkeypatch.setattr("dryas.apps.ranking.tallies._MOST_WHOLE", 10)
    monkeypatch.setattr("dryas.apps.ranking.tallies._TALLY_BITS", 6)
    monkeypatch.setattr("dryas.apps.ranking.bands.BAND_WORK", 300)
    if begun_in_bands:
        dryas.apps.pagerank(edges, iterations=3, **options)
    got = dryas.apps.pagerank(edges, iterations=40, **options)
    assert (got.resumed_at, got.ranks.tobytes()) == (3, expected.ranks.tobytes())
