"""Cluster points with exact k-means.

Points are rows of CSV, TSV, whitespace text, Parquet or .npy files, compressed or not.
Without -o, the centers go to standard output as CSV.

example:
  dryas kmeans points.csv -k 8 -o centers.csv --labels labels.txt --plot clusters.png
"""

import sys
from argparse import ArgumentParser, Namespace

from dryas.cli.flags import add_checkpoint_flag, add_text_flags, given_keywords
from dryas.cli.phrases import counted, say, say_written
from dryas.formats.names import listed


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("points", nargs="+", metavar="POINTS", help="files, folders or globs")
    add("-k", type=int, required=True, help="the number of clusters")
    add("--init", metavar="START", help="kmeans++ (default), first, or a file of centers")
    add("--seed", type=int, metavar="N", help="of kmeans++ (default: 0)")
    add("--restarts", type=int, metavar="N", help="keep the best of N starts (default: 1)")
    add("--max-iter", type=int, metavar="N", help="the round limit (default: 300)")
    add("--tol", type=float, metavar="X", help="movement that counts as rest (default: 1e-4)")
    add("--columns", metavar="A,B", help="names, or positions from 1 (default: all numeric)")
    add_text_flags(parser)
    add("-o", "--output", metavar="FILE", help="write the centers: .csv, .tsv or .npy")
    add("--labels", metavar="FILE", help="write each point's cluster, from 0: text or .npy")
    add("--plot", metavar="FILE", help="draw the clusters: .png, .svg or .pdf")
    add_checkpoint_flag(parser)


def main(arguments: Namespace) -> None:
    from dryas.apps import kmeans
    from dryas.apps.clustering.outputs import print_centers

    result = kmeans(**given_keywords(arguments))
    if arguments.output is None:
        print_centers(result.centers, result.columns, sys.stdout, ",")

    k, dimensions = result.centers.shape
    names = f" ({listed(result.columns)})" if result.columns else ""
    say(f"{counted(len(result.labels), 'point')} in {counted(dimensions, 'dimension')}{names}")
    if result.left_out:
        say(f"left out as text or row labels: {listed(result.left_out)}")
    if result.title_rows:
        say(f"skipped {counted(result.title_rows, 'row')} of text above the table")
    if result.resumed_at:
        say(f"continued from round {result.resumed_at:,}")
    rounds = counted(result.rounds, "round")
    if result.converged:
        ending = f"converged after {rounds}"
    else:
        ending = f"stopped at the limit of {rounds}, before converging"
    say(f"{counted(k, 'cluster')}, inertia {result.inertia:.10g}, {ending}")
    say_written(arguments.output, arguments.labels, arguments.plot)
