"""Counts the k-mers in FASTA or FASTQ files: python examples/kmers.py K READS..."""

import sys

import dryas

K = int(sys.argv[1])
COMPLEMENT = str.maketrans("ACGT", "TGCA")


def kmers_of(read):
    """A k-mer and its reverse complement count as one, under the lesser of the two."""
    forward = read.sequence
    reverse = forward.translate(COMPLEMENT)[::-1]
    length = len(forward)
    for start in range(length - K + 1):
        kmer = forward[start : start + K]
        if "N" not in kmer:
            yield min(kmer, reverse[length - start - K : length - start])


counts = dryas.read_fasta(sys.argv[2:]).flat_map(kmers_of).count_by().cache()
counts.map(lambda pair: {"kmer": pair[0], "count": pair[1]}).write_parquet("kmers")

once = counts.filter(lambda pair: pair[1] == 1)
print(counts.count(), "distinct k-mers, of which", once.count(), "occur once")
for kmer, count in counts.sort_by(lambda pair: (-pair[1], pair[0])).take(3):
    print(kmer, count)
