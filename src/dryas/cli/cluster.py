"""Cluster sequences greedily about centroids, as for OTUs.

Sequences are FASTA or FASTQ, compressed or not, and a ;size= in a header counts. Each joins its
nearest centroid that is close enough, or founds a cluster. If no file is named for a result, the
members go to standard output. If one is, the same command continues a run that was stopped.

examples:
  dryas cluster genes.fa -o members.csv
  dryas cluster reads/*.fastq.gz --strand both --centroids otus.fa --counts counts.csv
"""

import sys
from argparse import ArgumentParser, Namespace

from dryas.cli.flags import add_matrix_flag, add_strand_flag, given_keywords
from dryas.cli.phrases import counted, say, say_written


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("sequences", nargs="+", metavar="FASTA", help="files, folders or globs")
    add("--identity", type=float, metavar="X", help="the least share of matches (default: 0.97)")
    covered = "the share of the shorter sequence that must align (default: 0.9)"
    add("--min-coverage", type=float, metavar="C", help=covered)
    add_strand_flag(parser)
    add("--order", metavar="NAME", help="take them by length (default), abundance or input")
    add("-o", "--output", metavar="FILE", help="write each record's cluster: .csv or .tsv")
    add("--centroids", metavar="FILE.fa", help="write the centroids, each with its ;size=")
    add("--counts", metavar="FILE", help="write the reads by cluster and file: .csv or .tsv")
    add_matrix_flag(parser)


def main(arguments: Namespace) -> None:
    from dryas.apps import cluster
    from dryas.apps.centroids.outputs import print_members
    from dryas.formats.files import find_files

    arguments.sequences = find_files(arguments.sequences)
    result = cluster(**given_keywords(arguments))
    written = arguments.output, arguments.centroids, arguments.counts
    if not any(written):
        print_members(sys.stdout.buffer, result, ",")
        sys.stdout.flush()

    reads = int(result.sizes.sum())
    standing = f", standing for {reads:,} reads" * (reads != len(result.ids))
    sequences = counted(len(result.ids), f"{result.alphabet} sequence")
    say(f"{sequences}{standing}; {result.distinct:,} distinct")
    if result.resumed:
        say(f"continued after {result.resumed:,} of those")
    if result.aligned < result.comparisons:
        say(f"{counted(result.aligned, 'alignment')}; the index ruled out all other pairs")
    elif result.comparisons:
        say("aligned every pair, since an index rules out too few of these at these limits")
    clusters, lone = counted(len(result.sizes), "cluster"), int((result.sizes == 1).sum())
    say(f"{clusters}, {lone:,} of them of one read; the largest has {result.sizes.max():,}")
    say_written(*written)
