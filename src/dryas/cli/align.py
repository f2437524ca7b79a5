"""Align all pairs of sequences by Smith-Waterman-Gotoh, and write the matrix.

Sequences are FASTA or FASTQ, compressed or not. Without -o, the result goes to standard output.
With it, the same command continues a run that was stopped.

examples:
  dryas align genes.fa -o distances.npy
  dryas align reads.fastq.gz --against references.fa --max-distance 0.03 --min-coverage 0.9 \\
      --strand both --top 1 -o best.csv
  dryas align two.fa --details
"""

import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from dryas.cli.flags import add_matrix_flag, add_strand_flag, given_keywords
from dryas.cli.phrases import counted, say, say_written

if TYPE_CHECKING:
    from dryas.apps import AlignResult


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("sequences", nargs="+", metavar="FASTA", help="files, folders or globs")
    add("-o", "--output", metavar="FILE", help=".npy, .tsv, .csv, .phy, or .b6 as BLAST writes it")
    measures = "identity (default), coverage-identity, score, jukes-cantor or kimura"
    add("--measure", metavar="NAME", help=measures)
    against = "the columns' sequences, or references; for several, repeat it or quote a glob"
    add("--against", action="append", metavar="FASTA", help=against)
    close = "list only pairs this close; without --min-coverage, by default in coverage-identity"
    add("--max-distance", type=float, metavar="X", help=close)
    covered = "list only pairs that align over this share of the shorter sequence, such as 0.9"
    add("--min-coverage", type=float, metavar="C", help=covered)
    add_strand_flag(parser)
    add("--top", type=int, metavar="N", help="list each query's N nearest hits")
    add("--details", action="store_true", help="list each pair's counts, ranges and CIGAR")
    add_matrix_flag(parser)
    add("--match", type=int, metavar="N", help="the score of equal letters, in place of a matrix")
    add("--mismatch", type=int, metavar="N", help="the score of different letters, 0 or less")
    add("--gap-open", type=int, metavar="N", help="cost of a gap's first column (14; protein 11)")
    add("--gap-extend", type=int, metavar="N", help="cost of each further column (4; protein 1)")


def main(arguments: Namespace) -> None:
    from dryas.apps.alignment.align import align, print_result
    from dryas.formats.files import find_files

    arguments.against = arguments.against and find_files(arguments.against)
    arguments.sequences = find_files(arguments.sequences)
    result = align(**given_keywords(arguments))
    is_list = result.values.dtype.names is not None
    if arguments.output is None:
        print_result(sys.stdout.buffer, result, "csv" if is_list else "tsv")
    if result.alignment:
        sys.stdout.buffer.write(f"\n{result.alignment}".encode())
    sys.stdout.flush()

    against = f" against {len(result.against_ids):,}" if arguments.against else ""
    say(f"{counted(len(result.ids), f'{result.alphabet} sequence')}{against}")
    say(f"{result.measure}, by {result.matrix} with gaps {result.gap_open}/{result.gap_extend}")
    if result.resumed_blocks:
        say(f"continued after {result.resumed_blocks:,} of {counted(result.blocks, 'block')}")
    if result.undefined:
        say(f"the distance is undefined (NaN) for {counted(result.undefined, 'pair')}")
    if is_list:
        _say_what_is_listed(result, arguments)
    say_written(arguments.output)


def _say_what_is_listed(result: "AlignResult", arguments: Namespace) -> None:
    from dryas.apps.alignment.listing import why_no_index

    if result.aligned < result.pairs:
        pairs = counted(result.pairs, "distinct pair")
        say(f"aligned {result.aligned:,} of {pairs}; the index ruled out the rest")
    else:
        reason = why_no_index(result.measure, arguments.max_distance, arguments.min_coverage)
        say(f"aligned every pair, since {reason}")
    lone = int((result.values["b"] < 0).sum())
    within = "" if arguments.max_distance is None else f" within {arguments.max_distance:g}"
    say(f"{counted(len(result.values) - lone, 'pair')}{within}")
    if lone:
        say(f"no hit for {counted(lone, 'sequence')}")
