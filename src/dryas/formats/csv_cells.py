"""What a cell of text looks like, and whether a row of them looks like names."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, compress, pairwise

NUMBER_NULLS = ("", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "\\N")
DRESSED_NUMBER = re.compile(
    r"[-+−(]?[$€£]? ?[-−]?(\d{1,3}([,.'\s]\d{3})+|\d*)([.,]\d+)?(?<=\d) ?[%€)]?"
)
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")  # or a number with a decimal comma
# A pattern and its replacement, for 1D+03, 1.5d3, 1.D0 and 0.1234-100; 2D6 and 1.2D3 are codes.
FORTRAN_TO_E = (
    r"([\d.])[dD]([-+]\d)|(\.\d*)(?:d(\d)|D(0))|(\.\d{4,})([-+][1-3]\d\d)\b",
    r"\1\3\6e\2\4\5\7",
)

_NUMBER = re.compile(r"[+-]?((\d+\.?|\d*[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.I | re.A)
_MEASUREMENT = re.compile(
    rf"(?!\d{{4}}-\d\d-)[<>≤≥~]? ?({DRESSED_NUMBER.pattern}|[-+.\dEe]+\d) ?[a-zA-Zµ°/²³]{{0,4}}"
    r"|[\[({]\s*-?\.?\d[-+.,\dEe\s]*[\])}]"
)


def looks_numeric(cell: str) -> bool:
    if _NUMBER.fullmatch(cell):
        return True
    return cell[-1:].isdigit() and _NUMBER.fullmatch(re.sub(*FORTRAN_TO_E, cell)) is not None


def as_float(cell: str) -> float:
    """Of one that looks numeric."""
    return float(re.sub(*FORTRAN_TO_E, cell.replace(",", ".")))


def mostly_numeric(cells: Iterable[str]) -> bool:
    present = [cell for cell in cells if cell not in NUMBER_NULLS]
    return bool(present) and 2 * sum(map(looks_numeric, present)) >= len(present)


def resemble_numbers(cells: Sequence[str]) -> bool:
    """Whether a fifth or more are numbers, perhaps with units, or lists of numbers."""
    return bool(cells) and 5 * sum(map(bool, map(_MEASUREMENT.fullmatch, cells))) >= len(cells)


def above_numbers(row: Sequence[str], below: Iterable[Sequence[str]]) -> list[str]:
    """The cells of a row that stand above columns of numbers, and are not null."""
    columns = zip(*(cells for cells in below if len(cells) == len(row)), strict=True)
    return [c for c in compress(row, map(mostly_numeric, columns)) if c not in NUMBER_NULLS]


def count_up(cells: Sequence[str]) -> bool:
    """From 0 or 1, as pandas and R label rows and columns."""
    return any(all(c == str(i) for i, c in enumerate(cells, start)) for start in (0, 1))


def are_years(cells: Sequence[str]) -> bool:
    is_ordered = sorted(set(cells)) in (list(cells), list(reversed(cells)))
    return is_ordered and all(re.fullmatch(r"(1[789]|2[01])\d\d", cell) for cell in cells)


def is_scale_above(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether its numbers could name the columns, as years, hours and wavelengths do."""
    names = above_numbers(row, below)
    if len(names) < 2 or not all(map(looks_numeric, names)):
        return False
    others = [above_numbers(cells, below[:20]) for cells in below[:8]]
    if are_years(names):
        return not are_years(others[0])
    if _are_even(names):
        return not all(map(_are_even, others))
    rise = all(map(str.isdigit, names)) and all(int(a) < int(b) for a, b in pairwise(names))
    return rise and len(names) > 2 and not any(map(str.isdigit, chain(*others)))


def _are_even(cells: Sequence[str]) -> bool:
    """Whether they rise in equal steps."""
    if not all(map(looks_numeric, cells)):
        return False
    steps = {round(b - a, 9) for a, b in pairwise(map(as_float, cells))}
    return list(cells) == ["0", "1"] or (len(cells) > 2 and len(steps) == 1 and min(steps) > 0)
