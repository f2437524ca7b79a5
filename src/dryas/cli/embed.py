"""Map points, distances or sequences to 2 or 3 dimensions.

A sample is fitted, and all other items are placed among it. Sequences are aligned against the
sample only. Without -o, the coordinates go to standard output.

examples:
  dryas embed families/*.fa -o map.csv --plot map.png
  dryas embed points.csv --method gtm --plot map.png --color species
"""

import sys
from argparse import ArgumentParser, Namespace

from dryas.cli.flags import add_strand_flag, add_text_flags, given_keywords
from dryas.cli.phrases import counted, say, say_written
from dryas.formats.names import listed


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("items", nargs="+", metavar="INPUT", help="points, a matrix from dryas align, or FASTA")
    add("-o", "--output", metavar="FILE", help="write the coordinates: .csv, .tsv or .npy")
    add("--plot", metavar="FILE", help="draw the map, a colour a file: .png, .svg or .pdf")
    add(
        "--color", metavar="COLUMN|FILE", help="colour the plot by a column, or by a file of labels"
    )
    add("--method", metavar="NAME", help="mds (default) or gtm")
    add("--sample", type=int, metavar="N", help="how many to fit (default: 1000; for gtm 5000)")
    add("--dims", type=int, metavar="N", help="the map's dimensions: 2 (default) or 3")
    add("--seed", type=int, metavar="N", help="the seed that draws the sample (default: 0)")
    add("--kind", type=str.lower, help="points, distances or sequences (default: detect)")
    add("--measure", metavar="NAME", help="the distance between sequences, as for dryas align")
    add_strand_flag(parser)
    add("--columns", metavar="A,B", help="coordinates, by name or position (default: all numeric)")
    add_text_flags(parser)


def main(arguments: Namespace) -> None:
    from dryas.apps import embed
    from dryas.apps.embedding.outputs import print_table
    from dryas.formats.files import find_files

    arguments.items = find_files(arguments.items)
    result = embed(**given_keywords(arguments))
    if arguments.output is None:
        print_table(result.ids, result.coordinates, sys.stdout, ",")

    items = counted(len(result.ids), "item")
    say(f"{items}, read as {result.kind}; a sample of {len(result.sample):,}")
    if result.left_out:
        say(f"left out as text or row labels: {listed(result.left_out)}")
    if result.stress is None:
        score = f"log-likelihood {result.likelihood:.6g} an item"
    else:
        score = f"stress {result.stress:.4g}"
    ending = "converged after" if result.converged else "stopped at the limit of"
    say(f"{score}, {ending} {counted(result.rounds, 'round')}")
    say_written(arguments.output, arguments.plot)
