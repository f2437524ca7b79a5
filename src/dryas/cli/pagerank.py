"""Rank the nodes of a graph.

GRAPH is edge lists (text, CSV or Parquet), adjacency lists, or a Matrix Market file, compressed or
not. The ranks go to standard output as node,rank, highest first, unless -o names a file.

examples:
  dryas pagerank links.txt.gz -o ranks.csv --top 10
  dryas pagerank genes.tsv --undirected --seeds TP53,BRCA1 --top 20
"""

import sys
from argparse import ArgumentParser, Namespace

from dryas.cli.flags import add_checkpoint_flag, add_text_flags, given_keywords
from dryas.cli.phrases import counted, say, say_written


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("graph", nargs="+", metavar="GRAPH", help="files, folders or globs")
    add("-o", "--output", metavar="FILE", help="write every node's rank: .csv, .tsv or .parquet")
    add("--top", type=int, metavar="N", help="print the N highest")
    formats = "edges, adjacency or mtx (default: detect)"
    add("--format", type=str.lower, metavar="NAME", help=formats)
    add("--undirected", action="store_true", help="each edge goes both ways")
    add("--weighted", action="store_true", help="a third column has weights, and repeats add up")
    about = "rank by nearness to these nodes: jump only to them"
    add("--seeds", action="append", metavar="A,B|FILE", help=about)
    add("--damping", type=float, metavar="X", help="the chance of following a link (default: 0.85)")
    add("--tol", type=float, metavar="X", help="stop at this relative step (default: 1e-6)")
    add("--iterations", type=int, metavar="N", help="run exactly N rounds")
    add("--columns", metavar="FROM,TO[,WEIGHT]", help="the edges' columns, by name or position")
    add_text_flags(parser)
    add_checkpoint_flag(parser)


def main(arguments: Namespace) -> None:
    from dryas.apps import pagerank
    from dryas.formats.names import as_cell

    arguments.seeds = arguments.seeds and ",".join(arguments.seeds)
    result = pagerank(**given_keywords(arguments))
    if arguments.output is None or arguments.top is not None:
        nodes = result.nodes.tolist()
        if result.nodes.dtype.kind in "OU":
            nodes = [as_cell(str(node), ",") for node in nodes]
        print("node,rank")
        rows = zip(nodes, result.ranks.tolist(), strict=True)
        sys.stdout.writelines(f"{node},{rank}\n" for node, rank in rows)

    sizes = f"{counted(result.node_count, 'node')} and {counted(result.edge_count, 'edge')}"
    say(f"{sizes}, read as {result.read_as}")
    if result.resumed_at:
        say(f"continued from round {result.resumed_at:,}")
    ending = "converged" if result.converged else "stopped"
    say(f"{ending} after {counted(result.rounds, 'round')}")
    say_written(arguments.output)
