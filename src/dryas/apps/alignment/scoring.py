"""Chooses the alphabet, the substitution matrix and the gap costs."""

import os
import string
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scoring_matrices import ScoringMatrix

from dryas.apps.alignment.inputs import SequenceSet
from dryas.apps.options import check_whole
from dryas.errors import InputError, warn
from dryas.formats.fasta import Letters
from dryas.formats.files import Piece
from dryas.formats.text import open_text
from dryas.kernels.keys import LARGEST_SCORE, Scheme

COMPLEMENTS = str.maketrans("ACGTURYKMBVDH", "TGCAAYRMKVBHD")  # any other code is its own

_COMMON_BASES = "ACGTUN"
_IUPAC = "ACGTUNRYSWKMBDHVX"
_LONGEST_PRIMER = 45
_TRANSITIONS = ("AG", "GA", "CT", "TC")
_LARGEST_MATRIX_FILE = 1 << 20  # characters


@dataclass(frozen=True)
class Scoring:
    nucleotide: bool
    name: str
    letters: str  # those in the input, once U is T; letter i has the code i + 1
    scores: NDArray[np.int64]  # (letters, letters)
    gap_open: int
    gap_extend: int

    @property
    def alphabet(self) -> str:
        return "nucleotide" if self.nucleotide else "protein"

    def encode(self, sequences: list[str]) -> list[bytes]:
        table = bytes(self.letters.find(_same(chr(i), self.nucleotide)) + 1 for i in range(256))
        return [sequence.encode().translate(table) for sequence in sequences]

    def scheme(self, counts: int) -> Scheme:
        """For the first few of the kernel's `COUNTS`."""
        same = np.eye(len(self.letters), dtype=np.int64)
        transitions = np.array([a + b in _TRANSITIONS for a in self.letters for b in self.letters])
        tables = [self.scores, np.ones_like(same), same, 1 - same, transitions.reshape(same.shape)]
        padded = np.pad(np.array(tables[:counts]), [(0, 0), (1, 0), (1, 0)])
        return Scheme(padded, self.gap_open, self.gap_extend)


def choose(
    sets: Sequence[SequenceSet],
    matrix: str | os.PathLike[str] | None,
    match: int | None = None,
    mismatch: int | None = None,
    gap_open: int | None = None,
    gap_extend: int | None = None,
    *,
    both_strands: bool,
) -> Scoring:
    if (match is None) != (mismatch is None) or not (matrix is None or match is None):
        raise InputError("give either a matrix, or both a match and a mismatch score")
    sequences = [sequence for each in sets for sequence in each.sequences]
    census = _census(sequences)
    has_unknown = census.pop("?", 0)
    if matrix is not None:
        table = _load_matrix(os.fspath(matrix))
        nucleotide = set(table.alphabet) <= set(_IUPAC + "*")
    else:
        nucleotide = _is_nucleotide(census)
        table = ScoringMatrix.from_name("EDNAFULL" if nucleotide else "BLOSUM62")
        if not nucleotide:
            _warn_of_nucleotides(sets)
        elif match is None and not census.keys() <= set(_COMMON_BASES):
            _warn_of_protein(sets)
    if match is not None and mismatch is not None:
        check_whole("match", match, 1, LARGEST_SCORE)
        check_whole("mismatch", mismatch, -LARGEST_SCORE, 0)
        name = f"match {match}, mismatch {mismatch}"
        table = ScoringMatrix.from_match_mismatch(match, mismatch, string.ascii_uppercase, name)

    rows = _rows_of_letters(table.alphabet, nucleotide)
    census |= {"?": has_unknown} if has_unknown else {}
    if not census.keys() <= rows.keys():
        _refuse_strangers(sets, "".join(rows), table.name if matrix else None)
    if both_strands and not nucleotide:
        raise InputError("protein has only one strand; leave out --strand both")
    present = "".join(census) + "".join(census).translate(COMPLEMENTS) * both_strands
    letters = "".join(sorted({_same(letter, nucleotide) for letter in present}))
    if absent := [letter for letter in letters if letter not in rows]:
        raise InputError(f"the other strand has {absent[0]}, which the matrix {table.name} lacks")
    chosen = [rows[letter] for letter in letters]
    scores = np.array(list(table), np.int64)[np.ix_(chosen, chosen)]
    usual_open, usual_extend = (14, 4) if nucleotide else (11, 1)
    gap_open = usual_open if gap_open is None else gap_open
    check_whole("the cost of opening a gap", gap_open, 0, LARGEST_SCORE)
    gap_extend = min(usual_extend, gap_open) if gap_extend is None else gap_extend
    check_whole("the cost of extending a gap", gap_extend, 0, gap_open)
    return Scoring(nucleotide, str(table.name), letters, scores, int(gap_open), int(gap_extend))


