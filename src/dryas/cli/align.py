"""Align all pairs of sequences by Smith-Waterman-Gotoh, and write the matrix.

Sequences are FASTA or FASTQ, compressed or not. Without -o, the result goes to standard output.
With it, the same command continues a run that was stopped.

examples:
  dryas align genes.fa -o distances.npy
  dryas align reads.fastq.gz --against references.fa --max-distance 0.03 -o close.csv
"""

import sys
from argparse import ArgumentParser, Namespace

from dryas.cli.flags import given_keywords
from dryas.cli.phrases import counted, say, say_written


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("sequences", nargs="+", metavar="FASTA", help="files, folders or globs")
    add("-o", "--output", metavar="FILE", help=".npy, .tsv, .csv or .phy")
    measures = "identity (default), coverage-identity, score, jukes-cantor or kimura"
    add("--measure", metavar="NAME", help=measures)
    add("--against", action="append", metavar="FASTA", help="the columns' sequences")
    close = "write only pairs this close (by default in coverage-identity)"
    add("--max-distance", type=float, metavar="X", help=close)
    add("--matrix", metavar="NAME|FILE", help="default: EDNAFULL, or BLOSUM62 for protein")
    add("--match", type=int, metavar="N", help="with --mismatch, in place of a matrix")
    add("--mismatch", type=int, metavar="N", help="a score of 0 or less")
    add("--gap-open", type=int, metavar="N", help="a gap's first column costs this (14, or 11)")
    add("--gap-extend", type=int, metavar="N", help="each further column costs this (4, or 1)")


def main(arguments: Namespace) -> None:
    from dryas.apps.alignment.align import align, print_result
    from dryas.formats.files import find_files

    arguments.against = arguments.against and find_files(arguments.against)
    arguments.sequences = find_files(arguments.sequences)
    result = align(**given_keywords(arguments))
    only_close = arguments.max_distance is not None
    if arguments.output is None:
        print_result(sys.stdout.buffer, result, "csv" if only_close else "tsv")

    against = f" against {len(result.against_ids):,}" if arguments.against else ""
    say(f"{counted(len(result.ids), f'{result.alphabet} sequence')}{against}")
    say(f"{result.measure}, by {result.matrix} with gaps {result.gap_open}/{result.gap_extend}")
    if result.resumed_blocks:
        say(f"continued after {result.resumed_blocks:,} of {counted(result.blocks, 'block')}")
    if result.undefined:
        say(f"the distance is undefined (NaN) for {counted(result.undefined, 'pair')}")
    if only_close:
        say(f"{counted(len(result.values), 'pair')} within {arguments.max_distance:g}")
    say_written(arguments.output)
