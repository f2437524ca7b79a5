"""Checkpoints of a FASTQ file, which 0.1.0 left whole. That release wrote `whole-fastq-1`.

The partition that held the records was then removed from each, as if the run had been stopped.
"""

from pathlib import Path

import dryas

IDS = [f"r{number}" for number in range(20_000)]


def saved_ids(partitions):
    Path("reads.fastq").write_text("".join(f"@{name}\nACGT\n+\nIIII\n" for name in IDS))
    reads = dryas.read_fasta("reads.fastq", partitions=partitions)
    return [row.id for row in reads.cache(checkpoint=f"in-{partitions}")]