def _same(letter: str, nucleotide: bool) -> str:
    return ({"U": "T", "?": "N"} if nucleotide else {"?": "X"}).get(letter, letter)


def _census(sequences: list[str]) -> dict[str, int]:
    counts = np.zeros(256, np.int64)
    for start in range(0, len(sequences), 256):
        text = "".join(sequences[start : start + 256]).encode()
        counts += np.bincount(np.frombuffer(text, np.uint8), minlength=256)
    return {chr(code): int(counts[code]) for code in np.flatnonzero(counts)}


def _is_nucleotide(census: dict[str, int]) -> bool:
    """A stray letter in DNA must be refused, and not turn it into protein."""
    bases = sum(census.get(letter, 0) for letter in _COMMON_BASES)
    return bases >= (0.5 if census.keys() <= set(_IUPAC) else 0.9) * sum(census.values())


def _warn_of_nucleotides(sets: Sequence[SequenceSet]) -> None:
    for each in sets:
        for name, sequence in zip(each.ids, each.sequences, strict=True):
            if len(sequence) >= 50 and not sequence.strip(_COMMON_BASES):
                warn(f"{name} looks like DNA or RNA, but is aligned as protein, like the rest")
                return


def _warn_of_protein(sets: Sequence[SequenceSet]) -> None:
    for each in sets:
        for name, sequence in zip(each.ids, each.sequences, strict=True):
            if _looks_like_protein(sequence):
                warn(
                    f"{name} looks like protein, but is scored as DNA, since its letters are all "
                    "IUPAC codes; settle it with --matrix BLOSUM62 or --matrix EDNAFULL"
                )
                return


def _looks_like_protein(sequence: str) -> bool:
    """DNA has all four bases, and its doubts are mostly N, R and Y, unless it is a primer."""

    def share(letters: str) -> float:
        return sum(map(sequence.count, letters)) / len(sequence)

    if len(sequence) < 12 or not sequence.strip(_COMMON_BASES) or share("BU") or share("N") > 0.25:
        return False
    odd, lacks_a_base = share("SWKMDHV"), min(map(share, "ACGT")) < 0.02
    if len(sequence) <= _LONGEST_PRIMER:
        return lacks_a_base and odd >= 0.1
    return odd >= 0.2 or (lacks_a_base and odd + share("RY") >= 0.08)


def _rows_of_letters(alphabet: str, nucleotide: bool) -> dict[str, int]:
    """Each letter's row in the matrix. One that the matrix lacks scores as its unknown letter."""
    rows = {letter: row for row, letter in enumerate(alphabet) if letter in string.ascii_uppercase}
    stand_ins = (
        {"T": "U", "U": "T", "X": "N", "?": "N"} if nucleotide else dict.fromkeys("BJOUZ?", "X")
    )
    return {letter: rows[other] for letter, other in stand_ins.items() if other in rows} | rows


def _refuse_strangers(sets: Sequence[SequenceSet], allowed: str, matrix: str | None) -> None:
    complaint = (
        f"is not in the matrix {matrix}; correct it, or choose another matrix"
        if matrix
        else "is not a base or an IUPAC code; correct it, or for protein pass --matrix BLOSUM62"
    )
    for each in sets:
        each.require(Letters(allowed, complaint))


def _load_matrix(name: str) -> ScoringMatrix:
    if name.upper() in ScoringMatrix.BUILTIN_MATRICES and not os.path.isfile(name):
        table = ScoringMatrix.from_name(name.upper())
    elif os.path.isfile(name):
        with open_text(Piece(name), "utf-8", newline=None) as file:
            text = file.read(_LARGEST_MATRIX_FILE).upper().replace(",", " ").replace(";", " ")
        lines = "\n".join(filter(None, map(str.strip, text.splitlines())))
        try:
            table = ScoringMatrix.from_str(lines, name)
        except (ValueError, IndexError) as error:
            raise InputError(
                f"{name} is not a scoring matrix ({str(error)[:100]}); write it as NCBI does, with "
                "a line of letters and then a row for each"
            ) from None
    else:
        raise InputError(
            f"{name} is neither a file nor a matrix such as BLOSUM62, PAM250 or EDNAFULL"
        )
    if not (table.is_integer() and table.is_symmetric()):
        raise InputError(f"the matrix {name} must be symmetric, with whole numbers; scale it")
    if max(table.max(), -table.min()) > LARGEST_SCORE:
        raise InputError(f"the matrix {name} has scores beyond ±{LARGEST_SCORE}; scale it down")
    return table
