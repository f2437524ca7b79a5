"""An alignment's path as a CIGAR, its counts and ranges, and a picture of it."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.apps.alignment.hits import Hits
from dryas.apps.alignment.strands import reverse_complement

COUNTED = "columns", "matches", "mismatches", "gaps", "gap_opens"
RANGES = "a_start", "a_end", "b_start", "b_end"
DETAILS = np.dtype([(name, "<i4") for name in (*COUNTED, *RANGES)])

_RUNS_OF_STEPS = re.compile("=+|X+|I+|D+")
_RUNS = re.compile(r"(\d+)(\D)")
_PICTURE_WIDTH = 60  # columns


def cigar_of(steps: bytes) -> str:
    return "".join([f"{len(run)}{run[0]}" for run in _RUNS_OF_STEPS.findall(steps.decode())])


def details_of(hits: Hits, cigars: Sequence[str], query_lengths: NDArray[Any]) -> NDArray[Any]:
    """Ranges count from 1, on each sequence as it was given. An empty alignment's are 0."""
    details = np.zeros(len(hits), DETAILS)
    own = hits[["query", "is_reverse", "query_start", "target_start"]].tolist()
    for row, (cigar, (query, is_reverse, i, j)) in enumerate(zip(cigars, own, strict=True)):
        if steps := _steps_of(cigar):
            matches, mismatches, insertions, deletions = map(steps.count, "=XID")
            in_a, in_b = len(steps) - deletions, len(steps) - insertions
            i = query_lengths[query] - i - in_a if is_reverse else i
            gaps = insertions + deletions, cigar.count("I") + cigar.count("D")
            details[row] = len(steps), matches, mismatches, *gaps, i + 1, i + in_a, j + 1, j + in_b
    return details


def picture(pair: Any, cigar: str, ids: Sequence[str], a: str, b: str) -> str:
    """Of one row of a result with details, and its two sequences."""
    is_reverse = "strand" in pair.dtype.names and pair["strand"] == "-"
    a_start, a_end, b_start, b_end = (int(pair[name]) for name in RANGES)
    a, b, steps = a[a_start - 1 : a_end], b[b_start - 1 : b_end], _steps_of(cigar)
    turned = reverse_complement(a).replace("T", "U" if "U" in a else "T")
    upper = _rows(turned if is_reverse else a, steps, "D")
    lower = _rows(b, steps, "I")
    numbered = [
        _numbered(upper, *((a_end, -1) if is_reverse else (a_start, 1))),
        _numbered(lower, b_start, 1),
    ]
    marks = _wrapped(steps.translate(str.maketrans("=XID", "|.  ")))
    width, lines = max(map(len, ids)), []
    for above, between, below in zip(numbered[0], marks, numbered[1], strict=True):
        lines += [f"{ids[0]:{width}} {above}", f"{'':{width + 8}}{between}".rstrip()]
        lines += [f"{ids[1]:{width}} {below}", ""]
    return "\n".join(lines)


def _steps_of(cigar: str) -> str:
    return "".join([step * int(count) for count, step in _RUNS.findall(cigar)])


def _wrapped(text: str) -> list[str]:
    return [text[at : at + _PICTURE_WIDTH] for at in range(0, len(text), _PICTURE_WIDTH)]


def _rows(sequence: str, steps: str, gap: str) -> list[str]:
    letters = iter(sequence)
    return _wrapped("".join("-" if step == gap else next(letters) for step in steps))


def _numbered(rows: list[str], place: int, direction: int) -> list[str]:
    """Each between the places of its first letter and its last."""
    lines = []
    for row in rows:
        after = place + direction * (len(row) - row.count("-"))
        lines.append(f"{place:6} {row} {after - direction}")
        place = after
    return lines
