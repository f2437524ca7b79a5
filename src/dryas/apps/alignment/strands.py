"""The other strand of DNA, and a quick look at whether the input lies on both."""

from collections.abc import Sequence

import numpy as np

from dryas.apps.alignment.inputs import SequenceSet
from dryas.apps.alignment.scoring import COMPLEMENTS, Scoring
from dryas.errors import InputError, warn
from dryas.kernels import pieces
from dryas.kernels.sequences import Sequences

_SAMPLE = 300  # sequences
_SAMPLE_LETTERS = 500_000
_PIECE = 12
_FEWEST_PIECES = 4


def check_strand(strand: str | None) -> str | None:
    name = None if strand is None else str(strand).strip().lower()
    if name not in (None, "forward", "both"):
        raise InputError(f"strand must be forward or both, not {strand!r}")
    return name


def reverse_complement(sequence: str) -> str:
    return sequence[::-1].translate(COMPLEMENTS)


def complement_of(
    scoring: Scoring, strand: str | None, sets: Sequence[SequenceSet]
) -> bytes | None:
    """Of each code, for both strands. If no strand was named, this warns where both occur."""
    if strand is None and scoring.nucleotide:
        _warn_of_both_strands(sets[0], sets[-1])
    if strand != "both":
        return None
    own, others = scoring.encode([scoring.letters, scoring.letters.translate(COMPLEMENTS)])
    rows = np.frombuffer(others, np.uint8) - 1
    if not np.array_equal(scoring.scores[np.ix_(rows, rows)], scoring.scores):
        raise InputError(f"the matrix {scoring.name} scores the two strands unlike; search one")
    return bytes.maketrans(own, others)


def _warn_of_both_strands(queries: SequenceSet, targets: SequenceSet) -> None:
    """If a query of a sample shares far more pieces with a target once it is turned round."""
    rows, columns = _sample(queries.sequences), _sample(targets.sequences)
    own = [queries.sequences[row] for row in rows]
    turned = _packed([each for read in own for each in (read, reverse_complement(read))])
    others = _packed([targets.sequences[column] for column in columns])
    index = pieces.index_of(others, _PIECE, np.ones(len(columns), np.int64))
    each = np.ones(2 * len(rows), np.int64)
    found, _ = pieces.candidates(index, turned, each, each * len(columns), 2, 0)
    shared = np.zeros((2 * len(rows), len(columns)), np.int64)
    shared[found[:, pieces.QUERY], found[:, pieces.TARGET]] = found[:, pieces.SHARED]
    shorter = np.minimum.outer(turned.lengths[::2], others.lengths)
    telling = np.maximum(2 * shared[::2] + _FEWEST_PIECES, shorter // (10 * _PIECE))
    if (surplus := shared[1::2] - telling).max() >= 0:
        row, column = np.unravel_index(surplus.argmax(), surplus.shape)
        warn(
            f"{queries.ids[rows[row]]} is like the reverse complement of "
            f"{targets.ids[columns[column]]}, and only the forward strand is searched; pass "
            "--strand both, or --strand forward if that is meant"
        )


def _sample(sequences: Sequence[str]) -> list[int]:
    """At random, since strands may alternate. The seed is fixed, so the warning is too."""
    count = min(_SAMPLE, len(sequences))
    drawn = np.random.default_rng(0).choice(len(sequences), count, replace=False).tolist()
    letters = np.cumsum([len(sequences[each]) for each in drawn])
    return sorted(drawn[: np.searchsorted(letters, _SAMPLE_LETTERS) + 1])


def _packed(sequences: list[str]) -> Sequences:
    return Sequences.of([each.replace("U", "T").encode() for each in sequences])
