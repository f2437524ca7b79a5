"""PageRank on an R-MAT graph: its rounds, from file to ranks, and its memory and growth."""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import graphblas
import igraph
import networkit
import numpy as np
import pyarrow as pa
import pyarrow.csv
import scipy.sparse

import dryas
from benchmarks.memory import ALLOWANCE, peak_bytes
from benchmarks.timing import Timing, print_header, print_row, race

SCALE, EDGES_A_NODE, ROUNDS, DAMPING = 22, 8, 20, 0.85
EXTRA_ROUNDS = 100  # dryas's rounds are timed as the difference that these make to a whole call


def write_rmat(path, edges, scale):
    """Graph500's generator: 0.57, 0.19, 0.19 and 0.05 by quadrant, with the ids shuffled."""
    rng = np.random.default_rng(0)
    ends = np.zeros((2, edges), np.int32)
    for _ in range(scale):
        draws = rng.random(edges, np.float32)
        ends <<= 1
        ends[0] |= draws >= 0.76
        ends[1] |= ((draws >= 0.57) & (draws < 0.76)) | (draws >= 0.95)
    present = np.zeros(1 << scale, bool)
    present[ends.ravel()] = True
    # Without gaps among the ids, every peer ranks the same nodes.
    ids = np.zeros(1 << scale, np.int32)
    ids[present] = rng.permutation(present.sum())
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t")
    pyarrow.csv.write_csv(pa.table(list(ids[ends]), names=["from", "to"]), path, options)


def read_matrix(path):
    """A row for each target."""
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(column_names=["from", "to"]),
        pyarrow.csv.ParseOptions(delimiter="\t"),
        pyarrow.csv.ConvertOptions(column_types={"from": pa.int32(), "to": pa.int32()}),
    )
    sources, targets = (column.to_numpy() for column in table.columns)
    count = max(sources.max(), targets.max()) + 1
    ones = np.ones(len(sources), bool)
    matrix = scipy.sparse.csr_array((ones, (targets, sources)), (count, count))
    return matrix.astype(np.float64), np.bincount(matrix.indices, minlength=count)


def power_method(multiply, degrees):
    count, sinks = len(degrees), np.flatnonzero(degrees == 0)
    portions, ranks = DAMPING / np.maximum(degrees, 1), np.full(count, 1 / count)
    for _ in range(ROUNDS):
        base = (1 - DAMPING + DAMPING * ranks[sinks].sum()) / count
        ranks = multiply(ranks * portions)
        ranks += base
    return ranks


def with_dryas(path, rounds=ROUNDS):
    result = dryas.apps.pagerank(path, iterations=rounds)
    ranks = np.empty(len(result.nodes))
    ranks[result.nodes] = result.ranks
    return ranks


def with_scipy(path):
    matrix, degrees = read_matrix(path)
    return power_method(matrix.dot, degrees)


def graphblas_product(matrix):
    rows = graphblas.io.from_scipy_sparse(matrix)
    product = graphblas.semiring.plus_second

    def multiply(shares):
        return rows.mxv(graphblas.Vector.from_dense(shares), product).new().to_dense(0.0)

    return multiply


def read_networkit(path):
    return networkit.graphio.EdgeListReader("\t", 0, directed=True).read(str(path))


def with_networkit(graph):
    sinks = networkit.centrality.SinkHandling.DistributeSinks
    ranking = networkit.centrality.PageRank(graph, DAMPING, 0.0, distributeSinks=sinks)
    ranking.maxIterations = ROUNDS
    return np.array(ranking.run().scores())


def with_igraph(path):
    """It has no round limit, and runs to convergence."""
    return np.array(igraph.Graph.Read_Edgelist(str(path)).simplify(loops=False).pagerank())


def agree(ours, theirs):
    return np.allclose(ours, theirs, rtol=1e-3, atol=0)


def rounds(path):
    (matrix, degrees), graph = read_matrix(path), read_networkit(path)
    times = race(
        {
            "dryas": partial(with_dryas, path),
            "longer": partial(with_dryas, path, ROUNDS + EXTRA_ROUNDS),
            "SciPy": partial(power_method, matrix.dot, degrees),
            "GraphBLAS": partial(power_method, graphblas_product(matrix), degrees),
            "NetworKit": partial(with_networkit, graph),
        },
        agree,
    )
    longer = times.pop("longer")
    extra = longer.median - times["dryas"].median
    times["dryas"] = Timing(extra * ROUNDS / EXTRA_ROUNDS, longer.spread)
    report(f"{ROUNDS} rounds over {matrix.nnz:,} edges", times)


def file_to_ranks(path):
    contenders = {
        "dryas": partial(with_dryas, path),
        "PyArrow + SciPy": partial(with_scipy, path),
        "NetworKit": lambda: with_networkit(read_networkit(path)),
        "igraph": partial(with_igraph, path),
    }
    report("file to ranks", race(contenders, agree, once=["NetworKit", "igraph"]))


def report(title, times):
    fastest = min(timing.median for name, timing in times.items() if name != "dryas")
    print_header("job", *times, "lead")
    print_row(title, *times.values(), f"{fastest / times['dryas'].median:.2f}×")
    print()


def limits(path):
    edges, tenth = EDGES_A_NODE << SCALE, path.with_name("tenth.txt")
    write_rmat(tenth, edges // 10, SCALE - 3)
    peak = peak_bytes(f"import dryas; dryas.apps.pagerank({str(path)!r})")
    runs = {"tenth": partial(with_dryas, tenth), "all": partial(with_dryas, path)}
    times = race(runs, exempt=runs)
    print_header("peak", "bytes an edge", "a tenth of the edges", "all", "growth")
    growth = times["all"].median / times["tenth"].median
    print_row(
        f"{peak / 1e6:.0f} MB",
        f"{(peak - ALLOWANCE) / edges:.1f}",
        *times.values(),
        f"{growth:.1f}×",
    )


PARTS = {"rounds": rounds, "file": file_to_ranks, "limits": limits}

if __name__ == "__main__":
    warnings.simplefilter("ignore", dryas.DryasWarning)
    with tempfile.TemporaryDirectory() as folder:
        write_rmat(path := Path(folder, "edges.txt"), EDGES_A_NODE << SCALE, SCALE)
        for name in sys.argv[1:] or PARTS:
            PARTS[name](path)
