"""Refuses a request to align that makes no sense, or is too large."""

from collections.abc import Sequence
from numbers import Real
from pathlib import Path

from dryas.apps.alignment.bound import is_bounded
from dryas.apps.alignment.inputs import SequenceSet
from dryas.apps.alignment.measures import MEASURES
from dryas.apps.alignment.rule import Rule
from dryas.apps.alignment.scoring import Scoring
from dryas.apps.options import check_whole
from dryas.errors import InputError, warn
from dryas.kernels.pairs import MOST_TRACED_CELLS

MOST_COLUMNS = 500_000


def check_share(name: str, value: object, example: float) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise InputError(f"{name} must be a share from 0 to 1, such as {example}, not {value!r}")


def check_measure(
    measure: str | None, max_distance: float | None, min_coverage: float | None, top: int | None
) -> str:
    if min_coverage is not None:
        check_share("the minimum coverage", min_coverage, 0.9)
    if top is not None:
        check_whole("top", top, 1, 2**31 - 2)
    if measure is None:  # a short perfect overlap is not a close pair
        wants_close = min_coverage is None and not (max_distance is None and top is None)
        measure = "coverage-identity" if wants_close else "identity"
    name = measure.strip().lower().replace("_", "-")
    if name not in MEASURES:
        raise InputError(f"there is no measure {measure!r}; choose from {', '.join(MEASURES)}")
    if max_distance is None:
        return name
    if not MEASURES[name].is_distance:
        raise InputError("a maximum distance needs a distance, and score is none; choose another")
    if not 0 <= max_distance < 1e30:
        raise InputError(f"the maximum distance must be a number, 0 or more, not {max_distance}")
    # Alone, a larger one has always been taken, and keeps every pair.
    if name.endswith("identity") and not (min_coverage is None and top is None):
        check_share("the maximum distance", max_distance, 0.03)
    return name


def warn_if_loose(rule: Rule, scoring: Scoring) -> None:
    """Such a limit is most likely an identity given for a distance, or the reverse."""
    if scoring.nucleotide and is_bounded(rule) and (rule.max_distance or 0) > 0.5:
        warn(
            "unrelated DNA can pass at an identity of under 50%; a distance is one minus the "
            "identity, so 97% is --max-distance 0.03 in align, and --identity 0.97 in cluster"
        )


def check_output(path: Path | None, kind: str | None, *, is_square: bool, details: bool) -> None:
    if kind == "phylip" and not is_square:
        raise InputError(f"PHYLIP holds only a whole square matrix; end {path} in .tsv or .npy")
    if kind == "npy" and details:
        raise InputError(f"details include text, which {path} cannot hold; end it in .csv or .b6")


def check_size(sets: Sequence[SequenceSet], rule: Rule) -> None:
    rows, columns = len(sets[0].ids), len(sets[-1].ids)
    if not is_bounded(rule) and (columns > MOST_COLUMNS or rows * columns > MOST_COLUMNS**2):
        raise InputError(
            f"a matrix of {rows:,} × {columns:,} is past the limit of {MOST_COLUMNS:,} columns, or "
            "of that many squared values; align the sequences against a smaller set, or search "
            "with --max-distance and --min-coverage"
        )
    if rule.details:
        lengths = [sorted(map(len, each.sequences)) for each in sets]
        m, n = [0, *lengths[0]][-2:] if len(sets) == 1 else (each[-1] for each in lengths)
        if m * n > MOST_TRACED_CELLS:
            raise InputError(
                f"details of sequences of {m:,} and {n:,} letters are past the limit of "
                f"{MOST_TRACED_CELLS:,} for the product of two lengths; split them, or do without"
            )
