"""PageRank on an R-MAT graph: its rounds, from file to ranks, and its memory and growth."""

import sys
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import graphblas
import networkit
import numpy as np
import pyarrow as pa
import pyarrow.csv
import scipy.sparse

import dryas
from benchmarks.memory import ALLOWANCE, peak_bytes
from benchmarks.timing import Timing, from_cold, print_header, print_lead, print_row, race
from dryas.system.cores import allotted_cores

SCALE, EDGES_A_NODE, ROUNDS, DAMPING = 22, 8, 20, 0.85
EXTRA_ROUNDS = 100  # dryas's rounds are timed as the difference that these make to a whole call
CORES = allotted_cores()
THREADS = ThreadPoolExecutor(CORES)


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


def read_edges(path):
    """The sources, the targets, and the number of nodes."""
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(column_names=["from", "to"]),
        pyarrow.csv.ParseOptions(delimiter="\t"),
        pyarrow.csv.ConvertOptions(column_types={"from": pa.int32(), "to": pa.int32()}),
    )
    sources, targets = THREADS.map(pa.ChunkedArray.to_numpy, table.columns)
    return sources, targets, int(max(sources.max(), targets.max())) + 1


def by_degree(sources, targets, count):
    """As dryas numbers its nodes. Gives the new edges, and each node's new number."""
    numbers = np.empty(count, np.int32)
    numbers[np.argsort(-np.bincount(sources, minlength=count), kind="stable")] = np.arange(count)
    return (numbers[sources], numbers[targets], count), numbers


def power_method(multiply, degrees):
    count, sinks = len(degrees), np.flatnonzero(degrees == 0)
    portions, ranks = DAMPING / np.maximum(degrees, 1), np.full(count, 1 / count)
    for _ in range(ROUNDS):
        base = (1 - DAMPING + DAMPING * ranks[sinks].sum()) / count
        ranks *= portions
        ranks = multiply(ranks)
        ranks += base
    return ranks


def with_dryas(path, rounds=ROUNDS):
    result = dryas.apps.pagerank(path, iterations=rounds)
    ranks = np.empty(len(result.nodes))
    ranks[result.nodes] = result.ranks
    return ranks


# Each peer builds its graph from the edges, and returns a function that runs the rounds.


def with_scipy(sources, targets, count):
    """It has no threads, so each core builds and multiplies a block of rows with as many edges."""
    shares = np.arange(1, CORES) / CORES
    borders = [0, *np.quantile(targets[::1000], shares).astype(int).tolist(), count]

    def block(first, stop):
        own = (first <= targets) & (targets < stop)
        edges = targets[own] - first, sources[own]
        rows = scipy.sparse.csr_array((np.ones(len(edges[0]), bool), edges), (stop - first, count))
        return rows.astype(np.float64), np.bincount(rows.indices, minlength=count)

    blocks, degrees = zip(*THREADS.map(block, borders, borders[1:]), strict=True)

    def multiply(shares):
        return np.concatenate(list(THREADS.map(lambda rows: rows @ shares, blocks)))

    return partial(power_method, multiply, sum(degrees))


def with_graphblas(sources, targets, count):
    rows = graphblas.Matrix.from_coo(targets, sources, 1.0, nrows=count, ncols=count)
    degrees = rows.reduce_columnwise(graphblas.agg.count).new().to_dense(0)

    def multiply(shares):
        vector = graphblas.Vector.ss.import_full(shares, take_ownership=True)
        inflow = graphblas.Vector.from_scalar(0.0, count)
        inflow(graphblas.binary.plus) << rows.mxv(vector, graphblas.semiring.plus_second)
        return inflow.ss.unpack("full")["values"]

    return partial(power_method, multiply, degrees)


def with_networkit(sources, targets, count):
    ends = sources.astype(np.uint64), targets.astype(np.uint64)
    graph = networkit.GraphFromCoo(ends, count, directed=True)
    graph.removeMultiEdges()

    def run():
        sinks = networkit.centrality.SinkHandling.DistributeSinks
        ranking = networkit.centrality.PageRank(graph, DAMPING, 0.0, distributeSinks=sinks)
        ranking.maxIterations = ROUNDS
        return np.array(ranking.run().scores())

    return run


PEERS = {"SciPy": with_scipy, "GraphBLAS": with_graphblas, "NetworKit": with_networkit}


def agree(ours, theirs):
    return np.allclose(ours, theirs, rtol=1e-9, atol=0)


def rounds(path):
    """The peers start from a built graph, whose nodes are numbered by degree."""
    edges, numbers = by_degree(*read_edges(path))
    peers = {name: build(*edges) for name, build in PEERS.items()}
    ours = {"dryas": partial(with_dryas, path)}
    ours["longer"] = partial(with_dryas, path, ROUNDS + EXTRA_ROUNDS)
    times = race(ours | peers, lambda own, theirs: agree(own, theirs[numbers]), exempt=["longer"])
    longer = times.pop("longer")
    extra = longer.median - times["dryas"].median
    times["dryas"] = Timing(extra * ROUNDS / EXTRA_ROUNDS, longer.spread)
    report(f"{ROUNDS} rounds", times, "")


def file_to_ranks(path):
    """PyArrow reads the file for the peers. Over 20 rounds, numbering by degree would not pay.

    NetworKit sits out: it takes a minute, and its rounds alone take longer than the others' jobs.
    """
    builders = {name: PEERS[name] for name in ("SciPy", "GraphBLAS")}
    peers = {name: lambda b=build: b(*read_edges(path))() for name, build in builders.items()}
    times = race({"dryas": partial(with_dryas, path), **peers}, agree)
    report("file to ranks", times, from_cold(partial(with_dryas, path)))


def report(title, times, cold):
    own = times.pop("dryas")
    lead = min(times.values()).median / own.median
    print_row(title, own, *(times.get(peer, "") for peer in PEERS), f"{lead:.1f}×", cold)
    print_lead(f"PageRank, {title}", ", ".join(times), lead)


def limits(path):
    edges, tenth = EDGES_A_NODE << SCALE, path.with_name("tenth.txt")
    write_rmat(tenth, edges // 10, SCALE - 3)
    peak = peak_bytes(f"import dryas; dryas.apps.pagerank({str(path)!r})")
    runs = {"tenth": partial(with_dryas, tenth), "all": partial(with_dryas, path)}
    times = race(runs, exempt=runs)
    print_header("peak memory", "bytes an edge", "a tenth of the edges", "all", "growth")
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
        print_header("job", "dryas", *PEERS, "lead", "from cold")
        for name in sys.argv[1:] or PARTS:
            PARTS[name](path)
