"""Cluster points with exact k-means.

Points are rows of CSV, TSV, whitespace text, Parquet or .npy files, compressed or not.
Without -o, the centers go to standard output as CSV.

examples:
  dryas kmeans points.csv -k 8 -o centers.csv --labels labels.txt --plot clusters.png
  dryas kmeans sites.csv -k 2-20 --standardize --drop-missing --table clustered.csv
  dryas kmeans new.csv --init centers.csv --max-iter 0 --table labelled.csv
"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from dryas.cli.flags import add_checkpoint_flag, add_text_flags, given_keywords
from dryas.cli.phrases import counted, say, say_written
from dryas.formats.names import listed

if TYPE_CHECKING:
    from dryas.apps import KMeansResult

_SIZES_SHOWN = 50


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("points", nargs="+", metavar="POINTS", help="files, folders or globs")
    add("-k", help="the number of clusters, or a range such as 2-20 to choose from")
    add("--init", metavar="START", help="kmeans++ (default), random, first, or a file of centers")
    add("--seed", type=int, metavar="N", help="the seed of a random start (default: 0)")
    add("--restarts", type=int, metavar="N", help="keep the best of N starts (default: 1)")
    add("--max-iter", type=int, metavar="N", help="the round limit; 0 only labels (default: 300)")
    about = "stop once the centers' squared steps are this share of the variance (default: 1e-4)"
    add("--tol", type=float, metavar="X", help=about)
    add("--columns", metavar="A,B", help="coordinates, by name or position (default: all numeric)")
    add("--standardize", action="store_true", help="give each column the same spread")
    add("--drop-missing", action="store_true", help="skip the rows that lack a value")
    add("--weights", metavar="COLUMN", help="how many times each row counts")
    add("--metric", metavar="euclidean|cosine", help="cosine compares directions alone")
    add_text_flags(parser)
    add("-o", "--output", metavar="FILE", help="write the centers: .csv, .tsv or .npy")
    add("--labels", metavar="FILE", help="write each point's cluster, from 0: text or .npy")
    add("--table", metavar="FILE", help="write the rows with their cluster and distance")
    add("--plot", metavar="FILE", help="draw the clusters: .png, .svg or .pdf")
    add_checkpoint_flag(parser)


def main(arguments: Namespace) -> None:
    from dryas.apps import kmeans
    from dryas.apps.clustering.outputs import print_centers
    from dryas.apps.clustering.saved import scales_path

    result = kmeans(**given_keywords(arguments))
    if arguments.output is None:
        print_centers(result.centers, result.columns, sys.stdout, ",")

    _say_what_was_read(result)
    if result.scores:
        say(f"{'k':>5} {'inertia':>14} {'silhouette':>11}")
    for k, inertia, silhouette in result.scores:
        say(f"{k:5} {inertia:14.8g} {silhouette:11.4f}{'  best' * (k == len(result.centers))}")
    if result.resumed_at:
        say(f"continued from round {result.resumed_at:,}")
    rounds = counted(result.rounds, "round")
    if result.converged:
        ending = f"converged after {rounds}"
    elif arguments.max_iter == 0:
        ending = "labelled without moving the centers"
    else:
        ending = f"stopped at the limit of {rounds}, before converging"
    say(f"{counted(len(result.centers), 'cluster')}, inertia {result.inertia:.10g}, {ending}")
    say(f"sizes: {listed([str(size) for size in result.sizes], _SIZES_SHOWN)}")
    has_scales = arguments.output is not None and result.scales is not None
    scales = str(scales_path(Path(arguments.output))) if has_scales else None
    say_written(arguments.output, scales, arguments.labels, arguments.table, arguments.plot)


def _say_what_was_read(result: "KMeansResult") -> None:
    points = counted(len(result.labels) - result.dropped, "point")
    names = f" ({listed(result.columns)})" if result.columns else ""
    scaled = ", standardized" * (result.scales is not None)
    scaled += ", by cosine" * (result.metric == "cosine")
    say(f"{points} in {counted(result.centers.shape[1], 'dimension')}{names}{scaled}")
    if result.dropped:
        say(f"dropped {counted(result.dropped, 'row')} with missing values")
    if result.left_out:
        say(f"left out as text or row labels: {listed(result.left_out)}")
    if result.title_rows:
        say(f"skipped {counted(result.title_rows, 'row')} of text above the table")
