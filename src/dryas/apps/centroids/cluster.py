"""`cluster`: checks the request, orders the distinct sequences, and writes their clusters."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps.alignment import bound, inputs, scoring
from dryas.apps.alignment.journal import Journal, fingerprint_of, open_journal
from dryas.apps.alignment.request import check_share, warn_if_loose
from dryas.apps.alignment.rule import SHORT_OVERLAP, Rule
from dryas.apps.alignment.strands import check_strand, complement_of
from dryas.apps.alignment.strips import Side
from dryas.apps.centroids import outputs
from dryas.apps.centroids.abundance import abundances
from dryas.apps.centroids.greedy import MEMBER, Greedy, rounds_of
from dryas.apps.outputs import Output
from dryas.errors import InputError, warn
from dryas.system.atomic import check_writable

_ORDERS = "length", "abundance", "input"
_LONG_JOB = 500_000  # letters, all of whose pairs may take some seconds


@dataclass(frozen=True, eq=False)
class ClusterResult:
    """What `cluster` returns. Clusters are numbered from 0, in the order of their founding.

    Attributes:
        ids: Each record's id, in input order.
        clusters: Each record's cluster.
        distances: Each record's distance from its centroid.
        strands: For each record, "-" if its reverse complement is what aligns, or else "+".
        centroids: For each cluster, the position of the record that is its centroid.
        sizes: Each cluster's number of reads. A record counts as many as its `;size=` says.
        counts: The reads by cluster and file. It has one column if the input is not files.
        files: The files that the columns of `counts` stand for.
        alphabet: "nucleotide" or "protein".
        distinct: The number of distinct sequences.
        resumed: How many of those an earlier run had placed.
        comparisons: How many comparisons this run made. A pair may be compared more than once.
        aligned: How many of those the index did not rule out.
    """

    ids: list[str]
    clusters: NDArray[np.intp]
    distances: NDArray[np.float32]
    strands: NDArray[np.str_]
    centroids: NDArray[np.intp]
    sizes: NDArray[np.int64]
    counts: NDArray[np.int64]
    files: list[str]
    alphabet: str
    distinct: int
    resumed: int
    comparisons: int
    aligned: int


def cluster(
    sequences: Any,
    *,
    identity: float = 0.97,
    min_coverage: float = 0.9,
    strand: str | None = None,
    order: str = "length",
    matrix: str | os.PathLike[str] | None = None,
    output: Output = None,
    centroids: Output = None,
    counts: Output = None,
) -> ClusterResult:
    """Cluster sequences: each in turn joins its nearest close centroid, or becomes a centroid.

    If you name any of the three output files, the same call continues a run that was stopped.

    Args:
        sequences: The sequences, given as for `align`.
        identity: For a close pair, the least share of the alignment's columns that are matches.
        min_coverage: For a close pair, the least share of the shorter sequence that aligns.
        strand: "forward", or "both" to try reverse complements too.
        order: Take the sequences by "length", by "abundance" or in "input" order.
        matrix: The scoring matrix, as for `align`.
        output: A table to write, with a row for each record.
        centroids: A FASTA file to write, with each cluster's centroid.
        counts: A table to write, with the reads by cluster and file.

    >>> dryas.apps.cluster(["ACGTACGTAC", "GGGGGGCC", "ACGTTCGTAC"], identity=0.9).clusters
    array([0, 1, 0])
    """
    check_share("the identity", identity, 0.97)
    check_share("the minimum coverage", min_coverage, 0.9)
    strand, by = check_strand(strand), str(order).strip().lower()
    if by not in _ORDERS:
        raise InputError(f"order must be length, abundance or input, not {order!r}")
    named = outputs.paths_of(output, centroids, counts)
    paths = [path for path in named if path is not None]
    records = inputs.load(sequences)
    check_writable(paths, records.files)
    sizes = abundances(records)
    chosen = scoring.choose([records], matrix, both_strands=strand == "both")
    complement = complement_of(chosen, strand, [records])
    rule = Rule(chosen.scheme(4), "identity", 1 - identity, float(min_coverage), complement)
    warn_if_loose(rule, chosen)

    side = Side(chosen.encode(records.sequences))
    turns = _turns(side, sizes, by)
    in_turn = [side.distinct[slot] for slot in turns.tolist()]
    if side.lengths.sum() > _LONG_JOB and not bound.piece_length(rule, side.lengths, side.lengths):
        warn(
            "each sequence will be aligned with every centroid, since at these limits an index "
            "rules out too few"
        )
    greedy = Greedy(in_turn, rule)
    fingerprint = fingerprint_of([*rule.settings, "cluster"], [in_turn])
    with open_journal(next(iter(paths), None), fingerprint, [rounds_of(len(turns))]) as journal:
        resumed = _settle(greedy, journal)
        members = greedy.members[np.argsort(turns)[side.slots]]
        founders = greedy.centroids()
        clusters = np.searchsorted(founders, members["centroid"])
        files = list(dict.fromkeys(records.files))
        table = _counted(records, files, sizes, clusters, len(founders))
        result = ClusterResult(
            records.ids,
            clusters,
            members["distance"].copy(),
            np.where(members["is_reverse"], "-", "+"),
            side.firsts[turns[founders]],
            *(table.sum(axis=1), table, files, chosen.alphabet),
            *(len(turns), resumed, greedy.comparisons, greedy.aligned),
        )
        _warn_of_short_centroids(result, side.lengths[side.slots])
        outputs.write(result, records.sequences, named)
    return result


def _turns(side: Side, sizes: NDArray[np.int64], order: str) -> NDArray[np.intp]:
    """The slots in order. Ties go to the more abundant or the longer, and then by input order."""
    if order == "input":
        return np.arange(len(side.distinct))
    reads = np.zeros(len(side.distinct), np.int64)
    np.add.at(reads, side.slots, sizes)
    return np.lexsort([-reads, -side.lengths] if order == "length" else [-side.lengths, -reads])


def _settle(greedy: Greedy, journal: Journal) -> int:
    """Runs the rounds that the journal lacks, and returns how many sequences it had."""
    borders, saved = journal.borders[0], len(journal.spans)
    earlier = b"".join(journal.read((number, 0)) for number in range(saved))
    greedy.members[: borders[saved]] = np.frombuffer(earlier, MEMBER)

    def step(number: int) -> int:
        start, stop = borders[number : number + 2]
        greedy.settle(start, stop)
        journal.add((number, 0), greedy.members[start:stop].tobytes())
        return number + 1

    dryas.iterate(step, saved, max_rounds=len(borders) - 1 - saved)
    return borders[saved]


def _warn_of_short_centroids(result: ClusterResult, lengths: NDArray[np.int64]) -> None:
    """A primer dimer is close to all that contains it, so it may gather unrelated reads."""
    own = result.centroids[result.clusters]
    if len(gathering := own[lengths[own] < SHORT_OVERLAP * lengths]):
        worst = int(np.bincount(gathering).argmax())
        warn(
            f"the centroid {result.ids[worst]} has only {lengths[worst]} letters, less than half "
            "as many as some of its members, which may be unlike one another; remove the short "
            "sequences, or use --order length"
        )


def _counted(
    records: inputs.SequenceSet, files: list[str], sizes: Any, clusters: Any, count: int
) -> NDArray[np.int64]:
    column_of = {path: column for column, path in enumerate(files)}
    table = np.zeros((count, len(files) or 1), np.int64)
    np.add.at(table, (clusters, [column_of[path] for path in records.sources] or 0), sizes)
    return table
