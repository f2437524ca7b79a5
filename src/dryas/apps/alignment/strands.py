"""The other strand of DNA, and a quick look at whether the input lies on both."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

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
    own, others = [queries.sequences[row] for row in rows], [targets.sequences[c] for c in columns]
    index = pieces.index_of(_packed(others), _PIECE, np.full(len(others), _FEWEST_PIECES))
    turned = _shared(index, list(map(reverse_complement, own)))
    if not turned.any():  # as is usual, and quick to find
        return
    shorter = np.minimum.outer(list(map(len, own)), index.targets.lengths)
    telling = np.maximum(2 * _shared(index, own) + _FEWEST_PIECES, shorter // (10 * _PIECE))
    if (surplus := turned - telling).max() >= 0:
        row, column = np.unravel_index(surplus.argmax(), surplus.shape)
        warn(
            f"{queries.ids[rows[row]]} is like the reverse complement of "
            f"{targets.ids[columns[column]]}, and only the forward strand is searched; pass "
            "--strand both, or --strand forward if that is meant"
        )


def _shared(index: pieces.Index, queries: list[str]) -> NDArray[np.int64]:
    """How many pieces each has of each target; 0 for only a few."""
    shared = np.zeros((len(queries), len(index.needs)), np.int64)
    needs, bounds = np.full(len(queries), _FEWEST_PIECES), np.full(len(queries), len(index.needs))
    found, _ = pieces.candidates(index, _packed(queries), needs, bounds, 1, 0)
    shared[found[:, pieces.QUERY], found[:, pieces.TARGET]] = found[:, pieces.SHARED]
    return shared


def _sample(sequences: Sequence[str]) -> list[int]:
    """At random, since strands may alternate. The seed is fixed, so the warning is too."""
    count = min(_SAMPLE, len(sequences))
    drawn = np.random.default_rng(0).choice(len(sequences), count, replace=False).tolist()
    letters = np.cumsum([len(sequences[each]) for each in drawn])
    return sorted(drawn[: np.searchsorted(letters, _SAMPLE_LETTERS) + 1])


def _packed(sequences: list[str]) -> Sequences:
    return Sequences.of([each.replace("U", "T").encode() for each in sequences])
